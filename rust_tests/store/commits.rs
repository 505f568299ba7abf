//! A failure at each step of a commit, and then at each step of its recovery, leaves the old state or the new one.

use std::{
    cell::{Cell, RefCell},
    fs,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use blendgate_store::atomic_commit::{self, Delivery, Step, Step::*, WAITING_OUTPUTS, Watcher};
use model::{Refusal, Result};

use crate::{
    deltas::noise,
    repository::{Folder, SCENE},
};

pub const STEPS: [Step; 13] = [
    StoreFile,
    WriteCommit,
    WriteIntent,
    LockIndex,
    Flush,
    PublishPacks,
    MoveBranch,
    PlaceFile,
    DeliverOutputs,
    CommitIndex,
    ReleasePacks,
    RemoveIntent,
    RetirePacks,
];

#[derive(Clone, Copy, Debug)]
enum Failure {
    /// As from a full disk: the code gets to clean up.
    Error,
    /// As from a kill: it does not.
    Death,
}

/// Runs `work`, which fails at its step of this number. Gives the steps that it came to, if it did fail.
fn failing_at(number: usize, failure: Failure, work: impl FnOnce(Watcher) -> Result<()>) -> Option<Vec<Step>> {
    let (steps, has_failed) = (RefCell::new(Vec::new()), Cell::new(false));
    let watch = |step| {
        steps.borrow_mut().push(step);
        has_failed.set(steps.borrow().len() > number);
        match failure {
            _ if !has_failed.get() => Ok(()),
            Failure::Error => Err(Refusal::internal("injected")),
            Failure::Death => resume_unwind(Box::new(())),
        }
    };
    let succeeded = catch_unwind(AssertUnwindSafe(|| work(&watch))).is_ok_and(|ended| ended.is_ok());
    assert_ne!(succeeded, has_failed.get());
    has_failed.get().then(|| steps.into_inner())
}

/// Gives the steps that the commit came to and whether recovery failed too, or nothing if the commit has no such step.
fn trial(failure: Failure, in_commit: usize, in_recovery: usize) -> Option<(Vec<Step>, bool)> {
    let (folder, outside) = (Folder::new(), tempfile::tempdir().unwrap());
    let (old, outside) = (noise(1, 50_000), dunce::canonicalize(outside.path()).unwrap());
    let new = [&old[..], b"more"].concat();
    let first = folder.commit(&old, &[("gone.txt", Some(b"old"))]);
    let delivery = Delivery { from: outside.join(format!("{WAITING_OUTPUTS}1")), to: outside.join("out") };
    fs::create_dir(&delivery.from).and_then(|()| fs::write(delivery.from.join("made.png"), "picture")).unwrap();
    let mut commit = folder.prepare(&new, &[("gone.txt", None), ("deep/new.txt", Some(b"new"))]);
    commit.deliveries.push(delivery);

    let steps =
        failing_at(in_commit, failure, |watch| commit.make(&folder.project, &folder.repository(), watch).map(drop))?;
    let recovery_failed =
        failing_at(in_recovery, failure, |watch| atomic_commit::recover_watched(&folder.project, watch)).is_some();
    atomic_commit::recover(&folder.project).unwrap();

    let is_new = String::from_utf8_lossy(&folder.git(&["rev-parse", "HEAD"])).trim() != first;
    assert_eq!(is_new, steps[..steps.len() - 1].contains(&MoveBranch), "{failure:?} after {steps:?}");
    let found = (
        folder.read(SCENE) == Some(if is_new { new } else { old }),
        folder.read("gone.txt").is_none(),
        folder.read("deep/new.txt").is_some(),
        outside.join("out/made.png").exists(),
    );
    assert_eq!(
        found,
        (true, is_new, is_new, is_new),
        "{failure:?} after {steps:?}, and at step {in_recovery} of recovery"
    );
    folder.assert_clean();
    folder.commit(b"the next edit", &[]);
    folder.assert_clean();
    Some((steps, recovery_failed))
}

#[test]
fn every_failure_leaves_the_old_state_or_the_new_one() {
    for failure in [Failure::Error, Failure::Death] {
        let mut reached = Vec::new();
        for in_commit in 0.. {
            let Some((steps, mut recovery_failed)) = trial(failure, in_commit, 0) else { break };
            let mut in_recovery = 0;
            while recovery_failed {
                in_recovery += 1;
                recovery_failed = trial(failure, in_commit, in_recovery).unwrap().1;
            }
            reached = steps;
        }
        reached.dedup();
        assert_eq!(reached, STEPS);
    }
}
