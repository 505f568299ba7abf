//! The engine: every verb, as one function that the CLI, MCP, HTTP and the panel all call.

mod blender;
mod call;
mod candidate;
mod disk;
mod documents;
pub mod edit;
pub mod files;
mod git;
mod hosts;
mod job;
mod journal;
mod landing;
mod ledger;
mod outside;
mod picture;
pub mod plans;
mod process;
mod project;
pub mod resend;
pub mod review;
mod scene;
pub mod scripts;
mod templates;
mod threads;
mod transaction;
mod trust;
pub mod verbs;

pub(crate) use call::reply;
pub use call::{Call, Done, Reply};
