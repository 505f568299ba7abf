//! Verbs that decide "done".

pub mod finish;
pub mod grade;
pub mod report;
pub mod seal;
pub mod verdict;
pub mod verify;
