//! One module for each verb, or for a few that belong together.

pub mod apply;
pub mod capabilities;
pub mod change;
pub mod diff;
pub mod doctor;
pub mod finish;
pub mod init;
pub mod log;
pub mod look;
pub mod observe;
pub mod outside;
pub mod register;
pub mod report;
pub mod revert;
pub mod setup;
pub mod status;
pub mod stop;
pub mod upgrade;
pub mod verify;
