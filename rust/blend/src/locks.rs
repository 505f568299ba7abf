//! Transforms that are locked in Blender. Python ignores those locks, so the gate holds an edit to them.

use model::{
    Kind,
    structure::{BlockDiff, Stored, ValueDiff},
};

use crate::{Content, format::view::Heap, names};

/// The lock bits of an object or, by name, of one of its bones.
fn locks(content: &Content, block: &model::BlockName, bone: Option<&str>) -> Option<u64> {
    let heap = Heap::of(&content.file, *content.by_name.get(block)?);
    let owner = match bone {
        None => heap.root()?,
        Some(name) => {
            let bones = heap.list(heap.follow(heap.root()?, "pose")?, "chanbase");
            bones.into_iter().find(|bone| bone.text("name") == name.as_bytes())?
        }
    };
    Some(owner.number("protectflag"))
}

/// The locked components that one value changes, such as "location x".
fn broken_by(before: &Content, after: &Content, edit: &BlockDiff, value: &ValueDiff) -> Option<String> {
    let (shape, subscripts) = names::split(&value.path);
    let bone = subscripts.first().map(|name| name.trim_matches('"'));
    let (what, first_bit) = match shape.trim_start_matches("pose.chanbase[].") {
        "loc" => ("location", 0),
        "rot" | "eul" | "quat" => ("rotation", 3),
        "size" => ("scale", 6),
        _ => return None,
    };
    let locked = (locks(before, &edit.block_before(), bone)? & locks(after, &edit.block, bone)?) >> first_bit & 0b111;
    let (Some(Stored::Floats(old)), Some(Stored::Floats(new))) = (&value.before, &value.after) else { return None };
    // A quaternion has no component for each axis, so it is held only if all three are locked.
    let moved = |axis: &usize| if old.len() == 3 { (old[*axis] - new[*axis]).abs() > 1e-6 } else { locked == 0b111 };
    let axes: Vec<_> =
        (0..3).filter(|axis| locked >> axis & 1 != 0).filter(moved).map(|axis| ["x", "y", "z"][axis]).collect();
    let owner = bone.map(|bone| format!("bone {bone:?} of ")).unwrap_or_default();
    (!axes.is_empty()).then(|| format!("{what} {} of {owner}{:?}", axes.join(", "), edit.block.name))
}

/// What an edit changes although it was locked before and still is.
pub fn broken_locks(before: &Content, after: &Content, edit: &BlockDiff) -> Vec<String> {
    edit.edits()
        .filter(|_| edit.block.kind == Kind::Object)
        .filter_map(|value| broken_by(before, after, edit, value))
        .collect()
}
