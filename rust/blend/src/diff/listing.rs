//! A file's content as lines of text, for tools that compare lines, such as `git diff`.

use model::{structure::Stored, wording::one_line};
use rayon::prelude::*;

use super::{fields, values::stored, wording::shown};
use crate::{
    Content,
    content::{
        animation::{Derived, Masked},
        outline::{Leaf, Outline},
        relations::Relation,
        walk::Value,
    },
    format::view::Heap,
    names,
};

/// None for what is zero or empty, which most values are.
fn value_of(stored: &Stored, named: &[names::Property]) -> Option<String> {
    let json = fields::json(Some(stored));
    let meant = |property: &names::Property| match property.meaning(json.as_i64()?)? {
        serde_json::Value::Bool(is_on) => is_on.then(|| property.path.rsplit('.').next().unwrap_or_default().into()),
        choice => Some(shown(&choice, 0)),
    };
    let meanings: Vec<String> = named.iter().filter_map(meant).collect();
    match stored {
        _ if !meanings.is_empty() => Some(format!("{} ({json})", meanings.join(", "))),
        Stored::Bulk(hash) => Some(format!("data {hash:016x}")),
        Stored::Part(text) | Stored::PartAt(text) => Some(text.clone()),
        _ => Some(shown(&json, 7)).filter(|text| !["0", "none", "\"\""].contains(&text.as_str())),
    }
}

fn lines(content: &Content, id: u32) -> String {
    let (block, outline) = (content.name(id), Outline::of(&content.file, id, false));
    let derived = Derived::of(&Heap::of(&content.file, id));
    let line = |leaf: &Leaf| {
        // What animation writes depends on the frame at which the file was saved.
        let masked = derived.mask(leaf);
        let value = match (&masked, leaf.value) {
            (Masked::Part(bytes), Value::Numbers(number, _)) => Value::Numbers(number, bytes),
            (_, value) => value,
        };
        let named = names::stored_at(&leaf.path, leaf.holder, leaf.position);
        let value = value_of(&stored(content, &outline, &Leaf { path: String::new(), value, ..*leaf }), &named)?;
        let path = named
            .iter()
            .find(|property| property.bits == 0 && !property.is_stretch())
            .map_or(&leaf.path, |property| &property.path);
        Some(format!("{path} = {value}"))
    };
    let placed = |(holder, how): &(u32, Relation)| match how {
        Relation::Member(_) => format!("in {}", content.name(*holder)),
        Relation::Shown(state, layer) => format!("{state} in {}/{layer}", content.name(*holder)),
    };
    let mut placements: Vec<_> = content.digests[id as usize].relations.iter().map(placed).collect();
    placements.sort();
    let all =
        placements.into_iter().chain(outline.entries.iter().filter(|leaf| !leaf.path.is_empty()).filter_map(line));
    [String::new()].into_iter().chain(all).map(|line| one_line(format!("{block} {line}").trim_end()) + "\n").collect()
}

/// One line for each value, led by its data-block, so that any line can be read alone.
pub fn listing(content: &Content) -> String {
    let mut ids: Vec<_> = content.used().collect();
    ids.sort_by_key(|id| content.name(*id));
    ids.into_par_iter().map(|id| lines(content, id)).collect()
}
