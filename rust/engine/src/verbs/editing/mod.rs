//! Verbs that change the scene, or say what a change may touch.

pub mod apply;
pub mod change;
pub mod hand_edits;
pub mod protect;
pub mod python;
pub mod sync;
