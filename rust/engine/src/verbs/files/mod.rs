//! Verbs on the project's other files.

pub mod assets;
pub mod download;
pub mod export;
pub mod file;
pub mod intake;
pub mod listing;
pub mod pack;
pub mod scenes;
