//! Verbs that only look.

pub mod check;
pub mod describe;
pub mod diff;
pub mod facts;
pub mod links;
pub mod log;
pub mod look;
pub mod selection;
pub mod status;
pub mod subject;
mod variants;
