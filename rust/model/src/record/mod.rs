//! The record: what has happened in a project, what that adds up to, and what may happen next.

pub mod change;
pub mod entry;
pub mod event;
pub mod file_state;
pub mod next;
mod rules;
pub mod state;
