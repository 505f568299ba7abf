//! Facts from mesh buffers, and checks on evaluated world-space geometry.

mod checks;
mod layout;
mod mesh;
mod part;
mod shape;
mod space;
mod survey;
mod triangle;

pub use layout::{Body, Camera, Layout, Placement, Setting};
pub use mesh::{
    counts::{Mesh, counts, counts_of_all},
    deep::deep_counts,
};
pub use survey::Surveyor;
