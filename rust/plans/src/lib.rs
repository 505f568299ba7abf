//! Plans: a large build as checked steps, the database that keeps them, and the policy on an agent's shell commands.

pub mod database;
pub mod shell;
pub mod steps;
