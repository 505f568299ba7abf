//! The scope check: which differences and paths a scope does not allow.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{BlockName, Code, Difference, Effect, Kind, ProjectPath, Refusal, Result, Scope, scope::Lookup, wording};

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
fn strangers(scope: &Lookup, block: &BlockName, usage: &dyn Usage) -> BTreeSet<BlockName> {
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

pub fn violations(scope: &Scope, differences: &[Difference], before: &dyn Usage, after: &dyn Usage) -> Vec<Violation> {
    // What was declared stays declared under its new name, and wherever the batch moved it.
    let scope = &Lookup::new(scope);
    let mut scope_after = scope.clone();
    for difference in differences.iter().filter(|found| matches!(found.change, Effect::Renamed | Effect::Modified)) {
        if declared(scope, &difference.block_before(), before) {
            scope_after.add(difference.block());
        }
    }
    let judge = |difference: &Difference| {
        let mut found = BTreeSet::new();
        if difference.change != Effect::Added {
            found.extend(strangers(scope, &difference.block_before(), before));
        }
        if difference.change != Effect::Removed {
            found.extend(strangers(&scope_after, &difference.block(), after));
        }
        let others = found.iter().filter(|user| ![difference.block(), difference.block_before()].contains(user));
        let also_used_by = others.map(|user| user.name.clone()).collect();
        (!found.is_empty()).then(|| Violation { difference: difference.clone(), also_used_by })
    };
    differences.iter().filter_map(judge).collect()
}

/// Passes, or refuses with what to declare. `open` tells whether a declared change could be extended.
pub fn check(
    scope: &Scope,
    differences: &[Difference],
    before: &dyn Usage,
    after: &dyn Usage,
    open: bool,
) -> Result<()> {
    let all = violations(scope, differences, before, after);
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
    let owner = if open { "this change does not declare" } else { "its payload does not name" };
    let missing: Scope = shown.iter().map(|violation| violation.difference.block_before()).collect();
    let mut next = match (open, shown.len()) {
        (true, ..=12) => format!("`blendgate extend {}`", missing.flags()),
        (true, _) => "`blendgate extend` with the scope in `details.missing`".into(),
        (false, ..=12) => format!("add \"scope\": {} to the payload", serde_json::json!(missing)),
        (false, _) => "add `details.missing` to the payload as \"scope\"".into(),
    };
    let shared_material = first.difference.kind == Kind::Material && !first.also_used_by.is_empty();
    next += if shared_material { ", or give the object a material of its own" } else { ", or leave that out" };

    let line = |violation: &&Violation| match violation.also_used_by.as_slice() {
        [] => violation.difference.text.clone(),
        users => format!("{}\nalso used by: {}", violation.difference.text, wording::list(users)),
    };
    let message = format!("the batch {verb} {}{more}, which {owner}", first.difference.block_before().spoken());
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
    Err(Refusal::new(Code::OutOfScope, message, format!("`blendgate extend {}`", missing.flags()))
        .with("missing", missing))
}
