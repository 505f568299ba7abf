//! Which of a project's commands this user has confirmed on this machine. The record lies outside the project, so
//! that a downloaded one cannot bring its own.

use std::{collections::BTreeMap, path::PathBuf};

use model::{Code, Hash, ProjectPath, Refusal, Result, advice::NextStep, wording};
use store::{Project, disk};

use crate::{Call, assets::kinds};

/// The first stands for a name with no extension.
const CODE: &str = " py sh bash zsh js mjs cjs ts mts rb pl php lua r ps1 bat cmd exe jar";

/// The project's own files that these commands name. Confirming a command confirms them as they are.
pub fn files_of<'a>(
    project: &Project,
    commands: impl IntoIterator<Item = &'a [String]>,
) -> BTreeMap<ProjectPath, Hash> {
    // pytest names a test as `file::test`.
    let file = |word: &'a String| word.trim_start_matches("{project}/").split("::").next();
    let named = commands.into_iter().flatten().filter_map(|word| ProjectPath::new(file(word)?).ok());
    // A data file that a check looks at is meant to change; only what may be code is pinned.
    let is_code = |path: &ProjectPath| CODE.split(' ').any(|kind| kind == kinds::extension(path.file_name()));
    named.filter(is_code).filter_map(|path| disk::hash(&project.path(&path)).ok().map(|hash| (path, hash))).collect()
}

/// Where this user's own records are.
pub fn home() -> Result<PathBuf> {
    let home = std::env::var_os("BLENDGATE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::data_local_dir()?.join("blendgate")));
    home.ok_or_else(|| Refusal::new(Code::Io, "this user has no home folder", "set BLENDGATE_HOME"))
}

fn confirmed(key: Hash) -> Result<PathBuf> {
    Ok(home()?.join("confirmed-v1").join(key.to_string()))
}

fn record(project: &Project, command: &[String]) -> Result<PathBuf> {
    confirmed(Hash::of_json(&(project.root.to_string_lossy(), command, files_of(project, [command]))))
}

pub fn is_confirmed(key: Hash) -> bool {
    confirmed(key).is_ok_and(|record| record.exists())
}

pub fn is_granted(project: &Project, command: &[String]) -> bool {
    record(project, command).is_ok_and(|record| record.exists())
}

/// Asks the user about a script, unless they have approved that very source before.
pub fn demand_once(call: &Call, source: Hash, question: &str, answer_with: NextStep) -> Result<()> {
    let record = confirmed(source)?;
    if record.exists() {
        Ok(())
    } else {
        call.consent.demand(question, answer_with).and_then(|()| disk::write(&record, ""))
    }
}

pub fn grant(project: &Project, command: &[String]) -> Result<()> {
    disk::write(&record(project, command)?, "")
}

/// Asks the user about the commands that they have not confirmed here. `answer_with` is how they can give the answer.
pub fn demand<'a>(
    call: &Call,
    project: &Project,
    commands: impl IntoIterator<Item = &'a [String]>,
    answer_with: NextStep,
) -> Result<()> {
    let unknown: Vec<_> =
        commands.into_iter().filter(|command| !command.is_empty() && !is_granted(project, command)).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let listed: Vec<_> = unknown.iter().map(|command| wording::one_line(&wording::command(command))).collect();
    call.consent
        .demand(&format!("Let this project run these commands on this machine?\n{}", listed.join("\n")), answer_with)?;
    unknown.into_iter().try_for_each(|command| grant(project, command))
}
