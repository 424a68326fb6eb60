//! The system's own paths that a worker reads, beyond libraries.

use std::path::{Path, PathBuf};

/// Where a job worker opens the descriptors that it was handed.
const DESCRIPTORS: &str = "/dev/fd";
const PROCESSES: &str = "/proc";
/// DuckDB reads these to learn how many cores it may use.
const CORE_LIMITS: [&str; 2] = ["/proc/self/cgroup", "/sys/fs/cgroup"];

pub fn for_jobs() -> impl Iterator<Item = PathBuf> {
    [DESCRIPTORS].into_iter().chain(CORE_LIMITS).map(PathBuf::from)
}

/// What to grant a worker before it exists, so that it can later read `readable`.
///
/// A path such as `/proc/self` would mean the server if it were resolved now, so all of `/proc` stands in for those.
pub fn before_start(mut readable: Vec<PathBuf>) -> Vec<PathBuf> {
    readable.retain(|path| !path.starts_with(PROCESSES) && path != DESCRIPTORS);
    readable.extend(Path::new(PROCESSES).canonicalize());
    readable
}
