//! The messages between the engine and Blender, the local socket that carries them, and progress records.

mod address;
mod client;
pub mod frame;
pub mod frames;
pub mod message;
pub mod numbered;
pub mod progress;
mod server;

pub use address::{Address, BlenderKind};
pub use client::Client;
pub use message::{Absent, Arrival, Captured, Delivered, Greeting, Request, Source, version_of};
pub use progress::{Progress, Record};
pub use server::{Conversation, Server};

/// Both ends must be of one build.
pub const BUILD: &str = env!("BLENDGATE_BUILD");
