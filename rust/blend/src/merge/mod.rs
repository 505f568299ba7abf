//! A three-way merge of saved files, with no Blender.
//!
//! `versions` pairs the data-blocks and diffs each side against the base. `fates` decides which stay, and `building`
//! takes each from one side or has `structs` merge it. `proof` then reads the result back. What that cannot account
//! for is a conflict too.

mod building;
mod changes;
mod conflicts;
mod fates;
mod parts;
mod proof;
mod structs;
mod versions;
mod writing;

use model::{
    BlockName,
    merge::{Choices, Conflict},
};
use rustc_hash::FxHashMap;

use self::{
    building::Builder,
    conflicts::{Clashing, Conflicts},
    fates::Fates,
    parts::Layouts,
    proof::Proof,
    versions::Versions,
};
use crate::{Content, Error};

/// One data-block throughout the three files, whatever each calls it.
type Identity = u32;

/// Parts are merged by recursion, as deep as they nest.
const STACK_BYTES: usize = 256 << 20;

pub struct Merged {
    /// Not compressed.
    pub content: Content,
    /// Data-blocks of theirs whose name ours had taken, each with its new name.
    pub renamed: Vec<(BlockName, String)>,
    pub settled: Vec<Conflict>,
    /// From ours to the result.
    pub changes: Vec<model::Difference>,
}

pub enum Unmerged {
    /// Those that the choices do not settle.
    Conflicts(Vec<Conflict>),
    Unreadable(Error),
}

/// Whether the files lay out every struct alike and mean the same by it, as those of one build of Blender do.
pub fn can_merge(files: [&Content; 3]) -> bool {
    let build =
        |content: &Content| (content.version(), content.file.header.block_header_size(), content.file.dna.pointer_size);
    files.iter().all(|file| build(file) == build(files[0]) && file.file.struct_table() == files[0].file.struct_table())
}

/// Takes the base, ours and theirs. The result has the interface of ours.
pub fn merge(files: [&Content; 3], choices: &Choices) -> Result<Merged, Unmerged> {
    if !can_merge(files) {
        return Err(Unmerged::Unreadable(Error::Damaged("they are of different builds of Blender")));
    }
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || until_proven(files, choices));
        let thread = thread.map_err(|_| Unmerged::Unreadable(Error::TooLarge))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Where the caller's choices settle what the proof finds, those data-blocks are taken whole, and all is done again.
fn until_proven(files: [&Content; 3], choices: &Choices) -> Result<Merged, Unmerged> {
    let (versions, layouts) = (Versions::of(files), Layouts::new(&files[0].file.dna));
    let (mut forced, mut of_proof) = (FxHashMap::default(), Vec::new());
    loop {
        let mut conflicts = Conflicts { versions: &versions, choices, found: of_proof.clone() };
        let fates = Fates::decide(&mut conflicts, &forced);
        let builder = Builder {
            versions: &versions,
            layouts: &layouts,
            fates: &fates,
            forced: &forced,
            conflicts: &mut conflicts,
        };
        let (bytes, addresses) = builder.build().map_err(Unmerged::Unreadable)?;
        let content = Content::read(bytes).map_err(Unmerged::Unreadable)?;
        let (settled, known) = (conflicts.found.iter().map(|(identity, _)| *identity).collect(), conflicts.found.len());
        let (faults, edits) = Proof::new(&versions, &fates, &settled, &content, &addresses).faults();
        let mut has_way_out = false;
        for (identities, cause) in &faults {
            // One side is to have all of them, or the fault would stay.
            let sides: Vec<_> =
                identities.iter().map(|identity| conflicts.record(*identity, Clashing::Whole, cause)).collect();
            identities.iter().for_each(|identity| has_way_out |= forced.insert(*identity, sides[0]).is_none());
        }
        of_proof.extend_from_slice(&conflicts.found[known..]);
        let is_stuck = !faults.is_empty() && !has_way_out;
        let (settled, open): (Vec<_>, Vec<_>) = conflicts
            .found
            .into_iter()
            .map(|(_, conflict)| conflict)
            .partition(|conflict| conflict.settled.is_some() && !is_stuck);
        if !open.is_empty() {
            return Err(Unmerged::Conflicts(open));
        }
        if faults.is_empty() {
            let changes = edits.iter().map(|edit| crate::describe(files[1], &content, edit)).collect();
            return Ok(Merged { content, renamed: fates.renamed, settled, changes });
        }
    }
}
