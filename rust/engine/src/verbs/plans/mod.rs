//! Plans, for any folder. Their rules are in the `plans` crate; here is what ties them to a project.

pub mod access;
pub mod checks;
pub mod hook;
pub mod plan;
