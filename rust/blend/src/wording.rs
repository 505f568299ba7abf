//! Says what differs as an artist would.

use model::{Effect, Field, Kind, wording::one_line};
use serde_json::{Value as Json, json};

use crate::{
    Content,
    container::little_endian,
    diff::Pair,
    outline::Entry,
    plan::Number,
    properties::{self, Property},
    relations::Relation,
    view::Heap,
    walk::Value,
};

const LONGEST_VECTOR: usize = 16;
const LONGEST_TEXT: usize = 200;
/// A line says this many things, and then how many more there are. `fields` has them all.
const PHRASES: usize = 6;

fn number(kind: Number, bytes: &[u8]) -> Json {
    let raw = little_endian(bytes);
    match kind {
        // By way of its shortest decimal form, so that 0.1 does not become 0.10000000149.
        Number::Float => json!(f32::from_bits(raw as u32).to_string().parse::<f64>().unwrap_or_default()),
        Number::Double => json!(f64::from_bits(raw)),
        Number::Unsigned(_) => json!(raw),
        Number::Signed(size) => json!((raw as i64) << (64 - 8 * size) >> (64 - 8 * size)),
    }
}

pub fn json(content: &Content, entry: &Entry) -> Json {
    match entry.value {
        Value::Numbers(kind, bytes) if bytes.len() == kind.size() => number(kind, bytes),
        Value::Numbers(kind, bytes) if bytes.len() <= LONGEST_VECTOR * kind.size() => {
            bytes.chunks_exact(kind.size()).map(|bytes| number(kind, bytes)).collect()
        }
        Value::Bits(bits) => json!(bits),
        Value::Text(bytes) if bytes.len() <= LONGEST_TEXT => json!(String::from_utf8_lossy(bytes)),
        Value::Id(id) => json!(content.name(id).name),
        _ => Json::Null,
    }
}

/// The properties that differ in one stored value. A field of flags may hold several.
pub fn fields(sides: [&Content; 2], pair: Pair) -> Vec<Field> {
    let Some(entry) = pair[1].or(pair[0]) else { return Vec::new() };
    let field = |name: &str, [before, after]: [Json; 2]| Field { field: name.into(), before, after };
    let named = properties::stored_in(entry);
    let usual = named.iter().find(|property| property.bits == 0).map_or(&entry.path, |property| &property.path);
    if let [Some(old), Some(new)] = pair
        && old.path != new.path
    {
        return vec![field(&format!("order of {}", usual.split('[').next().unwrap_or_default()), Default::default())];
    }
    let exists = pair.map(|entry| entry.is_some_and(|entry| !matches!(entry.value, Value::Null)));
    let mut values = [0, 1].map(|side| pair[side].map_or(Json::Null, |entry| json(sides[side], entry)));
    if entry.holder == "IDProperty" && exists[0] != exists[1] && !entry.path.ends_with(".value") {
        // The value, or the members of a group, say that it came or went.
        if !matches!(entry.value, Value::Struct(_)) {
            return Vec::new();
        }
    }
    if exists[0] != exists[1] && values.iter().all(Json::is_null) {
        values = exists.map(|exists| if exists { json!(PRESENT) } else { Json::Null });
    }
    let [Some(old), Some(new)] = values.each_ref().map(Json::as_i64) else { return vec![field(usual, values)] };

    let meant = |property: &Property| Some(field(&property.path, [property.meaning(old)?, property.meaning(new)?]));
    let flipped = (old ^ new) as u64;
    let switches = named.iter().filter(|property| property.bits & flipped != 0);
    let explained = switches.clone().fold(0, |bits, property| bits | property.bits);
    let mut found: Vec<_> = switches.filter_map(meant).collect();
    if flipped & !explained != 0 {
        let choice = named.iter().filter(|property| property.bits == 0).find_map(meant);
        found.push(choice.unwrap_or_else(|| field(usual, values)));
    }
    found
}

/// Stands for a part, such as a modifier or a node, that exists on one side only.
const PRESENT: &str = "present";

pub fn relations(sides: [(&Content, &[(u32, Relation)]); 2]) -> Vec<Field> {
    let describe = |(content, relations): (&Content, &[(u32, Relation)]), membership: bool| {
        let mut names: Vec<_> = (relations.iter())
            .filter(|(_, how)| matches!(how, Relation::Member(_)) == membership)
            .map(|(holder, how)| match (&content.name(*holder).name, how) {
                (holder, Relation::Member(0)) => holder.clone(),
                (holder, Relation::Member(_)) => format!("{holder} (light linking: excluded)"),
                (scene, Relation::Shown(state, layer)) => format!("{state} in {scene}/{layer}"),
            })
            .collect();
        names.sort();
        json!(names)
    };
    let field = |name: &str, membership| {
        let [before, after] = sides.map(|side| describe(side, membership));
        Field { field: name.into(), before, after }
    };
    [field("collections", true), field("visibility", false)]
        .into_iter()
        .filter(|field| field.before != field.after)
        .collect()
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

pub fn lone(content: &Content, id: u32, change: Effect) -> String {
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

pub fn modified(content: &Content, id: u32, was: Option<&str>, fields: &[Field]) -> String {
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
    let (shape, subscripts) = properties::split(&field.field);
    let names: Vec<_> = subscripts.iter().map(|name| name.trim_matches('"')).collect();
    let label = match (kind, shape.trim_start_matches("node_tree."), names.as_slice()) {
        (Kind::Object, "location", _) => return Some(format!("moved: {}", axes(field, 1.0, ""))),
        (Kind::Object, "rotation_euler", _) => {
            return Some(format!("rotated: {}", axes(field, 1f64.to_degrees(), "°")));
        }
        (Kind::Object, "scale", _) => return Some(format!("scaled: {}", axes(field, 1.0, ""))),
        (_, "totcol" | "matbits" | "len_wchar" | "strinfo" | "totedge" | "totloop", _) => return None,
        (Kind::Object, "parentinv", _) => return Some("offset from its parent changed".into()),
        (Kind::Material, "r" | "g" | "b", _) => return Some("viewport colour changed".into()),
        (_, "adt", _) => "animation".into(),
        (Kind::Curve, shape, _) if shape == "len" || shape.starts_with("strinfo") => return None,
        (Kind::Mesh, "attributes[]" | "poly_offset_indices", _) if reshaped => return None,
        (Kind::Mesh, "attributes[]", ["position"]) => return Some("vertices moved".into()),
        (Kind::Mesh, "attributes[]", ["sharp_face" | "sharp_edge"]) => return Some("shading changed".into()),
        (Kind::Mesh, "attributes[]", ["layer 2"]) => return Some("vertex weights changed".into()),
        (Kind::Action, shape, _) if shape.contains("curve") => return Some("keyframes changed".into()),
        (Kind::Mesh, "totvert", _) => "vertices".into(),
        (Kind::Mesh, "totpoly", _) => "faces".into(),
        (_, "mat[]", [slot]) => format!("material slot {}", slot.parse().map_or(0, |slot: usize| slot + 1)),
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

fn shown(value: &Json, digits: i32) -> String {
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
