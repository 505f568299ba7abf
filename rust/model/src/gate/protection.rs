//! What the user has put beyond any agent. No scope reaches it.

use std::collections::BTreeSet;

use super::Usage;
use crate::{BlockName, Code, Effect, Kind, Refusal, advice, step, structure::BlockDiff};

/// The protected data-block that this one is, lies in, or is used by: a chair's mesh and its parent are part of what
/// the chair is. A scene uses everything, and so counts only for itself.
fn shield(
    protected: &BTreeSet<BlockName>,
    block: &BlockName,
    with_users: bool,
    usage: &dyn Usage,
) -> Option<BlockName> {
    let (mut seen, mut open) = (BTreeSet::from([block.clone()]), vec![block.clone()]);
    while let Some(next) = open.pop() {
        if protected.contains(&next) {
            return Some(next);
        }
        let users = if with_users { usage.users(&next) } else { Vec::new() };
        let users = users.into_iter().filter(|user| user.kind != Kind::Scene || !next.kind.stands_alone());
        open.extend(users.chain(usage.holders(&next)).filter(|other| seen.insert(other.clone())));
    }
    None
}

/// Each edit that reaches something protected, with what that is.
pub fn breaches<'a>(
    protected: &BTreeSet<BlockName>,
    edits: &'a [BlockDiff],
    before: &dyn Usage,
    after: &dyn Usage,
) -> Vec<(&'a BlockDiff, BlockName)> {
    let breach = |edit: &'a BlockDiff| {
        // A new name, or another collection, changes nothing for those who use it.
        let with_users = edit.effect == Effect::Removed || edit.edits().next().is_some();
        let earlier =
            (edit.effect != Effect::Added).then(|| shield(protected, &edit.block_before(), with_users, before));
        let later = || (edit.effect != Effect::Removed).then(|| shield(protected, &edit.block, with_users, after));
        Some((edit, earlier.flatten().or_else(|| later().flatten())?))
    };
    edits.iter().filter(|_| !protected.is_empty()).filter_map(breach).collect()
}

/// `lines` say what would have changed.
pub fn refusal(shields: &BTreeSet<BlockName>, lines: Vec<String>) -> Refusal {
    let named = crate::wording::list(shields.iter().map(BlockName::spoken));
    let lift = step("unprotect").operand("names", shields.iter().take(8).collect::<Vec<_>>());
    let next = advice!["leave that as it is, or ask the user whether to lift the protection: ", lift];
    Refusal::new(Code::Protected, format!("the user has protected {named}, which this would change"), next)
        .notes(lines)
        .with("protected", shields)
}
