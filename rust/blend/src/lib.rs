//! Reads .blend files through their own SDNA, and tells what they hold and how two of them differ.

mod animation;
mod attributes;
mod container;
mod content;
mod diff;
mod dna;
mod file;
mod files;
mod masks;
mod outline;
mod pairing;
mod plan;
mod properties;
mod relations;
mod view;
mod walk;
mod wording;

pub use container::{Error, block_boundaries, series_of};
pub use content::Content;
pub use diff::{diff, stored_differences};
