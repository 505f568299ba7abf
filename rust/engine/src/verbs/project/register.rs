//! `register`: the user confirms the policy, goal, requirements and graders, and they are frozen.

use model::{
    Event, Flaw, Hash, ProjectPath, Refusal, Result, advice, input,
    policy::{Autonomy, CONFIG_FILE, Config, Grader, REQUIREMENTS_FILE, Registration, Review},
    problem::Waiver,
    requirement, step, wording,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Project, disk};
use toml_edit::{DocumentMut, Item};

use crate::{Call, Done, Reply, pipeline::transaction::Transaction, project::trust, registry::Verb, reply};

const PROPOSAL: &str = "proposal.json";

/// The choices that `init`, `new` and `register` take. What is left out stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PolicyChoices {
    /// What the project is to achieve.
    pub goal: Option<String>,
    /// Which graders judge each change.
    pub review: Option<Review>,
    /// With partial, the user approves each reviewed change.
    pub autonomy: Option<Autonomy>,
    /// Every edit needs a ticket, issued by one caller and spent by another.
    pub separate_roles: Option<bool>,
    /// Let agents run Python, which is the default where it can be confined. --typed-only does not.
    #[schemars(extend("terminal" = "off:typed-only"))]
    pub allow_scripts: Option<bool>,
    /// Let agents download files.
    pub allow_downloads: Option<bool>,
    /// Whether edits by hand are committed as the user's before the next edit, or stop it.
    pub hand_edits: Option<model::policy::HandEdits>,
}

/// Changes to `blendgate.toml`. What is left out stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    #[serde(flatten)]
    pub policy: PolicyChoices,
    /// Replaces the graders.
    pub graders: Option<Vec<Grader>>,
    /// Added to the waivers.
    pub waive: Vec<Waiver>,
}

impl From<PolicyChoices> for Settings {
    fn from(policy: PolicyChoices) -> Self {
        Self { policy, ..Self::default() }
    }
}

fn table(value: &impl Serialize) -> Result<toml_edit::Table> {
    Ok(toml_edit::ser::to_document(value).map_err(Refusal::internal)?.into_table())
}

impl Settings {
    /// The file with these changes, and with its comments and layout kept.
    pub(crate) fn applied_to(&self, text: &str) -> Result<String> {
        Config::read(text.as_bytes())?;
        let mut document: DocumentMut = text.parse().map_err(Refusal::internal)?;
        for (key, value) in table(&self.policy)? {
            let place = if key == "goal" { &mut document["goal"] } else { &mut document["policy"][key.as_str()] };
            let decor = place.as_value().map(|old| old.decor().clone()).unwrap_or_default();
            *place = value;
            place.as_value_mut().into_iter().for_each(|new| *new.decor_mut() = decor.clone());
        }
        if let Some(graders) = &self.graders {
            document["graders"] = Item::ArrayOfTables(graders.iter().map(table).collect::<Result<_>>()?);
        }
        for waiver in &self.waive {
            let mut waivers =
                document.remove("waivers").and_then(|old| old.into_array_of_tables().ok()).unwrap_or_default();
            waivers.push(table(waiver)?);
            document["waivers"] = Item::ArrayOfTables(waivers);
        }
        Ok(document.to_string())
    }
}

/// The registration that these texts would make. `page` stands in for the requirements on disk.
pub(crate) fn draft(project: &Project, config_text: &[u8], page: Option<&[u8]>) -> Result<Registration> {
    let (config, page_path) = (Config::read(config_text)?, ProjectPath::fixed(REQUIREMENTS_FILE));
    let page = page.map_or_else(|| disk::read_if_there(&project.path(&page_path)), |page| Ok(Some(page.into())))?;
    let requirements = page.as_deref().map(requirement::read).transpose()?.unwrap_or_default();
    let mut documents = trust::files_of(project, config.commands());
    documents.insert(ProjectPath::fixed(CONFIG_FILE), Hash::of(config_text));
    documents.extend(page.map(|page| (page_path, Hash::of(page))));
    Ok(Registration { config, requirements, documents })
}

/// Records a registration that the user has agreed to, with its documents.
pub fn freeze(transaction: &mut Transaction, registration: Registration) -> Result<()> {
    for (path, hash) in
        registration.documents.iter().filter(|(path, _)| transaction.placed(path).is_none()).collect::<Vec<_>>()
    {
        transaction.keep_record(path, *hash);
    }
    registration.config.commands().try_for_each(|command| trust::grant(&transaction.project, command))?;
    crate::pipeline::scene::across::mark_former_first(transaction, &registration.config.scene)?;
    transaction.record(Event::Registered { registration: registration.into() }).map(drop)
}

/// Puts to the user what an agent asked to register and could not ask them itself.
fn register_proposed(call: &Call) -> Result<Reply<Done>> {
    let proposal = disk::read_cache::<(Settings, Option<String>)>(&call.project()?.local(PROPOSAL));
    let (settings, page) = proposal.ok_or_else(|| {
        Refusal::wrong_state("nothing has been proposed", advice![step("register"), " confirms the files as they are"])
    })?;
    register(call, &settings, page.as_deref())
}

/// `page` replaces the requirements page.
fn register(call: &Call, settings: &Settings, page: Option<&str>) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project()?, "register")?;
    let (project, config_path) = (transaction.project.clone(), ProjectPath::fixed(CONFIG_FILE));
    let stored = disk::read(&project.path(&config_path))?;
    let text = input::text(&stored, CONFIG_FILE)?;
    let edited = Some(settings.applied_to(&text)?).filter(|edited| *edited != text.replace("\r\n", "\n"));
    let registration = draft(&project, edited.as_ref().map_or(&stored, String::as_bytes), page.map(str::as_bytes))?;
    let (scene, first) = (&registration.config.scene, transaction.state.of(None));
    let is_known = |pattern: &&String| {
        first.scene_paths().chain([scene]).any(|path| model::scope::matches(pattern, path.as_str()))
    };
    if let Some((requirement, file)) =
        registration.requirements.iter().find_map(|each| Some((each, each.files.iter().find(|file| !is_known(file))?)))
    {
        let message = format!("{} names {file}, which is no scene file of this project", requirement.id);
        return Err(Refusal::invalid(message, advice!["give its path as ", step("links"), " does"]));
    }
    let accepted = first.accepted()?;
    if !first.has_file(scene) && disk::hash(&project.path(scene)) != Ok(accepted.1.sha256) {
        return Err(Refusal::invalid(
            format!("{CONFIG_FILE} names {scene}, which is not the project's scene"),
            "move the scene file there with `git mv`, or put the name back",
        ));
    }
    if transaction.state.registration.as_ref() == Some(&registration) {
        trust::demand(call, &project, registration.config.commands(), step("register"))?;
        return crate::reply(
            Done { summary: "Nothing has changed since the last registration".into(), commit: None },
            transaction.state.next().instruction,
        );
    }
    let draft_files = edited
        .map(|text| (config_path, text))
        .into_iter()
        .chain(page.map(|page| (ProjectPath::fixed(REQUIREMENTS_FILE), page.into())));
    let is_proposal = draft_files.clone().next().is_some();
    let asked = call.consent.demand(
        &format!("Register this?\n{}", registration.summary()),
        step("register").option("proposed", is_proposal),
    );
    if asked.is_err() && is_proposal {
        disk::write_cache(&project.local(PROPOSAL), &(settings, page));
    }
    asked?;
    draft_files.into_iter().try_for_each(|(path, text)| transaction.write_record(&path, text))?;
    let unchecked = registration.requirements.iter().filter(|each| each.expect.is_empty()).map(|each| &each.id);
    let is_ungraded = registration.config.graders.is_empty() && registration.config.policy.governed();
    let warning = (is_ungraded && unchecked.clone().next().is_some())
        .then(|| advice![format!("nothing could pass {}: ", wording::list(unchecked)), model::next::how_to_check()]);
    freeze(&mut transaction, registration)?;
    _ = std::fs::remove_file(project.local(PROPOSAL));
    let commit = Some(transaction.commit()?);
    let kept = transaction.kept().iter().map(|copy| format!("; the file that was there is kept at {}", copy.display()));
    let summary = kept.fold("Register the policy and requirements".to_owned(), |summary, note| summary + &note);
    reply(Done { summary, commit }, warning.unwrap_or(transaction.state.next().instruction))
}

/// Have the user confirm the requirements, policy and graders, and freeze them
#[derive(Deserialize, JsonSchema)]
pub struct Register {
    /// Register what an agent last proposed
    #[schemars(extend("terminal" = "only"))]
    #[serde(default)]
    proposed: bool,
    #[schemars(extend("terminal" = "never"))]
    requirements: Option<String>,
    #[schemars(extend("terminal" = "never"))]
    settings: Option<Settings>,
    #[serde(flatten)]
    policy: PolicyChoices,
}

impl Verb for Register {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        if self.proposed {
            return register_proposed(call);
        }
        register(call, &self.settings.unwrap_or_else(|| self.policy.into()), self.requirements.as_deref())
    }
}

/// Have the user accept a problem that `check` reports, with a reason on record
#[derive(Deserialize, JsonSchema)]
pub struct Waive {
    /// The problem's code, such as floating
    #[schemars(extend("terminal" = "operand"))]
    code: Flaw,
    /// A name or pattern
    #[schemars(extend("terminal" = "operand"))]
    object: String,
    /// Why it is acceptable
    reason: String,
}

impl Verb for Waive {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let waive = vec![Waiver { code: self.code, object: self.object, reason: self.reason }];
        register(call, &Settings { waive, ..Settings::default() }, None)
    }
}
