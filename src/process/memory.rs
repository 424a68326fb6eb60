//! A worker's memory: measuring it, and giving a failed allocation an exit status, so that it is not taken for a crash.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::param::page_size;

use super::Pid;

/// The exit status of a worker whose allocation failed.
pub const OUT_OF_MEMORY: i32 = 86;

/// The highest `oom_score_adj`.
const KILL_FIRST: &str = "1000";

static IS_WORKER: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: ExitOnOomAllocator = ExitOnOomAllocator;

struct ExitOnOomAllocator;

pub(super) fn exit_when_exhausted() {
    IS_WORKER.store(true, Ordering::Relaxed);
}

fn exit_if_null(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_WORKER.load(Ordering::Relaxed) {
        // SAFETY: `_exit` runs nothing that could allocate.
        unsafe { libc::_exit(OUT_OF_MEMORY) }
    }
    memory
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for ExitOnOomAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        exit_if_null(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

/// The bytes that a process holds and that no file backs, where the system says.
pub fn private_bytes(pid: Pid) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{}/statm", pid.as_raw_nonzero())).ok()?;
    // The first count is the size of the address space.
    let mut pages = counts.split(' ').skip(1).filter_map(|count| count.parse::<u64>().ok());
    let resident = pages.next()?;
    let backed_by_files = pages.next()?;
    Some(resident.saturating_sub(backed_by_files) * page_size() as u64)
}

/// When the machine runs out of memory, a worker is the process that can be replaced.
pub fn offer_to_kernel(pid: Pid) {
    let _ = fs::write(format!("/proc/{}/oom_score_adj", pid.as_raw_nonzero()), KILL_FIRST);
}
