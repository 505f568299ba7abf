//! The steps that read the content of one struct: inner structs unrolled, masks applied.

use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use crate::{
    content::masks::{self, Rule},
    format::{
        container::little_endian,
        dna::{Dna, Field},
    },
};

/// Blender's structs nest a handful deep and unroll to some hundred steps. A damaged table may not end at all.
const MAX_DEPTH: usize = 16;
const MAX_STEPS: usize = 1 << 14;
/// All the plans of a real file take about a megabyte.
const MAX_BYTES: usize = 64 << 20;
/// Shorter `char` arrays hold flags.
const SHORTEST_TEXT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Float,
    Double,
    Signed(usize),
    Unsigned(usize),
}

impl Number {
    pub fn size(self) -> usize {
        match self {
            Self::Float => 4,
            Self::Double => 8,
            Self::Signed(size) | Self::Unsigned(size) => size,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Data,
    Numbers(Number),
    Text,
    Pointers,
}

#[derive(Clone, Copy, PartialEq)]
pub enum What {
    Numbers(Number),
    Bits(u64),
    Text,
    Pointer(Target),
    List,
    /// A `CustomData` or `AttributeStorage` struct.
    Attributes(u32),
}

pub struct Step {
    /// The path within the struct, such as `r.xsch`.
    pub name: String,
    pub offset: usize,
    pub size: usize,
    pub what: What,
    /// False only in a plan of whole structs, for what the masks leave out.
    pub is_content: bool,
    condition: Option<Condition>,
}

#[derive(Clone, Copy)]
struct Condition {
    offset: usize,
    size: usize,
    rule: Rule,
}

impl Step {
    pub fn applies(&self, bytes: &[u8]) -> bool {
        self.condition.is_none_or(|Condition { offset, size, rule }| {
            let value = little_endian(&bytes[offset..offset + size]);
            match rule {
                Rule::When(_, bits, set) => (value & bits != 0) == set,
                Rule::Unless(_, excluded) => value != excluded,
                _ => true,
            }
        })
    }
}

pub struct Plan {
    pub steps: Vec<Step>,
    /// Every byte of the struct is a number that counts, so an array of it can be taken whole.
    pub plain: bool,
}

/// Each struct's plan, made when it is first wanted.
pub struct Plans {
    made: Vec<OnceLock<Plan>>,
    bytes: AtomicUsize,
    is_whole: bool,
}

impl Plans {
    pub fn new(dna: &Dna) -> Self {
        Self { made: dna.structs.iter().map(|_| OnceLock::new()).collect(), bytes: 0.into(), is_whole: false }
    }

    /// With a step for every field, content or not, as a writer needs them.
    pub fn whole(dna: &Dna) -> Self {
        Self { is_whole: true, ..Self::new(dna) }
    }

    pub fn of(&self, dna: &Dna, structure: u32) -> &Plan {
        self.made[structure as usize].get_or_init(|| {
            let plan = Plan::new(dna, structure, if self.are_too_large() { 0 } else { MAX_STEPS }, self.is_whole);
            self.bytes
                .fetch_add(plan.steps.iter().map(|step| size_of::<Step>() + step.name.len()).sum(), Ordering::Relaxed);
            plan
        })
    }

    /// From then on plans are empty, and what was read by them must not be used.
    pub fn are_too_large(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > MAX_BYTES
    }
}

impl Plan {
    fn new(dna: &Dna, structure: u32, budget: usize, is_whole: bool) -> Self {
        let mut unroller = Unroller { dna, steps: Vec::new(), budget, is_whole };
        unroller.structure(structure, "", 0, 0, true);
        let numbers =
            unroller.steps.iter().filter(|step| matches!(step.what, What::Numbers(_)) && step.condition.is_none());
        let plain = numbers.map(|step| step.size).sum::<usize>() == dna.structure(structure).size;
        Self { steps: unroller.steps, plain }
    }
}

fn number(field: &Field) -> Option<Number> {
    Some(match field.type_name.as_str() {
        "float" => Number::Float,
        "double" => Number::Double,
        "char" | "uchar" | "bool" => Number::Unsigned(1),
        "int8_t" => Number::Signed(1),
        "short" => Number::Signed(2),
        "ushort" => Number::Unsigned(2),
        "int" | "long" => Number::Signed(4),
        "int64_t" => Number::Signed(8),
        "uint64_t" => Number::Unsigned(8),
        _ => return None,
    })
}

struct Unroller<'a> {
    dna: &'a Dna,
    steps: Vec<Step>,
    budget: usize,
    is_whole: bool,
}

impl Unroller<'_> {
    fn structure(&mut self, structure: u32, prefix: &str, base: usize, depth: usize, is_content: bool) {
        let (dna, owner) = (self.dna, &self.dna.structure(structure).name);
        for field in dna.fields(structure) {
            let rule = masks::rule(owner, &field.name, &field.type_name);
            let is_content = is_content && rule != Rule::Skip;
            let condition = match rule {
                Rule::Skip if !self.is_whole => continue,
                Rule::When(other, ..) | Rule::Unless(other, _) => {
                    let other = dna.fields(structure).iter().find(|field| field.name == other);
                    other.map(|other| Condition { offset: base + other.offset, size: other.size.min(8), rule })
                }
                _ => None,
            };
            let inline = field.stars > 0 || field.structure.is_some();
            let (elements, size) = if inline { (field.count, field.size) } else { (1, field.size * field.count) };
            for element in 0..elements {
                if self.budget == 0 || depth > MAX_DEPTH {
                    return;
                }
                self.budget -= 1;
                let subscript = if elements > 1 { format!("[{element}]") } else { String::new() };
                let (name, offset) =
                    (format!("{prefix}{}{subscript}", field.name), base + field.offset + element * size);
                match (self.what(field, rule), field.structure) {
                    (Some(what), _) => self.steps.push(Step { name, offset, size, what, is_content, condition }),
                    (None, Some(inner)) => self.structure(inner, &format!("{name}."), offset, depth + 1, is_content),
                    (None, None) => {}
                }
            }
        }
    }

    /// None for an inner struct that is to be unrolled.
    fn what(&self, field: &Field, rule: Rule) -> Option<What> {
        Some(match (field.stars, field.type_name.as_str(), field.structure) {
            (1, "char", _) if rule != Rule::Binary => What::Pointer(Target::Text),
            (1, ..) => What::Pointer(number(field).map_or(Target::Data, Target::Numbers)),
            (2.., ..) => What::Pointer(Target::Pointers),
            (0, "ListBase", _) if field.size >= self.dna.pointer_size => What::List,
            (0, "CustomData" | "AttributeStorage", Some(structure)) if !self.is_whole => What::Attributes(structure),
            (0, _, Some(_)) => return None,
            (0, "char", _) if field.count >= SHORTEST_TEXT => What::Text,
            _ => match rule {
                Rule::Bits(bits) if field.size * field.count <= 8 => What::Bits(bits),
                _ => What::Numbers(number(field).unwrap_or(Number::Unsigned(1))),
            },
        })
    }
}
