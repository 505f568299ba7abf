//! `blendgate._core`: the Rust that runs inside Blender. Large values cross as JSON text; `_core.pyi` has the types.

mod buffers;
mod files;
mod listing;
mod progress;
mod server;
mod survey;

use model::Refusal;
use pyo3::{exceptions::PyException, prelude::*};

pyo3::create_exception!(_core, CoreError, PyException, "A refusal by the core. Its argument is the refusal as JSON.");

fn refused(refusal: Refusal) -> PyErr {
    CoreError::new_err(serde_json::json!(refusal).to_string())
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
        files::{compare, current_scene, fingerprint, scene_of, stored_differences, version_of},
        listing::Listing,
        matching,
        progress::Reporter,
        server::{Conversation, Server},
        suggestion,
        survey::Surveyor,
    };

    #[pymodule_export]
    const BUILD: &str = link::BUILD;

    #[pymodule_export]
    const EXTENSION_MANIFEST: &str = include_str!("../../../manifests/blender_manifest.toml");
}
