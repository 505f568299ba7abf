//! Geometry attributes in one form, however a Blender version, or a trip through Edit Mode, stored them.

use crate::format::{
    container::Block,
    view::{Heap, View},
};

const BOOL: u64 = 50;
const INT8: u64 = 45;
const FLOAT2: u64 = 49;

pub struct Attribute<'a> {
    pub name: String,
    /// Type and domain, and for UV maps which one renders.
    pub form: u64,
    pub values: Values<'a>,
}

pub enum Values<'a> {
    /// Plain numbers. A constant attribute has its one value here.
    Bytes(&'a [u8]),
    /// Structs with masked fields or pointers, such as vertex weights.
    Structs(u64),
}

fn is_selection(name: &str) -> bool {
    [".select", ".vs.", ".es.", ".uv_select"].iter().any(|prefix| name.starts_with(prefix))
}

/// Blender adds and drops these as it likes while they hold only zeros.
fn is_optional(name: &str) -> bool {
    const NAMES: [&str; 6] =
        ["sharp_face", "sharp_edge", "material_index", "uv_seam", "freestyle_edge", "freestyle_face"];
    NAMES.contains(&name) || name.starts_with('.')
}

/// The attributes in a `CustomData` or an `AttributeStorage`, by name. `count` is how many elements a layer has.
pub fn read<'a>(heap: &Heap<'a>, store: View<'a>, count: Option<u64>) -> Vec<Attribute<'a>> {
    let layers = heap.array(store.number("layers")).take(store.number("totlayer") as usize).filter_map(|layer| {
        let kind = layer.number("type");
        let name = match layer.text("name") {
            [] => format!("layer {kind}"),
            name => String::from_utf8_lossy(name).into_owned(),
        };
        let renders = if kind == FLOAT2 { layer.number("active_rnd") } else { 0 };
        attribute(heap, name, kind, kind | renders << 32, layer.number("data"), count)
    });
    let stored = heap
        .array(store.number("dna_attributes"))
        .take(store.number("dna_attributes_num") as usize)
        .filter_map(|entry| {
            let (kind, holder) = (entry.number("data_type"), heap.follow(entry, "data")?);
            let single = holder.type_name() == "AttributeSingle" || holder.number("is_single") != 0;
            let count = if single { 1 } else { holder.number("size") };
            let name = String::from_utf8_lossy(heap.string(entry, "name")).into_owned();
            attribute(heap, name, kind, kind | entry.number("domain") << 16, holder.number("data"), Some(count))
        });
    let mut all: Vec<_> = layers.chain(stored).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

fn attribute<'a>(
    heap: &Heap<'a>,
    name: String,
    kind: u64,
    form: u64,
    data: u64,
    count: Option<u64>,
) -> Option<Attribute<'a>> {
    if is_selection(&name) {
        return None;
    }
    let is_plain = |block: &Block| block.structure == 0 || heap.file.plan(block.structure).plain;
    if heap.block(data).is_some_and(|block| !is_plain(block)) {
        return Some(Attribute { name, form, values: Values::Structs(data) });
    }
    let mut bytes = heap.bytes(data);
    if let Some(count) = count.map(|count| count as usize).filter(|count| (1..=bytes.len()).contains(count)) {
        // Blocks are padded to four bytes, with whatever lay behind the array.
        let size = if [BOOL, INT8].contains(&kind) && bytes.len() < count + 4 { 1 } else { bytes.len() / count };
        bytes = &bytes[..size * count];
        if bytes[size..] == bytes[..bytes.len() - size] || bytes.len() == size {
            bytes = &bytes[..size];
        }
    }
    let absent = is_optional(&name) && bytes.iter().all(|byte| *byte == 0);
    (!absent).then_some(Attribute { name, form, values: Values::Bytes(bytes) })
}
