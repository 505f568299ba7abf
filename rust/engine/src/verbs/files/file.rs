//! `file`: one action on the project's files, staged, validated, and committed or dropped.

use std::{collections::BTreeMap, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use model::{
    Event, Hash, ProjectPath, Refusal, Result, advice,
    asset::SIDECAR,
    file::{Action, Validation},
    input, step,
    wording::{list, tag},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{disk, disk::At, project::OWN_FOLDER};

use crate::{
    Call, Reply, pipeline,
    pipeline::{
        Outcome, files,
        files::{NewContent, NewFile, Origin, Output},
        scene::across::{self, Rearrangement},
        transaction::Transaction,
    },
    project::paths,
    registry::Verb,
    reply,
    text::{Text, committed, indented},
};

/// Git holds no empty folder.
const KEEPER: &str = ".gitkeep";

#[derive(Clone, Debug, Serialize)]
pub struct Filed {
    pub action: String,
    pub paths: Vec<ProjectPath>,
    pub validations: Vec<Validation>,
    pub author: String,
    pub time: Timestamp,
    pub commit: String,
    /// Copies of what was replaced and that git did not hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<PathBuf>,
}

struct Filing<'a, 'b> {
    transaction: &'a mut Transaction<'b>,
}

impl Filing<'_, '_> {
    fn existing(&self, path: &ProjectPath) -> Result<PathBuf> {
        let file = self.transaction.project.path(path);
        let cause = if file.is_dir() { "is a folder" } else { "does not exist" };
        Some(file)
            .filter(|file| file.is_file())
            .ok_or_else(|| Refusal::invalid(format!("{path} {cause}"), advice![step("file list"), " shows the files"]))
    }

    /// `fill` writes the content. The file keeps the mode of `like`.
    fn written(
        &mut self,
        path: &ProjectPath,
        like: &ProjectPath,
        fill: impl FnOnce(&PathBuf) -> Result<()>,
    ) -> Result<NewFile> {
        paths::demand_no_asset(&self.transaction.project, like)?;
        let staged = self.transaction.scratch("new");
        if let Ok(old) = std::fs::metadata(self.transaction.project.path(like)) {
            std::fs::File::create(&staged).and_then(|file| file.set_permissions(old.permissions())).at(&staged)?;
        }
        fill(&staged).map(|()| NewFile::new(path.clone(), NewContent::From(staged)))
    }

    fn files(&mut self, action: &Action, path: &ProjectPath, to: &ProjectPath) -> Result<Vec<NewFile>> {
        let (project, removed) =
            (self.transaction.project.clone(), |path: &ProjectPath| NewFile::new(path.clone(), NewContent::Nothing));
        Ok(match action {
            Action::Write { content, .. } => vec![self.written(path, path, |staged| disk::write(staged, content))?],
            Action::WriteBytes { bytes, .. } => vec![self.written(path, path, |staged| disk::write(staged, bytes))?],
            Action::Delete { .. } => self.existing(path).map(|_| vec![removed(path)])?,
            Action::Move { .. } | Action::Copy { .. } => {
                let from = self.existing(path)?;
                if project.path(to).exists() {
                    return Err(Refusal::invalid(
                        format!("{to} exists already"),
                        "choose another path, or delete that file first",
                    ));
                }
                let copy = self.written(to, path, |staged| disk::copy(&from, staged))?;
                [copy].into_iter().chain(matches!(action, Action::Move { .. }).then(|| removed(path))).collect()
            }
            Action::MakeDirectory { .. } => {
                let keeper = self.written(&path.join(KEEPER), &path.join(KEEPER), |staged| disk::write(staged, ""))?;
                vec![NewFile { origin: Origin::Unchanged, ..keeper }]
            }
            Action::RemoveDirectory { recursive, .. } => {
                let files = disk::files_below(&project.path(path))?;
                let files: Vec<_> = files.iter().map(|file| ProjectPath::fixed(project.relative(file))).collect();
                if *recursive != Some(true) && files.iter().any(|file| file.file_name() != KEEPER) {
                    return Err(Refusal::invalid(
                        format!("{path} is not empty"),
                        "ask for it to be recursive, if all in it is to go",
                    ));
                }
                // An asset's record goes with the asset.
                files
                    .iter()
                    .filter(|file| !file.as_str().ends_with(SIDECAR))
                    .chain([&path.join(KEEPER)])
                    .map(removed)
                    .collect()
            }
            Action::SetExecutable { executable, .. } => {
                let from = self.existing(path)?;
                let fill = |staged: &PathBuf| {
                    disk::copy(&from, staged).and_then(|()| set_executable(staged, *executable != Some(false)))
                };
                vec![NewFile { origin: Origin::Unchanged, ..self.written(path, path, fill)? }]
            }
            _ => {
                let old = disk::read(&self.existing(path)?)?;
                let edited = action.edited(&old)?;
                vec![NewFile {
                    made_of: vec![Hash::of(old)],
                    ..self.written(path, path, |staged| disk::write(staged, edited))?
                }]
            }
        })
    }
}

fn set_executable(_file: &PathBuf, _executable: bool) -> Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = std::fs::metadata(_file).at(_file)?.permissions().mode();
        std::fs::set_permissions(
            _file,
            PermissionsExt::from_mode(if _executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 }),
        )
        .at(_file)
    }
    #[cfg(not(unix))]
    Err(Refusal::invalid("files have no executable bit on this system", "set it with `git update-index --chmod=+x`"))
}

/// The action's paths with links followed, once the caller may write them.
fn checked_paths(transaction: &Transaction, action: &Action) -> Result<Vec<ProjectPath>> {
    let (project, given) = (&transaction.project, action.paths());
    let paths: Vec<_> = given.iter().map(|path| paths::inside(project, path)).collect::<Result<_>>()?;
    let removes = matches!(action, Action::Delete { .. } | Action::Move { .. } | Action::RemoveDirectory { .. });
    if removes && project.path(&given[0]).is_symlink() {
        let message = format!("{} is a link, and this would remove {}, which it leads to", given[0], paths[0]);
        return Err(Refusal::invalid(message, "name that path if it is meant, or have the user remove the link"));
    }
    // Copying only reads its source, which may be anything but Blendgate's private files.
    let only_read = usize::from(matches!(action, Action::Copy { .. }) && !paths[0].is_within(OWN_FOLDER));
    files::demand_allowed(transaction.call, project, &transaction.state, &paths[only_read..]).map(|()| paths)
}

impl Verb for Action {
    type Data = Filed;

    fn run(self, call: &Call) -> Result<Reply<Filed>> {
        let (mut transaction, action) = (Transaction::open(call, call.project()?, "file")?, self.name());
        let outcome = pipeline::write(&mut transaction, None, |transaction| {
            if let Some((paths, output)) = super::scenes::action_on_scene(transaction, &self)? {
                return Ok((paths, vec![output]));
            }
            let paths = checked_paths(transaction, &self)?;
            let moves =
                matches!(self, Action::Move { .. }).then(|| BTreeMap::from([(paths[0].to_string(), paths[1].clone())]));
            moves
                .as_ref()
                .map(|moves| across::settle_referring(transaction, |path| moves.contains_key(path)))
                .transpose()?;
            let follow = Vec::from_iter(moves.map(Rearrangement::Follow));
            if !follow.is_empty() && paths::has_record(&transaction.project, &paths[0]) {
                let [old, new] = super::intake::moving(transaction, &paths[0], &paths[1])?;
                return Ok((paths, vec![old, Output { rearrangements: follow, ..new }]));
            }
            let files = Filing { transaction }.files(&self, &paths[0], &paths[paths.len() - 1])?;
            let (action, named) = (action.clone(), paths.clone());
            let output = Output::new(format!("File {action}"), files, |_, passed| {
                Ok(Event::Filed { action, paths: named, validations: passed.into() })
            });
            Ok((paths, vec![Output { rearrangements: follow, ..output }]))
        })?;
        let Outcome { result, receipt, validations, kept } = outcome;
        let (paths, commit) = (result.unwrap_or_default(), receipt.commit.unwrap_or_default());
        if let Action::RemoveDirectory { .. } = self {
            disk::remove_empty_folders(&transaction.project.path(&paths[0]));
        }
        let filed =
            Filed { action, paths, validations, author: call.author.clone(), time: transaction.now, commit, kept };
        reply(filed, transaction.state.next().instruction)
    }
}

/// Write a whole file
#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    #[schemars(extend("terminal" = "operand"))]
    path: ProjectPath,
    /// By default, standard input
    #[schemars(extend("terminal" = "required-of-agents"))]
    content: Option<String>,
    #[schemars(extend("terminal" = "stdin-as-base64 unless:content only"))]
    bytes: Option<String>,
}

impl Verb for WriteFile {
    type Data = Filed;

    fn run(self, call: &Call) -> Result<Reply<Filed>> {
        let path = self.path;
        match (self.content, self.bytes) {
            (None, Some(bytes)) => {
                Action::WriteBytes { path, bytes: BASE64_STANDARD.decode(bytes).map_err(Refusal::internal)? }
            }
            (content, _) => Action::Write { path, content: content.unwrap_or_default() },
        }
        .run(call)
    }
}

impl Text for Filed {
    fn lines(&self) -> Vec<String> {
        let checks = self
            .validations
            .iter()
            .map(|check| format!("{}: {} {}", check.validator, tag(&check.result), check.detail).trim().to_owned());
        let kept = self.kept.iter().map(|copy| format!("what was there is kept at {}", copy.display()));
        [format!("{} {}{}", self.action, list(&self.paths), committed(Some(&self.commit)))]
            .into_iter()
            .chain(indented(checks.chain(kept)))
            .collect()
    }
}

/// The fields of one action, without the one that names it.
pub fn schema_of(action: &str) -> Value {
    let all = input::hinted_schema::<Action>();
    let own = all["oneOf"].as_array().into_iter().flatten().find(|own| own["properties"]["action"]["const"] == action);
    let mut own = own.cloned().unwrap_or_default();
    own["properties"].as_object_mut().map(|fields| fields.shift_remove("action"));
    own["required"].as_array_mut().into_iter().for_each(|required| required.retain(|name| name != "action"));
    own
}
