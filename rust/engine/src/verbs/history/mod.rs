//! Going back, and joining lines of work.

pub mod git;
pub mod merge;
pub mod revert;
pub mod undo;
