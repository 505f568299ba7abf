//! Files from outside: what they are, where they came from, and which of them a scene uses.

pub mod kinds;
pub mod provenance;
pub mod scan;
pub mod source;
pub mod usage;
