//! What every candidate is held to. No verb can reach these.

pub mod gate;
pub mod licences;
pub mod links;
pub mod validators;
