//! `blendgate.toml`, and the registration that freezes it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Hash, ProjectPath, Refusal, Result,
    input::{self, Faults},
    problem::Waiver,
    requirement::Requirement,
    wording,
};

pub const CONFIG_FILE: &str = "blendgate.toml";
pub const REQUIREMENTS_FILE: &str = "Documents/REQUIREMENTS.md";
pub const TECHNICAL: &str = "technical";
pub const SPEC: &str = "spec";
/// The agent as its own grader, with review off.
pub const SELF: &str = "self";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    #[default]
    Off,
    Single,
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Autonomy {
    #[default]
    Full,
    Partial,
}

/// What an edit does when it finds edits by hand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HandEdits {
    #[default]
    Stop,
    Commit,
}

impl HandEdits {
    pub fn stops(&self) -> bool {
        *self == Self::Stop
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    pub review: Review,
    pub autonomy: Autonomy,
    /// Every batch needs a ticket, issued by one caller and spent by another.
    pub separate_roles: bool,
    pub allow_scripts: bool,
    pub allow_downloads: bool,
    /// With commit, edits by hand are committed as the user's before the next edit. With stop, they refuse it.
    // Left out at its default, so that a registration of format 1 keeps its hash.
    #[serde(skip_serializing_if = "HandEdits::stops")]
    pub hand_edits: HandEdits,
    /// Hosts that may be downloaded from although their address is not public, such as a studio's own server.
    pub private_hosts: Vec<String>,
    #[schemars(range(min = 0.01, max = 1440))]
    pub ticket_minutes: f64,
    /// Command graders that run at once.
    #[schemars(range(min = 1, max = 64))]
    pub max_parallel: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            review: Review::Off,
            autonomy: Autonomy::Full,
            separate_roles: false,
            allow_scripts: false,
            allow_downloads: false,
            hand_edits: HandEdits::Stop,
            private_hosts: Vec::new(),
            ticket_minutes: 10.0,
            max_parallel: 2,
        }
    }
}

impl Policy {
    pub fn reviewed(&self) -> bool {
        self.review != Review::Off
    }

    /// Whether edits to the scene need a sealed round before they are accepted.
    pub fn governed(&self) -> bool {
        self.reviewed() || self.autonomy == Autonomy::Partial
    }
}

/// A grader beside the two that are built in. With no command, it is whoever is handed its token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grader {
    pub name: String,
    /// What it is to look for.
    #[serde(default)]
    pub focus: String,
    /// A program and its arguments. It gets the prompt on standard input, and prints its report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Runs if `command` gives no valid report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backup: Vec<String>,
    /// By default `ticket_minutes`.
    #[schemars(range(min = 0.01, max = 1440))]
    pub minutes: Option<f64>,
    /// The tool calls that it is asked to stay within.
    pub steps: Option<u32>,
}

/// A command that must accept each written file that matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Validator {
    pub name: String,
    /// Such as `*.csv` or `data/*`.
    pub glob: String,
    /// A program and its arguments. `{}` stands for the file.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Config {
    pub format: u32,
    pub scene: ProjectPath,
    #[serde(default)]
    pub goal: String,
    #[serde(default)]
    pub policy: Policy,
    #[serde(default)]
    pub graders: Vec<Grader>,
    #[serde(default)]
    pub waivers: Vec<Waiver>,
    #[serde(default)]
    pub validators: Vec<Validator>,
    /// The project's rules for publishing, which `check` holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<crate::Expectation>,
}

impl Config {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let next = format!("correct {CONFIG_FILE}");
        let value: serde_json::Value = toml::from_str(&input::text(bytes, CONFIG_FILE)?).map_err(|error| {
            Refusal::invalid(format!("{CONFIG_FILE}: {}", error.to_string().trim_end()), next.as_str())
        })?;
        value["format"].as_u64().map(|format| crate::check_format(format, CONFIG_FILE)).transpose()?;
        let mut faults = Faults::default();
        let config: Option<Self> = faults.read(value, &input::schema::<Self>());
        let mut names = BTreeSet::from([TECHNICAL, SPEC, SELF]);
        for (index, grader) in config.iter().flat_map(|config| &config.graders).enumerate() {
            let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
            let fault = match &grader.name {
                name if !(1..=40).contains(&name.len()) || !name.chars().all(plain) => {
                    "use up to 40 of a-z, 0-9, - and _"
                }
                name if !names.insert(name) => "is taken, by another grader or a built-in one",
                _ if grader.command.is_empty() && !grader.backup.is_empty() => "has a backup but no command",
                _ => continue,
            };
            faults.add_at(&format!("graders[{index}].name"), fault);
        }
        faults.finish(CONFIG_FILE, next.as_str())?;
        config.ok_or_else(|| Refusal::internal("the configuration was dropped with no fault"))
    }

    /// Every program that the project could make Blendgate run.
    pub fn commands(&self) -> impl Iterator<Item = &[String]> {
        let graders = self.graders.iter().flat_map(|grader| [&grader.command, &grader.backup]);
        let validators = self.validators.iter().map(|validator| &validator.command);
        graders.chain(validators).map(Vec::as_slice).filter(|command| !command.is_empty())
    }
}

/// What the user confirmed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub config: Config,
    pub requirements: Vec<Requirement>,
    /// The frozen documents.
    pub documents: BTreeMap<ProjectPath, Hash>,
}

impl Registration {
    pub fn hash(&self) -> Hash {
        Hash::of_json(self)
    }

    /// All that the user is asked to agree to.
    pub fn summary(&self) -> String {
        let (config, policy) = (&self.config, &self.config.policy);
        let allowed = |allowed| if allowed { "allowed" } else { "not allowed" };
        let mut lines = vec![format!("scene: {}", config.scene)];
        lines.extend((!config.goal.is_empty()).then(|| format!("goal: {}", config.goal)));
        lines.push(format!(
            "review: {}; autonomy: {}; roles: {}; scripts: {}; downloads: {}",
            wording::tag(&policy.review),
            wording::tag(&policy.autonomy),
            if policy.separate_roles { "separate" } else { "shared" },
            allowed(policy.allow_scripts),
            allowed(policy.allow_downloads),
        ));
        lines.extend((!policy.hand_edits.stops()).then(|| "edits by hand are committed as yours".into()));
        lines.extend(policy.private_hosts.iter().map(|host| format!("may download from the private host {host}")));
        lines.extend(self.requirements.iter().map(|requirement| {
            let wanted: Vec<_> = requirement.expect.iter().map(|expectation| expectation.assertion.wanted()).collect();
            let checks = if wanted.is_empty() { String::new() } else { format!(" [checks: {}]", wanted.join("; ")) };
            let files = if requirement.files.is_empty() {
                String::new()
            } else {
                format!(" ({})", requirement.files.join(", "))
            };
            format!("{}{files}: {}{checks}", requirement.id, requirement.text)
        }));
        lines.extend(config.rules.iter().map(|rule| format!("rule: {}", rule.assertion.wanted())));
        lines.extend(config.graders.iter().map(|grader| format!("grader {}: {}", grader.name, grader.focus)));
        lines.extend(
            config.waivers.iter().map(|waiver| {
                format!("waived: {} on {} ({})", wording::tag(&waiver.code), waiver.object, waiver.reason)
            }),
        );
        lines
            .extend(config.commands().map(|command| format!("may run on this machine: {}", wording::command(command))));
        lines.iter().map(|line| wording::one_line(line)).collect::<Vec<_>>().join("\n")
    }
}
