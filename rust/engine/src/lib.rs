//! The engine: every verb, and the one pipeline through which they write. The CLI, MCP and HTTP read its registry.

mod assets;
mod blender;
mod call;
mod pipeline;
mod project;
pub mod registry;
mod review;
pub mod text;
pub mod verbs;

pub use blender::{sandbox, window::attend};
pub(crate) use call::reply;
pub use call::{Call, Done, Reply};
pub use pipeline::resend::Unanswered;
