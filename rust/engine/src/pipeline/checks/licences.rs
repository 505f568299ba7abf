//! What may not be redistributed stays out of git, under whatever name and inside whatever file it turns up.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use aho_corasick::AhoCorasick;
use blend::Content;
use model::{Hash, ProjectPath, Refusal, Result};
use store::{disk, disk::At};

use crate::{assets::usage, pipeline::transaction::Transaction};

/// A file is known within another by this many stretches of this length, spread over it.
const SAMPLES: u64 = 3;
const SAMPLE_BYTES: u64 = 256;
/// Anything shorter, such as an empty file, is nobody's property.
pub(in crate::pipeline) const SHORTEST_WITHHELD: u64 = 32;

/// Refuses a scene that has a withheld file packed inside it.
pub(in crate::pipeline) fn demand_distributable(content: &Content, withheld: &BTreeSet<Hash>) -> Result<()> {
    let packed = if withheld.is_empty() { Vec::new() } else { content.packed_files() };
    match packed.into_iter().find(|(_, bytes)| withheld.contains(&Hash::of(bytes))) {
        Some((block, _)) => Err(usage::not_redistributable(block.spoken(), "leave it unpacked")),
        None => Ok(()),
    }
}

/// None for a file that is gone, or too plain to be told from others by any part.
fn samples(path: &Path) -> Option<Vec<Vec<u8>>> {
    let mut file = File::open(path).ok()?;
    let spare = file.metadata().ok()?.len().saturating_sub(SAMPLE_BYTES);
    let sample = |number: u64| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(spare * number / (SAMPLES + 1))).ok()?;
        file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    let samples: Vec<_> = (1..=SAMPLES).map(sample).collect::<Option<_>>()?;
    let is_telling = |sample: &Vec<u8>| {
        sample.len() as u64 >= SHORTEST_WITHHELD && sample.iter().collect::<BTreeSet<_>>().len() >= 12
    };
    samples.iter().any(is_telling).then_some(samples)
}

/// Knows the withheld files by their hashes, and the withheld assets also inside other files.
pub(in crate::pipeline) struct Withheld {
    hashes: BTreeSet<Hash>,
    /// The samples of each asset follow one another, as numbers of the searcher's patterns.
    samples: Vec<usize>,
    searcher: Option<AhoCorasick>,
}

impl Withheld {
    pub fn of(transaction: &Transaction) -> Result<Self> {
        let hashes = transaction.state.withheld.clone();
        let assets = if hashes.is_empty() { BTreeMap::new() } else { usage::records(transaction)? };
        let assets = assets.values().filter(|asset| hashes.contains(&asset.sha256));
        let all: Vec<_> =
            assets.filter_map(|asset| samples(&transaction.project.path(&asset.path))).flatten().collect();
        let distinct: Vec<_> = all.iter().collect::<BTreeSet<_>>().into_iter().collect();
        let samples = all.iter().filter_map(|sample| distinct.binary_search(&sample).ok()).collect();
        let searcher = (!all.is_empty()).then(|| AhoCorasick::new(&distinct)).transpose().map_err(Refusal::internal)?;
        Ok(Self { hashes, samples, searcher })
    }

    pub fn is_among(&self, hashes: &[Hash]) -> bool {
        hashes.iter().any(|hash| self.hashes.contains(hash))
    }

    pub fn is_inside(&self, path: &Path) -> Result<bool> {
        let Some(searcher) = &self.searcher else { return Ok(false) };
        let (mut file, mut window, mut found) = (File::open(path).at(path)?, Vec::new(), BTreeSet::new());
        while file.by_ref().take(4 << 20).read_to_end(&mut window).at(path)? > 0 {
            found.extend(searcher.find_overlapping_iter(&window).map(|hit| hit.pattern().as_usize()));
            window.drain(..window.len().saturating_sub(SAMPLE_BYTES as usize));
        }
        Ok(self.samples.chunks(SAMPLES as usize).any(|asset| asset.iter().all(|sample| found.contains(sample))))
    }
}

/// Names each file in its folder's `.gitignore`, so that the user's own `git add` leaves it out too.
pub(in crate::pipeline) fn keep_from_git(transaction: &mut Transaction, paths: &[ProjectPath]) -> Result<()> {
    let (project, mut wanted) = (transaction.project.clone(), BTreeMap::<_, BTreeSet<String>>::new());
    for path in paths {
        let escaped = |c| "\\*?[]!# ".contains(c).then_some('\\').into_iter().chain([c]);
        let rules = project.relative(&project.path(path).with_file_name(".gitignore"));
        let line = ['/'].into_iter().chain(path.file_name().chars().flat_map(escaped)).collect();
        wanted.entry(ProjectPath::fixed(rules)).or_default().insert(line);
    }
    for (rules, mut lines) in wanted {
        let latest = transaction.placed(&rules).map_or_else(|| project.path(&rules), Path::to_owned);
        let mut text = disk::read_if_there(&latest)?.unwrap_or_default();
        String::from_utf8_lossy(&text).lines().for_each(|known| _ = lines.remove(known));
        text.extend(text.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        text.extend(lines.iter().flat_map(|line| line.bytes().chain([b'\n'])));
        transaction.extend_file(&rules, text)?;
    }
    Ok(())
}
