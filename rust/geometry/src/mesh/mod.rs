//! What one mesh is made of, and its defects.

pub mod counts;
pub mod deep;
