//! Requirements, the rounds that judge them, and graders' reports.

pub mod report;
pub mod requirement;
pub mod round;
