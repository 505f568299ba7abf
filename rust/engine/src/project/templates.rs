//! Fills the templates in `manifests/templates`. Users' text is escaped for the kind of page that it goes into.

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, Value};
use model::{ProjectPath, Refusal, Result, wording};
use serde::Serialize;
use serde_json::json;

use crate::blender::sandbox;

macro_rules! sources {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../../../manifests/templates/", $name, ".jinja")))),*] };
}

const SOURCES: &[(&str, &str)] = sources![
    "blendgate.toml",
    "README.md",
    "REQUIREMENTS.md",
    "WORKFLOW.md",
    "TASKSTRACKER.md",
    "REVIEW.md",
    "DECISIONS.md",
    "ASSETS.md",
    "INTAKE.md",
    "CREDITS.md",
    "task.md",
    "goal.md",
    "round.md",
    "grader-report.md",
    "scene.txt",
    "prompt.txt",
    "SKILL.md",
    "worker.txt",
    "grader.txt",
    "report.html",
    "operations.md",
];

/// Text that stays text in Markdown: on one line, with no markup of its own.
fn markdown(text: &str) -> String {
    let text: Vec<char> = wording::one_line(text).chars().collect();
    let is_letter = |index: usize| text.get(index).is_some_and(|c| c.is_alphanumeric());
    let inside_word = |index: usize| is_letter(index.wrapping_sub(1)) && is_letter(index + 1);
    let escaped = |(index, c): (usize, &char)| -> Vec<char> {
        let special =
            "\\`*[]<|~&".contains(*c) || (*c == '_' && !inside_word(index)) || (index == 0 && "#>+-=".contains(*c));
        special.then_some('\\').into_iter().chain([*c]).collect::<Vec<char>>()
    };
    text.iter().enumerate().flat_map(escaped).collect()
}

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()
            .unwrap_or_default(),
    );
    environment.set_loader(|name| Ok(SOURCES.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)));
    environment.set_auto_escape_callback(|name| match name.rsplit('.').next() {
        Some("html") => AutoEscape::Html,
        Some("md") => AutoEscape::Custom("markdown".into()),
        _ => AutoEscape::None,
    });
    environment.set_formatter(|output, state, value| match state.auto_escape() {
        AutoEscape::Custom(_) if value.is_safe() => Ok(write!(output, "{value}")?),
        AutoEscape::Custom(_) => Ok(output.write_str(&markdown(&value.to_string()))?),
        _ => minijinja::escape_formatter(output, state, value),
    });
    environment.add_filter("json", |value: Value| Value::from_safe_string(json!(value).to_string()));
    environment.add_filter("day", |time: &str| time.chars().take(16).collect::<String>().replace('T', " "));
    environment.add_filter("line", |text: &str| wording::one_line(text));
    environment
});

pub fn render(name: &str, values: &impl Serialize) -> Result<String> {
    ENVIRONMENT
        .get_template(name)
        .and_then(|template| template.render(minijinja::value::Serde(values)))
        .map_err(Refusal::internal)
}

pub fn config(scene: &ProjectPath, with_grader: bool) -> Result<String> {
    render(
        "blendgate.toml",
        &json!({"format": model::FORMAT, "scene": toml_edit::Value::from(scene.as_str()).to_string(), "with_grader": with_grader, "has_sandbox": sandbox::is_available()}),
    )
}

/// The files of a full project that people go on to edit.
pub fn scaffold(title: &str, brief: &impl Serialize) -> Result<Vec<(ProjectPath, String)>> {
    let values = json!({"title": title, "brief": brief});
    let pages = ["README.md", "Documents/REQUIREMENTS.md", "Documents/WORKFLOW.md"].map(ProjectPath::fixed);
    let mut files: Vec<_> = pages
        .into_iter()
        .map(|path| render(path.file_name(), &values).map(|text| (path, text)))
        .collect::<Result<_>>()?;
    let folders = ["Documents/Tasks", "Documents/Goals", "Documents/References", "assets", "renders", "exports"];
    files.extend(folders.map(|folder| (ProjectPath::fixed(folder).join(".gitkeep"), String::new())));
    files.push((ProjectPath::fixed(".gitignore"), "*.blend[0-9]\n".into()));
    Ok(files)
}
