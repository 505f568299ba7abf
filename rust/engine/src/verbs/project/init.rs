//! `init` and `new`: starting a project.

use std::path::{Path, PathBuf};

use link::Request;
use model::{
    Code, Event, Hash, ProjectPath, Refusal, Result, Series, advice,
    advice::NextStep,
    policy::{CONFIG_FILE, Policy, REQUIREMENTS_FILE},
    role::Role,
    step, wording,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{
    Project, Repository, disk,
    disk::At,
    open,
    project::{OWN_FOLDER, blend_files},
};

use crate::{
    Call, Reply,
    blender::{Blender, find},
    pipeline::{
        scene::{
            across::{self, Rearrangement},
            scene_file,
        },
        transaction::Transaction,
    },
    project::{pages, scene::Saved, templates},
    registry::Verb,
    reply,
    text::{Text, committed},
    verbs::{
        files::scenes,
        project::{
            register,
            register::{PolicyChoices, Settings},
            upgrade,
        },
    },
};

#[derive(Clone, Debug, Serialize)]
pub struct Started {
    pub root: PathBuf,
    pub scene: ProjectPath,
    pub blender: Series,
    pub policy: Policy,
    pub registered: bool,
    /// All scene files, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ProjectPath>,
    /// Textures and libraries that the scenes use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_in_git: Vec<String>,
    pub commit: String,
}

/// The answers that change the result or the rights.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Brief {
    /// What the scene is to show.
    pub content: Option<String>,
    /// How it is to look.
    pub style: Option<String>,
    /// Such as a still, an animation or a GLB.
    pub deliverables: Option<String>,
    /// Pictures or works to go by.
    pub references: Option<String>,
    #[serde(flatten)]
    pub settings: PolicyChoices,
}

fn demand_no_project(root: &Path) -> Result<()> {
    match open::find(root) {
        Ok(project) if project.root == root => {
            Err(Refusal::wrong_state(format!("{} is a project already", root.display()), advice![step("status")]))
        }
        _ if root.join(CONFIG_FILE).exists() => Err(Refusal::wrong_state(
            format!("{CONFIG_FILE} is there already, but its {OWN_FOLDER} folder is not"),
            "restore that folder from git, or move the file away",
        )),
        _ => Ok(()),
    }
}

/// Opens the transaction that makes a project, with the scene in it: the given file as it lies, or an empty one.
fn create<'a>(
    call: &'a Call,
    root: &Path,
    path: &ProjectPath,
    adopted: Option<(Saved, String)>,
) -> Result<Transaction<'a>> {
    let project = Project::at(root)?;
    let mut transaction = Transaction::open(call, project.clone(), "init")?;
    let empty = adopted.is_none();
    let (saved, staged, found) = match adopted {
        Some((saved, version)) => (saved, None, Some(version)),
        None => {
            let to = transaction.scratch_for_blender("blend");
            Blender::worker(call, &project, None, false)?
                .ask::<()>(&Request::Resave { source: None, to: to.clone() })?;
            (Saved::read(&to)?, Some(to), None)
        }
    };
    if !Repository::surrounds(root) {
        Repository::create(root)?;
    }
    let scene = scene_file::put_first(&mut transaction, path, &saved, staged, found)?;
    for (name, text) in [(".gitignore", "/local/\n"), (".gitattributes", "* -text -filter\n")] {
        transaction.write_record(&ProjectPath::fixed(OWN_FOLDER).join(name), text)?;
    }
    transaction.record(Event::Created { path: path.clone(), scene, empty })?;
    Ok(transaction)
}

/// A start that fails leaves nothing of its own behind.
fn or_clean_up<T>(root: &Path, start: impl FnOnce() -> Result<T>) -> Result<T> {
    let new: Vec<_> = [root.into(), root.join(OWN_FOLDER)]
        .into_iter()
        .chain((!Repository::surrounds(root)).then(|| root.join(".git")))
        .filter(|path| !path.exists())
        .collect();
    start().inspect_err(|_| {
        if open::find(root).is_ok_and(|project| project.root == root) {
            return;
        }
        new.iter().for_each(|path| _ = std::fs::remove_dir_all(path));
    })
}

fn started(transaction: &Transaction, commit: String) -> Result<Started> {
    let ((scene, id), state) = (transaction.state.accepted()?, &transaction.state);
    let root = transaction.project.root.clone();
    crate::project::known::PROJECTS.remember(&root);
    Ok(Started {
        root,
        scene: scene.clone(),
        blender: id.blender,
        policy: state.policy(),
        registered: state.registration.is_some(),
        files: state.scene_paths().filter(|_| state.has_several_files()).cloned().collect(),
        not_in_git: scenes::not_in_git(&transaction.project, state, &Repository::open(&transaction.project)?)?,
        commit,
    })
}

/// Files that are there already stay as they are.
fn scaffold(transaction: &mut Transaction, title: &str, brief: &Brief) -> Result<()> {
    for (path, text) in templates::scaffold(title, brief)? {
        match disk::read_if_there(&transaction.project.path(&path))? {
            Some(own) => transaction.keep_record(&path, Hash::of(own)),
            None => transaction.write_record(&path, text)?,
        }
    }
    transaction.record(Event::Documented).map(drop)
}

/// Adopt .blend files where they are, or start an empty scene
#[derive(Deserialize, JsonSchema)]
pub struct Init {
    /// .blend files, or folders to search. Calls work on the first unless they name another
    #[schemars(extend("terminal" = "operand path"))]
    #[serde(default)]
    files: Vec<PathBuf>,
    #[schemars(extend("terminal" = "never path"))]
    file: Option<PathBuf>,
    #[serde(flatten)]
    settings: PolicyChoices,
}

impl Verb for Init {
    type Data = Started;

    fn run(self, call: &Call) -> Result<Reply<Started>> {
        let (settings, here) = (&Settings::from(self.settings), Project::at(&call.folder)?.root);
        let given = self
            .file
            .iter()
            .chain(&self.files)
            .map(|file| dunce::canonicalize(here.join(file)).at(file))
            .collect::<Result<Vec<_>>>()?;
        let mut files = scenes::blend_files(&given)?;
        if let Some(folder) = given.first().filter(|_| files.is_empty()) {
            return Err(Refusal::invalid(
                format!("{} holds no .blend", folder.display()),
                "give a .blend file, or nothing to start an empty scene",
            ));
        }
        let (file, further) =
            if files.is_empty() { (here.join("scene.blend"), files) } else { (files.remove(0), files) };
        let holds_all = |folder: &&Path| folder.is_dir() && given.iter().all(|path| path.starts_with(folder));
        let root = [&*here].into_iter().chain(file.ancestors()).find(holds_all).unwrap_or(&here).to_owned();
        demand_no_project(&root)?;
        demand_no_project(file.parent().unwrap_or(&root))?;
        let path = scenes::within(&Project::of(&root), &file)?;
        let further =
            further.iter().map(|file| scenes::within(&Project::of(&root), file)).collect::<Result<Vec<_>>>()?;
        let adopted =
            link::version_of(&file).ok().map(|version| Saved::read(&file).map(|saved| (saved, version))).transpose()?;

        let from = adopted.as_ref().map(|(saved, _)| saved.content.series());
        let to = find::choose(call, from)?.series;
        let config = settings.applied_to(&templates::config(&path, false)?)?;
        let registration = register::draft(&Project::at(&root)?, config.as_bytes(), None)?;
        let mut question =
            format!("Start a Blendgate project in {}, with this policy?\n{}", root.display(), registration.summary());
        if let Some(from) = from.filter(|from| *from != to) {
            if std::fs::metadata(&file).at(&file)?.permissions().readonly() {
                let message = format!("{path} is read-only, and must be saved again for Blender {to}");
                return Err(Refusal::new(Code::Io, message, "make it a file that may be written, then try again"));
            }
            question += &format!("\n{}", upgrade::question(&path, from, to));
        }
        let mut older = Vec::new();
        for file in &further {
            let series = crate::project::scene::series_at(&file.under(&root))?;
            older.extend((series < to).then_some((file, series)));
        }
        question.extend((!further.is_empty()).then(|| format!("\nfurther scene files: {}", wording::list(&further))));
        question.extend(older.iter().map(|(file, from)| format!("\n{}", upgrade::question(file, *from, to))));
        let passed_over = blend_files(&root).filter(|_| from.is_none());
        let passed_over = passed_over.map(|files| format!("the scene is an empty one, and not {files}"));
        question.extend(passed_over.iter().map(|note| format!("\n{note}")));
        let again = step("init")
            .operand("files", from.iter().map(|_| &path).chain(&further).collect::<Vec<_>>())
            .options(&settings.policy);
        call.consent.demand(
            &question,
            NextStep { verb: format!("-C {} init", wording::word(&root.to_string_lossy())), ..again },
        )?;

        or_clean_up(&root, || {
            let mut transaction = create(call, &root, &path, adopted)?;
            transaction.write_record(&ProjectPath::fixed(CONFIG_FILE), &config)?;
            register::freeze(&mut transaction, registration)?;
            further
                .iter()
                .try_for_each(|file| across::rearrange(&mut transaction, Rearrangement::Add(file.clone())))?;
            let mut commit = transaction.commit()?;
            for file in
                from.filter(|from| *from != to).map(|_| &path).into_iter().chain(older.iter().map(|(file, _)| *file))
            {
                commit =
                    transaction.in_file(file, |transaction| upgrade::resave(transaction, to)).map_err(|refusal| {
                        Refusal {
                            instruction: advice![
                                "the project is made; fix the cause, then ",
                                step("upgrade").option("file", (!further.is_empty()).then_some(file))
                            ],
                            ..refusal
                        }
                    })?;
            }
            let passed_over = passed_over.map(|note| note + "; ").unwrap_or_default();
            let started = started(&transaction, commit)?;
            let offer = scenes::offer(&started.not_in_git).map(|offer| advice![offer, ". Then "]).unwrap_or_default();
            reply(started, advice![passed_over, offer, transaction.state.next().instruction])
        })
    }
}

/// Start a full project with its documents; with no name, give this project its documents
#[derive(Deserialize, JsonSchema)]
pub struct New {
    /// The folder to make
    #[schemars(extend("terminal" = "operand"))]
    name: Option<String>,
    #[serde(flatten)]
    brief: Brief,
}

impl Verb for New {
    type Data = Started;

    fn run(self, call: &Call) -> Result<Reply<Started>> {
        let Self { name, brief } = self;
        let (name, brief) = (name.as_deref(), &brief);
        let next = match call.role {
            Role::User => advice![
                format!("write the requirements in {REQUIREMENTS_FILE}, then have the user confirm them: "),
                step("register")
            ],
            _ => advice![
                "have the user confirm the requirements, given as Markdown in `requirements`: ",
                step("register")
            ],
        };
        let Some(name) = name else {
            let mut transaction = Transaction::open(call, call.project()?, "new")?;
            let title = transaction.project.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if pages::are_kept(&transaction.project) {
                return Err(Refusal::wrong_state(
                    "this project has its documents already",
                    "give a name to make another project",
                ));
            }
            if !step("register").options(&brief.settings).options.is_empty() {
                let next = advice!["leave the policy out, then ", step("register").options(&brief.settings)];
                return Err(Refusal::invalid("this project has its policy already", next));
            }
            scaffold(&mut transaction, &title, brief)?;
            let next = if transaction.state.registered().is_ok_and(|known| !known.requirements.is_empty()) {
                transaction.state.next().instruction
            } else {
                next
            };
            let commit = transaction.commit()?;
            return reply(started(&transaction, commit)?, next);
        };
        let root = Project::at(&call.folder)?.root.join(name);
        if call.role != model::role::Role::User && name.contains(['/', '\\']) {
            return Err(Refusal::invalid("a project's name is one folder's name", "leave the slashes out"));
        }
        let title = root
            .file_name()
            .and_then(|title| title.to_str())
            .filter(|title| !title.starts_with('.') && !title.contains(['<', '>', ':', '"', '|', '?', '*', '\\']));
        let scene = title.and_then(|title| ProjectPath::new(&format!("{title}.blend")).ok());
        let (title, scene) = title.zip(scene).ok_or_else(|| {
            Refusal::invalid(format!("{name:?} cannot name a folder"), "use letters, digits, spaces, - and _")
        })?;
        if root.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Refusal::invalid(
                format!("{} exists and is not empty", root.display()),
                advice!["choose another name, or ", step("init"), " a file that is there"],
            ));
        }
        let goal = brief.settings.goal.clone().or(brief.content.clone());
        let settings = Settings::from(PolicyChoices { goal, ..brief.settings.clone() });
        let config = settings.applied_to(&templates::config(&scene, true)?)?;
        let policy = model::policy::Config::read(config.as_bytes())?.policy;
        or_clean_up(&root, || {
            disk::make_folder(&root)?;
            let mut transaction = create(call, &root, &scene, None)?;
            transaction.write_record(&ProjectPath::fixed(CONFIG_FILE), &config)?;
            scaffold(&mut transaction, title, brief)?;
            let commit = transaction.commit()?;
            reply(
                Started { policy, ..started(&transaction, commit)? },
                advice![format!("in the folder {}, ", wording::word(name)), next],
            )
        })
    }
}

impl Text for Started {
    fn lines(&self) -> Vec<String> {
        vec![format!(
            "Project for {} in {}, on Blender {}{}",
            if self.files.is_empty() { self.scene.to_string() } else { wording::list(&self.files) },
            self.root.display(),
            self.blender,
            committed(Some(&self.commit))
        )]
    }

    fn new_project(&self) -> Option<&Path> {
        Some(&self.root)
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"root": self.root, "scene": self.scene, "files": self.files, "registered": self.registered}))
    }
}
