//! What in the scene is the agents' own work, kept up to date from the journal.

use model::{EventKind, Hash, Result, gate::authorship::Authorship};
use store::{Journal, Project, disk, journal::Wanted};

/// Reads only the entries since the last time, if the journal has gone straight on from there.
pub fn read(project: &Project, journal: &Journal) -> Result<Authorship> {
    let (state, cache) = (&journal.state, project.own(&format!("authorship-{}.json", journal.state.number)));
    let (mut authorship, seq, heads) = disk::read_cache::<(Authorship, u64, Vec<Hash>)>(&cache).unwrap_or_default();
    match journal.continuing(project, seq, &heads)? {
        Some(since) if since.is_empty() => return Ok(authorship),
        Some(since) if since.iter().all(|entry| entry.event.kind() != EventKind::Reverted) => {
            let is_own = |entry: &&model::Entry| {
                state.file_at(entry.file.as_ref()).is_some_and(|file| file.number == state.number)
            };
            since.iter().filter(is_own).for_each(|entry| authorship.take(&entry.event));
        }
        _ => authorship = Authorship::of(&journal.since(project, Wanted::Scenes, 0)?),
    }
    disk::write_cache(&cache, &(&authorship, journal.state.seq, &journal.state.heads));
    Ok(authorship)
}
