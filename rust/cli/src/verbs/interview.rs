//! `new` asks for what its options left open, and only what changes the result or the rights.

use serde_json::Value;

use crate::terminal::Terminal;

const TEXTS: [(&str, &str); 4] = [
    ("content", "What is the scene to show?"),
    ("style", "In what style?"),
    ("deliverables", "What is to be delivered (a still, an animation, a GLB)?"),
    ("references", "Any references?"),
];
const SWITCHES: [(&str, &str); 2] =
    [("allow_downloads", "May the agent download outside assets?"), ("allow_scripts", "May the agent run scripts?")];
const CHOICES: [(&str, &str, &[&str]); 2] = [
    ("autonomy", "Autonomy: full, or partial, where you approve each change? [full]", &["full", "partial"]),
    ("review", "Review by graders: off, single or all? [off]", &["off", "single", "all"]),
];

pub fn complete(terminal: &Terminal, request: &mut Value) {
    // A project that is only given its documents has its policy already.
    let has_policy = request["name"].is_null();
    let mut ask = |field: &str, answer: &dyn Fn() -> Value| {
        if request[field].is_null() {
            request[field] = answer();
        }
    };
    for (field, question) in TEXTS {
        ask(field, &|| Some(terminal.answer(question)).filter(|text| !text.is_empty()).into());
    }
    if has_policy {
        return;
    }
    SWITCHES.into_iter().for_each(|(field, question)| ask(field, &|| terminal.confirm(question).into()));
    for (field, question, choices) in CHOICES {
        let answers = || {
            std::iter::repeat_with(|| terminal.answer(question).to_lowercase()).take_while(|answer| !answer.is_empty())
        };
        ask(field, &|| answers().find(|answer| choices.contains(&answer.as_str())).into());
    }
}
