//! The layers of a .blend file, from its compression down to the fields of one struct.

pub mod container;
pub mod dna;
pub mod file;
pub mod frames;
pub mod skeleton;
pub mod storage;
pub mod view;
