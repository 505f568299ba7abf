//! Tells an agent what people have changed, and keeps it from changing the same unawares.

use model::{
    Difference, Effect, Event, Result,
    merge::{self, Clash, Conflict},
};

use crate::pipeline::transaction::Transaction;

/// What people have changed that no edit's reply has told yet.
pub(in crate::pipeline) fn unseen(transaction: &Transaction) -> Result<Vec<Difference>> {
    let Some(after) = transaction.state.unseen_after.filter(|_| !transaction.state.policy().hand_edits.stops()) else {
        return Ok(Vec::new());
    };
    let entries = transaction.journal.since(&transaction.project, store::journal::Wanted::Scenes, after)?;
    Ok(entries
        .iter()
        .filter(|entry| matches!(entry.event, Event::Adopted { .. }))
        .flat_map(|entry| entry.event.changes().to_vec())
        .collect())
}

/// Refuses an edit of what a person has just changed, since the agent cannot have known the new value.
pub(in crate::pipeline) fn demand_unopposed(by_hand: &[Difference], edit: &[Difference]) -> Result<()> {
    let conflict = |theirs: &Difference| {
        let ours = edit.iter().find(|ours| ours.block_before() == theirs.block())?;
        let clash = |field: &model::Field| {
            let own = ours.fields.iter().find(|own| own.field == field.field).map(|own| own.after.clone());
            let own = own.or((ours.change == Effect::Removed).then_some(serde_json::Value::Null))?;
            Some(Clash {
                field: field.field.clone(),
                base: field.before.clone(),
                ours: own,
                theirs: field.after.clone(),
            })
        };
        let fields: Vec<_> = theirs.fields.iter().filter_map(clash).collect();
        let text = format!("by hand: {}; this edit: {}", theirs.text, ours.text);
        (!fields.is_empty()).then(|| Conflict {
            kind: theirs.kind,
            name: theirs.name.clone(),
            fields,
            text,
            settled: None,
        })
    };
    let conflicts: Vec<_> = by_hand.iter().filter_map(conflict).collect();
    let next = "leave that as the user has it or, if it is still to change, send the edit again";
    if conflicts.is_empty() {
        Ok(())
    } else {
        Err(merge::refusal("the user has just changed what this edit changes", &conflicts, next))
    }
}
