//! A diff as a running Blender needs it, to become the second file one data-block at a time.

use std::collections::BTreeSet;

use model::{
    BlockName, Effect, Kind,
    gate::Usage,
    structure::{BlockDiff, Stored},
};
use serde::Serialize;

use crate::{Content, content::relations::Relation};

/// An object's stored fields that Python can set to the very same numbers.
const TRANSFORM: [(&str, &str); 4] =
    [("loc", "location"), ("rot", "rotation_euler"), ("quat", "rotation_quaternion"), ("size", "scale")];

#[derive(Serialize)]
pub struct Item {
    kind: Kind,
    /// None if it is removed.
    name: Option<String>,
    /// None if it is added.
    was: Option<String>,
    /// It has to be read from the file.
    is_whole: bool,
    is_linked: bool,
    has_fake_user: bool,
    /// Otherwise these are all that differ.
    values: Vec<(&'static str, Vec<f64>)>,
    /// None if it stays where it is.
    places: Option<Vec<Place>>,
}

#[derive(Serialize)]
struct Place {
    holder: BlockName,
    /// A state in the named view layer. With none, it is a member.
    shown: Option<(&'static str, String)>,
}

fn transform(edit: &BlockDiff) -> Option<Vec<(&'static str, Vec<f64>)>> {
    let set = edit.values.iter().map(|value| {
        match (TRANSFORM.iter().find(|(stored, _)| *stored == value.path), &value.after) {
            (Some((_, name)), Some(Stored::Floats(numbers))) if edit.block.kind == Kind::Object => {
                Some((*name, numbers.clone()))
            }
            _ => None,
        }
    });
    set.collect()
}

fn item(after: &Content, edit: &BlockDiff, goes_along: bool, is_reset: bool) -> Item {
    let (id, values) = (
        after.by_name.get(&edit.block).filter(|_| edit.effect != Effect::Removed).map(|id| *id as usize),
        transform(edit),
    );
    let place = |(holder, how): &(u32, Relation)| Place {
        holder: after.name(*holder).clone(),
        shown: if let Relation::Shown(state, layer) = how { Some((*state, layer.clone())) } else { None },
    };
    let is_placed_anew = edit.effect == Effect::Added || edit.placements.is_some() || is_reset;
    Item {
        kind: edit.block.kind,
        name: id.map(|_| edit.block.name.clone()),
        was: (edit.effect != Effect::Added).then(|| edit.block_before().name),
        is_whole: edit.effect == Effect::Added || values.is_none() || goes_along,
        is_linked: id.is_some_and(|id| after.file.ids[id].placeholder),
        has_fake_user: id.is_some_and(|id| after.file.ids[id].fake_user),
        values: values.unwrap_or_default(),
        places: id.filter(|_| is_placed_anew).map(|id| after.digests[id].relations.iter().map(place).collect()),
    }
}

pub fn parcel(before: &Content, after: &Content) -> Vec<Item> {
    let mut edits: Vec<_> = super::compare(before, after).into_iter().filter(BlockDiff::is_edit).collect();
    // Blender reads shape keys only with their mesh, and a mesh only with its shape keys.
    let keyed = after.used().filter(|id| after.name(*id).kind == Kind::ShapeKeys).map(|keys| {
        let owners = after
            .users(after.name(keys))
            .into_iter()
            .filter(|user| [Kind::Mesh, Kind::Curve, Kind::Lattice].contains(&user.kind));
        owners.chain([after.name(keys).clone()]).collect::<Vec<_>>()
    });
    let together: BTreeSet<_> =
        keyed.filter(|pair| edits.iter().any(|edit| pair.contains(&edit.block))).flatten().collect();
    let is_holder = |block: &BlockName| [Kind::Scene, Kind::Collection].contains(&block.kind);
    // Exchanging a scene or a collection resets how view layers show what is in it.
    let resets =
        edits.iter().any(|edit| is_holder(&edit.block) && (edit.effect == Effect::Added || !edit.values.is_empty()));
    let has_state =
        |id: &u32| after.digests[*id as usize].relations.iter().any(|(_, how)| matches!(how, Relation::Shown(..)));
    let shown = after.used().filter(|id| resets && (has_state(id) || after.name(*id).kind == Kind::Collection));
    let shown: BTreeSet<_> = shown
        .filter(|id| has_state(id) || !after.file.ids[*id as usize].placeholder)
        .map(|id| after.name(id).clone())
        .collect();
    let edited: BTreeSet<_> = edits.iter().map(|edit| edit.block.clone()).collect();
    edits.extend((&(&together | &shown) - &edited).into_iter().map(|block| BlockDiff {
        effect: Effect::Modified,
        block,
        renamed_from: None,
        values: Vec::new(),
        placements: None,
        follows_users: false,
    }));
    edits.iter().map(|edit| item(after, edit, together.contains(&edit.block), shown.contains(&edit.block))).collect()
}

impl Item {
    pub fn needs_file(&self) -> bool {
        self.is_whole && self.name.is_some()
    }
}
