//! Verbs about this machine, and not about a project.

pub mod capabilities;
mod catalogue;
pub mod doctor;
pub mod hosts;
pub mod projects;
pub mod setup;
pub mod stop;
