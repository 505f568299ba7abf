//! The part of a library that another file gets by linking some of its data-blocks.

use model::{BlockName, Hash};

use super::Links;
use crate::Content;

impl Content {
    /// The fingerprint of these data-blocks with all that they use and hold, and what that part links in turn.
    pub fn part(&self, roots: &[BlockName]) -> (Hash, Links) {
        let mut members = vec![Vec::new(); self.digests.len()];
        for member in self.used() {
            self.digests[member as usize]
                .relations
                .iter()
                .for_each(|(holder, _)| members[*holder as usize].push(member));
        }
        let mut is_inside = vec![false; self.digests.len()];
        let mut open: Vec<_> = roots.iter().filter_map(|root| self.by_name.get(root).copied()).collect();
        while let Some(id) = open.pop() {
            if !std::mem::replace(&mut is_inside[id as usize], true) {
                open.extend(self.digests[id as usize].references.iter().chain(&members[id as usize]));
            }
        }
        let inside = self.used().filter(|id| is_inside[*id as usize]);
        (self.fingerprint_of(|id| is_inside[id as usize]), super::links(&self.file, inside))
    }
}
