//! Asks a structural diff whether anything at a path differs.

use std::collections::BTreeSet;

use model::structure::{Stored, ValueDiff};

/// Whether a path is another, or lies within it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| outer.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']))
}

pub fn overlap(a: &str, b: &str) -> bool {
    is_within(a, b) || is_within(b, a)
}

/// What follows from the items of a list, and is set anew when the list is merged.
pub fn is_bookkeeping(path: &str) -> bool {
    ["totcol", "matbits", "uid", "fcurve_range_start", "fcurve_range_length"]
        .contains(&path.rsplit('.').next().unwrap_or_default())
}

#[derive(Default)]
pub struct Changes {
    values: BTreeSet<String>,
    /// Lists whose order differs, which says nothing of their items.
    orders: BTreeSet<String>,
}

impl Changes {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a ValueDiff>) -> Self {
        let mut changes = Self::default();
        for value in values.into_iter().filter(|value| !value.is_rounding) {
            let is_order = matches!(value.after, Some(Stored::Order(_)));
            if is_order { &mut changes.orders } else { &mut changes.values }.insert(value.path.clone());
        }
        changes
    }

    /// For a data-block that is new.
    pub fn everything() -> Self {
        Self { values: [String::new()].into(), orders: BTreeSet::new() }
    }

    /// Something differs at the path, within it, or in a part that holds it.
    pub fn at(&self, path: &str) -> bool {
        let within = |paths: &BTreeSet<String>| {
            paths.range(path.to_owned()..).take_while(|own| own.starts_with(path)).any(|own| is_within(own, path))
        };
        let mut outer = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]).chain([""]);
        within(&self.values) || within(&self.orders) || outer.any(|outer| self.values.contains(outer))
    }
}
