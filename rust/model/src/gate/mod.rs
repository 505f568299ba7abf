//! The scope check: which differences and paths a scope does not allow.

pub mod authorship;
pub mod protection;
pub mod scope;
pub mod warning;

use std::collections::BTreeSet;

use serde::Serialize;

use self::authorship::Authorship;
use crate::{
    BlockName, Code, Difference, Effect, Kind, ProjectPath, Refusal, Result, Scope, advice, scope::Lookup, step,
    structure::BlockDiff, wording,
};

/// How the data-blocks of one scene file hang together.
pub trait Usage {
    /// The data-blocks that refer to this one.
    fn users(&self, block: &BlockName) -> Vec<BlockName>;
    /// The collections that hold this object or collection.
    fn holders(&self, block: &BlockName) -> Vec<BlockName>;
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Violation {
    #[serde(flatten)]
    pub difference: Difference,
    /// For shared data, its users that the scope leaves out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_used_by: Vec<String>,
    /// The line of Python that first touched it, where that was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// Whether the block is named, or lies at any depth in a collection that is.
fn declared(scope: &Lookup, block: &BlockName, usage: &dyn Usage) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![block.clone()]);
    while let Some(next) = open.pop() {
        if scope.names(&next) {
            return true;
        }
        if scope.has_collections {
            open.extend(usage.holders(&next).into_iter().filter(|holder| seen.insert(holder.clone())));
        }
    }
    false
}

/// The undeclared ends of every chain of use that leads to `block`. Empty when the scope owns it.
fn undeclared_users(scope: &Lookup, block: &BlockName, usage: &dyn Usage) -> BTreeSet<BlockName> {
    let (mut seen, mut open) = (BTreeSet::from([block.clone()]), vec![block.clone()]);
    let (mut found, mut owned) = (BTreeSet::new(), false);
    while let Some(next) = open.pop() {
        if declared(scope, &next, usage) {
            owned = true;
            continue;
        }
        let users = if next.kind.stands_alone() { Vec::new() } else { usage.users(&next) };
        if users.is_empty() {
            found.insert(next);
        }
        open.extend(users.into_iter().filter(|user| seen.insert(user.clone())));
    }
    // Data that only refers to itself in a ring has no owner at all.
    if found.is_empty() && !owned {
        found.insert(block.clone());
    }
    found
}

/// Each edit that the scope does not allow, with the undeclared data-blocks that use what it changed.
/// With `own`, new data and the agents' own need no declaring, unless something else uses them.
pub fn violations<'a>(
    scope: &Scope,
    own: Option<&Authorship>,
    edits: &'a [BlockDiff],
    before: &dyn Usage,
    after: &dyn Usage,
) -> Vec<(&'a BlockDiff, Vec<String>)> {
    // What was declared stays declared under its new name, and wherever the batch moved it.
    let scope = &Lookup::new(scope);
    let mut scope_after = scope.clone();
    for edit in edits.iter().filter(|edit| matches!(edit.effect, Effect::Renamed | Effect::Modified)) {
        if declared(scope, &edit.block_before(), before) {
            scope_after.add(edit.block.clone());
        }
    }
    let is_own =
        |edit: &BlockDiff| own.is_some_and(|own| edit.effect == Effect::Added || own.is_agents(&edit.block_before()));
    let own_now: BTreeSet<_> = edits.iter().filter(|edit| is_own(edit)).map(|edit| &edit.block).collect();
    let judge = |edit: &'a BlockDiff| {
        let mut found = BTreeSet::new();
        if edit.effect != Effect::Added {
            found.extend(undeclared_users(scope, &edit.block_before(), before));
        }
        if edit.effect != Effect::Removed {
            found.extend(undeclared_users(&scope_after, &edit.block, after));
        }
        found.retain(|user| !(is_own(edit) && (own_now.contains(user) || own.is_some_and(|own| own.is_agents(user)))));
        let others = found.iter().filter(|user| ![&edit.block, &edit.block_before()].contains(user));
        (!found.is_empty()).then(|| (edit, others.map(|user| user.name.clone()).collect()))
    };
    edits.iter().filter_map(judge).collect()
}

/// What an edit is held to, which decides how its scope can be widened.
#[derive(Clone, Copy, PartialEq)]
pub enum Bound<'a> {
    Payload,
    DeclaredChange,
    /// Python, whose result is held under this id.
    Held {
        id: &'a str,
        is_declared: bool,
    },
}

/// Refuses if there is any violation, with what to declare.
pub fn refuse(all: &[Violation], bound: Bound) -> Result<()> {
    // Data that came or went with an undeclared object needs no line of its own.
    let anchors: BTreeSet<_> = all
        .iter()
        .map(|violation| &violation.difference)
        .filter(|found| found.kind.stands_alone())
        .map(|found| &found.name)
        .collect();
    let follows = |violation: &Violation| {
        !violation.also_used_by.is_empty() && violation.also_used_by.iter().all(|user| anchors.contains(user))
    };
    let spoken: Vec<_> =
        all.iter().filter(|violation| !violation.difference.text.is_empty() && !follows(violation)).collect();
    let shown = if spoken.is_empty() { all.iter().collect() } else { spoken };
    let Some(first) = shown.first() else { return Ok(()) };

    let verb = match first.difference.change {
        Effect::Added => "added",
        Effect::Removed => "removed",
        Effect::Renamed => "renamed",
        Effect::Modified => "changed",
    };
    let more = if shown.len() > 1 { format!(" and {} more", shown.len() - 1) } else { String::new() };
    let (subject, owner) = match bound {
        Bound::Payload => ("batch", "its payload does not name"),
        Bound::DeclaredChange => ("batch", "this change does not declare"),
        Bound::Held { is_declared: true, .. } => ("code", "this change does not declare"),
        Bound::Held { .. } => ("code", "is a person's work, or is used by one's, and is not in its scope"),
    };
    let missing: Scope = shown.iter().map(|violation| violation.difference.block_before()).collect();
    let next = match (bound, shown.len()) {
        (Bound::Held { id, .. }, ..=12) => advice![
            "if that was meant, ",
            step("python").option("held", id).option("scope", &missing),
            " accepts the result as it is"
        ],
        (Bound::Held { id, .. }, _) => advice![
            "if that was meant, ",
            step("python").option("held", id),
            " with a scope, in which names may have *, accepts the result as it is"
        ],
        (Bound::DeclaredChange, ..=12) => advice![step("extend").options(&missing)],
        (Bound::DeclaredChange, _) => advice![step("extend"), " with the scope in `details.missing`"],
        (Bound::Payload, ..=12) => format!("add \"scope\": {} to the payload", serde_json::json!(missing)).into(),
        (Bound::Payload, _) => "add `details.missing` to the payload as \"scope\"".into(),
    };
    let shared_material = first.difference.kind == Kind::Material && !first.also_used_by.is_empty();
    let next =
        next.then(if shared_material { ", or give the object a material of its own" } else { ", or leave that out" });

    let line = |violation: &&Violation| {
        let place = violation.line.map(|line| format!(" (line {line})")).unwrap_or_default();
        match violation.also_used_by.as_slice() {
            [] => format!("{}{place}", violation.difference.text),
            users => format!("{}{place}\nalso used by: {}", violation.difference.text, wording::list(users)),
        }
    };
    let message = format!("the {subject} {verb} {}{more}, which {owner}", first.difference.block_before().spoken());
    Err(Refusal::new(Code::OutOfScope, message, next)
        .notes(shown.iter().map(line))
        .with("missing", missing)
        .with("violations", shown))
}

/// The same for files, which are known before they are written.
pub fn check_paths(scope: &Scope, paths: &[ProjectPath]) -> Result<()> {
    let missing =
        Scope { paths: paths.iter().filter(|path| !scope.covers_path(path)).cloned().collect(), ..Scope::default() };
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!("this change does not declare {}", wording::list(&missing.paths));
    Err(Refusal::new(Code::OutOfScope, message, advice![step("extend").options(&missing)]).with("missing", missing))
}
