//! Everything in a project besides its scene: documents, outside assets, downloads and exports.

pub mod actions;
pub mod assets;
pub mod download;
pub mod export;
pub mod intake;
pub(crate) mod kinds;
pub mod listing;
mod made;
pub(crate) mod paths;
mod scan;
mod terms;
mod validators;
