//! Which properties of a data-block Blender derives, from keyframes or drivers, and writes back into it.

use model::animation::{Curve, Track, playing_tracks};
use rustc_hash::FxHashMap;

use super::{outline::Leaf, walk::Value};
use crate::{
    format::{
        file::File,
        view::{Heap, View},
    },
    names,
};

/// Of an F-curve, and of a group of them.
const MUTED: u64 = 1 << 4;
const NLA_OFF: u64 = 1 << 1;
const TRACK_MUTED: u64 = 1 << 2;
const TRACK_SOLO: u64 = 1 << 3;
/// A Bézier point is stored as its left handle, its position and its right handle.
const POINT_BYTES: usize = 12;

/// Python data paths, each with the array elements that are derived.
#[derive(Clone, Default)]
pub struct Derived(FxHashMap<String, Vec<usize>>);

/// An entry's value with its derived parts set to zero.
pub enum Masked<'a> {
    Whole(Value<'a>),
    Part(Vec<u8>),
}

impl Derived {
    pub fn of(heap: &Heap) -> Self {
        let mut derived = Self::default();
        if let Some(root) = heap.root() {
            derived.collect(heap, root, "");
            if let Some(tree) = heap.follow(root, "nodetree") {
                derived.collect(heap, tree, "node_tree.");
            }
        }
        derived
    }

    fn collect(&mut self, heap: &Heap, owner: View, prefix: &str) {
        let Some(animation) = heap.follow(owner, "adt") else { return };
        self.add(heap, heap.list(animation, "drivers"), &[], prefix);
        let mut played = vec![(animation.number("action"), animation.number("slot_handle"))];
        let tracks = heap.list(animation, "nla_tracks");
        let switches = |flag| Track { is_muted: flag & TRACK_MUTED != 0, is_solo: flag & TRACK_SOLO != 0 };
        let switches: Vec<_> = tracks.iter().map(|track| switches(track.number("flag"))).collect();
        let playing = tracks.into_iter().zip(playing_tracks(animation.number("flag") & NLA_OFF == 0, &switches));
        let mut strips: Vec<_> =
            playing.filter(|(_, plays)| *plays).flat_map(|(track, _)| heap.list(track, "strips")).collect();
        while let Some(strip) = strips.pop().filter(|_| played.len() <= heap.blocks.len()) {
            played.push((strip.number("act"), strip.number("action_slot_handle")));
            strips.extend(heap.list(strip, "strips"));
        }
        played.sort_unstable();
        played.dedup();
        for (action, slot) in played {
            if let Some(action) = heap.file.id_at(action) {
                self.add_action(heap.file, action, slot, prefix);
            }
        }
    }

    fn add_action(&mut self, file: &File, action: u32, slot: u64, prefix: &str) {
        let heap = Heap::of(file, action);
        let Some(root) = heap.root() else { return };
        let strips = heap.pointed(root, "strip_keyframe_data_array");
        if strips.is_empty() {
            self.add(&heap, heap.list(root, "curves"), &[], prefix);
        }
        for bag in strips.into_iter().flat_map(|strip| heap.pointed(strip, "channelbag_array")) {
            if bag.number("slot_handle") == slot {
                self.add(&heap, heap.pointed(bag, "fcurve_array"), &heap.pointed(bag, "group_array"), prefix);
            }
        }
    }

    /// From 4.4 on a group names the range of its curves. Before that, a curve points to its group.
    fn add(&mut self, heap: &Heap, curves: Vec<View>, groups: &[View], prefix: &str) {
        let is_muted = |view: &View| view.number("flag") & MUTED != 0;
        let range = |group: &View| (group.number("fcurve_range_start"), group.number("fcurve_range_length"));
        let muted_ranges: Vec<_> = groups.iter().filter(|group| is_muted(group)).map(range).collect();
        for (curve, position) in curves.into_iter().zip(0..) {
            let state = Curve {
                is_muted: is_muted(&curve),
                is_group_muted: heap.follow(curve, "grp").as_ref().is_some_and(is_muted)
                    || muted_ranges
                        .iter()
                        .any(|(start, length)| (*start..start.saturating_add(*length)).contains(&position)),
                has_values: curve.number("totvert") > 0
                    || curve.number("driver") != 0
                    || !heap.list(curve, "modifiers").is_empty(),
            };
            if state.plays() {
                let path = format!("{prefix}{}", String::from_utf8_lossy(heap.string(curve, "rna_path")));
                self.0.entry(path).or_default().push(curve.number("array_index") as usize);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Then its long arrays must be told apart element by element, so that the others still count.
    pub fn reaches_points(&self) -> bool {
        self.0.keys().any(|path| path.contains("points["))
    }

    /// An animated Bézier point moves the handles of its neighbours too. Their positions still count.
    fn mask_bezier_point(&self, entry: &Leaf, bytes: &mut [u8]) -> Option<()> {
        let (shape, subscripts) = names::split(&entry.path);
        let spline =
            subscripts.first().filter(|_| shape.starts_with("nurb[].bezt") && bytes.len() == 3 * POINT_BYTES)?;
        let point = |index: usize| format!("splines[{spline}].bezier_points[{index}]");
        let own = subscripts.get(1).map_or(Some(0), |index| index.parse().ok())?;
        let points = format!("splines[{spline}].bezier_points[");
        self.0.keys().find(|path| path.starts_with(&points))?;
        bytes[..POINT_BYTES].fill(0);
        bytes[2 * POINT_BYTES..].fill(0);
        for axis in self.0.get(&format!("{}.co", point(own)))?.iter().filter(|axis| **axis < 3) {
            bytes[POINT_BYTES + 4 * axis..][..4].fill(0);
        }
        Some(())
    }

    pub fn mask<'a>(&self, entry: &Leaf<'a>) -> Masked<'a> {
        let (size, mut bytes) = match entry.value {
            Value::Numbers(number, bytes) if !self.is_empty() => (number.size(), bytes.to_vec()),
            Value::Bits(bits) if !self.is_empty() => (8, bits.to_le_bytes().to_vec()),
            value => return Masked::Whole(value),
        };
        if entry.holder == "BezTriple" && entry.path.ends_with(".vec") {
            self.mask_bezier_point(entry, &mut bytes);
            return Masked::Part(bytes);
        }
        let single = bytes.len() == size;
        for property in names::stored_at(&entry.path, entry.holder, entry.position) {
            // One element of an array may have a field, or a bit, of its own.
            let indexed = property.path.strip_suffix(']').and_then(|path| path.rsplit_once('['));
            let own =
                indexed.and_then(|(array, index)| self.0.get(array)?.iter().find(|keyed| index.parse() == Ok(**keyed)));
            for element in self.0.get(&property.path).into_iter().flatten().chain(own) {
                if property.bits != 0 {
                    bytes.iter_mut().zip(property.bits.to_le_bytes()).for_each(|(byte, bits)| *byte &= !bits);
                } else if let Some(part) = bytes.chunks_mut(size).nth(if single { 0 } else { *element }) {
                    part.fill(0);
                }
            }
        }
        Masked::Part(bytes)
    }
}
