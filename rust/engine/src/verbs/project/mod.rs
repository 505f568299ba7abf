//! Verbs that start a project, or change its terms.

pub mod init;
pub mod register;
pub mod upgrade;
