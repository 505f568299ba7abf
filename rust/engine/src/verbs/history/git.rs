//! Teaches git to merge and to compare .blend files: what `setup git` installs, and the programs that git then runs.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use model::{
    Code, Refusal, Result,
    merge::{
        Choices, Side, {self},
    },
};
use store::disk::{
    At, {self},
};

use crate::{
    Call,
    project::{
        pages,
        scene::{
            Saved, {self},
        },
    },
};

/// Names the side that wins conflicts, for one git command.
const PREFER: &str = "BLENDGATE_PREFER";
const LFS_POINTER: &[u8] = b"version https://git-lfs";

fn git(call: &Call, arguments: &[&str], input: Option<&Path>) -> Result<Vec<u8>> {
    let input = input.map(|file| File::open(file).at(file)).transpose()?.map_or_else(Stdio::null, Stdio::from);
    let done =
        Command::new("git").args(arguments).current_dir(&call.folder).stdin(input).output().at(Path::new("git"))?;
    let message = || format!("git {} failed: {}", arguments[0], String::from_utf8_lossy(&done.stderr).trim());
    if done.status.success() {
        Ok(done.stdout)
    } else {
        Err(Refusal::new(Code::Git, message(), "fix the cause, then try again"))
    }
}

/// For this clone and its worktrees. Its own attributes go before those that are committed, such as Git LFS's.
pub fn install(call: &Call, program: &str) -> Result<Vec<PathBuf>> {
    let folder =
        call.folder.join(String::from_utf8_lossy(&git(call, &["rev-parse", "--git-common-dir"], None)?).trim_end());
    let program = format!("'{}'", program.replace('\'', r"'\''"));
    for (key, value) in [
        ("merge.blendgate.driver", format!("{program} git merge-scene %O %A %B %P")),
        ("merge.blendgate-page.driver", format!("{program} git merge-page %O %A %B")),
        ("diff.blendgate.textconv", format!("{program} git show")),
    ] {
        git(call, &["config", "--local", key, &value], None)?;
    }
    let pages = pages::patterns().map(|pattern| format!("**/{pattern} merge=blendgate-page"));
    let (attributes, scenes) =
        (folder.join("info/attributes"), "*.[bB][lL][eE][nN][dD] merge=blendgate diff=blendgate".to_owned());
    let old = String::from_utf8_lossy(&disk::read_if_there(&attributes)?.unwrap_or_default()).into_owned();
    let new = [scenes].into_iter().chain(pages).filter(|line| old.lines().all(|own| own != line));
    disk::replace(&attributes, old.lines().map(String::from).chain(new).map(|line| line + "\n").collect::<String>())?;
    Ok(vec![folder.join("config"), attributes])
}

/// Git hands over what it stores, which under LFS is a pointer.
fn read(call: &Call, file: &Path, name: &str) -> Result<(Saved, bool)> {
    let bytes = disk::read(&call.folder.join(file))?;
    let is_pointer = bytes.starts_with(LFS_POINTER);
    let bytes =
        if is_pointer { git(call, &["lfs", "smudge", "--", name], Some(&call.folder.join(file)))? } else { bytes };
    Ok((Saved::new(bytes, name)?, is_pointer))
}

/// Leaves the result in the place of ours, and gives what the user should hear. After a refusal ours is as it was.
pub fn merge_scene(call: &Call, [base, ours, theirs]: [&Path; 3], name: &str) -> Result<Vec<String>> {
    let ((base, _), (our_file, is_pointer), (theirs, _)) =
        (read(call, base, name)?, read(call, ours, name)?, read(call, theirs, name)?);
    let otherwise =
        std::env::var(PREFER).ok().and_then(|side| serde_json::from_value::<Side>(side.to_lowercase().into()).ok());
    let refuse = |conflicts: &[_]| {
        let next = format!(
            "`{PREFER}=ours git checkout --merge FILE`, or theirs, settles these for one side and merges the rest; then `git add` it"
        );
        merge::refusal(format!("{name} has conflicts"), conflicts, next)
    };
    let merged =
        scene::merge(call, None, [&base, &our_file, &theirs], &Choices { named: Vec::new(), otherwise }, refuse)?;
    let (ours, stored) = (call.folder.join(ours), super::merge::stored(&merged.content, &our_file)?.stored);
    if is_pointer {
        let whole = tempfile::NamedTempFile::new().at(&std::env::temp_dir())?;
        disk::write(whole.path(), &*stored)?;
        disk::replace(&ours, git(call, &["lfs", "clean", "--", name], Some(whole.path()))?)?;
    } else {
        disk::replace(&ours, &*stored)?;
    }
    Ok(merged
        .renamed
        .iter()
        .map(|(block, to)| format!("{name}: both sides added {}; theirs is now {to:?}", block.spoken()))
        .collect())
}

/// Merges what people wrote round the generated part. That stays as ours has it, until the next commit makes it anew.
pub fn merge_page(call: &Call, files: [&Path; 3]) -> Result<()> {
    let files = files.map(|file| call.folder.join(file));
    let ours = disk::read(&files[1])?;
    for file in [&files[0], &files[2]] {
        disk::write(file, pages::with_generated_part_of(&disk::read(file)?, &ours))?;
    }
    let [base, ours, theirs] = files.each_ref().map(|file| file.to_string_lossy());
    git(call, &["merge-file", "-L", "ours", "-L", "base", "-L", "theirs", "--", &ours, &base, &theirs], None).map(drop)
}

/// A file that cannot be read is shown by its hash, so that `git log -p` goes on.
pub fn show(call: &Call, file: &Path) -> Result<String> {
    match read(call, file, "the file") {
        Ok((saved, _)) => Ok(blend::listing(&saved.content)),
        Err(refusal) => Ok(format!("{}; its SHA-256 is {}\n", refusal.message, disk::hash(&call.folder.join(file))?)),
    }
}
