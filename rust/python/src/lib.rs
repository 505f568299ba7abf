//! `blendgate._core`: the Rust that runs inside Blender. Large values cross as JSON text; `_core.pyi` has the types.

mod buffers;
mod files;
mod listing;
mod progress;
mod server;
mod survey;

use model::{
    Refusal,
    animation::{Curve, Track},
};
use pyo3::{exceptions::PyException, prelude::*};

pyo3::create_exception!(_core, CoreError, PyException, "A refusal by the core. Its argument is the refusal as JSON.");

fn refused(refusal: Refusal) -> PyErr {
    let mut fields = serde_json::json!(refusal);
    fields["instruction"] = refusal.instruction.to_string().into();
    CoreError::new_err(fields.to_string())
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| refused(Refusal::internal(error)))
}

fn text(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| refused(Refusal::internal(error)))
}

/// `; did you mean "x"?`, or nothing.
#[pyfunction]
fn suggestion(given: &str, known: Vec<String>) -> String {
    model::wording::suggestion(given, known.iter().map(String::as_str))
}

/// The known names that were most likely meant.
#[pyfunction]
fn nearest(given: &str, known: Vec<String>) -> Vec<String> {
    model::wording::nearest_few(given, known.iter().map(String::as_str)).into_iter().map(String::from).collect()
}

/// Which NLA tracks play, of those given as whether each is muted and whether it is solo.
#[pyfunction]
fn playing_tracks(uses_nla: bool, tracks: Vec<(bool, bool)>) -> Vec<bool> {
    let tracks: Vec<_> = tracks.into_iter().map(|(is_muted, is_solo)| Track { is_muted, is_solo }).collect();
    model::animation::playing_tracks(uses_nla, &tracks)
}

#[pyfunction]
fn curve_plays(is_muted: bool, is_group_muted: bool, has_values: bool) -> bool {
    Curve { is_muted, is_group_muted, has_values }.plays()
}

/// The names that a pattern with `*` and `?` matches.
#[pyfunction]
fn matching(pattern: &str, mut names: Vec<String>) -> Vec<String> {
    names.retain(|name| model::scope::matches(pattern, name));
    names
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        CoreError,
        buffers::mesh_counts,
        curve_plays,
        files::{
            Lock, compare, current_scene, file_key, files_like, fingerprint, is_further_file, offsets, parcel,
            scene_of, structural_diff, version_of,
        },
        listing::Listing,
        matching, nearest, playing_tracks,
        progress::Reporter,
        server::{Conversation, Server},
        suggestion,
        survey::{Surveyor, Traits},
    };

    #[pymodule_export]
    const MAX_FACES: u64 = model::operation::MAX_FACES;

    #[pymodule_export]
    const MAX_PIXELS: u64 = model::operation::MAX_PIXELS;

    #[pymodule_export]
    const BUILD: &str = link::BUILD;

    #[pymodule_export]
    const EXTENSION_MANIFEST: &str = include_str!("../../../manifests/blender_manifest.toml");
}
