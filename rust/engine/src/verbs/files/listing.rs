//! The read side of `file`: a summary of the layout, the files by kind, and a file's text.

use std::collections::BTreeMap;

use model::{ProjectPath, Refusal, Result, advice, asset::SIDECAR, input, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Project, disk, disk::At};

use crate::{
    Call, Reply,
    assets::kinds,
    project::paths,
    registry::Verb,
    reply,
    text::{Text, indented},
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Listing {
    /// By kind.
    pub files: BTreeMap<&'static str, Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Layout {
    /// For each top folder, how many files of each kind.
    pub folders: BTreeMap<String, BTreeMap<&'static str, usize>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileText {
    pub content: String,
}

/// Hidden files and the sidecars of assets are left out.
fn visible(project: &Project) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in project
        .root
        .read_dir()
        .at(&project.root)?
        .flatten()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
    {
        files.extend(if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            disk::files_below(&entry.path())?
        } else {
            vec![entry.path()]
        });
    }
    files.sort();
    Ok(files
        .iter()
        .map(|file| project.relative(file))
        .filter(|path| !path.contains("/.") && !path.ends_with(SIDECAR))
        .collect())
}

/// List the files by kind
#[derive(Deserialize, JsonSchema)]
pub struct ListFiles {
    /// Such as images, or an extension
    #[schemars(extend("terminal" = "operand"))]
    kind: Option<String>,
}

impl Verb for ListFiles {
    type Data = Listing;

    fn run(self, call: &Call) -> Result<Reply<Listing>> {
        let Self { kind } = self;
        let kind = kind.as_deref();
        let mut listing = Listing::default();
        for path in visible(&call.project()?)? {
            let own = kinds::folder_of(&path);
            if kind.is_none_or(|kind| {
                own.starts_with(&kind.to_lowercase()) || kinds::extension(&path).eq_ignore_ascii_case(kind)
            }) {
                listing.files.entry(own).or_default().push(path);
            }
        }
        reply(listing, "")
    }
}

/// Count the files in each folder
#[derive(Deserialize, JsonSchema)]
pub struct CountFiles {}

impl Verb for CountFiles {
    type Data = Layout;

    fn run(self, call: &Call) -> Result<Reply<Layout>> {
        let mut layout = Layout::default();
        for path in visible(&call.project()?)? {
            *layout
                .folders
                .entry(path.split_once('/').map_or(".", |(top, _)| top).into())
                .or_default()
                .entry(kinds::folder_of(&path))
                .or_default() += 1;
        }
        reply(layout, advice![step("file list"), " names them"])
    }
}

/// Print a text file
#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    #[schemars(extend("terminal" = "operand"))]
    path: ProjectPath,
}

impl Verb for ReadFile {
    type Data = FileText;

    fn run(self, call: &Call) -> Result<Reply<FileText>> {
        let Self { path } = self;
        let project = call.project()?;
        let file = project.path(&paths::inside(&project, &path)?);
        if std::fs::metadata(&file).at(&file)?.len() > input::MAX_BYTES as u64 {
            return Err(Refusal::invalid(
                format!("{path} is over the limit of {} MiB for reading", input::MAX_BYTES >> 20),
                "open it in another program",
            ));
        }
        reply(FileText { content: input::text(&disk::read(&file)?, path.as_str())? }, "")
    }
}

impl Text for FileText {
    fn lines(&self) -> Vec<String> {
        self.content.lines().map(String::from).collect()
    }
}

impl Text for Listing {
    fn lines(&self) -> Vec<String> {
        self.files
            .iter()
            .flat_map(|(kind, files)| [format!("{kind}:")].into_iter().chain(indented(files.clone())))
            .collect()
    }
}

impl Text for Layout {
    fn lines(&self) -> Vec<String> {
        let line = |(folder, kinds): (_, &std::collections::BTreeMap<_, _>)| {
            format!(
                "{folder}: {}",
                kinds.iter().map(|(kind, number)| format!("{number} {kind}")).collect::<Vec<_>>().join(", ")
            )
        };
        self.folders.iter().map(line).collect()
    }
}
