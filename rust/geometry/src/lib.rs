//! Facts from mesh buffers, and checks on evaluated world-space geometry.

mod contact;
mod counts;
mod deep;
mod frame;
mod layout;
mod overlap;
mod part;
mod problems;
mod shape;
mod space;
mod support;
mod survey;
mod triangle;

pub use counts::{Mesh, counts, counts_of_all};
pub use deep::deep_counts;
pub use layout::{Body, Camera, Layout, Placement, Setting};
pub use survey::Surveyor;
