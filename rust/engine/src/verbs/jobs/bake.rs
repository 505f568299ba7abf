//! `bake`: the operation of that name, as a verb.

use model::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{Call, Reply, pipeline::receipt::Receipt, registry::Verb, verbs::editing::apply::Apply};

/// Bake the scene's simulations, and commit them
#[derive(Deserialize, JsonSchema)]
pub struct Bake {
    /// Names or patterns; by default all that is not baked
    #[schemars(extend("terminal" = "list alias:object"))]
    objects: Option<Vec<String>>,
    /// The scene; by default the current one
    scene: Option<String>,
}

impl Verb for Bake {
    type Data = Receipt;

    fn run(self, call: &Call) -> Result<Reply<Receipt>> {
        let operation = json!({"operation": "bake", "objects": self.objects, "scene": self.scene});
        Apply::of(json!({"operations": [operation], "outcome": "Bake the simulations"})).run(call)
    }
}
