//! `file`: one action on the project's files, staged, validated, and committed or dropped.

use std::path::PathBuf;

use jiff::Timestamp;
use model::{
    Event, ProjectPath, Refusal, Result,
    asset::SIDECAR,
    file::{Action, Validation},
    role::Act,
};
use serde::Serialize;

use super::paths;
use crate::{
    Call, Reply,
    disk::{self, At},
    git::Blob,
    landing::Placing,
    reply,
    transaction::Transaction,
};

/// Git holds no empty folder.
const KEEPER: &str = ".gitkeep";

#[derive(Clone, Debug, Serialize)]
pub struct Filed {
    pub action: String,
    pub paths: Vec<ProjectPath>,
    pub validations: Vec<Validation>,
    pub author: String,
    pub time: Timestamp,
    pub commit: String,
    /// Copies of what was replaced and that git did not hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<PathBuf>,
}

struct Filing<'a, 'b> {
    transaction: &'a mut Transaction<'b>,
    validations: Vec<Validation>,
    kept: Vec<PathBuf>,
}

impl Filing<'_, '_> {
    fn existing(&self, path: &ProjectPath) -> Result<PathBuf> {
        let file = self.transaction.project.path(path);
        let cause = if file.is_dir() { "is a folder" } else { "does not exist" };
        Some(file)
            .filter(|file| file.is_file())
            .ok_or_else(|| Refusal::invalid(format!("{path} {cause}"), "`blendgate file list` shows the files"))
    }

    /// `fill` writes the content. The file keeps the mode of `like`.
    fn place(
        &mut self,
        path: &ProjectPath,
        like: &ProjectPath,
        validated: bool,
        fill: impl FnOnce(&PathBuf) -> Result<()>,
    ) -> Result<()> {
        [path, like].into_iter().try_for_each(|path| paths::demand_no_asset(&self.transaction.project, path))?;
        let (placing, staged) =
            (Placing::new(&self.transaction.project, path, None, Blob::UnlessIgnored), self.transaction.scratch("new"));
        if let Ok(old) = std::fs::metadata(self.transaction.project.path(like)) {
            std::fs::File::create(&staged).and_then(|file| file.set_permissions(old.permissions())).at(&staged)?;
        }
        fill(&staged)?;
        if validated {
            self.validations.extend(self.transaction.validate(path, &staged)?);
        }
        self.kept.extend(self.transaction.keep_aside(path)?);
        let hash = Some(disk::hash(&staged)?);
        self.transaction.put(path, Placing { staged: Some(staged), ..placing }, hash);
        Ok(())
    }

    fn remove(&mut self, path: &ProjectPath) -> Result<()> {
        if paths::has_record(&self.transaction.project, path) {
            self.remove(&ProjectPath::fixed(format!("{path}{SIDECAR}")))?;
        }
        self.kept.extend(self.transaction.keep_aside(path)?);
        self.transaction.put(path, Placing::new(&self.transaction.project, path, None, Blob::Removed), None);
        Ok(())
    }

    fn run(&mut self, action: &Action, path: &ProjectPath, to: &ProjectPath) -> Result<()> {
        let project = self.transaction.project.clone();
        match action {
            Action::Write { content, .. } => self.place(path, path, true, |staged| disk::write(staged, content)),
            Action::WriteBytes { bytes, .. } => self.place(path, path, true, |staged| disk::write(staged, bytes)),
            Action::Delete { .. } => self.existing(path).and_then(|_| self.remove(path)),
            Action::Move { .. } | Action::Copy { .. } => {
                let from = self.existing(path)?;
                if project.path(to).exists() {
                    return Err(Refusal::invalid(
                        format!("{to} exists already"),
                        "choose another path, or delete that file first",
                    ));
                }
                self.place(to, path, true, |staged| disk::copy(&from, staged))?;
                if matches!(action, Action::Move { .. }) { self.remove(path) } else { Ok(()) }
            }
            Action::MakeDirectory { .. } => {
                self.place(&path.join(KEEPER), &path.join(KEEPER), false, |staged| disk::write(staged, ""))
            }
            Action::RemoveDirectory { recursive, .. } => {
                let files: Vec<_> = disk::files_below(&project.path(path))?
                    .iter()
                    .map(|file| ProjectPath::fixed(project.relative(file)))
                    .collect();
                if *recursive != Some(true) && files.iter().any(|file| file.file_name() != KEEPER) {
                    return Err(Refusal::invalid(
                        format!("{path} is not empty"),
                        "ask for it to be recursive, if all in it is to go",
                    ));
                }
                let recorded = files.iter().filter(|file| !file.as_str().ends_with(SIDECAR));
                recorded.into_iter().try_for_each(|file| {
                    paths::demand_writable(self.transaction.call, &project, &self.transaction.state, file)
                })?;
                files.iter().chain([&path.join(KEEPER)]).try_for_each(|file| self.remove(file))
            }
            Action::SetExecutable { executable, .. } => {
                let from = self.existing(path)?;
                self.place(path, path, false, |staged| {
                    disk::copy(&from, staged).and_then(|()| set_executable(staged, *executable != Some(false)))
                })
            }
            _ => {
                let edited = action.edited(&disk::read(&self.existing(path)?)?)?;
                self.place(path, path, true, |staged| disk::write(staged, edited))
            }
        }
    }
}

fn set_executable(_file: &PathBuf, _executable: bool) -> Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = std::fs::metadata(_file).at(_file)?.permissions().mode();
        std::fs::set_permissions(
            _file,
            PermissionsExt::from_mode(if _executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 }),
        )
        .at(_file)
    }
    #[cfg(not(unix))]
    Err(Refusal::invalid("files have no executable bit on this system", "set it with `git update-index --chmod=+x`"))
}

fn act(transaction: &mut Transaction, action: &Action) -> Result<Filed> {
    let (name, given) = (action.name(), action.paths());
    let paths: Vec<_> = given.iter().map(|path| paths::inside(&transaction.project, path)).collect::<Result<_>>()?;
    let removes = matches!(action, Action::Delete { .. } | Action::Move { .. } | Action::RemoveDirectory { .. });
    if removes && transaction.project.path(&given[0]).is_symlink() {
        let message = format!("{} is a link, and this would remove {}, which it leads to", given[0], paths[0]);
        return Err(Refusal::invalid(message, "name that path if it is meant, or have the user remove the link"));
    }
    // Copying only reads its source, which may be anything but Blendgate's private files.
    let only_read = usize::from(matches!(action, Action::Copy { .. }) && !paths[0].is_within(".blendgate"));
    transaction.claim(&format!("File {name}"), &paths[only_read..])?;
    let mut filing = Filing { transaction, validations: Vec::new(), kept: Vec::new() };
    filing.run(action, &paths[0], &paths[paths.len() - 1])?;
    let Filing { transaction, validations, kept } = filing;
    let entry = transaction.record(Event::Filed {
        action: name.clone(),
        paths: paths.clone(),
        validations: validations.clone(),
    })?;
    let (author, time) = (entry.author.clone(), entry.time);
    transaction.close_implied()?;
    let commit = transaction.commit()?;
    if let Action::RemoveDirectory { .. } = action {
        disk::remove_empty_folders(&transaction.project.path(&paths[0]));
    }
    Ok(Filed { action: name, paths, validations, author, time, commit, kept })
}

pub fn file(call: &Call, action: &Action) -> Result<Reply<Filed>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "file")?;
    let filed = act(&mut transaction, action).map_err(|refusal| transaction.refuse(refusal, None))?;
    reply(filed, transaction.state.next().instruction)
}
