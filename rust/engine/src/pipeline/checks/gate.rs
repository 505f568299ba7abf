//! Holds the diff of an edit to protection, locks, licences and scope.

use std::collections::BTreeSet;

use blend::Content;
use link::message::Edited;
use model::{
    Code, Difference, Effect, Hash, Refusal, Result, Series, State, diff,
    gate::{
        Bound, Violation, protection, {self as rules},
    },
    structure::BlockDiff,
    wording,
};
use rayon::prelude::*;
use store::{Journal, Project};

use super::links::Reach;
use crate::{
    pipeline::{checks::licences, transaction::Transaction},
    project::authorship,
};

/// What an edit is judged by.
pub(in crate::pipeline) struct Gate<'a> {
    pub project: &'a Project,
    pub journal: &'a Journal,
    pub state: &'a State,
    pub edited: &'a Edited,
    /// For Python: the id that its result is held under if its scope is too narrow.
    pub held_as: Option<&'a str>,
    /// The agents' own work needs no declaring.
    pub frees_own_work: bool,
}

/// What the gate made of an edit that only its scope may still stop.
pub(in crate::pipeline) struct Judged {
    pub in_scope: Result<()>,
    pub changes: Vec<Difference>,
    /// The edits of library overrides.
    pub of_overrides: Vec<BlockDiff>,
    pub fingerprint: Hash,
    pub series: Series,
    /// The scene or frame that the file opens on is another.
    pub opens_elsewhere: bool,
    pub reach: Option<Reach>,
}

fn demand_unprotected(state: &State, edits: &[BlockDiff], before: &Content, after: &Content) -> Result<()> {
    let (breaching, shields): (Vec<_>, BTreeSet<_>) =
        protection::breaches(&state.protected, edits, before, after).into_iter().unzip();
    let changes: Vec<_> = breaching.into_iter().map(|edit| blend::describe(before, after, edit)).collect();
    if shields.is_empty() {
        Ok(())
    } else {
        Err(protection::refusal(&shields, diff::lines(&changes)).with("changes", changes))
    }
}

/// For an undo or a revert, which declares no scope. Gives its edits.
pub(in crate::pipeline) fn judge_going_back(
    transaction: &mut Transaction,
    before: &Content,
    after: &Content,
) -> Result<Vec<BlockDiff>> {
    let edits: Vec<_> = blend::compare(before, after).into_iter().filter(BlockDiff::is_edit).collect();
    demand_unprotected(&transaction.state, &edits, before, after)?;
    let (path, reach) = (
        transaction.state.accepted()?.0.clone(),
        Reach::of(&transaction.project, &transaction.state, &edits, [before, after]),
    );
    transaction.note_reach(&path, reach);
    Ok(edits)
}

impl Gate<'_> {
    fn demand_unlocked(&self, edits: &[BlockDiff], before: &Content, after: &Content) -> Result<()> {
        let mut broken: Vec<_> = edits
            .iter()
            .map(|edit| (edit, blend::broken_locks(before, after, edit)))
            .filter(|(_, locks)| !locks.is_empty())
            .collect();
        if !broken.is_empty() {
            let own = authorship::read(self.project, self.journal)?;
            broken.retain(|(edit, _)| !own.is_agents(&edit.block_before()));
        }
        let locks: Vec<_> = broken.into_iter().flat_map(|(_, locks)| locks).collect();
        let next = "leave it as it is or, if the user wants it changed, switch its lock_location, lock_rotation or lock_scale off in the same call";
        let refusal = || {
            Refusal::new(Code::Protected, format!("the artist has locked {}", wording::list(&locks)), next)
                .with("locked", &locks)
        };
        if locks.is_empty() { Ok(()) } else { Err(refusal()) }
    }

    fn demand_in_scope(&self, edits: &[BlockDiff], before: &Content, after: &Content) -> Result<()> {
        let change = self.state.open_change()?;
        let (mut scope, brought) =
            (change.declaration.scope.clone(), self.edited.brought.iter().collect::<BTreeSet<_>>());
        let added = edits.iter().filter(|edit| edit.effect == Effect::Added && brought.contains(&edit.block));
        added.for_each(|edit| scope.add(edit.block.clone()));
        let is_free = self.frees_own_work && change.implied && !edits.is_empty();
        let own = is_free.then(|| authorship::read(self.project, self.journal)).transpose()?;
        let violation = |(edit, also_used_by): (&BlockDiff, _)| {
            let line = [edit.block_before(), edit.block.clone()]
                .iter()
                .filter_map(|block| self.edited.lines.get(&block.to_string()))
                .min()
                .copied();
            Violation { difference: blend::describe(before, after, edit), also_used_by, line }
        };
        let follows_users = |edit: &BlockDiff| match edit.effect {
            Effect::Added => after.is_mere_link(&edit.block),
            Effect::Removed => before.is_mere_link(&edit.block),
            _ => false,
        };
        let violations = rules::violations(&scope, own.as_ref(), edits, before, after).into_iter();
        let violations: Vec<_> = violations.filter(|(edit, _)| !follows_users(edit)).map(violation).collect();
        let bound = match self.held_as {
            Some(id) => Bound::Held { id, is_declared: !is_free },
            None if change.implied => Bound::Payload,
            None => Bound::DeclaredChange,
        };
        rules::refuse(&violations, bound)
    }

    pub fn judge(&self, before: &Content, after: &Content) -> Result<Judged> {
        let mut edits = blend::compare(before, after);
        edits.retain(BlockDiff::is_edit);
        demand_unprotected(self.state, &edits, before, after)?;
        self.demand_unlocked(&edits, before, after)?;
        licences::demand_distributable(after, &self.state.withheld)?;
        Ok(Judged {
            in_scope: self.demand_in_scope(&edits, before, after),
            reach: Reach::of(self.project, self.state, &edits, [before, after]),
            changes: edits.par_iter().map(|edit| blend::describe(before, after, edit)).collect(),
            of_overrides: edits
                .into_iter()
                .filter(|edit| edit.effect != Effect::Added && after.is_override(&edit.block))
                .collect(),
            fingerprint: after.fingerprint(),
            series: after.series(),
            opens_elsewhere: before.opens_on() != after.opens_on(),
        })
    }
}
