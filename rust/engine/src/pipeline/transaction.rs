//! A project under its lock, with the entries and files that are to be committed together or not at all.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{
        File, {self},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use model::{
    Code, Entry, Event, EventKind, Hash, ProjectPath, Refusal, ResendKey, Result, Scope, State, change,
    change::{Declaration, Ticket},
    wording,
};
use store::{
    Journal, Project, Repository, atomic_commit,
    atomic_commit::{Commit, Delivery, Placing},
    disk,
    disk::At,
    git::Blob,
};

use super::checks::links::Reach;
use crate::{
    Call, Done, Reply,
    blender::{window, worker},
    project::{merges, pages, scene},
    reply,
};

/// A few megabytes of loose objects.
const ENTRIES_BETWEEN_TIDYING: u64 = 400;

const FURTHER_LOCK_PATIENCE: Duration = Duration::from_secs(30);
pub const SCRIPTS_FOLDER: &str = ".blendgate/scripts";

pub struct Transaction<'a> {
    pub call: &'a Call,
    pub project: Project,
    /// With the entries recorded so far.
    pub state: State,
    pub journal: Journal,
    pub now: Timestamp,
    pending: Pending,
    /// Copies of what the last commit replaced and that git did not hold.
    pub(super) kept: Vec<PathBuf>,
    /// The versions of the files that the last commit put in place.
    versions: atomic_commit::Versions,
    /// Edits by hand are taken in unasked, and so are recorded as the user's and not as the caller's.
    pub(super) is_for_user: bool,
    repository: Option<Repository>,
    scratch_files: usize,
    blenders_files: Vec<PathBuf>,
    /// As it was opened. Its scene file's key begins the names of all scratch files.
    opened_on: Project,
    /// One for each scene file that it works on, by that file's key.
    file_locks: BTreeMap<String, File>,
    /// The right to write the journal and git, which long work does without.
    commit_lock: Option<File>,
    /// Keep the artist's windows from saving, by the key of each one's file.
    saves: BTreeMap<String, File>,
}

#[derive(Default)]
struct Pending {
    entries: Vec<Entry>,
    placings: BTreeMap<ProjectPath, Placing>,
    deliveries: Vec<Delivery>,
    /// The files that the next entry is to list, and the hashes of those among them that are withheld.
    unlisted: BTreeMap<ProjectPath, Option<Hash>>,
    withheld: BTreeSet<Hash>,
    /// Paths whose present content is known to be in git, or in the new content.
    lossless: BTreeSet<ProjectPath>,
    /// What each new scene means to other scene files.
    reaches: BTreeMap<ProjectPath, Reach>,
}

/// Whether an event only leads up to an edit, and holds no number that another file's commit could take.
fn is_provisional(event: &Event) -> bool {
    matches!(event, Event::Began { implied: true, .. } | Event::Extended { .. } | Event::Ticketed { .. })
}

impl<'a> Transaction<'a> {
    pub fn open(call: &'a Call, project: Project, activity: &str) -> Result<Self> {
        let mut transaction = Self::lock(call, project, activity)?;
        let merged = merges::awaiting(&transaction.state);
        for file in &merged {
            let (state, absent) = (transaction.state.of(Some(file)), transaction.journal.absent.clone());
            let absent = if transaction.pending.entries.is_empty() { absent } else { Vec::new() };
            let event = merges::joining(&transaction.project.on(&state, file), &state, absent)?;
            transaction.record_for(file, event)?;
        }
        if !merged.is_empty() {
            if transaction.stale_pages()?.is_empty() { transaction.note() } else { transaction.commit().map(drop) }?;
        }
        Ok(transaction)
    }

    /// Only keeps others from writing.
    pub fn lock(call: &'a Call, project: Project, activity: &str) -> Result<Self> {
        project.prepare_local()?;
        let file_locks = BTreeMap::from([(project.file_key(), disk::lock(&project.own("lock"), &*call.progress)?)]);
        disk::write_cache(&project.own("activity"), &activity);
        let commit_lock = Some(disk::lock(&project.local(atomic_commit::LOCK), &*call.progress)?);
        atomic_commit::recover(&project)?;
        atomic_commit::clear_staging(&project);
        disk::make_folder(&atomic_commit::staging(&project))?;
        worker::clear_exchange_folder(&project)?;
        let journal = Journal::open(&project)?;
        let (pending, kept, versions, repository, scratch_files, blenders_files) = Default::default();
        let (state, now, opened_on) = (journal.state.clone(), Timestamp::now(), project.clone());
        Ok(Self {
            call,
            project,
            state,
            journal,
            now,
            pending,
            kept,
            versions,
            is_for_user: false,
            repository,
            scratch_files,
            blenders_files,
            opened_on,
            file_locks,
            commit_lock,
            saves: BTreeMap::new(),
        })
    }

    /// Lets calls on other scene files commit, until something is recorded that has to stand.
    pub fn let_others_commit(&mut self) {
        if self.pending.entries.iter().all(|entry| is_provisional(&entry.event)) {
            self.commit_lock = None;
        }
    }

    /// Has a window's save of the scene file wait, so that it cannot fall between a look at that file and a commit.
    pub(super) fn hold_saves(&mut self) -> Result<()> {
        if self.project.own(window::BASE).exists() && !self.saves.contains_key(&self.project.file_key()) {
            self.saves
                .insert(self.project.file_key(), disk::lock(&self.project.own(window::SAVING), &*self.call.progress)?);
        }
        Ok(())
    }

    pub(super) fn let_windows_save(&mut self) {
        self.saves.clear();
    }

    /// Takes the right to commit again, and puts the provisional entries behind whatever came meanwhile.
    pub fn catch_up(&mut self) -> Result<()> {
        if self.commit_lock.is_some() {
            return Ok(());
        }
        self.commit_lock = Some(disk::lock(&self.project.local(atomic_commit::LOCK), &*self.call.progress)?);
        atomic_commit::recover(&self.project)?;
        if self.journal.is_current(&self.project) {
            return Ok(());
        }
        let known = std::mem::replace(&mut self.journal, Journal::open(&self.project)?).state;
        self.state = self.journal.state.clone();
        let now = &self.state;
        if now.is_merging()
            || (known.scene, known.registrations, &known.withheld) != (now.scene, now.registrations, &now.withheld)
        {
            return Err(Refusal::new(
                Code::Busy,
                "the project's branch or its terms changed during this call",
                "try again",
            ));
        }
        for mut entry in std::mem::take(&mut self.pending.entries) {
            (entry.seq, entry.parents) = (self.state.seq + 1, self.state.heads.clone());
            self.append(entry)?;
        }
        Ok(())
    }

    /// Waiting for ever could deadlock with a call that holds that lock and wants one of ours.
    fn lock_further(&mut self, project: &Project, file: &ProjectPath) -> Result<()> {
        project.prepare_local()?;
        let start = std::time::Instant::now();
        while !self.file_locks.contains_key(&project.file_key()) {
            if let Some(lock) = disk::try_lock(&project.own("lock"))? {
                self.file_locks.insert(project.file_key(), lock);
                disk::write_cache(&project.own("activity"), &"a change of several files");
                worker::clear_exchange_folder(project)?;
                continue;
            }
            self.let_others_commit();
            if start.elapsed()
                > if self.commit_lock.is_some() { FURTHER_LOCK_PATIENCE / 100 } else { FURTHER_LOCK_PATIENCE }
            {
                return Err(Refusal::new(Code::Busy, format!("another call is at work on {file}"), "send it again"));
            }
            self.call.proceed().map(|()| std::thread::sleep(Duration::from_millis(3)))?;
        }
        self.catch_up()
    }

    fn turn_to(&mut self, file: Option<&ProjectPath>) {
        _ = self.state.turn_to(file) || self.state.turn_to(None);
        self.journal.state.turn_to(self.state.scene_path.as_ref());
        self.project =
            self.state.scene_path.as_ref().map_or(self.project.clone(), |file| self.project.on(&self.state, file));
    }

    /// Does some work with another scene file in view, under that file's lock.
    pub fn in_file<T>(&mut self, file: &ProjectPath, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let in_view = self.state.scene_path.clone();
        if in_view.as_ref() == Some(file) {
            return work(self);
        }
        self.lock_further(&self.project.on(&self.state, file), file)?;
        self.turn_to(Some(&self.state.file_named(file)?));
        let done = work(self)
            .map_err(|refusal| if refusal.details.contains_key("file") { refusal } else { refusal.in_file(file) });
        self.turn_to(in_view.as_ref());
        done
    }

    pub(super) fn note_reach(&mut self, file: &ProjectPath, reach: Option<Reach>) {
        let Some(reach) = reach else { return };
        // A file that was edited keeps what that edit reached when its paths are rewritten too.
        self.pending
            .reaches
            .entry(file.clone())
            .and_modify(|known| known.needs.clone_from(&reach.needs))
            .or_insert(reach);
    }

    pub(super) fn reaches(&self) -> &BTreeMap<ProjectPath, Reach> {
        &self.pending.reaches
    }

    pub(super) fn removed(&self) -> impl Iterator<Item = &ProjectPath> {
        self.pending.placings.iter().filter(|(_, placing)| matches!(placing.blob, Blob::Removed)).map(|(path, _)| path)
    }

    /// Of the scene file in view, as the last commit left it. Empty if somebody has saved over it already.
    pub fn scene_version(&self) -> String {
        self.state.scene_path.as_ref().and_then(|path| self.versions.get(path)).cloned().unwrap_or_default()
    }

    pub fn repository(&mut self) -> Result<&Repository> {
        let repository = self.repository.take().map_or_else(|| Repository::open(&self.project), Ok)?;
        Ok(self.repository.insert(repository))
    }

    /// A free path, on the project's own disk, that is cleared away when the transaction ends.
    pub fn scratch(&mut self, extension: &str) -> PathBuf {
        self.scratch_files += 1;
        let name = format!("{}{}-{}.{extension}", self.opened_on.file_key(), std::process::id(), self.scratch_files);
        atomic_commit::staging(&self.project).join(name)
    }

    /// The same for what Blender is to write, since a confined one can write only in its own folder.
    pub fn scratch_for_blender(&mut self, extension: &str) -> PathBuf {
        let name = self.scratch(extension).file_name().unwrap_or_default().to_owned();
        self.blenders_files.push_mut(worker::exchange_folder(&self.project).join(name)).clone()
    }

    /// For a file that Blendgate itself composes, such as evidence. What a caller supplies goes through `files::accept`.
    pub fn write_record(&mut self, path: &ProjectPath, bytes: impl AsRef<[u8]>) -> Result<()> {
        let (hash, placing) = (Hash::of(&bytes), self.staged(path, bytes)?);
        self.place(path, placing, Some(hash));
        Ok(())
    }

    /// Under its hash, by which `exec` finds it again.
    pub fn keep_script(&mut self, source: &str) -> Result<()> {
        self.write_record(&ProjectPath::fixed(format!("{SCRIPTS_FOLDER}/{}.py", Hash::of(source))), source)
    }

    /// Commits a document of the user's as it lies.
    pub fn keep_record(&mut self, path: &ProjectPath, hash: Hash) {
        self.place(path, Placing::new(&self.project, path, None, Blob::OfFile), Some(hash));
    }

    /// For a file that no entry lists, and whose new content holds all that people wrote in it.
    pub(super) fn extend_file(&mut self, path: &ProjectPath, bytes: impl AsRef<[u8]>) -> Result<()> {
        let placing = self.staged(path, bytes)?;
        self.place_unlisted(path, placing, true);
        Ok(())
    }

    fn staged(&mut self, path: &ProjectPath, bytes: impl AsRef<[u8]>) -> Result<Placing> {
        let staged = self.scratch("new");
        fs::write(&staged, bytes).at(&self.project.path(path))?;
        Ok(Placing::new(&self.project, path, Some(staged), Blob::OfFile))
    }

    pub(super) fn place(&mut self, path: &ProjectPath, placing: Placing, hash: Option<Hash>) {
        self.pending.unlisted.insert(path.clone(), hash);
        self.place_unlisted(path, placing, false);
    }

    pub(super) fn place_unlisted(&mut self, path: &ProjectPath, placing: Placing, is_lossless: bool) {
        self.pending.placings.insert(path.clone(), placing);
        self.pending.lossless.extend(is_lossless.then(|| path.clone()));
    }

    pub(super) fn withhold(&mut self, hash: Hash) {
        self.pending.withheld.insert(hash);
    }

    pub(super) fn deliver(&mut self, delivery: Delivery) {
        self.pending.deliveries.push(delivery);
    }

    /// Where the new content of a path waits, if it has any.
    pub fn placed(&self, path: &ProjectPath) -> Option<&Path> {
        self.pending.placings.get(path)?.staged.as_deref()
    }

    pub fn record(&mut self, event: Event) -> Result<&Entry> {
        self.record_under(event, None)
    }

    pub(super) fn record_under(&mut self, event: Event, key: Option<ResendKey>) -> Result<&Entry> {
        let file =
            if let Event::Created { path, .. } = &event { Some(path.clone()) } else { self.state.scene_path.clone() };
        self.record_entry(file, event, key)
    }

    pub(super) fn record_for(&mut self, file: &ProjectPath, event: Event) -> Result<&Entry> {
        self.record_entry(Some(file.clone()), event, None)
    }

    /// Adds an entry, if the rules allow it. Nothing is on disk until `commit` or `note`.
    fn record_entry(&mut self, file: Option<ProjectPath>, event: Event, key: Option<ResendKey>) -> Result<&Entry> {
        (!is_provisional(&event)).then(|| self.catch_up()).transpose()?;
        let time = Timestamp::from_millisecond(self.now.as_millisecond()).unwrap_or(self.now);
        let mut entry = Entry::new(self.state.seq + 1, time, self.call.author.clone(), event, self.state.heads.clone());
        if matches!(&entry.event, Event::Adopted { .. }) && self.is_for_user {
            entry.author = model::USER.into();
        }
        entry.file = file;
        (entry.resend, entry.files) = (key, std::mem::take(&mut self.pending.unlisted));
        entry.withheld = std::mem::take(&mut self.pending.withheld);
        self.append(entry)
    }

    fn append(&mut self, entry: Entry) -> Result<&Entry> {
        self.state.admit(&entry)?;
        self.state.advance(&entry, entry.line().1);
        Ok(self.pending.entries.push_mut(entry))
    }

    /// Makes sure that a change is open for work on `named`. A change that a payload opened grows to take it in.
    pub fn imply_change(&mut self, outcome: &str, named: Scope) -> Result<()> {
        match &self.state.change {
            None => {
                let change = Declaration { outcome: outcome.into(), scope: named, ..Declaration::default() };
                self.record(Event::Began { change, implied: true }).map(drop)
            }
            Some(change) if change.implied && !named.is_empty() => {
                self.record(Event::Extended { scope: named }).map(drop)
            }
            Some(_) => Ok(()),
        }
    }

    /// Closes a change that a payload opened, unless policy wants it reviewed.
    pub(super) fn close_implied(&mut self) -> Result<()> {
        match &self.state.change {
            Some(change) if change.implied && !self.state.change_needs_seal() && self.state.tickets.is_empty() => {
                self.record(Event::Committed { change: change.number, implied: true }).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Gives the token, and the ticket that holds its hash.
    pub fn issue_ticket(&mut self, payload: Hash) -> Result<(String, Ticket)> {
        let (token, fingerprint) = (disk::token()?, self.state.accepted()?.1.fingerprint);
        let expires = change::expiry(self.now, self.state.policy().ticket_minutes);
        let ticket = Ticket { id: Hash::of(&token), payload, fingerprint, expires };
        self.record(Event::Ticketed { ticket: ticket.clone() })?;
        Ok((token, ticket))
    }

    /// Journals the entries without a commit. They must have changed no file.
    pub fn note(&mut self) -> Result<()> {
        self.catch_up()?;
        self.announce(&self.pending.entries);
        self.journal.append_to_tail(&self.project, &std::mem::take(&mut self.pending.entries), self.state.clone())
    }

    /// Drops all that was recorded since the last commit or note.
    pub(super) fn forget(&mut self) {
        (self.pending, self.state) = (Pending::default(), self.journal.state.clone());
    }

    /// Drops all that was recorded, and journals why.
    pub fn refuse(&mut self, refusal: Refusal, ticket: Option<Hash>) -> Refusal {
        self.forget();
        atomic_commit::clear_staging(&self.opened_on);
        if refusal.details.contains_key("commit") {
            return refusal;
        }
        let message = if [Code::NoBlender, Code::BlenderCrashed].contains(&refusal.code) {
            "Blender did not run to the end".into()
        } else {
            self.project.for_the_record(&refusal.message)
        };
        // On a full disk this fails too, and the first cause is the one to report.
        _ = self.record(Event::Refused { ticket, code: refusal.code, message }).map(drop).and_then(|()| self.note());
        refusal.note("nothing was changed")
    }

    /// Refuses if git is in no state to take a commit. Long work asks before it begins.
    pub fn demand_committable(&mut self) -> Result<()> {
        let (journal, project) = (self.journal.clone(), self.project.clone());
        self.repository().and_then(|git| git.demand_at_rest().and_then(|()| journal.demand_committed(&project, git)))
    }

    /// Commits if any file changes, or a job ran.
    pub(super) fn commit_or_note(&mut self) -> Result<Option<String>> {
        let has_run = self.pending.entries.iter().any(|entry| entry.event.kind() == EventKind::Ran);
        if self.pending.placings.is_empty() && !has_run { self.note().map(|()| None) } else { self.commit().map(Some) }
    }

    fn stale_pages(&self) -> Result<Vec<(ProjectPath, String)>> {
        pages::changed_views(&self.project, &self.journal, &self.pending.entries)
    }

    /// Brings the generated pages up to date, and has the last entry vouch for them.
    fn write_pages(&mut self) -> Result<()> {
        for (path, text) in self.stale_pages()? {
            if let Some(last) = self.pending.entries.last_mut() {
                last.pages.extend(pages::generated_hash(text.as_bytes()).map(|hash| (path.clone(), hash)));
                self.state.heads = vec![last.line().1];
            }
            self.extend_file(&path, text)?;
        }
        Ok(())
    }

    /// If git does not hold what is in a file now, keeps a copy and says where.
    pub fn keep_aside(&mut self, path: &ProjectPath) -> Result<Option<PathBuf>> {
        let file = self.project.path(path);
        if !file.is_file() || self.repository()?.holds(path, &file)? {
            return Ok(None);
        }
        let folder = format!("discarded/{}-{}", self.now.strftime("%Y%m%dT%H%M%SZ"), self.state.seq);
        let copy = path.under(&self.project.local(&folder));
        disk::copy(&file, &copy).and_then(|()| disk::flush(std::slice::from_ref(&copy))).map(|()| Some(copy))
    }

    /// Copies of what the last commit replaced and that git did not hold.
    pub fn kept(&self) -> &[PathBuf] {
        &self.kept
    }

    /// Never replaces bytes that git lacks without keeping them.
    pub fn commit(&mut self) -> Result<String> {
        self.call.proceed()?;
        self.catch_up()?;
        self.demand_committable()?;
        self.write_pages()?;
        let Pending { placings, lossless, .. } = &self.pending;
        let at_risk = placings.iter().filter(|(path, placing)| placing.replaces_content() && !lossless.contains(path));
        let at_risk: Vec<_> = at_risk.map(|(path, _)| path.clone()).collect();
        self.kept = at_risk.iter().filter_map(|path| self.keep_aside(path).transpose()).collect::<Result<_>>()?;
        let addition = self.journal.addition(&self.project, &self.pending.entries, &self.state)?;
        addition.files.iter().try_for_each(|(path, bytes)| self.extend_file(path, bytes))?;

        let (message, project) = (self.message(), self.project.clone());
        let Pending { placings, deliveries, entries, .. } = std::mem::take(&mut self.pending);
        let (commit, versions) =
            Commit { message, placings, deliveries }.make(&project, self.repository()?, &|_| Ok(()))?;
        if entries.iter().any(|entry| entry.seq.is_multiple_of(ENTRIES_BETWEEN_TIDYING)) {
            self.repository()?.tidy();
        }
        self.announce(&entries);
        self.journal.added(&project, &addition, self.state.clone());
        // The next call need not read a scene file that was just put in place.
        for (path, version) in versions.iter().filter(|(path, _)| self.state.has_file(path)) {
            let accepted = self.state.file_at(Some(path)).and_then(|file| file.scene);
            accepted.inspect(|id| scene::remember(&project.on(&self.state, path), version, *id));
        }
        self.versions = versions;
        Ok(commit)
    }

    /// Lets the windows know of the scenes that these entries made. A window's own edits are no news to it.
    fn announce(&self, entries: &[Entry]) {
        let mut scenes = BTreeMap::new();
        for (entry, (file, scene)) in
            entries.iter().filter_map(|entry| Some((entry, entry.file.as_ref().zip(entry.event.scene())?)))
        {
            let before = scenes.insert(file, *scene).or_else(|| {
                self.journal.state.file_at(Some(file)).and_then(|own| own.scene_before_merge().or(own.scene))
            });
            if let Some(before) = before.filter(|_| !matches!(entry.event, Event::Adopted { .. })) {
                window::announce(
                    &self.project.on(&self.state, file),
                    &super::hand_edits::delivery::arrival(entry, [before, *scene]),
                );
            }
        }
    }

    /// Records one event, commits it, and says so.
    pub fn conclude(&mut self, event: Event) -> Result<Reply<Done>> {
        let summary = event.summary().unwrap_or_default();
        self.record(event)?;
        let commit = Some(self.commit()?);
        reply(Done { summary, commit }, self.state.next().instruction)
    }

    fn message(&self) -> String {
        const LINES: usize = 50;
        let main = self
            .pending
            .entries
            .iter()
            .find(|entry| entry.event.scene().is_some() || !entry.files.is_empty())
            .or(self.pending.entries.last());
        let mut subject = main.and_then(|entry| entry.event.summary()).unwrap_or_else(|| "Update the journal".into());
        if let Some((cut, _)) = subject.char_indices().nth(100) {
            subject.replace_range(cut.., "…");
        }
        let changes: Vec<_> =
            self.pending.entries.iter().flat_map(|entry| model::diff::lines(entry.event.changes())).collect();
        let mut body: String =
            changes.iter().take(LINES).map(|line| format!("- {}\n", wording::one_line(line))).collect();
        if changes.len() > LINES {
            body += &format!("- and {} more, listed in the journal\n", changes.len() - LINES);
        }
        let scenes = self
            .pending
            .entries
            .iter()
            .filter_map(|entry| entry.file.as_ref().zip(entry.event.scene().map(|scene| scene.sha256)));
        let scenes: BTreeMap<_, _> = scenes.collect();
        let gap = if body.is_empty() { "" } else { "\n" };
        format!("{subject}\n\n{body}{gap}{}", store::git::trailers(self.state.seq, self.state.heads[0], scenes))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.blenders_files.iter().for_each(|file| _ = fs::remove_file(file).or_else(|_| fs::remove_dir_all(file)));
        atomic_commit::clear_staging(&self.opened_on);
    }
}
