//! Merges lists by the identity of their items, keeping the order of both sides.

use model::merge::Side;
use rustc_hash::FxHashMap;

use crate::merge::{
    parts::{Key, Link},
    structs::{Merger, Three},
};

/// Lists whose order follows clicks and memory.
const UNORDERED: [&str; 5] = ["IDProperty", "bNode", "bNodeLink", "FCurve", "bPoseChannel"];

type Items<'p, 'a> = Three<&'p [Link<'a>]>;

/// The keys of `leading`, with each that only `other` has placed after the one that it follows there.
fn interleaved(leading: &[Key], other: &[Key], is_shared: impl Fn(&Key) -> bool) -> Vec<Key> {
    let (mut following, mut anchor) = (FxHashMap::<_, Vec<Key>>::default(), None);
    for key in other {
        if is_shared(key) { anchor = Some(*key) } else { following.entry(anchor).or_default().push(*key) }
    }
    let (mut order, mut anchor) = (Vec::new(), None);
    for key in leading {
        if is_shared(key) {
            order.extend(following.remove(&anchor.replace(*key)).into_iter().flatten());
        }
        order.push(*key);
    }
    order.extend(following.remove(&anchor).into_iter().flatten());
    order
}

impl<'a> Merger<'_> {
    /// Where both sides add at one place, the items of `first` come first. None if the list clashes as a whole.
    pub fn sequence(&mut self, path: &str, items: Items<'_, 'a>, first: Side) -> Option<Vec<Link<'a>>> {
        let is_named = |item: &Link| matches!(item, Link::Again(_)) || item.part().is_some_and(|part| part.is_named);
        if items.all().flatten().all(is_named) {
            Some(self.by_name(path, items, first))
        } else {
            self.by_position(path, items)
        }
    }

    /// Items with no names are told apart by position, which holds only while none has shifted.
    fn by_position(&mut self, path: &str, items: Items<'_, 'a>) -> Option<Vec<Link<'a>>> {
        let length = items.base.map_or(items.ours.len(), <[_]>::len);
        let at = |position: usize| format!("{path}[{position}]");
        let longer = if items.ours.len() == length { Side::Theirs } else { Side::Ours };
        let only_grew =
            items.of(longer).len() > length && (0..length).all(|position| !self.changed(longer, &at(position)));
        if items.of(longer.other()).len() != length || !(only_grew || items.of(longer).len() == length) {
            return None;
        }
        let mut merged = Vec::new();
        for position in 0..length {
            let parts = items.map(|items| items[position].part());
            let lone = parts.ours.zip(parts.theirs).filter(|_| length == 1);
            let part = lone.and_then(|(ours, theirs)| self.part(Three { base: parts.base.flatten(), ours, theirs }));
            merged.push(
                part.map_or_else(
                    || items.of(self.choose(&at(position)))[position].clone(),
                    |part| Link::Own(part.into()),
                ),
            );
        }
        Some([&merged, &items.of(longer)[length..]].concat())
    }

    fn by_name(&mut self, path: &str, items: Items<'_, 'a>, first: Side) -> Vec<Link<'a>> {
        let sides = [items.base.unwrap_or_default(), items.ours, items.theirs];
        let keys = sides.map(|items| items.iter().filter_map(Link::key).collect::<Vec<_>>());
        let found =
            sides.map(|items| items.iter().filter_map(|item| Some((item.key()?, item))).collect::<FxHashMap<_, _>>());
        let lasting = keys
            .each_ref()
            .map(|keys| keys.iter().filter(|key| found.iter().all(|side| side.contains_key(key))).collect::<Vec<_>>());
        let is_ordered = |item: &Link| {
            item.part().is_some_and(|part| {
                !UNORDERED.contains(&self.layouts.type_of(part)) && self.layouts.member(part).is_none()
            })
        };
        let leading = match () {
            () if lasting[1] == lasting[2] => first,
            () if lasting[1] == lasting[0] => Side::Theirs,
            () if lasting[2] == lasting[0] || !items.ours.iter().any(is_ordered) => Side::Ours,
            () => self.clash(path),
        };
        let is_shared = |key: &Key| found[1].contains_key(key) && found[2].contains_key(key);
        let order = interleaved(&keys[leading.index()], &keys[leading.other().index()], is_shared);
        order.iter().filter_map(|key| self.item(found.each_ref().map(|side| side.get(key).copied()))).collect()
    }

    fn item(&mut self, [base, ours, theirs]: [Option<&Link<'a>>; 3]) -> Option<Link<'a>> {
        let (side, item) = ours.map(|item| (Side::Ours, item)).or(theirs.map(|item| (Side::Theirs, item)))?;
        let path = item.part().and_then(|part| part.path.as_deref());
        if let Some((ours, theirs)) = ours.and_then(Link::part).zip(theirs.and_then(Link::part)) {
            let parts = Three { base: base.and_then(Link::part), ours, theirs };
            let merged = self.part(parts).unwrap_or_else(|| parts.of(self.clash(path.unwrap_or_default())).clone());
            return Some(Link::Own(merged.into()));
        }
        let is_deleted = base.is_some() && ours.and(theirs).is_none();
        let member = item.part().and_then(|part| self.layouts.link(part, self.layouts.member(part)?)?.block());
        let stays = !is_deleted
            || member.is_some_and(|member| self.restored.contains(&member))
            || item.key().is_some_and(|key| self.kept.contains(&key))
            || path.is_some_and(|path| self.changed(side, path) && self.clash(path) == side);
        self.kept.extend(item.key().filter(|_| stays && is_deleted));
        stays.then(|| item.clone())
    }
}
