//! Work that runs in a Blender of its own: scripts and full renders.

pub mod bake;
pub mod exec;
pub mod outputs;
pub mod render;
pub mod scripts;
pub mod trust;
