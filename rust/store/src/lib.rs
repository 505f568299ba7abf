//! What a project keeps on disk: its journal, its commits, and the way in which both change all at once or not at all.
//!
//! Each module uses only those before it: `disk`, `project`, `git`, `atomic_commit`, `journal`, `open`.

pub mod atomic_commit;
pub mod disk;
pub mod git;
pub mod journal;
pub mod open;
pub mod project;
pub mod threads;

pub use git::Repository;
pub use journal::Journal;
pub use project::Project;
