use blendgate_store::git::delta::{apply, compose, encode, gives_back, runs, whole};
use proptest::{prelude::*, sample::Index};

/// Bytes that do not compress, and repeat nowhere.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    (0..length as u64 / 8)
        .flat_map(|at| xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_le_bytes(), seed).to_le_bytes())
        .collect()
}

/// A file, and versions of it that each overwrite, insert or cut out a stretch of the one before.
pub fn versions(most: usize) -> impl Strategy<Value = Vec<Vec<u8>>> {
    let edit = (any::<Index>(), 0..3000usize, prop::option::of(0..3000usize));
    (any::<u64>(), 1000..300_000usize, prop::collection::vec(edit, 2..most)).prop_map(|(seed, length, edits)| {
        let mut all = vec![noise(seed, length)];
        for (at, cut, inserted) in edits {
            let mut next = all[all.len() - 1].clone();
            let start = at.index(next.len() + 1);
            next.splice(start..next.len().min(start + cut), noise(seed ^ all.len() as u64, inserted.unwrap_or(cut)));
            all.push(next);
        }
        all
    })
}

proptest! {
    #![proptest_config(crate::seeded::cases(150))]

    #[test]
    fn a_delta_on_any_earlier_version_gives_the_file_back(versions in versions(6)) {
        let (base, mut known) = (&versions[0], whole(versions[0].len()));
        for pair in versions.windows(2) {
            let in_base = compose(&runs(&pair[0], &pair[1]), &known);
            let delta = encode(&in_base, base.len(), &pair[1]);
            prop_assert!(apply(base, &delta).as_ref() == Some(&pair[1]));
            prop_assert!(gives_back(&delta, base.len(), &known, &pair[0], &pair[1]));
            known = in_base;
        }
    }

    #[test]
    fn the_proof_passes_a_damaged_delta_only_if_it_still_gives_the_file(versions in versions(3), at: Index, flip in 1..=255u8) {
        let (old, new) = (&versions[0], &versions[1]);
        let mut delta = encode(&runs(old, new), old.len(), new);
        let instructions = delta.len().min(24);
        delta[at.index(instructions)] ^= flip;
        prop_assert_eq!(gives_back(&delta, old.len(), &whole(old.len()), old, new), apply(old, &delta).as_ref() == Some(new));
    }
}
