//! Further scene files: `file add`, `file new` and `file gather`, and what the other file actions do to a scene file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use link::Request;
use model::{ProjectPath, Refusal, Result, State, advice, file::Action, step, wording};
use schemars::JsonSchema;
use serde::Deserialize;
use store::{
    Project, Repository,
    disk::{self, At},
};

use super::intake::{self, TakenIn};
use crate::{
    Call, Done, Reply,
    assets::provenance::Provenance,
    blender::Blender,
    pipeline::{
        self,
        files::Output,
        scene::across::{self, Rearrangement},
        transaction::Transaction,
    },
    project::{links::Graph, paths},
    registry::Verb,
    reply,
};

/// Each given .blend, and those below each given folder. Hidden folders and other projects are passed over.
pub fn blend_files(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut found, mut open) = (Vec::new(), Vec::from_iter(given.iter().rev().cloned()));
    while let Some(next) = open.pop() {
        if !next.is_dir() {
            found.extend((!found.contains(&next)).then_some(next));
            continue;
        }
        let is_wanted = |path: &PathBuf| match path.file_name().unwrap_or_default().to_string_lossy() {
            name if name.starts_with('.') || path.is_symlink() => false,
            _ if path.is_dir() => !path.join(model::policy::CONFIG_FILE).exists(),
            name => {
                name.to_lowercase().ends_with(".blend")
                    && !path.with_added_extension(&model::asset::SIDECAR[1..]).exists()
            }
        };
        let mut below: Vec<_> =
            next.read_dir().at(&next)?.flatten().map(|entry| entry.path()).filter(is_wanted).collect();
        below.sort_by_key(|path| std::cmp::Reverse((path.is_dir(), path.clone())));
        open.extend(below);
    }
    Ok(found)
}

pub fn within(project: &Project, file: &Path) -> Result<ProjectPath> {
    let path = file.strip_prefix(&project.root).map_err(|_| "it is outside the project".to_owned());
    let path =
        path.and_then(|path| path.to_str().ok_or("its name is not valid Unicode".into())).and_then(ProjectPath::new);
    path.map_err(|cause| {
        Refusal::invalid(format!("{}: {cause}", file.display()), "give a .blend file in the project's folder")
    })
}

/// The textures and libraries that the scenes use and that a clone would lack, apart from those that are withheld.
pub fn not_in_git(project: &Project, state: &State, repository: &Repository) -> Result<Vec<String>> {
    let graph = Graph::read(project, state, BTreeMap::new());
    let mut lacking = Vec::new();
    for used in graph.needs().flat_map(|(_, needs)| needs.paths()).collect::<BTreeSet<_>>() {
        let is_held = |path| Ok::<_, Refusal>(paths::has_record(project, &path) || repository.tracks(&path)?);
        if project.root.join(used).is_file() && !ProjectPath::new(used).map_or(Ok(false), is_held)? {
            lacking.push(used.clone());
        }
    }
    Ok(lacking)
}

/// None unless the action deletes, moves or copies one of the project's scene files.
pub(super) fn action_on_scene<'a>(
    transaction: &mut Transaction,
    action: &Action,
) -> Result<Option<(Vec<ProjectPath>, Output<'a>)>> {
    let paths =
        action.paths().iter().map(|path| paths::inside(&transaction.project, path)).collect::<Result<Vec<_>>>()?;
    let (from, to) = (paths[0].clone(), paths[paths.len() - 1].clone());
    let (name, change) = match action {
        _ if !transaction.state.has_file(&from) => return Ok(None),
        Action::Delete { .. } => ("delete", Rearrangement::Remove(from.clone())),
        Action::Move { .. } => ("move", Rearrangement::Move { from: from.clone(), to }),
        Action::Copy { .. } if to.is_blend() => {
            ("copy", Rearrangement::Make { path: to, from: transaction.project.path(&from), is_empty: false })
        }
        _ => return Ok(None),
    };
    across::settle(transaction, std::slice::from_ref(&from))?;
    across::settle_referring(transaction, |path| name == "move" && path == from.as_str())?;
    Ok(Some((paths.clone(), Output::rearranging(name, paths, vec![change]))))
}

fn done(transaction: &mut Transaction, summary: String, commit: Option<String>) -> Result<Reply<Done>> {
    let (project, state) = (transaction.project.clone(), transaction.state.clone());
    let offer = offer(&not_in_git(&project, &state, transaction.repository()?)?);
    reply(Done { summary, commit }, offer.unwrap_or_default())
}

pub fn offer(not_in_git: &[String]) -> Option<model::Advice> {
    let lacking = format!("a clone would lack {}; if that is the user's own work, ", wording::list(not_in_git));
    (!not_in_git.is_empty()).then(|| advice![lacking, step("file gather").option("own", true), " takes it in"])
}

/// Put further .blend files under the guard, where they lie
#[derive(Deserialize, JsonSchema)]
pub struct AddFiles {
    /// Files, or folders to search
    #[schemars(length(min = 1), extend("terminal" = "operand path"))]
    paths: Vec<PathBuf>,
    /// Have calls work on this file by default from now on
    #[serde(default)]
    #[schemars(extend("terminal" = "only"))]
    first: bool,
}

impl Verb for AddFiles {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "file")?;
        let given = self
            .paths
            .iter()
            .map(|path| dunce::canonicalize(call.folder.join(path)).at(path))
            .collect::<Result<Vec<_>>>()?;
        let mut files =
            blend_files(&given)?.iter().map(|file| within(&transaction.project, file)).collect::<Result<Vec<_>>>()?;
        files.retain(|file| !transaction.state.has_file(file));
        let Some(first) = files.first().cloned() else {
            return Err(Refusal::invalid(
                "no .blend is there that the project lacks",
                advice![step("links"), " lists its files"],
            ));
        };
        let summary = format!("Added {}", wording::list(&files));
        let changes = files
            .iter()
            .cloned()
            .map(Rearrangement::Add)
            .chain(self.first.then_some(Rearrangement::MakeFirst(first)))
            .collect();
        let commit =
            pipeline::write(&mut transaction, None, |_| Ok(((), vec![Output::rearranging("add", files, changes)])))?
                .receipt
                .commit;
        done(&mut transaction, summary, commit)
    }
}

/// Start a further scene file, empty
#[derive(Deserialize, JsonSchema)]
pub struct NewFile {
    #[schemars(extend("terminal" = "operand"))]
    path: ProjectPath,
}

impl Verb for NewFile {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "file")?;
        let make = |transaction: &mut Transaction| {
            let (from, path) = (transaction.scratch("blend"), paths::inside(&transaction.project, &self.path)?);
            let reader =
                Blender::reader(call, Some(&transaction.project), Some(transaction.state.accepted()?.1.blender))?;
            reader.ask::<()>(&Request::Resave { source: None, to: from.clone() })?;
            Ok((
                (),
                vec![Output::rearranging(
                    "new",
                    vec![path.clone()],
                    vec![Rearrangement::Make { path, from, is_empty: true }],
                )],
            ))
        };
        let commit = pipeline::write(&mut transaction, None, make)?.receipt.commit;
        reply(
            Done { summary: format!("Started {}", self.path), commit },
            advice!["edit it with ", step("python").option("file", &self.path)],
        )
    }
}

/// Take in the textures and libraries that the scenes use and git lacks, all on the same terms
#[derive(Deserialize, JsonSchema)]
pub struct Gather {
    #[serde(flatten)]
    provenance: Provenance,
}

impl Gather {
    /// A library outside the project stays where it is, as others may be working on it.
    fn outputs<'a>(&self, transaction: &mut Transaction) -> Result<(TakenIn, Vec<Output<'a>>)> {
        let (project, state) = (transaction.project.clone(), transaction.state.clone());
        let mut lacking = not_in_git(&project, &state, transaction.repository()?)?;
        lacking.retain(|path| ProjectPath::new(path).is_ok() || !ProjectPath::fixed(path).is_blend());
        across::settle_referring(transaction, |path| {
            ProjectPath::new(path).is_err() && lacking.iter().any(|own| own == path)
        })?;
        let (mut all, mut outputs, mut moves) = (TakenIn::default(), Vec::new(), BTreeMap::new());
        for used in lacking {
            let (file, is_outside) = (paths::resolved(&project.root.join(&used)), ProjectPath::new(&used).is_err());
            if !is_outside && ProjectPath::fixed(&used).is_blend() {
                let path = ProjectPath::fixed(used);
                all.scene_files.push(path.clone());
                outputs.push(Output::rearranging("add", vec![path.clone()], vec![Rearrangement::Add(path)]));
                continue;
            }
            intake::demand_readable(transaction.call, &project, &file)?;
            // Files of two folders may have one name.
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let is_taken = all
                .assets
                .iter()
                .any(|known| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(known.path.file_name())));
            let name =
                is_taken.then(|| disk::hash(&file).map(|hash| format!("{stem}-{}", hash.short()))).transpose()?;
            let (taken, made) = intake::take_in(transaction, &file, &Provenance { name, ..self.provenance.clone() })?;
            let place = taken.assets.iter().map(|asset| &asset.path).chain(&taken.duplicates).next();
            moves.extend(place.filter(|_| is_outside).map(|place| (used, place.clone())));
            all.assets.extend(taken.assets);
            all.ignored.extend(taken.ignored);
            outputs.extend(made);
        }
        let paths = moves.values().cloned().collect();
        outputs.extend(
            (!moves.is_empty()).then(|| Output::rearranging("relink", paths, vec![Rearrangement::Follow(moves)])),
        );
        Ok((all, outputs))
    }
}

impl Verb for Gather {
    type Data = TakenIn;

    fn run(self, call: &Call) -> Result<Reply<TakenIn>> {
        let mut transaction = Transaction::open(call, call.project()?, "gather")?;
        let outcome = pipeline::write(&mut transaction, None, |transaction| self.outputs(transaction))?;
        let (project, state) = (transaction.project.clone(), transaction.state.clone());
        let left = not_in_git(&project, &state, transaction.repository()?)?;
        let next = (!left.is_empty()).then(|| {
            format!("a clone would still lack {}; a library outside the project stays there", wording::list(left))
        });
        reply(
            TakenIn { commit: outcome.receipt.commit, ..outcome.result.unwrap_or_default() },
            next.unwrap_or_default(),
        )
    }
}
