//! The values that differ within one data-block.

use model::structure::{Stored, ValueDiff};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::{Comparison, rounding::is_rounding};
use crate::{
    Content,
    content::{
        animation::{Derived, Masked},
        outline::{Leaf, Outline},
        plan::Number,
        walk::Value,
    },
    format::{container::little_endian, view::Heap},
};

const LONGEST_VECTOR: usize = 16;
const LONGEST_TEXT: usize = 200;

fn numbers(kind: Number, bytes: &[u8]) -> Stored {
    let raw = bytes.chunks_exact(kind.size()).map(little_endian);
    // By way of its shortest decimal form, so that 0.1 does not become 0.10000000149.
    let float = |bits: u64| f32::from_bits(bits as u32).to_string().parse().unwrap_or_default();
    match kind {
        Number::Float => Stored::Floats(raw.map(float).collect()),
        Number::Double => Stored::Floats(raw.map(f64::from_bits).collect()),
        Number::Unsigned(_) => Stored::Integers(raw.map(|raw| raw as i64).collect()),
        Number::Signed(size) => {
            Stored::Integers(raw.map(|raw| (raw as i64) << (64 - 8 * size) >> (64 - 8 * size)).collect())
        }
    }
}

pub(super) fn stored(content: &Content, outline: &Outline, entry: &Leaf) -> Stored {
    match entry.value {
        Value::Null => Stored::Nothing,
        Value::Numbers(kind, bytes) if bytes.len() <= LONGEST_VECTOR * kind.size() => numbers(kind, bytes),
        Value::Text(bytes) if bytes.len() <= LONGEST_TEXT => Stored::Text(String::from_utf8_lossy(bytes).into()),
        Value::Numbers(_, bytes) | Value::Text(bytes) | Value::Bytes(bytes) => Stored::Bulk(xxh3_64(bytes)),
        Value::Digest(hash) => Stored::Bulk(hash),
        Value::Bits(bits) => Stored::Flags(bits),
        Value::Id(id) => Stored::Block(content.name(id).clone()),
        Value::Struct(name) => Stored::Part(name.into()),
        Value::Again(place) => Stored::PartAt(outline.path(place).into()),
    }
}

fn is_part(entry: &Leaf) -> bool {
    matches!(entry.value, Value::Struct(_))
}

impl Comparison<'_> {
    /// Of a part that came or went, only the part is listed. A value that animation writes afterwards is left out.
    pub fn values(&self, ids: [u32; 2]) -> Vec<ValueDiff> {
        let derived = Derived::of(&Heap::of(&self.sides[1].file, ids[1]));
        let outlines = [0, 1].map(|side| Outline::of(&self.sides[side].file, ids[side], derived.reaches_points()));
        let by_path = outlines.each_ref().map(|outline| {
            outline.entries.iter().map(|entry| (entry.path.as_str(), entry)).collect::<FxHashMap<_, _>>()
        });
        let (mut found, mut seen, mut replaced) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
        for entry in outlines[1].entries.iter().chain(&outlines[0].entries) {
            let path = entry.path.as_str();
            let pair = by_path.each_ref().map(|entries| entries.get(path).copied());
            let is_same = match pair {
                [Some(old), Some(new)] => self.is_same(&derived, [old, new], &outlines),
                _ => matches!(entry.value, Value::Null),
            };
            if is_same
                || !seen.insert(path)
                || path.match_indices(['.', '[']).any(|(end, _)| replaced.contains(&path[..end]))
            {
                continue;
            }
            // A custom property is its members, so those are listed too.
            if pair.iter().flatten().any(|entry| is_part(entry) && entry.holder != "IDProperty") {
                replaced.insert(path);
            }
            let [before, after] = [0, 1].map(|side| Some(stored(self.sides[side], &outlines[side], pair[side]?)));
            let is_rounding =
                before.as_ref().zip(after.as_ref()).is_some_and(|(old, new)| is_rounding(entry.holder, path, old, new));
            let (path, holder, position) = (path.into(), entry.holder.into(), entry.position);
            found.push(ValueDiff { path, holder, position, before, after, is_rounding });
        }
        found.extend(reordered(&outlines, &by_path));
        found
    }

    fn is_same(&self, derived: &Derived, entries: [&Leaf; 2], outlines: &[Outline; 2]) -> bool {
        let equal = match entries.map(|entry| entry.value) {
            [Value::Null, Value::Null] => true,
            [Value::Numbers(_, a), Value::Numbers(_, b)]
            | [Value::Text(a), Value::Text(b)]
            | [Value::Bytes(a), Value::Bytes(b)] => a == b,
            [Value::Bits(a), Value::Bits(b)] | [Value::Digest(a), Value::Digest(b)] => a == b,
            [Value::Struct(a), Value::Struct(b)] => a == b,
            [Value::Id(old), Value::Id(new)] => self.counterpart(0, old) == Some(new),
            [Value::Again(old), Value::Again(new)] => outlines[0].path(old) == outlines[1].path(new),
            _ => false,
        };
        equal || matches!(entries.map(|entry| derived.mask(entry)), [Masked::Part(a), Masked::Part(b)] if a == b)
    }
}

/// The order of modifiers, constraints and the like is content too. Only items that both sides have are compared.
fn reordered(outlines: &[Outline; 2], by_path: &[FxHashMap<&str, &Leaf>; 2]) -> Vec<ValueDiff> {
    let mut lists = std::collections::BTreeMap::<&str, [Vec<String>; 2]>::new();
    for (side, outline) in outlines.iter().enumerate() {
        let shared =
            outline.entries.iter().filter(|entry| is_part(entry) && by_path[1 - side].contains_key(&*entry.path));
        for entry in shared.filter(|entry| entry.path.ends_with("\"]")) {
            let list = entry.path.rsplit_once("[\"").map_or("", |(list, _)| list);
            lists.entry(list).or_default()[side].push(entry.path.clone());
        }
    }
    let differing = lists.into_iter().filter(|(_, [old, new])| old != new);
    let order = |(list, [old, new]): (&str, [_; 2])| ValueDiff {
        path: list.into(),
        holder: String::new(),
        position: 0,
        before: Some(Stored::Order(old)),
        after: Some(Stored::Order(new)),
        is_rounding: false,
    };
    differing.map(order).collect()
}
