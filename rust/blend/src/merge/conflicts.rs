//! Puts each clash into the diff's words, and asks the caller's choices which side is to have it.

use model::{
    Effect, Field,
    merge::{Choices, Clash, Conflict, Side},
    structure::BlockDiff,
    wording::one_line,
};
use serde_json::Value;

use super::{
    Identity,
    changes::overlap,
    versions::{BASE, Versions},
};
use crate::{describe, diff::shown};

/// What of a data-block clashes.
#[derive(Clone, Copy)]
pub enum Clashing<'a> {
    Values(&'a [String]),
    Name,
    Placement,
    Whole,
}

pub struct Conflicts<'a> {
    pub versions: &'a Versions<'a>,
    pub choices: &'a Choices,
    pub found: Vec<(Identity, Conflict)>,
}

impl Conflicts<'_> {
    /// What one side did, as fields and in words.
    fn told(&self, side: Side, identity: Identity, part: Clashing) -> (Vec<Field>, String) {
        let Some(mut edit) = self.versions.edit(side, identity).cloned() else {
            return (Vec::new(), "no change".into());
        };
        let field = |name: &str, before: Value, after: Value| Field { field: name.into(), before, after };
        let name = edit.renamed_from.as_deref().map(|was| field("name", was.into(), edit.block.name.as_str().into()));
        let bare = BlockDiff {
            effect: Effect::Modified,
            renamed_from: None,
            values: Vec::new(),
            placements: None,
            ..edit.clone()
        };
        edit = match part {
            Clashing::Values(paths) if edit.effect != Effect::Added => {
                edit.values.retain(|value| paths.iter().any(|path| overlap(path, &value.path)));
                BlockDiff { values: edit.values, ..bare }
            }
            Clashing::Name => BlockDiff { effect: edit.effect, renamed_from: edit.renamed_from, ..bare },
            Clashing::Placement => BlockDiff { placements: edit.placements, ..bare },
            _ => BlockDiff { follows_users: false, ..edit },
        };
        let said = describe(self.versions.files[BASE], self.versions.files[side.index()], &edit);
        let gone = (edit.effect == Effect::Removed).then(|| field("exists", true.into(), false.into()));
        (gone.into_iter().chain(name.filter(|_| edit.renamed_from.is_some())).chain(said.fields).collect(), said.text)
    }

    /// Gives the side to go on with. Where the caller has chosen none, nothing will be written.
    pub fn record(&mut self, identity: Identity, part: Clashing, cause: &str) -> Side {
        let [(ours, our_words), (theirs, their_words)] = Side::BOTH.map(|side| self.told(side, identity, part));
        let mut fields = Vec::<Clash>::new();
        for Field { field, before, .. } in ours.iter().chain(&theirs) {
            let after =
                |side: &[Field]| side.iter().find(|own| own.field == *field).map_or(before, |own| &own.after).clone();
            if fields.iter().all(|known| known.field != *field) {
                fields.push(Clash {
                    field: field.clone(),
                    base: before.clone(),
                    ours: after(&ours),
                    theirs: after(&theirs),
                });
            }
        }
        let block = self.versions.name(identity);
        let text = match (fields.as_slice(), part) {
            ([one], Clashing::Values(_))
                if one.ours != one.theirs && ![&one.base, &one.ours, &one.theirs].contains(&&Value::Null) =>
            {
                let [base, ours, theirs] = [&one.base, &one.ours, &one.theirs].map(|value| shown(value, 5));
                format!("{} {}: was {base}; ours {ours}; theirs {theirs}", block.spoken(), one.field)
            }
            _ => format!("{}: {cause}. Ours: {our_words}. Theirs: {their_words}", block.spoken()),
        };
        let settled = self.choices.side_for(block, &fields);
        let conflict =
            (identity, Conflict { kind: block.kind, name: block.name.clone(), fields, text: one_line(&text), settled });
        if !self.found.contains(&conflict) {
            self.found.push(conflict);
        }
        settled.unwrap_or(Side::Ours)
    }
}
