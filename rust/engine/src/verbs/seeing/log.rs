//! `log`: the journal, newest first.

use model::{Entry, Result, advice, diff, role::Act, scope, step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Journal, Project, Repository, journal::Wanted};

use crate::{Call, Reply, project::state_of, registry::Verb, reply, text::Text};

const PAGE: usize = 100;

/// Show the journal, newest first
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShowLog {
    /// Kinds of event, such as applied or refused.
    #[schemars(extend("terminal" = "commas alias:kinds --kind"))]
    pub kinds: Vec<String>,
    /// Only entries that wrote a file matching this.
    pub path: Option<String>,
    /// Also the steps that only lead to another, such as tickets.
    pub all: bool,
    /// Only entries with a lower number.
    pub before: Option<u64>,
    /// By default 100.
    #[schemars(extend("terminal" = "-n"))]
    pub limit: Option<usize>,
    /// Go on printing entries as they come, oldest first; with --json, one object a line.
    #[schemars(extend("terminal" = "-f only"))]
    pub follow: bool,
    /// Only the entries of the scene file in view.
    #[serde(skip)]
    only_file: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Logged {
    pub summary: String,
    /// The same for an artist.
    pub purpose: String,
    /// None while the entry waits for the next commit.
    pub commit: Option<String>,
    #[serde(flatten)]
    pub entry: Entry,
    #[serde(skip)]
    names_file: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Log {
    pub entries: Vec<Logged>,
    /// The `before` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_before: Option<u64>,
}

impl ShowLog {
    fn accepts(&self, entry: &Entry, scene: Option<&model::ProjectPath>) -> bool {
        let mut written = entry.files.keys().chain(scene.filter(|_| entry.event.scene().is_some()));
        let of_kind = match self.kinds.as_slice() {
            [] => self.all || entry.event.is_notable(),
            kinds => kinds.iter().any(|kind| kind.eq_ignore_ascii_case(&entry.event.kind().to_string())),
        };
        of_kind
            && self.path.as_ref().is_none_or(|pattern| {
                written.any(|path| path.is_within(pattern) || scope::matches(pattern, path.as_str()))
            })
    }
}

fn page(project: &Project, filter: &ShowLog, after: u64) -> Result<(Log, u64)> {
    let (journal, mut entries, limit) = (Journal::open(project)?, Vec::new(), filter.limit.unwrap_or(usize::MAX));
    journal.search(project, Wanted::All, after, |entry| {
        let seq = entry.seq;
        let (state, file) = (&journal.state, journal.state.file_at(entry.file.as_ref()));
        let is_meant = !filter.only_file || file.is_some_and(|file| file.number == state.number);
        if is_meant
            && filter.before.is_none_or(|before| seq < before)
            && filter.accepts(&entry, entry.file.as_ref().or(state.first.as_ref()))
        {
            entries.push(entry);
        }
        entries.len() <= limit
    })?;
    let next_before = (entries.len() > limit).then(|| entries.pop().map(|entry| entry.seq + 1)).flatten();
    let commits = entries.last().and_then(|oldest| {
        Repository::open(project).and_then(|repository| journal.commits_from(project, &repository, oldest.seq)).ok()
    });
    let logged = |entry: Entry| Logged {
        summary: entry.event.summary().unwrap_or_else(|| entry.event.kind().to_string()),
        purpose: entry.event.purpose(),
        commit: commits.as_ref().and_then(|commits| commits.get(&entry.seq).cloned()),
        entry,
        names_file: journal.state.has_several_files() && !filter.only_file,
    };
    Ok((Log { entries: entries.into_iter().map(logged).collect(), next_before }, journal.state.seq))
}

pub fn whole(project: &Project) -> Result<Vec<Logged>> {
    Ok(page(project, &ShowLog::default(), 0)?.0.entries)
}

impl Verb for ShowLog {
    type Data = Log;

    fn run(self, call: &Call) -> Result<Reply<Log>> {
        let (log, _) = page(
            &call.project()?,
            &Self { limit: self.limit.or(Some(PAGE)), only_file: call.file.is_some(), ..self.clone() },
            0,
        )?;
        let next = log.next_before.map(|before| {
            advice!["older entries follow: ", step("log").options(Self { before: Some(before), ..self })]
        });
        reply(log, next.unwrap_or_default())
    }
}

/// Shows each new entry as it comes, oldest first, until `show` returns false or the call is cancelled.
pub fn follow(call: &Call, filter: &ShowLog, mut show: impl FnMut(&Logged) -> bool) -> Result<()> {
    call.role.permit(Act::Observe)?;
    let project = call.project()?;
    let (mut filter, mut seen) =
        (ShowLog { limit: filter.limit.or(Some(PAGE)), only_file: call.file.is_some(), ..filter.clone() }, 0);
    while !call.progress.is_cancelled() {
        if state_of(&project)?.seq != seen && project.activity().is_none() {
            let (log, last) = page(&project, &filter, seen)?;
            if !log.entries.iter().rev().all(&mut show) {
                break;
            }
            (seen, filter.limit) = (last, None);
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    Ok(())
}

impl Text for Logged {
    fn lines(&self) -> Vec<String> {
        let commit = self.commit.as_deref().map_or("       ", |commit| &commit[..7]);
        let file = self.entry.file.as_ref().filter(|_| self.names_file && self.entry.event.scene().is_some());
        let file = file.map(|file| format!("{file}: ")).unwrap_or_default();
        let head = format!(
            "{:>4} {commit} {} {file}{}",
            self.entry.seq,
            self.entry.time.strftime("%Y-%m-%d %H:%M"),
            self.summary
        );
        let mut body = diff::lines(self.entry.event.changes());
        if body.len() > 9 {
            let more = body.split_off(8).len();
            body.push(format!(
                "and {more} more; a diff from {} to {} has them all",
                self.entry.seq - 1,
                self.entry.seq
            ));
        }
        [head].into_iter().chain(body.into_iter().map(|line| format!("       {line}"))).collect()
    }
}

impl Text for Log {
    fn lines(&self) -> Vec<String> {
        self.entries.iter().flat_map(Text::lines).collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"log": self.lines()}))
    }
}
