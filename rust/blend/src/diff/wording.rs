//! Says what differs as an artist would.

use model::{Difference, Effect, Field, Kind, structure::BlockDiff, wording::one_line};
use rustc_hash::FxHashSet;
use serde_json::{Value as Json, json};

use super::fields::{self, PRESENT};
use crate::{Content, format::view::Heap, names};

/// A line says this many things, and then how many more there are. `fields` has them all.
const PHRASES: usize = 6;

/// One part of the structural diff of these two files, in words.
pub fn describe(before: &Content, after: &Content, diff: &BlockDiff) -> Difference {
    let (block, was) = (&diff.block, diff.renamed_from.clone());
    let content = if diff.effect == Effect::Removed { before } else { after };
    let placed = diff.placements.iter().flat_map(fields::of_placements);
    let mut seen = FxHashSet::default();
    let fields: Vec<_> = placed
        .chain(diff.edits().flat_map(fields::of_value))
        .filter(|field| seen.insert(field.field.clone()))
        .collect();
    let text = content.by_name.get(block).map_or_else(String::new, |id| match diff.effect {
        _ if diff.follows_users && ![Kind::Material, Kind::Image].contains(&block.kind) => String::new(),
        Effect::Added | Effect::Removed => lone(content, *id, diff.effect),
        Effect::Renamed | Effect::Modified => modified(content, *id, was.as_deref(), &fields),
    });
    Difference { kind: block.kind, name: block.name.clone(), change: diff.effect, was, fields, text }
}

/// Objects and materials go by their names. Data that one object alone uses goes by that object's.
fn subject(content: &Content, id: u32) -> String {
    let block = content.name(id);
    let kind = block.kind.name().replace('_', " ");
    one_line(&match (block.kind, content.users_of(id)) {
        (Kind::Object | Kind::Material | Kind::Scene | Kind::World, _) => block.name.clone(),
        (Kind::Mesh | Kind::Curve | Kind::Light | Kind::Camera | Kind::Action, [user]) => {
            format!("{}'s {kind}", content.name(*user).name)
        }
        _ => format!("{kind} {}", block.name),
    })
}

fn lone(content: &Content, id: u32, change: Effect) -> String {
    let block = content.name(id);
    let name = one_line(&block.name);
    match (block.kind, change) {
        (Kind::Object, Effect::Removed) => format!("{name} deleted"),
        (Kind::Object, _) if content.file.ids[id as usize].placeholder => format!("{name} added (linked)"),
        (Kind::Object, _) => {
            let data = Heap::of(&content.file, id).root().and_then(|object| content.file.id_at(object.number("data")));
            format!("{name} added ({})", data.map_or("empty", |data| content.name(data).kind.name()))
        }
        (kind, Effect::Removed) => format!("{} {name} deleted", kind.name().replace('_', " ")),
        (kind, _) => format!("{} {name} added", kind.name().replace('_', " ")),
    }
}

fn modified(content: &Content, id: u32, was: Option<&str>, fields: &[Field]) -> String {
    let kind = content.name(id).kind;
    let reshaped = fields.iter().any(|field| ["totvert", "totpoly"].contains(&field.field.as_str()));
    let mut phrases: Vec<_> = fields.iter().filter_map(|field| phrase(kind, field, reshaped)).collect();
    phrases.dedup();
    if phrases.len() > PHRASES + 1 {
        let more = phrases.split_off(PHRASES).len();
        phrases.push(format!("and {more} more"));
    }
    let said = one_line(&phrases.join("; "));
    match was.map(one_line) {
        Some(was) if said.is_empty() => format!("{was} renamed to {}", one_line(&content.name(id).name)),
        Some(was) => format!("{was} renamed to {}; {said}", one_line(&content.name(id).name)),
        None if ["moved", "rotated", "scaled"].iter().any(|verb| said.starts_with(verb)) => {
            format!("{} {said}", subject(content, id))
        }
        None if said.is_empty() => format!("{} changed", subject(content, id)),
        None => format!("{}: {said}", subject(content, id)),
    }
}

fn phrase(kind: Kind, field: &Field, reshaped: bool) -> Option<String> {
    let (shape, subscripts) = names::split(&field.field);
    let keys: Vec<_> = subscripts.iter().map(|name| name.trim_matches('"')).collect();
    let label = match (kind, shape.trim_start_matches("node_tree."), keys.as_slice()) {
        (Kind::Object, "location", _) => return Some(format!("moved: {}", axes(field, 1.0, ""))),
        (Kind::Object, "rotation_euler", _) => {
            return Some(format!("rotated: {}", axes(field, 1f64.to_degrees(), "°")));
        }
        (Kind::Object, "scale", _) => return Some(format!("scaled: {}", axes(field, 1.0, ""))),
        (_, "totcol" | "matbits" | "len_wchar" | "strinfo" | "totedge" | "totloop", _) => return None,
        (Kind::Object, "parentinv", _) => return Some("offset from its parent changed".into()),
        (Kind::Material, "diffuse_color[]", _) => return Some("viewport colour changed".into()),
        (_, "adt", _) => "animation".into(),
        (Kind::Curve, shape, _) if shape == "len" || shape.starts_with("strinfo") => return None,
        (Kind::Mesh, "attributes[]" | "poly_offset_indices", _) if reshaped => return None,
        (Kind::Mesh, "attributes[]", ["position"]) => return Some("vertices moved".into()),
        (Kind::Mesh, "attributes[]", ["sharp_face" | "sharp_edge"]) => return Some("shading changed".into()),
        (Kind::Mesh, "attributes[]", ["layer 2"]) => return Some("vertex weights changed".into()),
        (Kind::Action, shape, _) if shape.contains("curve") => return Some("keyframes changed".into()),
        (Kind::Mesh, "totvert", _) => "vertices".into(),
        (Kind::Mesh, "totpoly", _) => "faces".into(),
        (_, "mat[]" | "materials[]", [slot]) => {
            format!("material slot {}", slot.parse().map_or(0, |slot: usize| slot + 1))
        }
        (_, "nodes[].inputs[].default_value", ["Principled BSDF" | "Background", socket]) => (*socket).into(),
        (_, "nodes[].inputs[].default_value" | "nodes[].outputs[].default_value", [node, socket]) => {
            format!("{node} {socket}")
        }
        (_, "nodes[]" | "links[]" | "modifiers[]" | "constraints[]" | "attributes[]", [name]) => {
            format!("{} {name}", shape.trim_start_matches("node_tree.").trim_end_matches("s[]"))
        }
        (_, "[]", [name]) => format!("property {name}"),
        (_, shape, [name]) if shape.starts_with("modifiers[].") || shape.starts_with("constraints[].") => {
            format!("{name} {}", shape.split_once('.').unwrap_or_default().1)
        }
        _ => field.field.trim_start_matches("node_tree.").into(),
    };
    Some(match (&field.before, &field.after) {
        (Json::Null, Json::Null) => format!("{label} changed"),
        (Json::Null, after) if after == PRESENT => format!("{label} added"),
        (before, Json::Null) if before == PRESENT => format!("{label} removed"),
        (before, after) => format!("{label} {}", arrow(before, after)),
    })
}

fn axes(field: &Field, factor: f64, unit: &str) -> String {
    let component = |side: &Json, axis: usize| json!(side[axis].as_f64().unwrap_or_default() * factor);
    let step = |axis: usize| {
        (field.after[axis].as_f64().unwrap_or_default() - field.before[axis].as_f64().unwrap_or_default()).abs()
    };
    // Beside a real step, what rounding did to the other axes is noise.
    let noise = (0..3).map(step).fold(0.0, f64::max) * 1e-6;
    let moved = (0..3).filter(|axis| field.before[axis] != field.after[axis] && step(*axis) >= noise);
    let said = moved.map(|axis| {
        format!(
            "{} {}{unit}",
            ["x", "y", "z"][axis],
            arrow(&component(&field.before, axis), &component(&field.after, axis))
        )
    });
    said.collect::<Vec<_>>().join(", ")
}

/// With as few digits as show the difference.
fn arrow(before: &Json, after: &Json) -> String {
    let [before, after] = [3, 7, 12]
        .map(|digits| [shown(before, digits), shown(after, digits)])
        .into_iter()
        .find(|[a, b]| a != b)
        .unwrap_or_else(|| [before.to_string(), after.to_string()]);
    format!("{before} -> {after}")
}

pub(crate) fn shown(value: &Json, digits: i32) -> String {
    match value {
        Json::Null => "none".into(),
        Json::Bool(on) => if *on { "on" } else { "off" }.into(),
        Json::String(text) => {
            if text.is_empty() {
                "\"\"".into()
            } else {
                text.clone()
            }
        }
        Json::Array(items) if items.is_empty() => "none".into(),
        Json::Array(items) => {
            let joined = items.iter().map(|item| shown(item, digits)).collect::<Vec<_>>().join(", ");
            if items[0].is_number() { format!("({joined})") } else { joined }
        }
        _ => ((value.as_f64().unwrap_or_default() * 10f64.powi(digits)).round() / 10f64.powi(digits) + 0.0).to_string(),
    }
}
