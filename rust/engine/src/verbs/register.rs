//! `register`: the user confirms the policy, goal, requirements and graders, and they are frozen.

use model::{
    Event, Hash, ProjectPath, Refusal, Result, input,
    policy::{Autonomy, CONFIG_FILE, Config, Grader, REQUIREMENTS_FILE, Registration, Review},
    problem::Waiver,
    requirement,
    role::Act,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item};

use crate::{Call, Done, Reply, disk, project::Project, transaction::Transaction, trust};

const PROPOSAL: &str = "proposal.json";

/// Changes to `blendgate.toml`. What is left out stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub goal: Option<String>,
    pub review: Option<Review>,
    pub autonomy: Option<Autonomy>,
    pub separate_roles: Option<bool>,
    pub allow_scripts: Option<bool>,
    pub allow_downloads: Option<bool>,
    /// Replaces the graders.
    pub graders: Option<Vec<Grader>>,
    /// Added to the waivers.
    pub waive: Vec<Waiver>,
}

fn table(value: &impl Serialize) -> Result<toml_edit::Table> {
    Ok(toml_edit::ser::to_document(value).map_err(Refusal::internal)?.into_table())
}

impl Settings {
    /// The flags that ask the terminal for the same.
    pub(crate) fn flags(&self) -> String {
        let given = serde_json::json!(self);
        let flag = |(name, value): (&String, &serde_json::Value)| match value.as_str() {
            Some(text) => Some(format!(" --{name} {}", model::wording::word(text))),
            None => (value == true).then(|| format!(" --{}", name.replace('_', "-"))),
        };
        given.as_object().into_iter().flatten().filter_map(flag).collect()
    }

    /// The file with these changes, and with its comments and layout kept.
    pub(crate) fn applied_to(&self, text: &str) -> Result<String> {
        Config::read(text.as_bytes())?;
        let mut document: DocumentMut = text.parse().map_err(Refusal::internal)?;
        for (key, value) in table(&Self { graders: None, waive: Vec::new(), ..self.clone() })?
            .into_iter()
            .filter(|(key, _)| key != "waive")
        {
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

impl Transaction<'_> {
    /// Records a registration that the user has agreed to, with its documents.
    pub(crate) fn freeze(&mut self, registration: Registration) -> Result<()> {
        for (path, hash) in registration.documents.iter().filter(|(path, _)| !self.places(path)).collect::<Vec<_>>() {
            self.keep(path, *hash);
        }
        registration.config.commands().try_for_each(|command| trust::grant(&self.project, command))?;
        self.record(Event::Registered { registration: registration.into() }).map(drop)
    }

    /// Refuses if a frozen document has been edited since.
    pub(crate) fn demand_frozen(&self) -> Result<()> {
        match self.state.registered()?.documents.iter().find(|(path, hash)| !self.project.holds(path, **hash)) {
            Some((path, _)) => Err(Refusal::wrong_state(
                format!("{path} has changed since it was registered"),
                "have the user confirm the change with `blendgate register`, or restore the file from git",
            )),
            None => Ok(()),
        }
    }
}

/// Puts to the user what an agent asked to register and could not ask them itself.
pub fn register_proposed(call: &Call) -> Result<Reply<Done>> {
    let proposal = disk::read_cache::<(Settings, Option<String>)>(&call.project(Act::Direct)?.local(PROPOSAL));
    let (settings, page) = proposal.ok_or_else(|| {
        Refusal::wrong_state("nothing has been proposed", "`blendgate register` confirms the files as they are")
    })?;
    register(call, &settings, page.as_deref())
}

/// `page` replaces the requirements page.
pub fn register(call: &Call, settings: &Settings, page: Option<&str>) -> Result<Reply<Done>> {
    let mut transaction = Transaction::open(call, call.project(Act::Direct)?, "register")?;
    let (project, config_path) = (transaction.project.clone(), ProjectPath::fixed(CONFIG_FILE));
    let stored = disk::read(&project.path(&config_path))?;
    let text = input::text(&stored, CONFIG_FILE)?;
    let edited = Some(settings.applied_to(&text)?).filter(|edited| *edited != text.replace("\r\n", "\n"));
    let registration = draft(&project, edited.as_ref().map_or(&stored, String::as_bytes), page.map(str::as_bytes))?;
    let (scene, accepted) = (&registration.config.scene, transaction.state.accepted()?);
    if scene != accepted.0 && disk::hash(&project.path(scene)) != Ok(accepted.1.sha256) {
        return Err(Refusal::invalid(
            format!("{CONFIG_FILE} names {scene}, which is not the project's scene"),
            "move the scene file there with `git mv`, or put the name back",
        ));
    }
    if transaction.state.registration.as_ref() == Some(&registration) {
        trust::demand(call, &project, registration.config.commands(), "register")?;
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
        if is_proposal { "register --proposed" } else { "register" },
    );
    if asked.is_err() && is_proposal {
        disk::write_cache(&project.local(PROPOSAL), &(settings, page));
    }
    asked?;
    let mut summary = String::from("Register the policy and requirements");
    for (path, text) in draft_files {
        // The settings are edited into the file as it is, while a page is replaced.
        if let Some(copy) =
            (path.as_str() == REQUIREMENTS_FILE).then(|| transaction.keep_aside(&path)).transpose()?.flatten()
        {
            summary += &format!("; the page that was there is kept at {}", copy.display());
        }
        transaction.write(&path, text)?;
    }
    let unchecked = registration.requirements.iter().filter(|each| each.expect.is_empty()).map(|each| &each.id);
    let is_ungraded = registration.config.graders.is_empty() && registration.config.policy.governed();
    let warning = (is_ungraded && unchecked.clone().next().is_some())
        .then(|| format!("nothing could pass {}: {}", model::wording::list(unchecked), model::next::HOW_TO_CHECK));
    transaction.freeze(registration)?;
    _ = std::fs::remove_file(project.local(PROPOSAL));
    let commit = Some(transaction.commit()?);
    crate::reply(Done { summary, commit }, warning.unwrap_or(transaction.state.next().instruction))
}
