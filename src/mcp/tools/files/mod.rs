//! Reading, writing and searching the workspace's files.

mod read;
mod search;
mod write;

pub use read::ReadFile;
pub use search::RgSearch;
pub use write::WriteFile;
