//! A file's own drivers and scripts run only once the user trusts them, and then in a confined Blender of their own.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use link::Request;
use model::{Hash, Refusal, Result};
use serde::de::DeserializeOwned;
use serde_json::json;
use store::Project;

use crate::{
    Call,
    blender::{Blender, find, inputs, job::Job, sandbox::Access},
    project::{scene, trust},
};

/// What is on record for scripts with this hash.
pub fn key(scripts: Hash) -> Hash {
    Hash::of_json(&("drivers", scripts))
}

/// The scripts for want of which this was refused, if the user trusts them.
pub fn lacking(refusal: &Refusal) -> Option<Hash> {
    let scripts = serde_json::from_value(refusal.details.get("scripts")?.clone()).ok()?;
    trust::is_confirmed(key(scripts)).then_some(scripts)
}

/// A file in a Blender that runs its scripts.
pub struct Trusted<'a> {
    pub project: Option<&'a Project>,
    pub blend: &'a Path,
    pub writes: Vec<PathBuf>,
}

impl Trusted<'_> {
    pub fn access(self) -> Result<Access> {
        let reads = inputs::readable(self.blend, self.project)?.into_iter().chain(inputs::caches(self.blend)?);
        let reads = reads.chain(self.project.map(|project| project.root.clone()));
        Ok(Access { reads: reads.collect(), writes: self.writes, is_server: false })
    }

    pub fn ask<T: DeserializeOwned>(self, call: &Call, scripts: Hash, request: &Request) -> Result<T> {
        let job = Job::new(call, find::choose(call, Some(scene::series_at(self.blend)?))?)?;
        let arguments = json!({"request": request, "trusted": scripts});
        let mut ended = job.run("answer", arguments, Some(self.access()?), Duration::MAX, || {})?;
        serde_json::from_value(ended["answer"].take()).map_err(|error| Refusal::internal(error.to_string()))
    }

    /// Asks a Blender that runs no code first.
    pub fn ask_if_needed<T: DeserializeOwned>(self, call: &Call, first: &Blender, request: &Request) -> Result<T> {
        first.ask(request).or_else(|refusal| self.ask(call, lacking(&refusal).ok_or(refusal)?, request))
    }
}
