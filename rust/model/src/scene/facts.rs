//! What is in a scene, as numbers and names, and how to pick from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Refusal, Result, scope, wording};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MeshCounts {
    pub vertices: u64,
    pub edges: u64,
    pub faces: u64,
    pub triangles: u64,
    pub ngons: u64,
    pub non_manifold_edges: u64,
    pub wire_edges: u64,
    pub boundary_edges: u64,
    pub multi_face_edges: u64,
    pub loose_vertices: u64,
    pub degenerate_faces: u64,
    #[serde(flatten)]
    pub deep: Option<DeepCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeepCounts {
    pub non_manifold_vertices: u64,
    pub islands: u64,
    pub flipped_edges: u64,
    pub surface_area: f64,
    /// Negative when the faces point inwards.
    pub volume: f64,
}

impl MeshCounts {
    pub fn defects(&self) -> u64 {
        self.non_manifold_edges + self.loose_vertices + self.degenerate_faces
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectFacts {
    pub name: String,
    pub r#type: String,
    /// In the world, like the rotation and the scale. Lengths are metres.
    pub location: [f64; 3],
    pub rotation: [f64; 3],
    pub scale: [f64; 3],
    pub dimensions: [f64; 3],
    pub parent: Option<String>,
    pub collections: Vec<String>,
    pub materials: Vec<Option<String>>,
    pub uv_maps: Vec<String>,
    pub modifiers: Vec<Value>,
    pub instances: u64,
    pub renders: bool,
    pub hidden_in_viewport: bool,
    /// After modifiers, as it renders. Its area and volume include the scale.
    pub mesh: Option<MeshCounts>,
    pub base_mesh: Option<MeshCounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub light: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub camera: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SceneFacts {
    pub name: String,
    pub camera: Option<String>,
    pub world: Option<String>,
    pub engine: String,
    pub resolution: [u32; 2],
    pub resolution_percentage: u32,
    pub samples: u32,
    pub frame_start: i32,
    pub frame_end: i32,
    pub fps: f64,
    pub color_management: Map<String, Value>,
    pub strips: Vec<Map<String, Value>>,
    /// Of the whole scene, whichever objects are listed.
    pub object_count: usize,
    pub face_count: u64,
    pub objects: Vec<ObjectFacts>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub scenes: Vec<SceneFacts>,
    /// How many objects passed the filters, on all pages.
    pub matched: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Query {
    /// By default all scenes.
    pub scene: Option<String>,
    /// Names or patterns.
    #[schemars(extend("terminal" = "list alias:object"))]
    pub objects: Vec<String>,
    /// Conditions such as `defects>0`, `type=LIGHT` or `dimensions.z<0.1`.
    pub r#where: Vec<String>,
    /// A field; `-faces` for largest first.
    pub sort: Option<String>,
    /// How many objects to pass over.
    pub offset: usize,
    /// How many objects to list.
    pub limit: Option<usize>,
    /// Adds islands, flipped edges, area and volume.
    pub deep: bool,
}

/// Scenes, each apart from its objects, from which any number of pages can be taken.
pub struct Listing(Vec<(SceneFacts, Vec<ObjectFacts>)>);

impl Listing {
    pub fn new(scenes: Vec<SceneFacts>) -> Self {
        let apart = |mut scene: SceneFacts| {
            let objects = std::mem::take(&mut scene.objects);
            (scene, objects)
        };
        Self(scenes.into_iter().map(apart).collect())
    }
}

const DEEP_FIELDS: [&str; 5] = ["non_manifold_vertices", "islands", "flipped_edges", "surface_area", "volume"];

struct Condition {
    field: String,
    accepts: [bool; 3],
    value: String,
}

/// The value at `faces`, `base_mesh.faces` or `location.z`.
fn field(object: &ObjectFacts, tree: &Value, path: &str) -> Value {
    if path == "defects" {
        return object.mesh.map(|mesh| mesh.defects()).into();
    }
    let step = |value: &Value, part: &str| match ["x", "y", "z"].iter().position(|axis| *axis == part) {
        Some(axis) => value.get(axis).cloned(),
        None => value.get(part).cloned(),
    };
    let from = |root: &Value| {
        let mut parts = path.split('.');
        let first = step(root, parts.next()?)?;
        parts.try_fold(first, |value, part| step(&value, part))
    };
    from(tree).or_else(|| ["mesh", "light", "camera"].iter().find_map(|part| from(&tree[part]))).unwrap_or_default()
}

fn check_field(path: &str) -> Result<()> {
    let counts = MeshCounts { deep: Some(DeepCounts::default()), ..MeshCounts::default() };
    let trees = [serde_json::json!(ObjectFacts::default()), serde_json::json!(counts)];
    let keys = trees.iter().filter_map(Value::as_object).flat_map(Map::keys).map(String::as_str);
    let known: Vec<_> = keys.chain(["defects", "light", "camera", "energy", "lens"]).collect();
    let is_known = |part: &str| known.contains(&part) || ["x", "y", "z"].contains(&part);
    match path.split('.').find(|part| !is_known(part)) {
        Some(part) if !path.starts_with("light.") && !path.starts_with("camera.") => {
            let message = format!("objects have no fact {part:?}{}", wording::suggestion(part, known.iter().copied()));
            Err(Refusal::invalid(message, format!("use one of {}", known.join(", "))))
        }
        _ => Ok(()),
    }
}

impl Condition {
    fn read(text: &str) -> Result<Self> {
        let signs = [
            (">=", [false, true, true]),
            ("<=", [true, true, false]),
            ("!=", [true, false, true]),
            ("==", [false, true, false]),
            ("=", [false, true, false]),
            (">", [false, false, true]),
            ("<", [true, false, false]),
        ];
        let found = signs.iter().filter_map(|(sign, accepts)| Some((text.split_once(sign)?, *accepts)));
        let ((field, value), accepts) =
            found.min_by_key(|((field, _), _)| field.len()).unwrap_or(((text, "0"), [true, false, true]));
        check_field(field.trim())?;
        Ok(Self { field: field.trim().into(), accepts, value: value.trim().into() })
    }

    fn holds(&self, found: &Value) -> bool {
        let equal = match (found, self.value.parse::<f64>()) {
            (Value::Number(number), Ok(wanted)) => {
                return self.accepts[(number.as_f64().unwrap_or_default().total_cmp(&wanted) as i8 + 1) as usize];
            }
            (Value::Null, Ok(_)) => return false,
            (Value::Array(items), _) => {
                items.iter().any(|item| self.is(item) || self.is(&item["type"]) || self.is(&item["name"]))
            }
            _ => self.is(found),
        };
        self.accepts == [!equal, equal, !equal]
    }

    fn is(&self, found: &Value) -> bool {
        let text = found.as_str().map_or_else(|| found.to_string(), String::from);
        scope::matches(&self.value.to_lowercase(), &text.to_lowercase())
    }
}

impl Query {
    fn sort_field(&self) -> Option<&str> {
        self.sort.as_deref().map(|sort| sort.trim_start_matches('-'))
    }

    /// Refuses a faulty query, and asks for the deep counts if it uses one.
    pub fn checked(mut self) -> Result<Self> {
        self.r#where.iter().try_for_each(|text| Condition::read(text).map(drop))?;
        self.sort_field().map(check_field).transpose()?;
        self.deep |=
            self.r#where.iter().chain(&self.sort).any(|text| DEEP_FIELDS.iter().any(|field| text.contains(field)));
        Ok(self)
    }

    /// Filters and sorts each scene's objects, then takes one page of them all.
    pub fn select(&self, listing: &Listing) -> Result<Facts> {
        let conditions: Vec<_> = self.r#where.iter().map(|text| Condition::read(text)).collect::<Result<_>>()?;
        let page = self.offset..self.limit.map_or(usize::MAX, |limit| self.offset.saturating_add(limit));
        let mut facts = Facts::default();
        for (scene, objects) in &listing.0 {
            let found = self.sorted(objects, &conditions);
            let on_page = found.iter().zip(facts.matched..).filter(|(_, index)| page.contains(index));
            facts
                .scenes
                .push(SceneFacts { objects: on_page.map(|(object, _)| (*object).clone()).collect(), ..scene.clone() });
            facts.matched += found.len();
        }
        Ok(Facts { next_offset: (page.end < facts.matched).then_some(page.end), ..facts })
    }

    fn sorted<'a>(&self, objects: &'a [ObjectFacts], conditions: &[Condition]) -> Vec<&'a ObjectFacts> {
        let is_named = |object: &&ObjectFacts| {
            self.objects.is_empty() || self.objects.iter().any(|name| scope::matches(name, &object.name))
        };
        let keyed = |object: &'a ObjectFacts| {
            let tree =
                if conditions.is_empty() && self.sort.is_none() { Value::Null } else { serde_json::json!(object) };
            let passes = conditions.iter().all(|test| test.holds(&field(object, &tree, &test.field)));
            passes.then(|| (self.sort_field().map(|sort| field(object, &tree, sort)).unwrap_or_default(), object))
        };
        let mut kept: Vec<_> = objects.iter().filter(is_named).filter_map(keyed).collect();
        let descending = self.sort.as_ref().is_some_and(|sort| sort.starts_with('-'));
        kept.sort_by(|(a, _), (b, _)| {
            let number = |value: &Value| value.as_f64().unwrap_or(f64::MIN);
            let order = number(a).total_cmp(&number(b)).then_with(|| a.as_str().cmp(&b.as_str()));
            if descending { order.reverse() } else { order }
        });
        kept.into_iter().map(|(_, object)| object).collect()
    }
}
