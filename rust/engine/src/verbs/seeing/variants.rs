//! Pictures of edits that are tried and then rolled back.

use std::path::Path;

use link::{Request, message::Picture};
use model::{Batch, Refusal, Result, role::Act, step};
use serde_json::Value;

use crate::{
    Call,
    blender::job,
    pipeline::{hand_edits, transaction::Transaction},
    verbs::{
        editing::apply,
        jobs::{
            outputs::Outputs,
            scripts::{self, SceneScript},
        },
    },
};

const MOST: usize = 9;
const SECONDS: f64 = 600.0;

/// `request` is given a label, and the folder that Blender is to write in. The pictures end up in `into`.
pub fn pictures(
    call: &Call,
    variants: Value,
    into: &Path,
    request: impl Fn(String, &Path) -> Request,
) -> Result<Vec<Picture>> {
    call.role.permit(Act::Edit)?;
    let Some(variants) = variants.as_array().filter(|variants| (1..=MOST).contains(&variants.len())) else {
        let next = r#"give a list of batches, or of {"code": "...", "outcome": "a label"}"#;
        return Err(Refusal::invalid(format!("variants must be a list of 1 to {MOST}"), next));
    };
    let (project, mut all) = (call.project()?, Vec::new());
    if variants.iter().any(|variant| variant.get("code").is_some()) {
        scripts::authorise(call, &project, step("python").operand("code", "SCRIPT"))?;
    }
    for (variant, number) in variants.iter().zip(1..) {
        let mut transaction = Transaction::open(call, project.clone(), "look")?;
        let current = hand_edits::settled_scene(&mut transaction)?;
        let label = variant["outcome"].as_str().map_or(number.to_string(), |outcome| format!("{number} {outcome}"));
        let editing = match variant["code"].as_str() {
            Some(code) => {
                let (code, limit) = (&scripts::normalised(code.as_bytes())?, scripts::time_limit(SECONDS)?);
                let outputs = &Outputs::to(project.root.join("renders"), Some(&project))?;
                SceneScript { code, limit, outputs, context: None }.run(&mut transaction, current).map(|ran| ran.0)
            }
            None => Batch::read(variant.clone(), current.accepted.blender)
                .and_then(|batch| apply::run_batch(&mut transaction, &current, &batch).map(|ran| ran.0)),
        };
        let editing = editing.map_err(|refusal| refusal.note(format!("in variant {number}")))?;
        let (folder, kept) = (transaction.scratch_for_blender("d"), into.join(number.to_string()));
        store::disk::make_folder(&folder)?;
        let made: Vec<Picture> = editing.blender.ask(&request(label, &folder))?;
        job::copy_own_files(&folder, &kept)?;
        all.extend(
            made.into_iter()
                .map(|Picture { view, path }| Picture { view, path: kept.join(path.file_name().unwrap_or_default()) }),
        );
    }
    Ok(all)
}
