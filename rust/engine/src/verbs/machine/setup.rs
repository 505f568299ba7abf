//! `setup`: adds Blendgate to an agent host's configuration, or installs the extension.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use model::{Code, Refusal, Result, advice, step, wording};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{disk, disk::At};

use crate::{
    Call, Reply, blender,
    blender::{bundle, find, process},
    project::known,
    registry::Verb,
    reply,
    text::Text,
    verbs::{
        machine::hosts::{self, Configuration},
        project::init::Init,
    },
};

const NAMES: &str = "claude-code, claude-desktop, codex, cursor, gemini, kilo, opencode, vs-code, blender or git";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    #[serde(alias = "claude", alias = "claude code")]
    ClaudeCode,
    Codex,
    Cursor,
    #[serde(alias = "kilo-code", alias = "kilocode")]
    Kilo,
    #[serde(alias = "claude desktop")]
    ClaudeDesktop,
    #[serde(alias = "gemini-cli")]
    Gemini,
    Opencode,
    #[serde(alias = "vscode", alias = "vs code", alias = "code")]
    VsCode,
    Blender,
    Git,
    /// The extension asks for this after an update.
    Command,
}

fn installed_hosts() -> Vec<Host> {
    let programs = [
        (Host::ClaudeCode, "claude"),
        (Host::Codex, "codex"),
        (Host::Cursor, "cursor"),
        (Host::Gemini, "gemini"),
        (Host::Kilo, "kilo"),
        (Host::Opencode, "opencode"),
        (Host::VsCode, "code"),
    ];
    let found = programs.into_iter().filter(|(_, program)| which::which(program).is_ok()).map(|(host, _)| host);
    found.chain(hosts::desktop_folder().is_dir().then_some(Host::ClaudeDesktop)).collect()
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Installed {
    pub files: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<PathBuf>,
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
        Installed { files: vec![folder], removed: Vec::new() },
        format!("start Blender anew, {enable}and open the Blendgate tab of the 3D view's sidebar"),
    )
}

/// Add Blendgate to an agent host's configuration, to Blender, or to git's merge and diff
#[derive(Deserialize, JsonSchema)]
pub struct Setup {
    /// claude-code, claude-desktop, codex, cursor, gemini, kilo, opencode, vs-code, blender or git. By default the hosts
    /// that are installed, after making this folder a project
    #[schemars(extend("terminal" = "operand"))]
    host: Option<String>,
    /// Take it out of the host's configuration again
    #[serde(default)]
    undo: bool,
}

impl Setup {
    fn offered_hosts(&self, call: &Call) -> Result<Vec<Host>> {
        let found = installed_hosts();
        if found.is_empty() {
            return Err(Refusal::invalid("no agent's app was found", format!("name one: {NAMES}")));
        }
        let names = wording::list(found.iter().map(wording::tag));
        let question = format!("{} {names}?", if self.undo { "Take Blendgate out of" } else { "Add Blendgate to" });
        call.consent.demand(&question, step("setup").option("undo", self.undo))?;
        if !self.undo && call.project().is_err_and(|refusal| refusal.code == Code::NoProject) {
            let blends = store::project::blend_files(&call.folder).map(|_| ".");
            model::input::read::<Init>(json!({"files": Vec::from_iter(blends)}), "the call")?.run(call)?;
        }
        Ok(found)
    }

    fn configure(&self, call: &Call, hosts: &[Host], own: &Path) -> Result<Reply<Installed>> {
        // The bare name suits a configuration that is shared, if it leads here also outside an activated environment.
        let on_path = which::which("blendgate").ok().and_then(|found| dunce::canonicalize(found).ok());
        let is_global = on_path.is_some_and(|found| found == own) && std::env::var_os("VIRTUAL_ENV").is_none();
        let is_bare = is_global && !hosts.contains(&Host::ClaudeDesktop);
        let mut plan = Configuration {
            folder: &call.folder,
            program: if is_bare { "blendgate".into() } else { own.to_string_lossy().into() },
            // A window's own executable is found without that, also after Blender has been updated.
            blender: find::named(call).filter(|_| !call.is_from_panel()).map(|path| path.to_string_lossy().into()),
            is_undo: self.undo,
            files: Vec::new(),
        };
        hosts.iter().try_for_each(|host| match host {
            Host::ClaudeCode => plan.claude_code(),
            Host::ClaudeDesktop => plan.claude_desktop(),
            Host::Codex => plan.codex(),
            Host::Cursor => plan.cursor(),
            Host::Gemini => plan.gemini(),
            Host::Kilo => plan.kilo(),
            Host::Opencode => plan.opencode(),
            Host::VsCode => plan.vs_code(),
            Host::Blender | Host::Git | Host::Command => Ok(()),
        })?;
        let mut done = Installed::default();
        for (path, text) in plan.files {
            match text {
                Some(text) => disk::replace(&path, text).map(|()| done.files.push(path))?,
                None if path.is_file() => std::fs::remove_file(&path).at(&path).map(|()| done.removed.push(path))?,
                None => {}
            }
        }
        call.project().iter().for_each(|project| known::PROJECTS.remember(&project.root));
        let next = match hosts {
            _ if self.undo => "restart the agent's app",
            [Host::ClaudeDesktop] => "restart Claude Desktop; it works in the project that is open in Blender",
            _ => "start the agent in this folder, and trust the project if it asks",
        };
        reply(done, next)
    }
}

impl Verb for Setup {
    type Data = Installed;

    fn run(self, call: &Call) -> Result<Reply<Installed>> {
        let read = |name: &String| {
            let unknown = |_| Refusal::invalid(format!("{name:?} is no host that is known"), format!("give {NAMES}"));
            serde_json::from_value::<Host>(name.to_lowercase().into()).map_err(unknown)
        };
        let (host, own) = (self.host.as_ref().map(read).transpose()?, bundle::lasting_command()?);
        find::named(call).filter(|_| call.is_from_panel()).iter().for_each(|program| known::BLENDERS.remember(program));
        let done = |files| Installed { files, removed: Vec::new() };
        match host {
            Some(Host::Blender | Host::Git | Host::Command) if self.undo => Err(Refusal::invalid(
                "only an agent's host can be undone",
                "remove the extension in Blender's preferences, or git's drivers with git config",
            )),
            Some(Host::Blender) => extension(call, &own),
            Some(Host::Git) => reply(
                done(crate::verbs::history::git::install(call, &own.to_string_lossy())?),
                "git merge, pull, rebase and diff now understand .blend files in this clone",
            ),
            Some(Host::Command) => reply(done(vec![own]), ""),
            Some(host) => self.configure(call, &[host], &own),
            None => self.configure(call, &self.offered_hosts(call)?, &own),
        }
    }
}

impl Text for Installed {
    fn lines(&self) -> Vec<String> {
        let done = [("wrote", &self.files), ("removed", &self.removed)];
        done.iter()
            .flat_map(|(verb, files)| files.iter().map(move |file| format!("{verb} {}", file.display())))
            .collect()
    }
}
