//! The problems of a scene that has been laid out.

pub mod contact;
pub mod frame;
pub mod overlap;
pub mod problems;
pub mod support;
