//! All that can happen in a project.

use serde::{Deserialize, Serialize};

use crate::{
    BlockName, Code, Difference, Hash, ProjectPath, Scope, Series,
    asset::{Asset, Export, JobReceipt},
    change::{Declaration, Ticket},
    file::Validation,
    policy::Registration,
    problem::ProblemChanges,
    report::{Report, Verdict},
    round::{Assignment, Decision, Manifest},
};

/// One saved scene: the file, and its content.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneId {
    pub sha256: Hash,
    pub fingerprint: Hash,
    pub blender: Series,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(tag = "event", rename_all = "snake_case")]
#[strum_discriminants(name(EventKind), derive(strum::Display), strum(serialize_all = "snake_case"))]
pub enum Event {
    Created {
        path: ProjectPath,
        scene: SceneId,
        /// Blendgate started the scene, so nothing in it is a person's work.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        empty: bool,
    },
    Registered {
        registration: Box<Registration>,
    },
    /// From here on, the project keeps its registers as pages.
    Documented,
    Upgraded {
        scene: SceneId,
    },
    Began {
        change: Declaration,
        implied: bool,
    },
    Extended {
        scope: Scope,
    },
    Ticketed {
        ticket: Ticket,
    },
    Applied {
        ticket: Hash,
        outcome: String,
        scene: SceneId,
        changes: Vec<Difference>,
        problems: ProblemChanges,
    },
    /// An edit ran, and left the scene as it was.
    Unchanged {
        ticket: Option<Hash>,
        outcome: String,
    },
    /// Git joined branches. `absent` are parents of joined entries that did not come along, as after a cherry-pick.
    Merged {
        scene: SceneId,
        changes: Vec<Difference>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        absent: Vec<Hash>,
    },
    Refused {
        ticket: Option<Hash>,
        code: Code,
        message: String,
    },
    Adopted {
        scene: SceneId,
        changes: Vec<Difference>,
        note: Option<String>,
    },
    Discarded {
        kept: ProjectPath,
        changes: Vec<Difference>,
    },
    /// `restored` is the entry whose scene is back.
    Reverted {
        scene: SceneId,
        restored: u64,
        changes: Vec<Difference>,
    },
    /// The edits of these entries were taken back, and all that came later was kept.
    Undone {
        entries: Vec<u64>,
        scene: SceneId,
        changes: Vec<Difference>,
    },
    /// The scene file has moved to the path that the entry names. Its relative paths lead where they did.
    Moved {
        from: ProjectPath,
        scene: SceneId,
        changes: Vec<Difference>,
    },
    /// Its paths and links follow something that has moved or was renamed.
    Relinked {
        scene: SceneId,
        changes: Vec<Difference>,
    },
    /// The scene file has left the project.
    Removed,
    Protected {
        blocks: Vec<BlockName>,
    },
    Unprotected {
        blocks: Vec<BlockName>,
    },
    Filed {
        action: String,
        paths: Vec<ProjectPath>,
        validations: Vec<Validation>,
    },
    TakenIn {
        assets: Vec<Asset>,
    },
    Downloaded {
        url: String,
        sha256: Hash,
        bytes: u64,
        staged: ProjectPath,
    },
    /// `used` is the hash of the paths and hashes of all the files that the scene uses.
    AssetsChecked {
        fingerprint: Hash,
        used: Hash,
    },
    Exported {
        export: Box<Export>,
    },
    Ran {
        run: Box<JobReceipt>,
    },
    Abandoned {
        change: u32,
        kept: bool,
    },
    Committed {
        change: u32,
        implied: bool,
    },
    Looked {
        fingerprint: Hash,
    },
    Finalized {
        fingerprint: Hash,
        summary: String,
    },
    Sealed {
        manifest: Box<Manifest>,
        evidence_key: Hash,
    },
    Assigned {
        grader: String,
        assignment: Assignment,
    },
    Graded {
        grader: String,
        ticket: Hash,
        report: Report,
    },
    GradeFailed {
        grader: String,
        reason: String,
    },
    Reviewed {
        round: u32,
        decision: Decision,
    },
    Overruled {
        evidence_key: Hash,
        verdict: Verdict,
        reason: String,
    },
    Approved {
        evidence_key: Hash,
    },
    Checkpointed {
        label: String,
    },
    Completed,
}

/// Whether an edit's outcome was made up of its operations or its script's hash, as the caller gave none.
pub fn is_automatic(outcome: &str) -> bool {
    let names_script = |(word, hash): (&str, &str)| {
        ["Python", "Script"].contains(&word) && hash.chars().all(|c| c.is_ascii_hexdigit())
    };
    outcome.split_once(' ').is_some_and(names_script)
        || outcome.split(", ").next().and_then(crate::operation::Listed::named).is_some()
}

impl Event {
    /// The scene file that this event put in place.
    pub fn scene(&self) -> Option<&SceneId> {
        match self {
            Self::Created { scene, .. }
            | Self::Upgraded { scene }
            | Self::Applied { scene, .. }
            | Self::Adopted { scene, .. }
            | Self::Merged { scene, .. }
            | Self::Undone { scene, .. }
            | Self::Moved { scene, .. }
            | Self::Relinked { scene, .. }
            | Self::Reverted { scene, .. } => Some(scene),
            _ => None,
        }
    }

    pub fn changes(&self) -> &[Difference] {
        match self {
            Self::Applied { changes, .. }
            | Self::Adopted { changes, .. }
            | Self::Merged { changes, .. }
            | Self::Discarded { changes, .. }
            | Self::Undone { changes, .. }
            | Self::Moved { changes, .. }
            | Self::Relinked { changes, .. }
            | Self::Reverted { changes, .. } => changes,
            _ => &[],
        }
    }

    pub fn kind(&self) -> EventKind {
        self.into()
    }

    /// Whether the log shows it unasked.
    pub fn is_notable(&self) -> bool {
        !matches!(self, Self::Committed { implied: true, .. } | Self::Finalized { .. }) && self.summary().is_some()
    }

    /// Whether the files that it writes are a record, which nobody may edit, rather than working documents.
    pub fn writes_records(&self) -> bool {
        matches!(
            self,
            Self::Created { .. }
                | Self::Applied { .. }
                | Self::Sealed { .. }
                | Self::Reviewed { .. }
                | Self::TakenIn { .. }
                | Self::Exported { .. }
                | Self::Ran { .. }
        )
    }

    /// In a line for an artist, who has no use for the numbers of entries or the names of operations.
    pub fn purpose(&self) -> String {
        // Objects say more to an artist than a scene's settings.
        let mut changes: Vec<_> = self.changes().iter().filter(|change| !change.text.is_empty()).collect();
        changes.sort_by_key(|change| change.kind != crate::Kind::Object);
        let lines: Vec<_> = changes.iter().map(|change| &change.text).collect();
        let more = if lines.len() > 1 { format!(", and {} more", lines.len() - 1) } else { String::new() };
        let what = lines.first().map_or("no visible change".into(), |first| format!("{first}{more}"));
        crate::wording::one_line(&match self {
            Self::Applied { outcome, .. } if is_automatic(outcome) => what,
            Self::Adopted { .. } => what,
            Self::Undone { .. } => format!("Undo: {what}"),
            Self::Reverted { .. } => format!("Go back: {what}"),
            Self::Created { .. } => "The project begins".into(),
            _ => self.summary().unwrap_or_default(),
        })
    }

    /// In a line, for the log and for a commit's subject. None for steps that only lead to another.
    pub fn summary(&self) -> Option<String> {
        Some(crate::wording::one_line(&match self {
            Self::Created { path, .. } => format!("Put {path} under Blendgate"),
            Self::Registered { .. } => "Register the policy and requirements".into(),
            Self::Moved { from, .. } => format!("Move the scene file {from}"),
            Self::Relinked { .. } => "Follow what has moved or was renamed".into(),
            Self::Removed => "Remove a scene file".into(),
            Self::Documented => "Add the project's documents".into(),
            Self::Upgraded { scene } => format!("Save the scene with Blender {}", scene.blender),
            Self::Began { change, implied: false } => format!("Begin: {}", change.outcome),
            Self::Applied { outcome, .. } => outcome.clone(),
            Self::Refused { code, message, .. } => {
                format!("Refused ({code}): {}", message.lines().next().unwrap_or_default())
            }
            Self::Adopted { note, .. } => format!("Outside work: {}", note.as_deref().unwrap_or("edits made by hand")),
            Self::Merged { .. } => "Join the work of merged branches".into(),
            Self::Protected { blocks } => {
                format!("Protect {}", crate::wording::list(blocks.iter().map(BlockName::spoken)))
            }
            Self::Unprotected { blocks } => {
                format!("Unprotect {}", crate::wording::list(blocks.iter().map(BlockName::spoken)))
            }
            Self::Discarded { kept, .. } => format!("Discard outside work, kept as {kept}"),
            Self::Undone { entries, .. } => format!("Undo entry {}", crate::wording::list(entries)),
            Self::Reverted { restored, .. } => format!("Revert the scene to entry {restored}"),
            Self::Abandoned { change, kept: true } => format!("Keep change {change} as work in progress"),
            Self::Abandoned { change, .. } => format!("Abandon change {change}"),
            Self::Committed { change, .. } => format!("Accept change {change}"),
            Self::Filed { action, paths, .. } => {
                format!("File {}: {}", action.replace('_', " "), crate::wording::list(paths))
            }
            Self::TakenIn { assets } => {
                format!("Take in {}", crate::wording::list(assets.iter().map(|asset| asset.path.file_name())))
            }
            Self::Downloaded { url, .. } => format!("Download {url}"),
            Self::Exported { export } => format!("Export {}", export.path),
            Self::Ran { run } => run.source.map_or_else(
                || format!("Render {}", crate::wording::list(run.outputs.keys())),
                |source| format!("Run script {}", source.short()),
            ),
            Self::Finalized { .. } => "Finalize".into(),
            Self::Sealed { manifest, .. } => format!("Seal round {}", manifest.name()),
            Self::Reviewed { round, decision } => format!("Review round R{round:02}: {}", decision.verdict),
            Self::Overruled { verdict, reason, .. } => format!("Overruled by the user to {verdict}: {reason}"),
            Self::Approved { .. } => "Approved by the user".into(),
            Self::Checkpointed { label } => format!("Checkpoint: {label}"),
            Self::Completed => "Complete the project".into(),
            _ => return None,
        }))
    }
}
