//! A project's policy, roles, paths and files.

pub mod asset;
pub mod file;
pub mod path;
pub mod policy;
pub mod role;
