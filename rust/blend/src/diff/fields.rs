//! Stored values as the properties that Python knows.

use model::{
    Field,
    structure::{Placement, Stored, ValueDiff},
};
use serde_json::{Value as Json, json};

use crate::names::{self, Property};

/// Stands for a part, such as a modifier or a node, that exists on one side only.
pub const PRESENT: &str = "present";

/// Null for what has no short form.
pub(super) fn json(value: Option<&Stored>) -> Json {
    match value {
        Some(Stored::Integers(one)) if one.len() == 1 => json!(one[0]),
        Some(Stored::Floats(one)) if one.len() == 1 => json!(one[0]),
        Some(Stored::Integers(all)) => json!(all),
        Some(Stored::Floats(all)) => json!(all),
        Some(Stored::Flags(bits)) => json!(bits),
        Some(Stored::Text(text)) => json!(text),
        Some(Stored::Block(block)) => json!(block.name),
        _ => Json::Null,
    }
}

fn field(name: &str, [before, after]: [Json; 2]) -> Field {
    Field { field: name.into(), before, after }
}

/// The properties that differ, where one stored array holds several. Of two names for a stretch, the first is taken.
fn of_stretches(named: &[Property], [before, after]: &[Json; 2]) -> Vec<Field> {
    let mut taken = Vec::new();
    let differing = |property: &Property| {
        let ((old, is_quantity), (new, _)) = (property.stretch(before)?, property.stretch(after)?);
        let is_news = old != new && !taken.contains(&new.as_ptr());
        taken.push(new.as_ptr());
        let shown = |items: &[Json]| if let [one] = items { one.clone() } else { items.into() };
        is_news.then(|| field(&property.path, if is_quantity { [old, new].map(shown) } else { Default::default() }))
    };
    named.iter().filter_map(differing).collect()
}

/// The properties that differ in one stored value. A flag word may hold several.
pub fn of_value(value: &ValueDiff) -> Vec<Field> {
    let named = names::stored_at(&value.path, &value.holder, value.position);
    let Some(whole) = named.iter().find(|property| property.bits == 0).or(named.first()) else { return Vec::new() };
    let sides = [value.before.as_ref(), value.after.as_ref()];
    if matches!(value.after, Some(Stored::Order(_))) {
        let list = names::stored_at(&format!("{}[0]", value.path), "", 0).swap_remove(0).path;
        return vec![field(&format!("order of {}", list.trim_end_matches("[0]")), Default::default())];
    }
    let exists = sides.map(|side| side.is_some_and(|side| *side != Stored::Nothing));
    let is_part = sides.iter().flatten().any(|side| matches!(side, Stored::Part(_)));
    // A custom property that came or went is named once, and so is none of the groups that hold them all.
    let is_group_of_all = is_part && (value.path.ends_with("properties") || value.path.ends_with(".prop"));
    if value.holder == "IDProperty"
        && exists[0] != exists[1]
        && (is_group_of_all || !(is_part || value.path.ends_with(".value")))
    {
        return Vec::new();
    }
    let mut values = sides.map(json);
    if exists[0] != exists[1] && values.iter().all(Json::is_null) {
        values = exists.map(|exists| if exists { json!(PRESENT) } else { Json::Null });
    }
    let stretches = of_stretches(&named, &values);
    if !stretches.is_empty() {
        return stretches;
    }
    let [Some(old), Some(new)] = values.each_ref().map(Json::as_i64) else {
        return vec![field(&whole.path, values.map(|value| whole.shown(value)))];
    };

    let meant = |property: &Property| Some(field(&property.path, [property.meaning(old)?, property.meaning(new)?]));
    let flipped = (old ^ new) as u64;
    let parts = named.iter().filter(|property| property.bits & flipped != 0);
    let explained = parts.clone().fold(0, |bits, property| bits | property.bits);
    let mut found: Vec<_> = parts.filter_map(meant).filter(|field| field.before != field.after).collect();
    if flipped & !explained != 0 || found.is_empty() {
        let choice = named.iter().filter(|property| property.bits == 0).find_map(meant);
        // The number of a flag or of a choice means nothing to anyone, so only the change is told.
        let is_code = matches!(value.after, Some(Stored::Flags(_))) || names::is_code(&value.path, &named);
        found.push(choice.unwrap_or_else(|| field(&whole.path, if is_code { Default::default() } else { values })));
    }
    found
}

pub fn of_placements(sides: &[Vec<Placement>; 2]) -> Vec<Field> {
    let spoken = |placement: &Placement| match placement {
        Placement::In { holder, is_light_excluded: false } => holder.clone(),
        Placement::In { holder, .. } => format!("{holder} (light linking: excluded)"),
        Placement::Shown { state, scene, layer } => format!("{state} in {scene}/{layer}"),
    };
    let listed = |name: &str, is_membership: bool| {
        let is_meant = |placement: &&Placement| matches!(placement, Placement::In { .. }) == is_membership;
        field(name, sides.each_ref().map(|side| side.iter().filter(is_meant).map(spoken).collect()))
    };
    [listed("collections", true), listed("visibility", false)]
        .into_iter()
        .filter(|field| field.before != field.after)
        .collect()
}
