//! The verbs, by job. Each is one request type here and one line in the registry.

pub mod editing;
pub mod files;
pub mod history;
pub mod jobs;
pub mod machine;
pub mod plans;
pub mod project;
pub mod review;
pub mod seeing;
