//! One ordered registry of validators, by glob. All that match a file must pass.

use std::{path::Path, process::Command, time::Duration};

use model::{
    Code, ProjectPath, Refusal, Result,
    file::{Validation, Validity},
    input, requirement, scope, step,
};
use serde_json::Value;
use store::{disk, disk::At};

use crate::{
    assets::{kinds, source},
    blender::{find, process, sandbox},
    pipeline::{files::Origin, transaction::Transaction},
    project::trust,
};

/// These ask for more than a sound file, which somebody else's work need not have.
const HOUSE_RULES: [&str; 2] = ["markdown", "pytest"];
const LIMIT: Duration = Duration::from_secs(120);

/// The new content, before it is in place.
struct Written<'a> {
    transaction: &'a Transaction<'a>,
    path: &'a ProjectPath,
    file: &'a Path,
}

/// `Ok(Some(reason))` says that it could not be run.
type Checked = std::result::Result<Option<String>, String>;
type Check = fn(&Written) -> Checked;

const BUILT_IN: [(&str, &str, Check); 10] = [
    ("python", "*.py", python),
    ("pytest", "tests/*.py", collect_tests),
    ("notebook", "*.ipynb", notebook),
    ("markdown", "*.md", markdown),
    ("json", "*.json *.gltf", |file| file.json().map(|_| None)),
    ("toml", "*.toml", |file| {
        file.text()?.parse::<toml_edit::DocumentMut>().map(|_| None).map_err(|error| error.to_string())
    }),
    ("image", "*.png *.jpg *.jpeg *.exr *.hdr *.tga *.tif *.tiff *.webp *.bmp *.gif", whole),
    ("gltf", "*.gltf *.glb", gltf),
    ("header", "*.ifc *.step *.stp *.iges *.igs *.reqif", whole),
    ("solver-input", "*.inp *.med", whole),
];

impl Written<'_> {
    fn text(&self) -> std::result::Result<String, String> {
        disk::read(self.file).and_then(|bytes| input::text(&bytes, "it")).map_err(|refusal| refusal.message)
    }

    fn json(&self) -> std::result::Result<Value, String> {
        disk::read(self.file).and_then(|bytes| input::json(&bytes, "it")).map_err(|refusal| refusal.message)
    }
}

fn python(file: &Written) -> Checked {
    check_python(&file.text()?)
}

fn check_python(code: &str) -> Checked {
    source::check(code).map(|()| None).map_err(|refusal| refusal.message)
}

fn whole(file: &Written) -> Checked {
    kinds::examine(file.file, file.path.file_name()).map(|_| None).map_err(|cause| format!("it {cause}"))
}

fn gltf(file: &Written) -> Checked {
    let is_json = kinds::extension(file.path.file_name()) == "gltf";
    if is_json && file.json()?["asset"]["version"].as_str().is_none_or(|version| !version.starts_with("2.")) {
        return Err("it has no asset.version of 2".into());
    }
    whole(file)
}

fn notebook(file: &Written) -> Checked {
    let book = file.json()?;
    for (cell, number) in book["cells"]
        .as_array()
        .ok_or("it has no list of cells")?
        .iter()
        .zip(1..)
        .filter(|(cell, _)| cell["cell_type"] == "code")
    {
        let code: String = cell["source"]
            .as_array()
            .map_or(vec![&cell["source"]], |lines| lines.iter().collect())
            .into_iter()
            .filter_map(Value::as_str)
            .collect();
        // Magics and shell escapes are IPython's, not Python's.
        let plain = |line: &str| {
            if line.trim_start().starts_with(['%', '!']) {
                format!("{}pass", &line[..line.len() - line.trim_start().len()])
            } else {
                line.into()
            }
        };
        let code =
            if code.starts_with("%%") { String::new() } else { code.lines().map(plain).collect::<Vec<_>>().join("\n") };
        check_python(&code).map_err(|cause| format!("cell {number}, {cause}"))?;
    }
    Ok(None)
}

fn markdown(file: &Written) -> Checked {
    let text = file.text()?;
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let underlined = lines
        .windows(2)
        .filter(|pair| !pair[0].is_empty() && pair[1].len() > 2 && pair[1].chars().all(|c| "=-".contains(c)))
        .map(|pair| pair[0]);
    let headings: Vec<_> = lines
        .iter()
        .copied()
        .filter(|line| line.starts_with('#') && line.trim_start_matches('#').starts_with(' '))
        .chain(underlined)
        .collect();
    let needed = [("Documents/REQUIREMENTS.md", "requirements"), ("Documents/WORKFLOW.md", "workflow")]
        .into_iter()
        .find(|(page, _)| file.path.is_within(page));
    match needed {
        _ if text.trim().is_empty() => Err("it is empty".into()),
        _ if headings.is_empty() => Err("it has no heading".into()),
        Some((_, section)) if !headings.iter().any(|heading| heading.to_lowercase().contains(section)) => {
            Err(format!("it needs a section named {section}"))
        }
        Some((_, "requirements")) => {
            requirement::read(text.as_bytes()).map(|_| None).map_err(|refusal| refusal.message)
        }
        _ => Ok(None),
    }
}

/// Collecting imports the file, so it is confined as a script is.
fn collect_tests(file: &Written) -> Checked {
    let (transaction, python) = (file.transaction, find::pythons().next());
    let Some(python) = python.filter(|_| sandbox::is_available()) else {
        return Ok(Some("it cannot be confined on this machine".into()));
    };
    let finished = (|| {
        let (folder, root) = (tempfile::tempdir().at(&std::env::temp_dir())?, &transaction.project.root);
        let copy = folder.path().join(file.path.file_name());
        disk::copy(file.file, &copy)?;
        let search = std::env::join_paths([root.clone(), transaction.project.path(file.path).with_file_name("")])
            .map_err(Refusal::internal)?;
        let mut command = Command::new(&python);
        command
            .args(["-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", "-c", "/dev/null", "--rootdir"])
            .arg(folder.path());
        command
            .arg("--confcutdir")
            .arg(folder.path())
            .arg(&copy)
            .env("PYTHONPATH", search)
            .env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
        let access =
            sandbox::Access { reads: vec![root.clone()], writes: vec![folder.path().into()], is_server: false }
                .with_python(&python);
        process::run(transaction.call, sandbox::wrap(&command, Some(access), folder.path())?, LIMIT, || {})
    })();
    match finished.map_err(|refusal| refusal.message)? {
        finished if finished.errors.contains("No module named pytest") => Ok(Some("pytest is not installed".into())),
        // 5 says that there are no tests in it, as in a module of helpers.
        finished if matches!(finished.status.code(), Some(0 | 5)) => Ok(None),
        finished => Err(finished
            .output
            .lines()
            .find(|line| line.starts_with("E "))
            .map_or_else(|| finished.last_words(), |line| line[1..].trim().into())),
    }
}

/// Refuses unless every validator that matches the path accepts the file.
pub fn validate(
    transaction: &mut Transaction,
    path: &ProjectPath,
    file: &Path,
    origin: Origin,
) -> Result<Vec<Validation>> {
    // `**/` stands for no folder, or for any number of them.
    let matches = |glob: &str| {
        let is_match =
            |folders| scope::matches(&glob.replace("**/", folders).to_lowercase(), &path.as_str().to_lowercase());
        is_match("") || is_match("*/")
    };
    let own: Vec<_> = transaction
        .state
        .registration
        .iter()
        .flat_map(|known| known.config.validators.clone())
        .filter(|validator| matches(&validator.glob))
        .collect();
    trust::demand(
        transaction.call,
        &transaction.project,
        own.iter().map(|validator| &validator.command[..]),
        step("register"),
    )?;
    let named = transaction.scratch("d").join(path.file_name());
    let written = Written { transaction, path, file };
    let built_in = BUILT_IN
        .iter()
        .filter(|(name, globs, _)| {
            globs.split(' ').any(matches) && (origin == Origin::Authored || !HOUSE_RULES.contains(name))
        })
        .map(|(name, _, check)| ((*name).to_owned(), check(&written)));
    let commands = own.iter().map(|validator| {
        let command =
            process::configured(&transaction.project, &validator.command, &[("{}", &named.to_string_lossy())]);
        let finished = disk::copy(file, &named)
            .and_then(|()| process::run(transaction.call, command, LIMIT, || {}))
            .map_err(|refusal| refusal.message);
        (
            validator.name.clone(),
            finished.and_then(|finished| if finished.status.success() { Ok(None) } else { Err(finished.last_words()) }),
        )
    });
    let mut results = Vec::new();
    for (validator, outcome) in built_in.chain(commands) {
        let (result, detail) = outcome.map_or_else(
            |cause| (Validity::Failed, cause),
            |skipped| skipped.map_or((Validity::Passed, String::new()), |cause| (Validity::NotRun, cause)),
        );
        let message = format!("{path} fails the {validator} validator: {detail}");
        results.push(Validation { validator, path: path.clone(), result, detail });
        if result == Validity::Failed {
            return Err(Refusal::new(Code::ValidationFailed, message, "correct the content, and send it again")
                .with("validations", results));
        }
    }
    Ok(results)
}
