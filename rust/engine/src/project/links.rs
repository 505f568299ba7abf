//! Which scene file uses what from which. A file is read, with no Blender, only once it has been written.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use blend::{Links, Skeleton};
use model::{BlockName, Hash, ProjectPath, Result, Series, State, wording};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use store::{
    Project,
    disk::{self, At},
};

use super::{paths, scene::Saved};

const CACHE: &str = "links.json";
const PARTS_CACHE: &str = "parts.json";

/// What one file needs. Paths are from the project's folder, with `..` for what lies outside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    pub libraries: BTreeMap<String, BTreeSet<BlockName>>,
    /// Textures, sounds and the like.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub files: BTreeSet<String>,
}

impl Needs {
    pub fn of(project: &Project, blend: &Path, links: Links) -> Self {
        let (mut needs, named) = (Self::default(), |path: &Path| project.relative(&paths::resolved(path)));
        for (library, blocks) in links.libraries {
            needs.libraries.entry(named(&blend::Reference::to(&library).from(blend))).or_default().extend(blocks);
        }
        for file in links.files.iter().filter(|file| !file.is_cache) {
            let numbered = if file.is_numbered { link::numbered::files_like(&file.from(blend)) } else { Vec::new() };
            needs
                .files
                .extend(numbered.is_empty().then(|| file.from(blend)).iter().chain(&numbered).map(|path| named(path)));
        }
        needs
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.libraries.keys().chain(&self.files)
    }
}

pub fn skeleton(path: &Path, name: &str) -> Result<Skeleton> {
    std::fs::File::open(path).and_then(Skeleton::read).at(Path::new(name))?.map_err(|error| error.refusal(name))
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Known {
    version: String,
    series: Option<Series>,
    needs: Needs,
    /// The versions of its libraries when its links were last followed, and what was found wrong then.
    #[serde(skip_serializing_if = "Option::is_none")]
    followed: Option<Hash>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    broken: Vec<String>,
}

pub struct Graph<'a> {
    project: &'a Project,
    files: BTreeMap<ProjectPath, Known>,
}

/// What a library has to offer, or why it cannot be read.
type Offer = std::result::Result<(Series, BTreeSet<BlockName>), String>;

impl<'a> Graph<'a> {
    /// `pending` stands in for the files that a transaction is about to replace.
    pub fn read(project: &'a Project, state: &State, pending: BTreeMap<ProjectPath, Needs>) -> Self {
        let mut files: BTreeMap<ProjectPath, Known> = disk::read_cache(&project.local(CACHE)).unwrap_or_default();
        files.retain(|path, _| state.has_file(path));
        let version = |path: &ProjectPath| link::version_of(&project.path(path)).unwrap_or_default();
        let on_disk = state.scene_paths().filter(|path| !pending.contains_key(*path)).map(|path| (path, version(path)));
        let written: Vec<_> =
            on_disk.filter(|(path, now)| files.get(*path).is_none_or(|known| known.version != *now)).collect();
        let read = |(path, version): &(&ProjectPath, String)| {
            let known = Known { version: version.clone(), ..Known::default() };
            let known = match skeleton(&project.path(path), path.as_str()).map(|skeleton| skeleton.links()) {
                Ok(links) => {
                    Known { series: Some(links.series), needs: Needs::of(project, &project.path(path), links), ..known }
                }
                Err(refusal) => Known { broken: vec![refusal.message], ..known },
            };
            ((*path).clone(), known)
        };
        if !written.is_empty() {
            files.par_extend(written.par_iter().map(read));
            disk::write_cache(&project.local(CACHE), &files);
        }
        files.extend(pending.into_iter().map(|(path, needs)| (path, Known { needs, ..Known::default() })));
        Self { project, files }
    }

    pub fn needs(&self) -> impl Iterator<Item = (&ProjectPath, &Needs)> {
        self.files.iter().map(|(path, known)| (path, &known.needs))
    }

    /// The files that link from a library, each with what it links.
    pub fn users_of(&self, library: &str) -> impl Iterator<Item = (&ProjectPath, &BTreeSet<BlockName>)> {
        self.needs().filter_map(move |(path, needs)| Some((path, needs.libraries.get(library)?)))
    }

    /// The files that store a path which leads to one of these.
    pub fn referring_to(&self, is_meant: impl Fn(&str) -> bool) -> Vec<ProjectPath> {
        self.needs()
            .filter(|(_, needs)| needs.paths().any(|path| is_meant(path)))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// These files, and all that link from them at any remove.
    pub fn with_users(&self, mut found: BTreeSet<ProjectPath>) -> BTreeSet<ProjectPath> {
        let mut open: Vec<_> = found.iter().cloned().collect();
        while let Some(library) = open.pop() {
            open.extend(
                self.users_of(library.as_str()).map(|(user, _)| user.clone()).filter(|user| found.insert(user.clone())),
            );
        }
        found
    }

    /// The files that lie on a circle of links, or between two circles.
    pub fn circular(&self) -> Vec<ProjectPath> {
        let links = self
            .needs()
            .flat_map(|(user, needs)| needs.libraries.keys().map(move |library| (user.as_str(), library.as_str())));
        let mut links: Vec<_> = links.collect();
        loop {
            let ((users, libraries), before): ((BTreeSet<_>, BTreeSet<_>), _) =
                (links.iter().copied().unzip(), links.len());
            links.retain(|(user, library)| libraries.contains(user) && users.contains(library));
            if links.len() == before {
                return users.into_iter().map(ProjectPath::fixed).collect();
            }
        }
    }

    fn offer(&self, library: &str) -> Offer {
        let path = self.project.root.join(library);
        let skeleton = path
            .is_file()
            .then(|| skeleton(&path, library))
            .ok_or("it is missing")?
            .map_err(|refusal| refusal.message)?;
        Ok((skeleton.links().series, skeleton.own_blocks().cloned().collect()))
    }

    /// Each link that Blender could not follow, and each file that is not there.
    pub fn broken(&mut self) -> Vec<String> {
        let libraries: BTreeSet<_> = self.needs().flat_map(|(_, needs)| needs.libraries.keys().cloned()).collect();
        let version =
            |library: String| (link::version_of(&self.project.root.join(&library)).unwrap_or_default(), library);
        let versions: BTreeMap<_, _> =
            libraries.into_iter().map(version).map(|(version, library)| (library, version)).collect();
        let stamp =
            |known: &Known| Some(Hash::of_parts(known.needs.libraries.keys().map(|library| &versions[library])));
        let is_due = |known: &Known| !known.needs.libraries.is_empty() && known.followed != stamp(known);
        let due: BTreeSet<_> =
            self.files.values().filter(|known| is_due(known)).flat_map(|known| known.needs.libraries.keys()).collect();
        let offers: BTreeMap<_, _> =
            due.into_iter().par_bridge().map(|library| (library.clone(), self.offer(library))).collect();
        for (path, known) in self.files.iter_mut().filter(|(_, known)| is_due(known)) {
            let faults = known.needs.libraries.iter().filter_map(|(library, blocks)| {
                Some(format!("{path} links from {library}, but {}", fault(known.series, blocks, &offers[library])?))
            });
            (known.broken, known.followed) = (faults.collect(), stamp(known));
        }
        if !offers.is_empty() {
            disk::write_cache(&self.project.local(CACHE), &self.files);
        }
        let wanted: BTreeSet<_> = self.needs().flat_map(|(_, needs)| &needs.files).collect();
        let absent: BTreeSet<_> = wanted.into_iter().filter(|file| !self.project.root.join(file).exists()).collect();
        let of_file = |(path, known): (&ProjectPath, &Known)| {
            let missing = known.needs.files.iter().filter(|file| absent.contains(file));
            [known.broken.clone(), missing.map(|file| format!("{path} needs {file}, which is missing")).collect()]
                .concat()
        };
        self.files.iter().flat_map(of_file).collect()
    }

    /// For each library of the project that a file uses, at any remove: the fingerprint of just the part that it uses.
    pub fn parts_used_by(&self, file: &ProjectPath) -> BTreeMap<String, Hash> {
        let cache = self.project.own(PARTS_CACHE);
        let mut known: BTreeMap<String, (Hash, Hash, Needs)> = disk::read_cache(&cache).unwrap_or_default();
        let mut roots = self.files.get(file).map(|known| known.needs.libraries.clone()).unwrap_or_default();
        let (mut open, mut parts): (Vec<_>, _) = (roots.keys().cloned().collect(), BTreeMap::new());
        while let Some(library) = open.pop() {
            let Some(Known { version, .. }) = self.files.get(&ProjectPath::fixed(&library)) else { continue };
            let (key, path) = (Hash::of_json(&(version, &roots[&library])), self.project.root.join(&library));
            if known.get(&library).is_none_or(|(was, ..)| *was != key) {
                let Ok(saved) = Saved::read(&path) else { continue };
                let (fingerprint, links) = saved.content.part(&Vec::from_iter(roots[&library].clone()));
                known.insert(library.clone(), (key, fingerprint, Needs::of(self.project, &path, links)));
                disk::write_cache(&cache, &known);
            }
            let (_, fingerprint, needs) = &known[&library];
            for (further, blocks) in &needs.libraries {
                let wanted = roots.entry(further.clone()).or_default();
                open.extend((!blocks.is_subset(wanted)).then(|| further.clone()));
                wanted.extend(blocks.iter().cloned());
            }
            parts.insert(library, *fingerprint);
        }
        parts
    }
}

fn fault(user: Option<Series>, linked: &BTreeSet<BlockName>, offer: &Offer) -> Option<String> {
    match offer {
        Err(cause) => Some(cause.clone()),
        Ok((_, offered)) if !linked.is_subset(offered) => {
            Some(format!("that has no {}", wording::list(linked.difference(offered).map(BlockName::spoken))))
        }
        Ok((series, _)) => user
            .filter(|user| user < series)
            .map(|user| format!("that is of Blender {series}, which is newer than {user}")),
    }
}
