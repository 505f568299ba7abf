use std::{fs, path::PathBuf};

use blendgate_store::{atomic_commit::Step, git::Extent};
use proptest::{prelude::*, sample::Index};

use crate::{
    deltas::{noise, versions},
    repository::{Folder, SCENE},
};

fn scene_in(folder: &Folder, commit: &str) -> Vec<u8> {
    folder.git(&["show", &format!("{commit}:{SCENE}")])
}

fn packs(folder: &Folder) -> Vec<PathBuf> {
    let files = fs::read_dir(folder.project.root.join(".git/objects/pack")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|kind| kind == "pack")).collect()
}

fn with_mark(mark: u8) -> Vec<u8> {
    let mut scene = noise(1, 400_000);
    scene[1000] = mark;
    scene
}

proptest! {
    #![proptest_config(crate::seeded::cases(12))]

    #[test]
    fn git_reads_back_every_version(versions in versions(12), again: Index) {
        let folder = Folder::new();
        let versions = [&versions[..], &[again.get(&versions).clone()]].concat();
        let commits: Vec<_> = versions.iter().map(|scene| folder.commit(scene, &[])).collect();
        for (commit, scene) in commits.iter().zip(&versions) {
            prop_assert!(scene_in(&folder, commit) == *scene);
        }
        folder.assert_clean();
    }

    #[test]
    fn a_damaged_byte_is_found_and_never_built_on(at: Index) {
        let folder = Folder::new();
        (0..3).for_each(|mark| _ = folder.commit(&with_mark(mark), &[(".blendgate/journal/entry", Some(&[mark]))]));
        prop_assert!(folder.repository().damage(Extent::History).unwrap().lines().is_empty());
        let pack = packs(&folder).remove(0);
        let mut bytes = fs::read(&pack).unwrap();
        let place = 12 + at.index(bytes.len() - 32);
        bytes[place] ^= 0x10;
        fs::remove_file(&pack).and_then(|()| fs::write(&pack, bytes)).unwrap();
        prop_assert!(!folder.repository().damage(Extent::History).unwrap().lines().is_empty());
        let later = folder.commit(&with_mark(9), &[]);
        prop_assert!(scene_in(&folder, &later) == with_mark(9));
    }
}

#[test]
fn small_edits_take_little_room() {
    let folder = Folder::new();
    (0..20).for_each(|mark| _ = folder.commit(&with_mark(mark), &[]));
    let size: u64 = packs(&folder).iter().map(|pack| fs::metadata(pack).unwrap().len()).sum();
    assert!(size < 2 * with_mark(0).len() as u64, "{size}");
}

#[test]
fn a_repack_before_any_step_loses_nothing() {
    let folder = Folder::new();
    let mut commits = vec![folder.commit(&with_mark(0), &[])];
    for (step, mark) in crate::commits::STEPS.into_iter().zip(1..) {
        let repack = |now: Step| {
            let _: () = (now == step).then(|| folder.git(&["repack", "-adq"])).map_or((), drop);
            Ok(())
        };
        commits.push(
            folder.prepare(&with_mark(mark), &[]).make(&folder.project, &folder.repository(), &repack).unwrap().0,
        );
    }
    for (commit, mark) in commits.iter().zip(0..) {
        assert!(scene_in(&folder, commit) == with_mark(mark), "version {mark}");
    }
    folder.assert_clean();
}
