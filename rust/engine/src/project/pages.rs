//! The pages that are views of the journal. Only the marked part of each is ours; what people write round it stays.

use model::{Entry, Event, Hash, ProjectPath, Result, input};
use serde_json::json;
use store::{Journal, Project, disk};

use crate::project::{overview::Overview, templates};

const BEGIN: &str =
    "<!-- Generated from the journal. Write your own notes above this line or below the next such line. -->";
const END: &str = "<!-- End of the generated part. -->";
const REGISTERS: [&str; 5] = ["TASKSTRACKER.md", "REVIEW.md", "DECISIONS.md", "ASSETS.md", "INTAKE.md"];

pub fn are_kept(project: &Project) -> bool {
    project.root.join("Documents/TASKSTRACKER.md").exists()
}

fn view_paths() -> impl Iterator<Item = String> {
    REGISTERS.iter().chain(&["CREDITS.md", "Tasks", "Goals"]).map(|name| format!("Documents/{name}"))
}

pub fn is_view(path: &ProjectPath) -> bool {
    view_paths().any(|view| path.is_within(&view))
}

/// The pages, as git's attributes name files.
pub fn patterns() -> impl Iterator<Item = String> {
    view_paths().map(|path| if path.contains('.') { path } else { path + "/*.md" })
}

/// A page with the generated part of another version of it. An empty page stands for one that did not exist.
pub fn with_generated_part_of(page: &[u8], other: &[u8]) -> Vec<u8> {
    let part = |page: &[u8]| {
        let find = |mark: &str| page.windows(mark.len()).position(|text| text == mark.as_bytes());
        Some(find(BEGIN)?..find(END)?).filter(|part| !part.is_empty())
    };
    match (part(page), part(other)) {
        (Some(own), Some(wanted)) => [&page[..own.start], &other[wanted], &page[own.end..]].concat(),
        (None, Some(wanted)) if page.is_empty() => [&other[wanted], END.as_bytes(), b"\n"].concat(),
        _ => page.into(),
    }
}

/// The hash of a page's generated part, by which `verify` knows it whatever a later release would write there.
pub fn generated_hash(page: &[u8]) -> Option<Hash> {
    let text = input::text(page, "the page").ok()?.replace("\r\n", "\n");
    Some(Hash::of(text.split_once(BEGIN)?.1.split_once(END)?.0))
}

/// Credit is owed whether or not the project keeps its other pages.
fn views(overview: &Overview, tasks: impl Fn(u32) -> bool) -> Result<Vec<(String, String)>> {
    let mut views = Vec::new();
    if overview.has_taken_in {
        views.push(("CREDITS.md".into(), templates::render("CREDITS.md", overview)?));
    }
    if !overview.documented {
        return Ok(views);
    }
    for name in REGISTERS {
        views.push((name.to_owned(), templates::render(name, overview)?));
    }
    for task in overview.tasks.iter().filter(|task| tasks(task.number)) {
        views.push((format!("Tasks/C{:03}.md", task.number), templates::render("task.md", task)?));
    }
    for (registration, number) in overview.registrations.iter().zip(1..) {
        views.push((
            format!("Goals/G{number:02}.md"),
            templates::render("goal.md", &json!({"number": number, "registration": registration}))?,
        ));
    }
    Ok(views)
}

/// The pages that do not say what the overview says, each with the text that it should have. Of the tasks, only
/// those whose number is accepted are looked at.
pub fn stale_views(
    project: &Project,
    overview: &Overview,
    tasks: impl Fn(u32) -> bool,
) -> Result<Vec<(ProjectPath, String)>> {
    let mut stale = Vec::new();
    for (name, view) in views(overview, tasks)? {
        let path = ProjectPath::fixed("Documents").join(&name);
        let old = model::input::text(&disk::read_if_there(&project.path(&path))?.unwrap_or_default(), path.as_str())?
            .replace("\r\n", "\n");
        let (above, rest) = old.split_once(BEGIN).unwrap_or((&old, ""));
        let below = rest.split_once(END).map_or("\n", |(_, below)| below);
        let gap = if above.is_empty() || above.ends_with('\n') { "" } else { "\n" };
        let new = format!("{above}{gap}{BEGIN}\n{}\n{END}{below}", view.trim_end());
        if new != old {
            stale.push((path, new));
        }
    }
    Ok(stale)
}

/// The pages that a commit of these new entries must bring up to date.
pub fn changed_views(project: &Project, journal: &Journal, new: &[Entry]) -> Result<Vec<(ProjectPath, String)>> {
    if !are_kept(project)
        && !new.iter().any(|entry| {
            matches!(
                entry.event,
                Event::Documented | Event::TakenIn { .. } | Event::Filed { .. } | Event::Merged { .. }
            )
        })
    {
        return Ok(Vec::new());
    }
    let (mut state, waiting) = (journal.state.clone(), journal.uncommitted(project)?);
    let mut heeded = waiting
        .iter()
        .any(|entry| matches!(entry.event, Event::Began { .. } | Event::Abandoned { .. } | Event::Downloaded { .. }));
    for entry in new {
        heeded |= Overview::heeds(&state, entry);
        state.advance(entry, Hash::default());
    }
    let is_touched = |task: u32| {
        task == state.changes_begun
            || waiting.iter().chain(new).any(|entry| match &entry.event {
                Event::Documented | Event::Merged { .. } => true,
                Event::Began { change, .. } => change.resume == Some(task),
                Event::Committed { change, .. } | Event::Abandoned { change, .. } => *change == task,
                _ => false,
            })
    };
    if heeded { stale_views(project, &Overview::read(project, journal, new)?, is_touched) } else { Ok(Vec::new()) }
}
