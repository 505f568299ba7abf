//! `protect` and `unprotect`: putting data beyond any agent.

use std::collections::BTreeSet;

use model::{BlockName, Event, Kind, Refusal, Result, scope, step, wording};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Call, Done, Reply, pipeline::transaction::Transaction, project::scene::OnDisk, registry::Verb};

/// A bare name stands for whichever of these has it.
const USUAL_KINDS: [Kind; 3] = [Kind::Object, Kind::Collection, Kind::Material];

/// What each name stands for among `known`. It may be a pattern, and have its kind before it.
fn resolve(names: &[String], known: &[BlockName], none_is: &str) -> Result<Vec<BlockName>> {
    let meant = |name: &String| {
        let typed = name.parse::<BlockName>().ok();
        let is_typed = |block: &BlockName| {
            typed.as_ref().is_some_and(|typed| typed.kind == block.kind && scope::matches(&typed.name, &block.name))
        };
        let is_bare = |block: &BlockName| USUAL_KINDS.contains(&block.kind) && scope::matches(name, &block.name);
        let found: Vec<_> = known.iter().filter(|block| is_typed(block) || is_bare(block)).cloned().collect();
        let hint = || wording::suggestion(name, known.iter().map(|block| block.name.as_str()));
        let unknown = || {
            Refusal::invalid(
                format!("nothing named {name:?} is {none_is}{}", hint()),
                "give an object, a collection or a material, or KIND:NAME",
            )
        };
        Some(found).filter(|found| !found.is_empty()).ok_or_else(unknown)
    };
    Ok(names
        .iter()
        .map(meant)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect())
}

/// Put objects, collections or materials beyond any agent, with all that they use and hold
#[derive(Deserialize, JsonSchema)]
pub struct Protect {
    /// Names or patterns, or KIND:NAME
    #[schemars(length(min = 1), extend("terminal" = "operand"))]
    names: Vec<String>,
}

impl Verb for Protect {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "protect")?;
        // What is to be protected may be new in the artist's window.
        let settled = crate::pipeline::hand_edits::settled_scene(&mut transaction);
        let scene = settled.or_else(|_| OnDisk::of(&transaction.project, &transaction.state))?.read()?;
        transaction
            .conclude(Event::Protected { blocks: resolve(&self.names, &scene.content.blocks(), "in the scene")? })
    }
}

/// Have the user lift a protection
#[derive(Deserialize, JsonSchema)]
pub struct Unprotect {
    /// Names or patterns, or KIND:NAME
    #[schemars(length(min = 1), extend("terminal" = "operand"))]
    names: Vec<String>,
}

impl Verb for Unprotect {
    type Data = Done;

    fn run(self, call: &Call) -> Result<Reply<Done>> {
        let mut transaction = Transaction::open(call, call.project()?, "unprotect")?;
        let blocks = resolve(&self.names, &Vec::from_iter(transaction.state.protected.clone()), "protected")?;
        let question = format!("Let agents change {} again?", wording::list(blocks.iter().map(BlockName::spoken)));
        call.consent.demand(&question, step("unprotect").operand("names", &self.names))?;
        transaction.conclude(Event::Unprotected { blocks })
    }
}
