//! `facts`: what is in each scene.

use std::path::PathBuf;

use link::Request;
use model::{
    Result, advice,
    facts::{Facts, ObjectFacts, Query, SceneFacts},
    step,
    wording::{count, list, rounded},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Call, Reply,
    registry::Verb,
    reply,
    text::{Text, indented},
    verbs::seeing::subject::Subject,
};

/// List what is in each scene, with mesh counts
#[derive(Deserialize, JsonSchema)]
pub struct ListFacts {
    /// Any .blend; by default the project's scene
    #[schemars(extend("terminal" = "operand path only"))]
    file: Option<PathBuf>,
    #[serde(flatten)]
    query: Query,
}

impl Verb for ListFacts {
    type Data = Facts;

    fn run(self, call: &Call) -> Result<Reply<Facts>> {
        let query = self.query.checked()?;
        let asked = query.clone();
        let facts: Facts = Subject::of(call, self.file.as_deref())?
            .ask(call, |source| Request::Facts { source, query: query.clone() })?;
        let page = |offset| step("facts").options(Query { offset, ..asked });
        let next = facts.next_offset.map(|offset| {
            advice![
                "more objects follow: ",
                self.file.into_iter().fold(page(offset), |page, file| page.operand("file", file))
            ]
        });
        reply(facts, next.unwrap_or_default())
    }
}

fn triple(values: [f64; 3]) -> String {
    format!("({})", values.map(|value| rounded(value).to_string()).join(", "))
}

fn object(object: &ObjectFacts) -> String {
    let mut parts = vec![format!("{}: {} at {}", object.name, object.r#type.to_lowercase(), triple(object.location))];
    parts.extend((object.rotation != [0.0; 3]).then(|| format!("rotation {}", triple(object.rotation))));
    if let Some(mesh) = &object.mesh {
        parts.extend([format!("size {}", triple(object.dimensions)), count(mesh.faces, "face")]);
        let defects = [
            (mesh.non_manifold_edges, "non-manifold edge"),
            (mesh.loose_vertices, "loose point"),
            (mesh.degenerate_faces, "degenerate face"),
        ];
        parts.extend(defects.iter().filter(|(number, _)| *number > 0).map(|(number, what)| count(*number, what)));
        parts.extend(mesh.deep.map(|deep| {
            format!(
                "{}, {}, area {}, volume {}",
                count(deep.islands, "island"),
                count(deep.flipped_edges, "flipped edge"),
                rounded(deep.surface_area),
                rounded(deep.volume)
            )
        }));
    }
    let labelled = |label: &str, names: String| (!names.is_empty()).then(|| format!("{label} {names}"));
    parts.extend(labelled("material", list(object.materials.iter().flatten())));
    parts.extend(labelled("modifier", list(object.modifiers.iter().filter_map(|modifier| modifier["name"].as_str()))));
    parts.extend(labelled("parent", list(&object.parent)).into_iter().chain(labelled("in", list(&object.collections))));
    parts.extend(
        object.light.as_ref().map(|light| {
            format!("{} {} W", light["type"].as_str().unwrap_or_default().to_lowercase(), light["energy"])
        }),
    );
    parts.extend(object.camera.as_ref().map(|camera| format!("{} mm", camera["lens"])));
    parts.extend((object.instances > 0).then(|| count(object.instances, "instance")));
    parts.extend((!object.renders).then(|| "does not render".into()));
    parts.join(", ")
}

fn scene(scene: &SceneFacts) -> String {
    let SceneFacts { name, engine, resolution: [width, height], samples, frame_start, frame_end, fps, .. } = scene;
    let (objects, camera) = (count(scene.object_count, "object"), scene.camera.as_deref().unwrap_or("none"));
    let strips = scene
        .strips
        .iter()
        .map(|strip| format!("; strip {} {}-{}", strip["name"], strip["frame_start"], strip["frame_end"]));
    let head =
        format!("{name}: {objects}, {}; {engine} {width}x{height}, {samples} samples", count(scene.face_count, "face"));
    format!("{head}; frames {frame_start}-{frame_end} at {fps} fps; camera {camera}{}", strips.collect::<String>())
}

impl Text for Facts {
    fn lines(&self) -> Vec<String> {
        self.scenes
            .iter()
            .flat_map(|facts| [scene(facts)].into_iter().chain(indented(facts.objects.iter().map(object))))
            .collect()
    }

    fn for_agent(&self) -> Option<Value> {
        Some(json!({"facts": self.lines()}))
    }
}
