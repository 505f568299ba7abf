//! What can be said of a scene: its facts, problems and differences.

pub mod animation;
pub mod diff;
pub mod expectation;
pub mod facts;
pub mod merge;
pub mod problem;
pub mod series;
pub mod structure;
