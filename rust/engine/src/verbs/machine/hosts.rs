//! Each agent host's configuration, with Blendgate added to it. The user's entries stay.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use model::{Refusal, Result, input, wording};
use serde_json::{Value, json};
use store::disk;

use crate::project::templates;

const ROLES: [(&str, &str); 2] = [
    ("worker", "Spends one Blendgate ticket on its exact payload. Give it the token and the payload."),
    ("grader", "Judges one sealed Blendgate round from its evidence alone. Give it only a grader's token."),
];

/// All files are worked out before the first is written.
pub struct Configuration<'a> {
    pub folder: &'a Path,
    pub program: String,
    pub files: Vec<(PathBuf, String)>,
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
        self.files.push((self.folder.join(name), text));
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
        self.add(name, format!("{}\n", root.to_string().trim_end()));
        Ok(())
    }

    /// What the user added to our entry, such as its environment, stays too.
    fn json_server(&mut self, name: &str, section: &str, server: &Value) -> Result<()> {
        self.edit_json(name, section, |servers| {
            let entry = servers.object_value_or_create("blendgate")?;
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
        self.edit_json(".claude/settings.json", "hooks", |hooks| {
            for (event, name, matcher) in [
                ("PreToolUse", "pre-tool-use", "Bash|Read|Grep|Write|Edit|MultiEdit|NotebookEdit|mcp__blendgate.*"),
                ("Stop", "stop", ""),
            ] {
                let (list, verb) = (hooks.array_value_or_create(event)?, format!(" hook {name}"));
                let command = json!(wording::word(&program) + &verb);
                let groups = list.elements().into_iter().filter_map(|group| group.as_object()?.array_value("hooks"));
                let mut known =
                    groups.flat_map(|group| group.elements()).filter_map(|hook| hook.as_object()?.get("command"));
                // The command may have been installed somewhere else since.
                match known.find(|old| ["blendgate", &verb].iter().all(|part| old.to_string().contains(part))) {
                    Some(old) if is_bare(&old) => old.set_value(node(&command)),
                    Some(_) => {}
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
        let program = self.program.clone();
        let add_server = |document: &mut toml_edit::DocumentMut, arguments: &[&str]| {
            let servers = document.entry("mcp_servers").or_insert_with(toml_edit::table).as_table_like_mut()?;
            let server = servers.entry("blendgate").or_insert_with(toml_edit::table).as_table_like_mut()?;
            server.insert("command", toml_edit::value(&program));
            server.entry("args").or_insert(toml_edit::value(arguments.iter().copied().collect::<toml_edit::Array>()));
            Some(())
        };
        add_server(&mut config, &["mcp"])
            .ok_or_else(|| unfit("has mcp_servers of another form than expected".into()))?;
        self.add(CONFIG, config.to_string());
        for (role, description) in ROLES {
            let mut agent = toml_edit::DocumentMut::new();
            agent["name"] = toml_edit::value(format!("blendgate-{role}"));
            agent["description"] = toml_edit::value(description);
            agent["developer_instructions"] =
                toml_edit::value(templates::render(&format!("{role}.txt"), &json!({"own_server": true}))?);
            agent["sandbox_mode"] = toml_edit::value("read-only");
            add_server(&mut agent, &["mcp", "--role", role]);
            self.add(&format!(".codex/agents/blendgate-{role}.toml"), agent.to_string());
        }
        self.skill(".agents")
    }

    pub fn cursor(&mut self) -> Result<()> {
        let server = json!({"type": "stdio", "command": self.program, "args": ["-C", "${workspaceFolder}", "mcp"]});
        self.json_server(".cursor/mcp.json", "mcpServers", &server)?;
        self.skill(".cursor").and_then(|()| self.markdown_agents(".cursor", false, |_| String::new()))
    }

    pub fn kilo(&mut self) -> Result<()> {
        let names = ["kilo.jsonc", "kilo.json", ".kilo/kilo.json", ".kilo/kilo.jsonc"];
        let name = names.into_iter().find(|name| self.folder.join(name).exists()).unwrap_or(names[3]);
        self.json_server(name, "mcp", &json!({"type": "local", "command": [self.program, "mcp"], "enabled": true}))?;
        self.skill(".kilo").and_then(|()| self.markdown_agents(".kilo", false, |_| "mode: subagent\n".into()))
    }
}
