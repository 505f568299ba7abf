//! `setup`: adds Blendgate to an agent host's configuration, or installs the extension.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use model::{Code, Refusal, Result, advice, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{disk, disk::At};

use crate::{
    Call, Reply, blender,
    blender::{find, process},
    registry::Verb,
    reply,
    text::Text,
    verbs::machine::hosts::Configuration,
};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    #[serde(alias = "claude", alias = "claude code")]
    ClaudeCode,
    Codex,
    Cursor,
    #[serde(alias = "kilo-code", alias = "kilocode")]
    Kilo,
    Blender,
    Git,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Installed {
    pub files: Vec<PathBuf>,
}

/// Has Blender itself install the package as an extension, into the user's own Blender folder.
fn extension(call: &Call, own: &Path) -> Result<Reply<Installed>> {
    let install = find::choose(call, None)?;
    let job = json!({"command": own});
    let finished =
        process::run(call, blender::command_as_user(&install, "setup.install", job)?, Duration::from_secs(300), || {})?;
    let said = finished.output.lines().find_map(|line| serde_json::from_str(line.strip_prefix("BLENDGATE ")?).ok());
    let failed = || {
        Refusal::new(
            Code::OperationFailed,
            "Blender did not install the extension",
            advice![step("doctor"), " may name the cause"],
        )
        .note(finished.last_words())
    };
    let (folder, enabled): (PathBuf, bool) = said.ok_or_else(failed)?;
    let enable = if enabled { "" } else { "tick Blendgate under Preferences > Add-ons, " };
    reply(
        Installed { files: vec![folder] },
        format!("start Blender anew, {enable}and open the Blendgate tab of the 3D view's sidebar"),
    )
}

/// Add Blendgate to an agent host's configuration, to Blender, or to git's merge and diff
#[derive(Deserialize, JsonSchema)]
pub struct Setup {
    /// claude-code, codex, cursor, kilo, blender or git
    #[schemars(extend("terminal" = "operand"))]
    host: String,
}

impl Verb for Setup {
    type Data = Installed;

    fn run(self, call: &Call) -> Result<Reply<Installed>> {
        let Self { host } = self;
        let unknown = |_| {
            Refusal::invalid(
                format!("{host:?} is no host that is known"),
                "give claude-code, codex, cursor, kilo, blender or git",
            )
        };
        let host: Host = serde_json::from_value(host.to_lowercase().into()).map_err(unknown)?;
        let own = std::env::current_exe().and_then(dunce::canonicalize).at(Path::new("this command"))?;
        // The bare name suits a configuration that is shared, if it leads here also outside an activated environment.
        let on_path = which::which("blendgate")
            .and_then(|found| dunce::canonicalize(found).map_err(|_| which::Error::CannotFindBinaryPath));
        let is_global = on_path.is_ok_and(|found| found == own) && std::env::var_os("VIRTUAL_ENV").is_none();
        let mut plan = Configuration {
            folder: &call.folder,
            program: if is_global { "blendgate".into() } else { own.to_string_lossy().into() },
            files: Vec::new(),
        };
        match host {
            Host::Blender => return extension(call, &own),
            Host::Git => {
                let files = crate::verbs::history::git::install(call, &own.to_string_lossy())?;
                return reply(
                    Installed { files },
                    "git merge, pull, rebase and diff now understand .blend files in this clone",
                );
            }
            Host::ClaudeCode => plan.claude_code(),
            Host::Codex => plan.codex(),
            Host::Cursor => plan.cursor(),
            Host::Kilo => plan.kilo(),
        }?;
        plan.files.iter().try_for_each(|(path, text)| disk::replace(path, text))?;
        reply(
            Installed { files: plan.files.into_iter().map(|(path, _)| path).collect() },
            "start the agent in this folder, and trust the project if it asks",
        )
    }
}

impl Text for Installed {
    fn lines(&self) -> Vec<String> {
        self.files.iter().map(|file| format!("wrote {}", file.display())).collect()
    }
}
