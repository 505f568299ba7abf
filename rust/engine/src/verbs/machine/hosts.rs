//! Each agent host's configuration, with Blendgate added to it. The user's entries stay.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use model::{Refusal, Result, input, wording};
use serde_json::{Value, json};
use store::disk;

use crate::project::templates;

const BLENDER: &str = "BLENDGATE_BLENDER";
const WATCHED: &str = "Bash|Read|Grep|Write|Edit|MultiEdit|NotebookEdit|mcp__blendgate.*";
const ROLES: [(&str, &str); 2] = [
    ("worker", "Spends one Blendgate ticket on its exact payload. Give it the token and the payload."),
    ("grader", "Judges one sealed Blendgate round from its evidence alone. Give it only a grader's token."),
];

/// All files are worked out before the first is written.
pub struct Configuration<'a> {
    pub folder: &'a Path,
    pub program: String,
    /// The Blender that the user has named, which a host would not pass on.
    pub blender: Option<String>,
    /// Blendgate is to be taken out again.
    pub is_undo: bool,
    /// None for a file that is to go.
    pub files: Vec<(PathBuf, Option<String>)>,
}

fn node(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(node).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), node(value))).collect())
        }
    }
}

/// Whether a hook is only a program, `hook` and an event, and so nothing of the user's own making.
fn is_bare(command: &CstObjectProp) -> bool {
    let text = command.value().and_then(|value| value.as_string_lit()?.decoded_value().ok());
    text.and_then(|text| shlex::split(&text)).is_some_and(|words| words.len() == 3)
}

impl Configuration<'_> {
    fn add(&mut self, name: &str, text: String) {
        self.files.push((self.folder.join(name), Some(text).filter(|_| !self.is_undo)));
    }

    /// For a file that holds the user's settings too.
    fn change(&mut self, name: &str, text: String) {
        let path = self.folder.join(name);
        if !self.is_undo || path.exists() {
            self.files.push((path, Some(text)));
        }
    }

    fn first_there<'n>(&self, names: &[&'n str]) -> &'n str {
        names.iter().find(|name| self.folder.join(name).exists()).or(names.last()).copied().unwrap_or_default()
    }

    fn old(&self, name: &str) -> Result<String> {
        input::text(&disk::read_if_there(&self.folder.join(name))?.unwrap_or_default(), name)
    }

    /// Edits the object `section` of a JSON file, with its comments and layout kept.
    fn edit_json(&mut self, name: &str, section: &str, edit: impl FnOnce(&CstObject) -> Option<()>) -> Result<()> {
        let unfit = |cause: String| {
            Refusal::invalid(format!("{name} {cause}"), "correct it, then run this again; nothing was written")
        };
        let root = CstRootNode::parse(&self.old(name)?, &Default::default())
            .map_err(|error| unfit(format!("is not valid JSON: {error}")))?;
        let edited = root
            .object_value_or_create()
            .and_then(|top| top.object_value_or_create(section))
            .and_then(|section| edit(&section));
        edited.ok_or_else(|| unfit(format!("has a {section:?} of another form than expected")))?;
        self.change(name, format!("{}\n", root.to_string().trim_end()));
        Ok(())
    }

    /// What the user added to our entry, such as its environment, stays too.
    fn json_server(&mut self, name: &str, section: &str, server: &Value) -> Result<()> {
        let (is_undo, blender) = (self.is_undo, self.blender.clone());
        self.edit_json(name, section, |servers| {
            if is_undo {
                servers.get("blendgate").into_iter().for_each(CstObjectProp::remove);
                return Some(());
            }
            let entry = servers.object_value_or_create("blendgate")?;
            if let Some(blender) = blender.map(CstInputValue::String) {
                let variables = entry.object_value_or_create(if section == "mcp" { "environment" } else { "env" })?;
                match variables.get(BLENDER) {
                    Some(old) => old.set_value(blender),
                    None => _ = variables.append(BLENDER, blender),
                }
            }

            for (key, value) in server.as_object()? {
                match entry.get(key) {
                    Some(_) if key == "args" => {}
                    Some(old) => old.set_value(node(value)),
                    None => _ = entry.append(key, node(value)),
                }
            }
            Some(())
        })
    }

    fn skill(&mut self, folder: &str) -> Result<()> {
        templates::render("SKILL.md", &()).map(|skill| self.add(&format!("{folder}/skills/blendgate/SKILL.md"), skill))
    }

    /// `own_server` tells whether the host can give an agent a server of its own; otherwise it uses the command.
    fn markdown_agents(&mut self, folder: &str, own_server: bool, header: impl Fn(&str) -> String) -> Result<()> {
        for (role, description) in ROLES {
            let prompt = templates::render(&format!("{role}.txt"), &json!({"own_server": own_server}))?;
            let text =
                format!("---\nname: blendgate-{role}\ndescription: {description}\n{}---\n\n{prompt}", header(role));
            self.add(&format!("{folder}/agents/blendgate-{role}.md"), text);
        }
        Ok(())
    }

    pub fn claude_code(&mut self) -> Result<()> {
        let program = self.program.clone();
        self.json_server(".mcp.json", "mcpServers", &json!({"type": "stdio", "command": program, "args": ["mcp"]}))?;
        self.skill(".claude")?;
        self.markdown_agents(".claude", true, |role| {
            let server = json!([{format!("blendgate-{role}"): {"type": "stdio", "command": program, "args": ["mcp", "--role", role]}}]);
            format!("tools: mcp__blendgate-{role}\nmcpServers: {server}\n")
        })?;
        let is_undo = self.is_undo;
        self.edit_json(".claude/settings.json", "hooks", |hooks| {
            for (event, name, matcher) in
                [("PreToolUse", "pre-tool-use", format!("PowerShell|{WATCHED}")), ("Stop", "stop", String::new())]
            {
                let (list, verb) = (hooks.array_value_or_create(event)?, format!(" hook {name}"));
                // Its shell on Windows may be Git's bash, which would eat backslashes.
                let program = if cfg!(windows) { program.replace('\\', "/") } else { program.clone() };
                let command = json!(wording::word(&program) + &verb);
                let ours = |group: CstObject| {
                    let all = group.array_value("hooks")?.elements();
                    let hook = all.iter().filter_map(|hook| hook.as_object()).find(|hook| {
                        hook.get("command")
                            .is_some_and(|old| ["blendgate", &verb].iter().all(|part| old.to_string().contains(part)))
                    })?;
                    Some((group, all.len(), hook.get("command")?, hook))
                };
                match list.elements().into_iter().filter_map(|group| group.as_object()).find_map(ours) {
                    Some((group, 1, ..)) if is_undo => group.remove(),
                    Some((.., hook)) if is_undo => hook.remove(),
                    Some((group, _, old, _)) => {
                        let earlier =
                            group.get("matcher").filter(|old| old.to_string().contains(&format!("\"{WATCHED}\"")));
                        earlier.into_iter().for_each(|old| old.set_value(node(&json!(matcher))));
                        // The command may have been installed somewhere else since.
                        is_bare(&old).then(|| old.set_value(node(&command)));
                    }
                    None if is_undo => {}
                    None => {
                        _ = list.append(node(
                            &json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]}),
                        ))
                    }
                }
            }
            Some(())
        })
    }

    pub fn codex(&mut self) -> Result<()> {
        const CONFIG: &str = ".codex/config.toml";
        let unfit = |cause: String| {
            Refusal::invalid(format!("{CONFIG} {cause}"), "correct it, then run this again; nothing was written")
        };
        let mut config: toml_edit::DocumentMut =
            self.old(CONFIG)?.parse().map_err(|error| unfit(format!("is not valid TOML: {error}")))?;
        let mut edit = || {
            let servers = config.entry("mcp_servers").or_insert_with(toml_edit::table).as_table_like_mut()?;
            if self.is_undo {
                servers.remove("blendgate");
                return Some(());
            }
            let server = servers.entry("blendgate").or_insert_with(toml_edit::table).as_table_like_mut()?;
            server.insert("command", toml_edit::value(&self.program));
            server.entry("args").or_insert(toml_edit::value(toml_edit::Array::from_iter(["mcp"])));
            // Codex passes on none of its own environment.
            let passed = [BLENDER, "BLENDGATE_HOME"];
            server.entry("env_vars").or_insert(toml_edit::value(toml_edit::Array::from_iter(passed)));
            if let Some(blender) = &self.blender {
                server
                    .entry("env")
                    .or_insert_with(toml_edit::table)
                    .as_table_like_mut()?
                    .insert(BLENDER, toml_edit::value(blender));
            }
            Some(())
        };
        edit().ok_or_else(|| unfit("has mcp_servers of another form than expected".into()))?;
        self.change(CONFIG, config.to_string());
        // Codex gives every agent the same servers, so these roles would have held all rights.
        self.files
            .extend(ROLES.map(|(role, _)| (self.folder.join(format!(".codex/agents/blendgate-{role}.toml")), None)));
        self.skill(".agents")
    }

    pub fn cursor(&mut self) -> Result<()> {
        let server = json!({"type": "stdio", "command": self.program, "args": ["-C", "${workspaceFolder}", "mcp"]});
        self.json_server(".cursor/mcp.json", "mcpServers", &server)?;
        self.skill(".cursor").and_then(|()| self.markdown_agents(".cursor", false, |_| String::new()))
    }

    fn local_server(&mut self, names: &[&str], folder: &str) -> Result<()> {
        let server = json!({"type": "local", "command": [self.program, "mcp"], "enabled": true});
        self.json_server(self.first_there(names), "mcp", &server)?;
        self.skill(folder).and_then(|()| self.markdown_agents(folder, false, |_| "mode: subagent\n".into()))
    }

    pub fn kilo(&mut self) -> Result<()> {
        self.local_server(&["kilo.jsonc", "kilo.json", ".kilo/kilo.json", ".kilo/kilo.jsonc"], ".kilo")
    }

    pub fn opencode(&mut self) -> Result<()> {
        self.local_server(&["opencode.jsonc", "opencode.json"], ".opencode")
    }

    pub fn gemini(&mut self) -> Result<()> {
        self.json_server(".gemini/settings.json", "mcpServers", &json!({"command": self.program, "args": ["mcp"]}))?;
        self.skill(".gemini")
    }

    pub fn vs_code(&mut self) -> Result<()> {
        let server = json!({"type": "stdio", "command": self.program, "args": ["-C", "${workspaceFolder}", "mcp"]});
        self.json_server(".vscode/mcp.json", "servers", &server).and_then(|()| self.skill(".agents"))
    }

    /// It has one configuration for all folders, and starts the server in none of them.
    pub fn claude_desktop(&mut self) -> Result<()> {
        let (file, server) = (
            desktop_folder().join("claude_desktop_config.json"),
            json!({"command": self.program, "args": ["mcp", "--follow"]}),
        );
        self.json_server(&file.to_string_lossy(), "mcpServers", &server)
    }
}

pub fn desktop_folder() -> PathBuf {
    dirs::config_dir().unwrap_or_default().join("Claude")
}
