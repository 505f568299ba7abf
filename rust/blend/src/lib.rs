//! Reads .blend files through their own SDNA, and tells what they hold and how two of them differ.

mod content;
mod diff;
mod external;
mod format;
mod locks;
mod merge;
mod names;

pub use content::Content;
pub use diff::{compare, describe, diff, listing, parcel};
pub use external::{Links, Reference, Relinking, Skeleton};
pub use format::{
    container::{Error, series_of},
    storage::{Storage, piece_boundaries},
};
pub use locks::broken_locks;
pub use merge::{Merged, Unmerged, can_merge, merge};
