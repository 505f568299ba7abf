//! The hooks that hold an agent to its plan, and keep it from going round Blendgate in the ordinary ways.

use std::path::Path;

use model::{ProjectPath, Refusal, Result, State, advice, step};
use plans::{
    database, shell,
    shell::{Ground, Ruling},
    steps::{Phase, Plan, Stage},
};
use serde_json::Value;
use store::Project;

use crate::{
    Call,
    project::{paths, state_of, trust},
    verbs::plans::plan,
};

/// An agent that could write these could switch the hooks off.
const HOOK_FILES: [&str; 3] = [".claude/settings.json", ".claude/settings.local.json", ".mcp.json"];

struct Place<'a, 'store> {
    home: &'a Project,
    state: State,
    plan: Option<Plan<'store>>,
}

impl Ground for Place<'_, '_> {
    fn root(&self) -> &Path {
        &self.home.root
    }

    fn scenes(&self) -> Vec<&ProjectPath> {
        self.state.scene_paths().collect()
    }

    fn protects(&self, path: &ProjectPath) -> Option<String> {
        let hooks = HOOK_FILES
            .iter()
            .any(|file| path.is_within(file))
            .then(|| format!("{path} holds the hooks, which are the user's"));
        // Until it is registered, the configuration is anybody's draft.
        let is_draft = self.state.registration.is_none() && path.as_str() == model::policy::CONFIG_FILE;
        paths::protection(self.home, &self.state, path).filter(|_| !is_draft).or(hooks)
    }

    fn hides(&self, path: &ProjectPath) -> Option<String> {
        let plan = self.plan.as_ref()?;
        match plan.readers_of(path) {
            _ if path.is_within(".blendgate/local/plans.redb") => {
                Some(advice!["the plan is read one step at a time, with ", step("plan step")].to_string())
            }
            Ok(readers) if readers.is_empty() || readers.iter().any(|seq| plan.run.current.contains(seq)) => None,
            Ok(readers) => Some(format!("{path} is a reference of step {}, which is not the current one", readers[0])),
            Err(refusal) => Some(refusal.message),
        }
    }

    fn trusts(&self, words: &[String]) -> bool {
        trust::is_granted(self.home, words)
    }
}

impl Place<'_, '_> {
    fn path(&self, folder: &Path, given: &Value) -> Option<std::result::Result<ProjectPath, String>> {
        let real = paths::resolved(&folder.join(given.as_str()?));
        (real.starts_with(&self.home.root) && real != self.home.root)
            .then(|| ProjectPath::new(&self.home.relative(&real)))
    }

    /// The ruling on a tool call, and whether the call writes to the project.
    fn judge(&self, event: &Value, folder: &Path) -> (Ruling, bool) {
        let (tool, input) = (event["tool_name"].as_str().unwrap_or_default(), &event["tool_input"]);
        let path = ["file_path", "notebook_path", "path"].iter().find_map(|name| self.path(folder, &input[name]));
        let deny = |reason: Option<String>| reason.map_or(Ruling::Pass, Ruling::Deny);
        match (tool, tool.rsplit("__").next().filter(|_| tool.starts_with("mcp__blendgate"))) {
            ("Bash" | "PowerShell", _) => {
                let judge = if tool == "Bash" { shell::judge } else { shell::judge_powershell };
                let judged = judge(input["command"].as_str().unwrap_or_default(), folder, self);
                (judged.ruling, judged.writes)
            }
            ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", _) => (
                deny(path.clone().and_then(|path| path.map_or_else(Some, |path| self.protects(&path)))),
                path.is_some(),
            ),
            (_, Some("apply" | "python")) => (Ruling::Pass, true),
            (_, Some("run")) => (Ruling::Pass, input["apply"] == true),
            (_, Some("file")) if !["read", "list", "layout"].iter().any(|action| input["action"] == *action) => {
                (Ruling::Pass, true)
            }
            _ => (deny(path.and_then(|path| self.hides(&path.ok()?))), false),
        }
    }

    /// The ruling, and whether a step is now being written for the first time.
    fn before_tool(&self, event: &Value, folder: &Path) -> Result<(Ruling, bool)> {
        let (ruling, writes) = self.judge(event, folder);
        let Some(plan) = self.plan.as_ref().filter(|_| writes && !matches!(ruling, Ruling::Deny(_))) else {
            return Ok((ruling, false));
        };
        let current = plan.run.current.iter().map(|seq| plan.step(*seq)).collect::<Result<Vec<_>>>()?;
        Ok(match plan.stage()? {
            Stage::Planning => (ruling, false),
            Stage::Running if !current.is_empty() => (ruling, current.iter().any(|step| step.phase == Phase::Read)),
            _ => (Ruling::Deny(format!("no step is open for writing; next: {}", plan.instruction()?)), false),
        })
    }

    /// A step that is blocked, or a run that waits for the user, never holds the agent.
    fn before_stop(&self) -> Result<Ruling> {
        let Some(plan) = self.plan.as_ref() else { return Ok(Ruling::Pass) };
        for step in plan.run.current.iter().map(|seq| plan.step(*seq)).collect::<Result<Vec<_>>>()? {
            let standing = match step.phase {
                Phase::Written => "has work that is not checked yet",
                Phase::Failed => "has failed",
                _ => continue,
            };
            let way_out = advice![
                "if you cannot go on, ",
                model::step("plan replan"),
                " with \"escalate\": true hands it to the user"
            ];
            return Ok(Ruling::Deny(format!(
                "step {} {standing}; next: {}; {way_out}",
                step.definition.seq,
                plan.instruction()?
            )));
        }
        Ok(Ruling::Pass)
    }
}

/// `event` is what the host sends. None outside any project or plan, where the hooks have nothing to say.
pub fn hook(call: &Call, is_stop: bool, event: &Value) -> Result<Option<Ruling>> {
    if !is_stop && !event["tool_name"].is_string() {
        return Err(Refusal::invalid("the hook's input names no tool", "send the host's PreToolUse event"));
    }
    // The agent has been told once already, and holding it again could go on for ever.
    if is_stop && event["stop_hook_active"] == true {
        return Ok(Some(Ruling::Pass));
    }
    let folder = event["cwd"].as_str().map_or_else(|| call.folder.clone(), |folder| paths::resolved(Path::new(folder)));
    // An agent that has changed folder is still held to the project that the host started it in.
    let starts =
        [Some(folder.clone()), Some(call.folder.clone()), std::env::var_os("CLAUDE_PROJECT_DIR").map(Into::into)];
    let mut homes = starts.into_iter().flatten().filter_map(|folder| plan::home(&Call { folder, ..call.clone() }).ok());
    let Some((home, is_project)) = homes.find(|(home, _)| home.root.join(".blendgate").is_dir()) else {
        return Ok(None);
    };
    let state = if is_project && !is_stop { state_of(&home)? } else { State::default() };
    let decide = |plan: Option<Plan>| {
        let place = Place { home: &home, state: state.clone(), plan };
        if is_stop { place.before_stop().map(|ruling| (ruling, false)) } else { place.before_tool(event, &folder) }
    };
    let (ruling, begins) = if database::exists(&home) {
        database::read(&*call.progress, &home, |store| decide(Plan::unfinished(store)?))?
    } else {
        decide(None)?
    };
    if begins {
        database::write(&*call.progress, &home, |store| Plan::resume(store)?.mark_written())?;
    }
    Ok(Some(ruling))
}
