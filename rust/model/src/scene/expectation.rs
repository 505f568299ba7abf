//! Assertions on a scene that the engine can decide. Batches, checks, requirements and plan steps all use them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Code, Flaw, Problem, Refusal, Result, Severity,
    facts::{ObjectFacts, SceneFacts},
    scope,
    wording::{self, rounded},
};

/// `object` is a name or a pattern. An assertion on objects fails if nothing matches, and holds only if it does for all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "check", rename_all = "snake_case")]
pub enum Assertion {
    /// There is such an object.
    Exists { object: String },
    /// There is no such object.
    Absent { object: String },
    /// How many objects match, optionally of one type such as LIGHT.
    Count { object: Option<String>, r#type: Option<String>, min: Option<u32>, max: Option<u32> },
    /// The size in metres lies within these bounds.
    Dimensions { object: String, min: Option<[f64; 3]>, max: Option<[f64; 3]> },
    /// The world location lies within these bounds.
    Location { object: String, min: Option<[f64; 3]>, max: Option<[f64; 3]> },
    /// It stands on another object.
    RestsOn { object: String, on: String },
    /// It is in contact with another object.
    Touches { object: String, other: String },
    /// It keeps clear of other objects, by `clearance` metres if given.
    DoesNotTouch { object: String, other: String, clearance: Option<f64> },
    /// It lies wholly in the camera's frame or, with `partly`, at least in part.
    InFrame { object: String, partly: Option<bool> },
    /// It has a material: any, or the named one.
    HasMaterial { object: String, material: Option<String> },
    /// Each of these that is a mesh has a UV map: any, or one of this name.
    HasUv { object: String, uv_map: Option<String> },
    /// The name of each object, optionally of one type such as MESH, matches one of these patterns.
    Named { object: Option<String>, r#type: Option<String>, patterns: Vec<String> },
    /// Its mesh is closed: each edge has two faces.
    Manifold { object: String },
    /// These objects, or the whole scene, have at most this many faces, instances included.
    FaceBudget { object: Option<String>, max: u32 },
    /// `check` finds no warning or error: none at all, or none of one code or object.
    NoProblems { object: Option<String>, code: Option<Flaw> },
    /// The scene has these settings.
    Settings {
        camera: Option<String>,
        engine: Option<String>,
        resolution: Option<[u32; 2]>,
        frames: Option<[i32; 2]>,
        fps: Option<f64>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expectation {
    #[serde(flatten)]
    pub assertion: Assertion,
    /// By default the current scene.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scene: Option<String>,
    /// The first and the last of the frames at which it must hold. By default the current one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub during: Option<[i32; 2]>,
}

impl JsonSchema for Expectation {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Expectation".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut schema = Assertion::json_schema(generator);
        for variant in schema.get_mut("oneOf").and_then(|variants| variants.as_array_mut()).into_iter().flatten() {
            variant["properties"]["scene"] = serde_json::json!({"type": "string"});
            variant["properties"]["during"] =
                serde_json::json!({"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2});
        }
        schema
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub passed: bool,
    pub wanted: String,
    pub found: String,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&wording::one_line(&format!("wanted {}; found {}", self.wanted, self.found)))
    }
}

/// Takes one expectation, a list of them, or `{"expect": [...]}`.
pub fn read(payload: serde_json::Value) -> Result<Vec<Expectation>> {
    let listed = payload.get("expect").cloned().unwrap_or(payload);
    crate::input::read(if listed.is_array() { listed } else { vec![listed].into() }, "the list of expectations")
}

/// Refuses if any outcome failed.
pub fn demand(outcomes: &[Outcome], instruction: &str) -> Result<()> {
    let failed: Vec<_> = outcomes.iter().filter(|outcome| !outcome.passed).collect();
    if failed.is_empty() {
        return Ok(());
    }
    let message = format!("{} of {} failed", failed.len(), wording::count(outcomes.len(), "expectation"));
    Err(Refusal::new(Code::ExpectationFailed, message, instruction).notes(&failed).with("failed", failed))
}

/// The geometry of one scene. An object stands for itself with its instances or, if it has no faces, for its children.
pub trait Space {
    fn contact_tolerance(&self) -> f64;
    fn group(&self, accepts: &dyn Fn(&str) -> bool) -> Box<dyn Group + '_>;
    /// Whether it is wholly, and whether it is partly, in the frame. None without a camera or a surface.
    fn in_frame(&self, object: &str) -> Option<(bool, bool)>;
    /// The size of its box in the world.
    fn extent(&self, object: &str) -> Option<[f64; 3]>;
    /// What two of the objects stand for counts once.
    fn faces(&self, objects: &[&str]) -> u64;
}

/// Some objects of a scene, to measure others against. An object is never measured against itself.
pub trait Group {
    /// The nearest member, and how far it is. None if there is no surface to measure.
    fn nearest(&self, object: &str) -> Option<(f64, &str)>;
    /// A member on which the object rests.
    fn carrier(&self, object: &str) -> Option<&str>;
}

pub struct Observed<'a> {
    pub facts: &'a SceneFacts,
    pub problems: &'a [Problem],
    pub space: &'a dyn Space,
}

type Found = std::result::Result<String, String>;

fn judged(passed: bool, found: String) -> Found {
    if passed { Ok(found) } else { Err(found) }
}

fn triple(values: &[f64; 3]) -> String {
    format!("({}, {}, {})", rounded(values[0]), rounded(values[1]), rounded(values[2]))
}

fn range<T>(min: &Option<T>, max: &Option<T>, show: impl Fn(&T) -> String) -> String {
    match (min.as_ref().map(&show), max.as_ref().map(&show)) {
        (Some(min), Some(max)) if min == max => min,
        (Some(min), Some(max)) => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, Some(max)) => format!("at most {max}"),
        (None, None) => "any".into(),
    }
}

fn within(values: [f64; 3], min: &Option<[f64; 3]>, max: &Option<[f64; 3]>) -> Found {
    const SLACK: f64 = 1e-4;
    let fits = |axis: usize| {
        min.is_none_or(|min| values[axis] >= min[axis] - SLACK)
            && max.is_none_or(|max| values[axis] <= max[axis] + SLACK)
    };
    judged((0..3).all(fits), triple(&values))
}

impl Assertion {
    pub fn wanted(&self) -> String {
        let all = |object: &Option<String>| object.clone().unwrap_or_else(|| "the scene".into());
        match self {
            Self::Exists { object } => format!("{object} to exist"),
            Self::Absent { object } => format!("no {object}"),
            Self::Count { object, r#type, min, max } => {
                let what: Vec<_> =
                    [object, r#type].into_iter().flatten().map(String::as_str).chain(["objects"]).collect();
                format!("{} {}", range(&min.or(max.is_none().then_some(1)), max, u32::to_string), what.join(" "))
            }
            Self::Dimensions { object, min, max } => format!("{object}'s dimensions {}", range(min, max, triple)),
            Self::Location { object, min, max } => format!("{object}'s location {}", range(min, max, triple)),
            Self::RestsOn { object, on } => format!("{object} to rest on {on}"),
            Self::Touches { object, other } => format!("{object} to touch {other}"),
            Self::DoesNotTouch { object, other, clearance: None } => format!("{object} not to touch {other}"),
            Self::DoesNotTouch { object, other, clearance: Some(gap) } => {
                format!("{object} at least {gap} m from {other}")
            }
            Self::InFrame { object, partly } => {
                format!("{object} {} in frame", if *partly == Some(true) { "partly" } else { "wholly" })
            }
            Self::HasMaterial { object, material } => {
                format!("{object} to have {}", material.as_deref().unwrap_or("a material"))
            }
            Self::HasUv { object, uv_map: None } => format!("{object} to have a UV map"),
            Self::HasUv { object, uv_map: Some(name) } => format!("{object} to have the UV map {name}"),
            Self::Named { object, r#type, patterns } => {
                let kind = r#type.as_ref().map(|kind| format!("{kind} ")).unwrap_or_default();
                format!("each {kind}object of {} named {}", all(object), patterns.join(" or "))
            }
            Self::Manifold { object } => format!("{object} to be manifold"),
            Self::FaceBudget { object, max } => format!("at most {max} faces in {}", all(object)),
            Self::NoProblems { object, code } => {
                format!(
                    "no {}problems in {}",
                    code.map(|code| wording::tag(&code) + " ").unwrap_or_default(),
                    all(object)
                )
            }
            Self::Settings { .. } => {
                let fields = serde_json::json!(self).as_object().cloned().unwrap_or_default();
                let given = fields.iter().filter(|(name, value)| *name != "check" && !value.is_null());
                given.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
            }
        }
    }

    pub fn evaluate(&self, scene: &Observed) -> Outcome {
        let found = self.find(scene);
        Outcome { passed: found.is_ok(), wanted: self.wanted(), found: found.unwrap_or_else(|found| found) }
    }

    fn find(&self, scene: &Observed) -> Found {
        let (space, facts) = (scene.space, scene.facts);
        let everything = |object: &Option<String>| object.clone().unwrap_or_else(|| "*".into());
        match self {
            Self::Exists { object } => scene.each(object, |_| Ok("it".into())),
            Self::Absent { object } => match scene.matching(object).as_slice() {
                [] => Ok("none".into()),
                found => Err(wording::list(found.iter().map(|object| &object.name))),
            },
            Self::Count { object, r#type, min, max } => {
                let count = scene.of_type(&everything(object), r#type).len() as u32;
                judged(
                    (min.unwrap_or(max.is_none().into())..=max.unwrap_or(u32::MAX)).contains(&count),
                    count.to_string(),
                )
            }
            Self::Dimensions { object, min, max } => scene.each(object, |object| {
                let own = Some(object.dimensions).filter(|size| *size != [0.0; 3]);
                within(own.or_else(|| space.extent(&object.name)).unwrap_or_default(), min, max)
            }),
            Self::Location { object, min, max } => scene.each(object, |object| within(object.location, min, max)),
            Self::RestsOn { object, on } => {
                scene.each_against(object, on, |upper, group, gap, _| match group.carrier(upper) {
                    Some(lower) => Ok(format!("it on {lower}")),
                    None if gap > space.contact_tolerance() => Err(format!("a gap of {} m", rounded(gap))),
                    None => Err("them in contact, but not one on the other".into()),
                })
            }
            Self::Touches { object, other } => scene.each_against(object, other, |_, _, gap, _| {
                judged(gap <= space.contact_tolerance(), format!("a gap of {} m", rounded(gap)))
            }),
            Self::DoesNotTouch { object, other, clearance } => scene.each_against(object, other, |_, _, gap, name| {
                let clear = clearance.map_or(gap > space.contact_tolerance(), |least| gap > 0.0 && gap >= least - 1e-5);
                judged(clear, format!("it {} m from {name}", rounded(gap)))
            }),
            Self::InFrame { object, partly } => scene.each(object, |object| match space.in_frame(&object.name) {
                None => Err(if facts.camera.is_none() { "no camera" } else { "nothing of it that renders" }.into()),
                Some((true, _)) => Ok("it wholly in frame".into()),
                Some((_, true)) => judged(*partly == Some(true), "it partly in frame".into()),
                _ => Err("it out of frame".into()),
            }),
            Self::HasMaterial { object, material } => scene.each(object, |object| {
                let own: Vec<_> = object.materials.iter().flatten().collect();
                let has = own.iter().any(|name| material.as_ref().is_none_or(|wanted| scope::matches(wanted, name)));
                judged(has, if own.is_empty() { "no material".into() } else { wording::list(own) })
            }),
            Self::HasUv { object, uv_map } => scene.each(object, |object| {
                let is_wanted = |name: &String| uv_map.as_ref().is_none_or(|wanted| scope::matches(wanted, name));
                let found = if object.uv_maps.is_empty() { "no UV map".into() } else { wording::list(&object.uv_maps) };
                judged(object.r#type != "MESH" || object.uv_maps.iter().any(is_wanted), found)
            }),
            Self::Named { object, r#type, patterns } => {
                let names = scene.of_type(&everything(object), r#type).into_iter().map(|object| &object.name);
                let odd: Vec<_> =
                    names.filter(|name| !patterns.iter().any(|pattern| scope::matches(pattern, name))).collect();
                if odd.is_empty() { Ok("it so".into()) } else { Err(wording::list(odd)) }
            }
            Self::Manifold { object } => scene.each(object, |object| match object.mesh.filter(|mesh| mesh.faces > 0) {
                Some(mesh) => {
                    judged(mesh.non_manifold_edges == 0, wording::count(mesh.non_manifold_edges, "non-manifold edge"))
                }
                None => Err("no faces".into()),
            }),
            Self::FaceBudget { object, max } => {
                object.iter().try_for_each(|object| scene.each(object, |_| Ok(String::new())).map(drop))?;
                let names: Vec<_> = scene.matching(&everything(object)).iter().map(|object| &*object.name).collect();
                let faces = space.faces(&names);
                judged(faces <= u64::from(*max), wording::count(faces, "face"))
            }
            Self::NoProblems { object, code } => {
                object.iter().try_for_each(|object| scene.each(object, |_| Ok(String::new())).map(drop))?;
                let least = if code.is_some() { Severity::Note } else { Severity::Warning };
                let named = |problem: &Problem| {
                    problem
                        .other
                        .iter()
                        .filter(|_| problem.code != Flaw::Floating)
                        .chain([&problem.object])
                        .any(|name| scope::matches(&everything(object), name))
                };
                let meant = |problem: &&Problem| {
                    problem.counts(least) && code.is_none_or(|code| code == problem.code) && named(problem)
                };
                let found: Vec<_> = scene.problems.iter().filter(meant).map(|problem| &problem.message).collect();
                if found.is_empty() { Ok("none".into()) } else { Err(wording::list(found)) }
            }
            Self::Settings { camera, engine, resolution, frames, fps } => {
                let passed = camera
                    .as_ref()
                    .is_none_or(|wanted| facts.camera.as_ref().is_some_and(|name| scope::matches(wanted, name)))
                    && engine.as_ref().is_none_or(|wanted| facts.engine.contains(&wanted.to_uppercase()))
                    && resolution.is_none_or(|wanted| wanted == facts.resolution)
                    && frames.is_none_or(|wanted| wanted == [facts.frame_start, facts.frame_end])
                    && fps.is_none_or(|wanted| (wanted - facts.fps).abs() < 0.01);
                let SceneFacts { engine, resolution, frame_start, frame_end, fps, .. } = facts;
                let camera = facts.camera.as_deref().unwrap_or("none");
                judged(
                    passed,
                    format!(
                        "camera {camera}, engine {engine}, resolution {resolution:?}, frames [{frame_start}, {frame_end}], fps {fps}"
                    ),
                )
            }
        }
    }
}

impl Observed<'_> {
    fn matching(&self, pattern: &str) -> Vec<&ObjectFacts> {
        self.facts.objects.iter().filter(|object| scope::matches(pattern, &object.name)).collect()
    }

    fn of_type(&self, pattern: &str, kind: &Option<String>) -> Vec<&ObjectFacts> {
        let mut found = self.matching(pattern);
        found.retain(|object| kind.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(&object.r#type)));
        found
    }

    fn missing(&self, pattern: &str) -> String {
        let names = self.facts.objects.iter().map(|object| object.name.as_str());
        format!("no object {pattern:?}{}", wording::suggestion(pattern, names))
    }

    fn each(&self, pattern: &str, test: impl Fn(&ObjectFacts) -> Found) -> Found {
        match self.matching(pattern).as_slice() {
            [] => Err(self.missing(pattern)),
            [only] => test(only),
            all => {
                let failed: Vec<_> =
                    all.iter().filter_map(|object| Some(format!("{}: {}", object.name, test(object).err()?))).collect();
                if failed.is_empty() { Ok(format!("it so for all {}", all.len())) } else { Err(wording::list(failed)) }
            }
        }
    }

    /// Like `each`, with the nearest of the objects that `others` matches, and the gap to it.
    fn each_against(&self, pattern: &str, others: &str, test: impl Fn(&str, &dyn Group, f64, &str) -> Found) -> Found {
        let group = self.space.group(&|name| scope::matches(others, name));
        let (members, missing) = (self.matching(others), std::cell::LazyCell::new(|| self.missing(others)));
        self.each(pattern, |object| match group.nearest(&object.name) {
            Some((gap, nearest)) => test(&object.name, &*group, gap, nearest),
            None if members.iter().any(|other| other.name != object.name) => Err("no surface to measure".into()),
            None => Err(missing.clone()),
        })
    }
}
