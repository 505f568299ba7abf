//! What `check` finds wrong with a scene.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{scope, wording};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    Floating,
    Intersection,
    CoincidentFaces,
    OutOfFrame,
    CameraInside,
    NoCamera,
    NoLight,
    NonManifold,
    LooseGeometry,
    DegenerateFaces,
    FlippedFaces,
    InsideOut,
    MissingMaterial,
    MissingUv,
    MissingFile,
    MissingLink,
    StaleOverride,
    PinchedVertex,
    UnappliedScale,
    NegativeScale,
    UnbakedSimulation,
    BlockedDriver,
}

impl Flaw {
    /// What a problem's number is.
    pub fn measure(self) -> &'static str {
        match self {
            Self::Floating => "gap",
            Self::Intersection | Self::CameraInside => "depth",
            Self::CoincidentFaces => "area",
            Self::OutOfFrame => "degrees",
            Self::InsideOut => "volume",
            Self::UnappliedScale | Self::NegativeScale => "scale",
            _ => "count",
        }
    }

    /// What mends it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Floating => "place, with on",
            Self::Intersection => "place or transform, or boolean",
            Self::CoincidentFaces => "transform or delete_object, or place with a gap",
            Self::OutOfFrame | Self::CameraInside => "frame_objects or look_at",
            Self::NoCamera => "create_camera and set_camera",
            Self::NoLight => "create_light or world",
            Self::NonManifold => "repair_mesh with holes",
            Self::LooseGeometry | Self::DegenerateFaces | Self::FlippedFaces | Self::InsideOut => "repair_mesh",
            Self::PinchedVertex => "repair_mesh with pinches",
            Self::MissingMaterial => "material",
            Self::MissingUv => "unwrap",
            Self::MissingFile => "restoring the file, or bake for a cache",
            Self::MissingLink => "relink",
            Self::StaleOverride => "make_override on a new link",
            Self::UnappliedScale | Self::NegativeScale => "apply_transform",
            Self::UnbakedSimulation => "bake",
            Self::BlockedDriver => "the user's trust, or a simple expression",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub code: Flaw,
    pub severity: Severity,
    pub scene: String,
    /// The scene's own name, for a problem of the whole scene.
    pub object: String,
    /// The nearest support, the object that it meets, or the missing file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
    pub message: String,
    /// The reason on record, if policy waives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waived: Option<String>,
    /// One number, under the name of its measure.
    #[serde(flatten)]
    pub number: BTreeMap<String, f64>,
}

impl Problem {
    pub fn new(code: Flaw, severity: Severity, object: &str, number: f64, message: String) -> Self {
        Self {
            code,
            severity,
            scene: String::new(),
            object: object.into(),
            other: None,
            message: wording::one_line(&message),
            waived: None,
            number: BTreeMap::from([(code.measure().into(), wording::rounded(number))]),
        }
    }

    pub fn with_other(self, other: Option<&str>) -> Self {
        Self { other: other.map(String::from), ..self }
    }

    /// The same for a problem that lasts, whatever its number does.
    pub fn identity(&self) -> (Flaw, &str, Option<&str>) {
        (self.code, &self.object, self.other.as_deref().filter(|_| self.code != Flaw::Floating))
    }

    pub fn id(&self) -> String {
        let (code, object, other) = self.identity();
        [&wording::tag(&code), object].into_iter().chain(other).collect::<Vec<_>>().join(":")
    }

    pub fn counts(&self, least: Severity) -> bool {
        self.waived.is_none() && self.severity >= least
    }
}

/// A problem that the user accepts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub code: Flaw,
    /// A name or pattern.
    pub object: String,
    #[schemars(length(min = 1))]
    pub reason: String,
}

pub fn waive(problems: &mut [Problem], waivers: &[Waiver]) {
    for problem in problems {
        let pair = matches!(problem.code, Flaw::Intersection | Flaw::CoincidentFaces);
        let names = || [&problem.object].into_iter().chain(problem.other.iter().filter(|_| pair));
        let covers =
            |waiver: &&Waiver| waiver.code == problem.code && names().any(|name| scope::matches(&waiver.object, name));
        problem.waived = waivers.iter().find(covers).map(|waiver| waiver.reason.clone());
    }
}

/// What one batch did to the scene's problems.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProblemChanges {
    pub caused: Vec<Problem>,
    pub cured: Vec<Problem>,
}

impl ProblemChanges {
    /// `renamed` maps the earlier names of objects and scenes to their new ones.
    pub fn between(mut before: Vec<Problem>, after: Vec<Problem>, renamed: &BTreeMap<&str, &str>) -> Self {
        for name in before.iter_mut().flat_map(|problem| [&mut problem.object].into_iter().chain(&mut problem.other)) {
            if let Some(new) = renamed.get(name.as_str()) {
                *name = (*new).into();
            }
        }
        // Scenes may share objects, and a problem that they share is one problem.
        let keyed = |problems: Vec<Problem>| {
            // Whoever scales an object knows that they did.
            let news = problems.into_iter().filter(|problem| problem.code != Flaw::UnappliedScale);
            news.map(|problem| (problem.id(), problem)).collect::<BTreeMap<_, _>>()
        };
        let (mut before, after) = (keyed(before), keyed(after));
        let is_new =
            |(id, problem): &(String, Problem)| before.remove(id).is_none_or(|old| old.severity < problem.severity);
        let mut caused: Vec<_> = after.into_iter().filter(is_new).map(|(_, problem)| problem).collect();
        caused.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
        Self { caused, cured: before.into_values().collect() }
    }
}
