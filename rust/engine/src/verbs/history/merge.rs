//! `merge`: joins two versions of a .blend, given the one that both began from.

use std::path::{Path, PathBuf};

use link::message::{Edited, Inspection};
use model::{
    BlockName, Difference, Event, Hash, ProjectPath, Result, Scope,
    merge::{
        Choices, Conflict, Side, {self},
    },
    role::Role,
    wording,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Project, disk, open};

use crate::{
    Call, Reply, pipeline,
    pipeline::{
        Authority, Candidate,
        files::{NewContent, NewFile, Output},
        scene::{
            NewScene,
            merged::{Merge, Purpose},
        },
        transaction::Transaction,
    },
    project::{
        paths,
        scene::{
            OnDisk, Saved, {self},
        },
        state_of,
    },
    registry::Verb,
    reply,
    text::{
        Text, committed, indented, {self},
    },
};

/// Merge two versions of a .blend that began from one base
#[derive(Deserialize, JsonSchema)]
pub struct MergeFiles {
    /// The file that both began from
    #[schemars(extend("terminal" = "operand path"))]
    base: PathBuf,
    /// The version whose windows and names the result keeps
    #[schemars(extend("terminal" = "operand path"))]
    ours: PathBuf,
    /// The version whose changes are brought in
    #[schemars(extend("terminal" = "operand path"))]
    theirs: PathBuf,
    /// Where to write the result. It may be one of the three
    #[schemars(extend("terminal" = "-o output"))]
    output: PathBuf,
    /// The side that wins every conflict that is not settled by name
    prefer: Option<Side>,
    /// Settle a conflict for ours: KIND:NAME, or KIND:NAME#FIELD
    #[serde(default)]
    keep_ours: Vec<String>,
    /// Settle a conflict for theirs
    #[serde(default)]
    keep_theirs: Vec<String>,
}

#[derive(Serialize)]
pub struct Renamed {
    pub block: BlockName,
    pub to: String,
}

#[derive(Serialize)]
pub struct MergedFile {
    pub output: PathBuf,
    /// From ours to the result.
    pub changes: Vec<Difference>,
    /// What theirs added under a name that ours had taken.
    pub renamed: Vec<Renamed>,
    pub settled: Vec<Conflict>,
    pub commit: Option<String>,
}

/// The project's scene changes as by any edit, within a declared change if one is open.
fn into_scene(call: &Call, project: Project, merged: Saved, ours: &Saved) -> Result<Option<String>> {
    let (payload, outcome) = (Hash::of(merged.bytes()), "Merge another version of the scene".into());
    let authority = Authority::Ticket { token: None, payload, outcome, scope: Scope::default() };
    let make = |transaction: &mut Transaction, on_disk: OnDisk| {
        // The scene may have gone on since `ours` was copied from it, and nothing of that may be lost.
        let (current, message) = (on_disk.read()?, "the project's scene has changes that clash with the merged file");
        let refuse = |conflicts: &[_]| merge::refusal(message, conflicts, "give the project's scene itself as ours");
        let content =
            scene::merge(call, Some(&transaction.project), [ours, &current, &merged], &Choices::default(), refuse)?
                .content;
        let reached = blend::compare(&current.content, &content)
            .iter()
            .flat_map(|edit| [edit.block_before(), edit.block.clone()])
            .collect();
        let purpose = Purpose::Edit {
            edited: Edited { reached, ..Edited::default() },
            inspection: Inspection::default(),
            code: None,
        };
        Ok(Candidate {
            result: (),
            scene: Some(NewScene::Merged(Merge { content, current, purpose })),
            outputs: Vec::new(),
        })
    };
    Ok(pipeline::edit(&mut Transaction::open(call, project, "merge")?, authority, None, make)?.receipt.commit)
}

fn into_project(call: &Call, project: Project, path: ProjectPath, stored: &[u8]) -> Result<Option<String>> {
    let make = |transaction: &mut Transaction| {
        let (staged, paths) = (transaction.scratch("blend"), vec![path.clone()]);
        disk::write(&staged, stored)?;
        let event = |_: &mut Transaction, passed: &[_]| {
            Ok(Event::Filed { action: "merge".into(), paths, validations: passed.into() })
        };
        Ok(((), vec![Output::new("Merge", vec![NewFile::new(path, NewContent::From(staged))], event)]))
    };
    Ok(pipeline::write(&mut Transaction::open(call, project, "merge")?, None, make)?.receipt.commit)
}

/// The result as it is to be stored: with the thumbnail and the compression of ours.
pub fn stored(merged: &blend::Content, ours: &Saved) -> Result<blend::Storage> {
    merged.storage().replacing(Some(ours.content.storage()), false).map_err(|error| error.refusal("the merged file"))
}

/// The project that a file is to be recorded in. While git is merging, git commits the file.
fn home_of(call: &Call, output: &Path) -> Option<Project> {
    let project = open::find(output.ancestors().find(|above| above.is_dir())?).ok()?;
    let is_gits = store::Repository::open(&project).is_ok_and(|repository| repository.demand_at_rest().is_err());
    (!is_gits || call.role != Role::User).then_some(project)
}

impl Verb for MergeFiles {
    type Data = MergedFile;

    fn run(self, call: &Call) -> Result<Reply<MergedFile>> {
        let files = [&self.base, &self.ours, &self.theirs]
            .par_iter()
            .map(|file| Saved::read(&call.folder.join(file)))
            .collect::<Result<Vec<_>>>()?;
        let named = [(self.keep_ours, Side::Ours), (self.keep_theirs, Side::Theirs)];
        let named = named.into_iter().flat_map(|(names, side)| names.into_iter().map(move |name| (name, side)));
        let choices = Choices { named: named.collect(), otherwise: self.prefer };
        let refuse = |conflicts: &[Conflict]| {
            let next = "settle each by giving its KIND:NAME as --keep-ours or --keep-theirs, or all by --prefer ours or theirs";
            merge::refusal(
                format!("the merge has {}, so nothing was written", wording::count(conflicts.len(), "conflict")),
                conflicts,
                next,
            )
        };
        let (ours, output) = (&files[1], paths::resolved(&call.folder.join(&self.output)));
        let blend::Merged { content, renamed, settled, changes } =
            scene::merge(call, None, [&files[0], ours, &files[2]], &choices, refuse)?;
        let commit = match home_of(call, &output) {
            Some(project) => match ProjectPath::new(&project.relative(&output))
                .map_err(|cause| model::Refusal::invalid(cause, "choose another output path"))?
            {
                path if let state = state_of(&project)?
                    && state.has_file(&path) =>
                {
                    into_scene(call, project.on(&state, &path), Saved { content }, ours)?
                }
                path => into_project(call, project, path, &stored(&content, ours)?.stored)?,
            },
            None => disk::replace(&output, &*stored(&content, ours)?.stored).map(|()| None)?,
        };
        store::threads::drop_in_background(files);
        let renamed = renamed.into_iter().map(|(block, to)| Renamed { block, to }).collect();
        reply(MergedFile { output, changes, renamed, settled, commit }, "")
    }
}

impl Text for MergedFile {
    fn lines(&self) -> Vec<String> {
        let renamed = self
            .renamed
            .iter()
            .map(|Renamed { block, to }| format!("both sides added {}; theirs is now {to:?}", block.spoken()));
        let settled =
            self.settled.iter().map(|conflict| format!("kept {}: {}", wording::tag(&conflict.settled), conflict.text));
        let head = format!("Merged into {}{}", self.output.display(), committed(self.commit.as_deref()));
        [head]
            .into_iter()
            .chain(indented(text::changes(&self.changes).into_iter().chain(renamed).chain(settled)))
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"merged": self.lines()}))
    }
}
