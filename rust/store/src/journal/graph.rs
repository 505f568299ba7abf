//! Puts the entries of all branches into one order: this branch's own, with what each merge brought just before it.

use std::collections::hash_map::Entry::Vacant;

use model::{Code, Entry, Event, Hash, Refusal, Result, State};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::files::{self, FileName};
use crate::Project;

pub struct Node {
    pub entry: Entry,
    pub hash: Hash,
    /// None for an entry that waits for the next commit.
    pub file: Option<FileName>,
    /// Its place among the entries of its file.
    pub line: u32,
    /// It came from another branch.
    pub is_merged: bool,
}

pub struct Graph {
    nodes: Vec<Node>,
    by_hash: FxHashMap<Hash, usize>,
}

impl Graph {
    pub fn read(project: &Project) -> Result<Self> {
        let read = |file: FileName| {
            let node = |((entry, hash), line)| Node { entry, hash, file: Some(file), line, is_merged: false };
            Ok(file.read(project)?.into_iter().zip(0..).map(node).collect::<Vec<_>>())
        };
        let mut graph = Self { nodes: Vec::new(), by_hash: FxHashMap::default() };
        let per_file: Vec<Result<_>> = files::list(project).into_par_iter().map(read).collect();
        for node in per_file.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            // Format 1 was one line of entries, with no gaps.
            let follows = || node.entry.parents.first() == graph.nodes.last().map(|last| &last.hash);
            if let Some(segment) = node.file.filter(|_| node.entry.format == 1 && !follows()).map(FileName::path) {
                let message = format!("{segment}: line {} does not follow the entry before it", node.line + 1);
                return Err(Refusal::new(Code::Altered, message, "restore the journal from git").with("path", segment));
            }
            if let Vacant(free) = graph.by_hash.entry(node.hash) {
                free.insert(graph.nodes.len());
                graph.nodes.push(node);
            }
        }
        Ok(graph)
    }

    fn parents(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.nodes[node].entry.parents.iter().filter_map(|parent| self.by_hash.get(parent).copied())
    }

    /// From the first entry to this one, by first parents.
    fn line_to(&self, last: usize) -> Vec<usize> {
        let first_parent = |node: &usize| self.by_hash.get(self.nodes[*node].entry.parents.first()?).copied();
        let mut line: Vec<_> = std::iter::successors(Some(last), first_parent).collect();
        line.reverse();
        line
    }

    /// The entries that no other follows. The first is this branch's own: one that leads back to the project's start
    /// and, if there is a choice, the one that continues `known`, or else the oldest.
    fn heads(&self, known: Option<Hash>) -> Vec<usize> {
        let followed: FxHashSet<_> = (0..self.nodes.len()).flat_map(|node| self.parents(node)).collect();
        let mut heads: Vec<_> = (0..self.nodes.len()).filter(|node| !followed.contains(node)).collect();
        heads.sort_by_cached_key(|head| {
            let line = self.line_to(*head);
            let continues = line.iter().any(|node| Some(self.nodes[*node].hash) == known);
            (
                !self.nodes[line[0]].entry.parents.is_empty(),
                !continues,
                self.nodes[*head].entry.time,
                self.nodes[*head].hash,
            )
        });
        heads
    }

    /// Adds what leads to `ends` and is not placed yet, parents first.
    fn place(
        &self,
        ends: impl DoubleEndedIterator<Item = usize>,
        absent: &[Hash],
        placed: &mut [bool],
        order: &mut Vec<(usize, bool)>,
    ) {
        let mut open: Vec<_> = ends.rev().map(|end| (end, false)).collect();
        while let Some((node, parents_done)) = open.pop() {
            if parents_done {
                order.push((node, true));
            } else if !absent.contains(&self.nodes[node].hash) && !std::mem::replace(&mut placed[node], true) {
                open.push((node, true));
                open.extend(self.parents(node).rev().map(|parent| (parent, false)));
            }
        }
    }

    /// The line to `own`, and then what only `others` lead to. Each comes with whether it is merged in.
    fn order(&self, own: usize, others: &[usize]) -> Vec<(usize, bool)> {
        let (mut placed, mut order) = (vec![false; self.nodes.len()], Vec::new());
        for node in self.line_to(own) {
            if let Event::Merged { absent, .. } = &self.nodes[node].entry.event {
                self.place(self.parents(node), absent, &mut placed, &mut order);
            }
            placed[node] = true;
            order.push((node, false));
        }
        // What was absent at a merge may have arrived since with no new head, as the parent of what is here already.
        self.place(others.iter().copied().chain(0..self.nodes.len()), &[], &mut placed, &mut order);
        order
    }

    /// All entries in the journal's order. `known` is an entry that this branch had last time.
    pub fn into_order(self, known: Option<Hash>) -> Vec<Node> {
        let order = self.heads(known).split_first().map(|(own, others)| self.order(*own, others)).unwrap_or_default();
        let mut nodes: Vec<_> = self.nodes.into_iter().map(Some).collect();
        order.into_iter().filter_map(|(node, is_merged)| Some(Node { is_merged, ..nodes[node].take()? })).collect()
    }

    /// Shows each entry once, with the state that its own branch had before it. An entry that was picked out of its
    /// branch has no such state, and is passed over.
    pub fn each_on_its_branch(&self, mut visit: impl FnMut(&State, &Entry)) {
        let mut visited = vec![false; self.nodes.len()];
        let mut ends = self.heads(None);
        while let Some(end) = ends.pop() {
            let order = self.order(end, &[]);
            let last = order.iter().rposition(|(_, is_merged)| !is_merged).unwrap_or_default();
            let (mut state, is_whole) = (State::default(), self.nodes[order[0].0].entry.parents.is_empty());
            for (index, is_merged) in order.into_iter().take(if visited[end] { 0 } else { last + 1 }) {
                let node = &self.nodes[index];
                if !is_merged && !std::mem::replace(&mut visited[index], true) {
                    ends.extend(self.parents(index).skip(1));
                    if is_whole {
                        visit(&state, &node.entry);
                    }
                }
                if is_merged {
                    state.advance_by_merged(&node.entry, node.hash)
                } else {
                    state.advance(&node.entry, node.hash)
                }
            }
        }
    }
}
