//! Work that runs in a Blender of its own: scripts and full renders.

pub mod confine;
pub mod exec;
mod inputs;
mod outputs;
pub mod render;
pub(crate) mod source;
