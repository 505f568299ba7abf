//! One entry of the registry, and how it is called.

use std::path::Path;

use model::{
    Result, input,
    role::{Act, Role},
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Call, Reply, text::Text};

/// A request. Its doc comment is the verb's summary, and its fields are the verb's arguments in every interface.
pub trait Verb: DeserializeOwned + JsonSchema {
    type Data: Serialize + Text + Send + 'static;

    fn run(self, call: &Call) -> Result<Reply<Self::Data>>;
}

/// Any verb's data.
pub struct Answer(Box<dyn Data>);

trait Data: Text + Send {
    fn json(&self) -> Value;
}

impl<T: Serialize + Text + Send> Data for T {
    fn json(&self) -> Value {
        json!(self)
    }
}

impl Answer {
    pub fn wrap<T: Serialize + Text + Send + 'static>(reply: Reply<T>) -> Reply<Self> {
        Reply { data: Self(Box::new(reply.data)), instruction: reply.instruction }
    }
}

impl Serialize for Answer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.0.json().serialize(serializer)
    }
}

impl Text for Answer {
    fn lines(&self) -> Vec<String> {
        self.0.lines()
    }

    fn text_for_agent(&self) -> String {
        self.0.text_for_agent()
    }

    fn for_agent(&self) -> Option<Value> {
        self.0.for_agent()
    }

    fn pictures(&self) -> Vec<&[u8]> {
        self.0.pictures()
    }

    fn new_project(&self) -> Option<&Path> {
        self.0.new_project()
    }
}

/// How a terminal gives the request.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Arguments,
    /// Whole, as JSON.
    Payload,
    /// It does not: the entry is for agents.
    None,
}

pub struct Registered {
    /// As it is typed, such as `file write`.
    pub name: &'static str,
    /// Any one of these lets a role call it. With none, every role may.
    pub acts: &'static [Act],
    /// Its MCP tool and action. The action is empty in a tool that does one thing.
    pub tool: Option<(&'static str, &'static str)>,
    pub form: Form,
    /// JSON with the fields that an agent's call has unless it gives them.
    pub agents_defaults: &'static str,
    /// With the hints for a terminal.
    pub schema: fn() -> Value,
    pub(super) run: fn(&Call, Value) -> Result<Reply<Answer>>,
}

pub(super) const fn verb<V: Verb>(name: &'static str, acts: &'static [Act]) -> Registered {
    custom(name, acts, input::hinted_schema::<V>, |call, request| {
        input::read::<V>(request, "the call")?.run(call).map(Answer::wrap)
    })
}

/// For a verb whose request is no type of its own.
pub(super) const fn custom(
    name: &'static str,
    acts: &'static [Act],
    schema: fn() -> Value,
    run: fn(&Call, Value) -> Result<Reply<Answer>>,
) -> Registered {
    Registered { name, acts, tool: None, form: Form::Arguments, agents_defaults: "{}", schema, run }
}

impl Registered {
    pub(super) const fn tool(self, tool: &'static str, action: &'static str) -> Self {
        Self { tool: Some((tool, action)), ..self }
    }

    pub(super) const fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub(super) const fn for_agents(self, agents_defaults: &'static str) -> Self {
        Self { agents_defaults, ..self }
    }

    pub fn summary(&self) -> String {
        (self.schema)()["description"].as_str().unwrap_or_default().trim_end_matches('.').into()
    }

    pub fn is_open_to(&self, role: Role) -> bool {
        self.acts.is_empty() || self.acts.iter().any(|act| role.may(*act))
    }

    pub fn call(&self, call: &Call, request: Value) -> Result<Reply<Answer>> {
        self.acts.first().filter(|_| !self.is_open_to(call.role)).map(|act| call.role.permit(*act)).transpose()?;
        let Some(file) = call.file.as_ref().map(|file| file.to_string_lossy()) else {
            return (self.run)(call, request);
        };
        match (self.run)(call, request) {
            Ok(reply) => Ok(Reply { instruction: reply.instruction.for_file(&file), ..reply }),
            Err(refusal) => Err(model::Refusal { instruction: refusal.instruction.for_file(&file), ..refusal }),
        }
    }
}
