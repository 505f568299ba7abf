//! Replies as people and agents read them. Each verb words its own data; here is what several share.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use model::{
    Difference, Effect, Flaw, Kind, Problem, Severity,
    change::Change,
    round::Tracked,
    wording,
    wording::{list, tag},
};
use serde_json::{Value, json};

use crate::Done;

pub trait Text {
    fn lines(&self) -> Vec<String>;

    fn text(&self) -> String {
        harmless(&self.lines().join("\n"))
    }

    fn text_for_agent(&self) -> String {
        self.text()
    }

    /// A shorter form of the data for an agent. With none, it gets the same data as the command gives.
    fn for_agent(&self) -> Option<Value> {
        None
    }

    /// PNGs that come with the reply.
    fn pictures(&self) -> Vec<&[u8]> {
        Vec::new()
    }

    /// The folder of the project that the verb has made, in which the caller goes on.
    fn new_project(&self) -> Option<&Path> {
        None
    }
}

/// Names come from files and agents, and must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !['\n', '\t'].contains(&c), " ")
}

pub fn indented(lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

pub fn committed(commit: Option<&str>) -> String {
    commit.map(|commit| format!(" [{}]", &commit[..7.min(commit.len())])).unwrap_or_default()
}

/// A name without its running number: `Rock_` for `Rock_017` and for `Rock.002`, and `Tile_` for `Tile_3_4`.
fn stem(name: &str) -> &str {
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || "._- ".contains(c));
    &name[..bare.len() + usize::from(name[bare.len()..].starts_with(['_', '-', ' ']))]
}

/// Groups items by a key, in the order in which the keys first come.
fn grouped<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// "200 Rock_*, Terrain".
fn names<'a>(all: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 12;
    let groups = grouped(all, |name| stem(name));
    let spoken = |group: &Vec<&str>| match group[..] {
        [_, _, _, ..] => format!("{} {}*", group.len(), stem(group[0])),
        _ => group.join(", "),
    };
    let more: usize = groups.iter().skip(MOST).map(Vec::len).sum();
    let shown = groups.iter().take(MOST).map(spoken).collect::<Vec<_>>().join(", ");
    wording::one_line(&if more == 0 { shown } else { format!("{shown} and {more} more") })
}

/// As many lines as fit into so many bytes, and then `rest` with how many are left out.
pub fn within(bytes: usize, mut lines: Vec<String>, rest: impl FnOnce(usize) -> String) -> Vec<String> {
    let ends = lines.iter().scan(0, |end, line| Some(*end + line.len()).inspect(|next| *end = *next));
    let fitting = ends.take_while(|end| *end <= bytes).count().max(1);
    if fitting < lines.len() {
        let more = lines.split_off(fitting).len();
        lines.push(rest(more));
    }
    lines
}

/// Like changes to many data-blocks take one line.
pub fn changes(changes: &[Difference]) -> Vec<String> {
    let alike = |change: &&Difference| {
        (change.kind, tag(&change.change), change.fields.iter().map(|field| field.field.clone()).collect::<Vec<_>>())
    };
    let lines = |group: Vec<&Difference>| {
        let (first, named) = (group[0], || names(group.iter().map(|change| change.name.as_str())));
        let kind = if first.kind == Kind::Object {
            String::new()
        } else {
            format!("{} ", first.kind.name().replace('_', " "))
        };
        match first.change {
            _ if group.len() <= 4 => group.iter().map(|change| change.text.clone()).collect(),
            Effect::Added => vec![format!("{kind}{} added", named())],
            Effect::Removed => vec![format!("{kind}{} deleted", named())],
            _ => vec![format!(
                "{}; and likewise {}",
                first.text,
                names(group[1..].iter().map(|change| change.name.as_str()))
            )],
        }
    };
    let lines: Vec<_> =
        grouped(changes.iter().filter(|change| !change.text.is_empty()), alike).into_iter().flat_map(lines).collect();
    if lines.is_empty() { vec!["no change to the content".into()] } else { lines }
}

/// Problems of one kind take one line, which gives the first of them in full.
pub fn grouped_problems(all: &[Problem]) -> Vec<String> {
    let line = |group: Vec<&Problem>| {
        let (first, head) = (group[0], format!("{}[{}]", tag(&group[0].severity), tag(&group[0].code)));
        let named = names(group.iter().map(|problem| problem.object.as_str()).collect::<BTreeSet<_>>());
        let others = names(group.iter().filter_map(|problem| problem.other.as_deref()).collect::<BTreeSet<_>>());
        match first.code {
            _ if group.len() <= if first.severity > Severity::Note { 2 } else { 1 } => {
                group.into_iter().map(problem).collect()
            }
            Flaw::Intersection => vec![format!("{head}: {named} run into {others}")],
            _ if first.severity == Severity::Note => vec![format!("{head}: {named}")],
            _ => vec![format!("{head}: {named}; as in: {}", first.message)],
        }
    };
    let counted = all.iter().filter(|problem| problem.waived.is_none());
    grouped(counted, |problem| (std::cmp::Reverse(problem.severity), problem.code)).into_iter().flat_map(line).collect()
}

pub fn problem(problem: &Problem) -> String {
    let waived = problem.waived.as_ref().map(|reason| format!(" (waived: {reason})")).unwrap_or_default();
    format!("{}[{}]: {}{waived}", tag(&problem.severity), tag(&problem.code), problem.message)
}

/// Notes are many and mostly harmless, so each kind of them takes one line.
pub fn problems(all: &[Problem]) -> Vec<String> {
    let (notes, serious): (Vec<_>, Vec<_>) = all.iter().partition(|problem| problem.severity == Severity::Note);
    let mut kinds = std::collections::BTreeMap::<_, Vec<_>>::new();
    notes.into_iter().for_each(|note| kinds.entry(note.code).or_default().push(note));
    let summed = kinds.into_iter().map(|(code, notes)| match notes.as_slice() {
        [only] => problem(only),
        _ => format!("note[{}]: {}", tag(&code), list(notes.iter().map(|note| &note.object))),
    });
    serious.into_iter().map(problem).chain(summed).collect()
}

pub fn finding(tracked: &Tracked) -> String {
    let requirement = tracked.finding.requirement.as_ref().map(|id| format!(", {id}")).unwrap_or_default();
    format!(
        "{} {} ({}{requirement}): {}",
        tag(&tracked.status),
        tag(&tracked.finding.severity),
        tracked.grader,
        tracked.finding.text
    )
}

/// One `name: value` line for each field that says something.
impl Text for Value {
    fn lines(&self) -> Vec<String> {
        let is_flat = |value: &Value| {
            !value.is_object() && value.as_array().is_none_or(|items| items.iter().all(|item| !item.is_object()))
        };
        let field = |(name, value): (&String, &Value)| match value {
            Value::String(text) => vec![format!("{name}: {text}")],
            _ if value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|fields| fields.is_empty()) =>
            {
                Vec::new()
            }
            _ if is_flat(value) => vec![format!("{name}: {value}")],
            _ => [format!("{name}:")].into_iter().chain(indented(value.lines())).collect(),
        };
        match self {
            Self::Object(fields) => fields.iter().flat_map(field).collect(),
            Self::Array(items) => items.iter().flat_map(Text::lines).collect(),
            Self::Null => Vec::new(),
            other => vec![other.to_string()],
        }
    }
}

impl Text for Done {
    fn lines(&self) -> Vec<String> {
        vec![format!("{}{}", self.summary, committed(self.commit.as_deref()))]
    }
}

impl Text for Change {
    fn lines(&self) -> Vec<String> {
        vec![
            format!("change {}: {}", self.number, self.declaration.outcome),
            format!("  scope: {}", self.declaration.scope.spoken()),
        ]
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"change": self.lines()}))
    }
}
