//! Running out of memory in a worker's Rust code, which would otherwise look like a crash.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

/// The exit status of a worker whose allocation failed.
pub const OUT_OF_MEMORY: i32 = 86;

static IS_WORKER: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: ExitOnOomAllocator = ExitOnOomAllocator;

struct ExitOnOomAllocator;

pub(super) fn exit_when_exhausted() {
    IS_WORKER.store(true, Ordering::Relaxed);
}

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && IS_WORKER.load(Ordering::Relaxed) {
        // SAFETY: `_exit` runs nothing that could allocate.
        unsafe { libc::_exit(OUT_OF_MEMORY) }
    }
    memory
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for ExitOnOomAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}

/// The bytes that a process holds and that no file backs, where the system says.
pub fn private_bytes(pid: super::Pid) -> Option<u64> {
    let pages = std::fs::read_to_string(format!("/proc/{}/statm", pid.as_raw_nonzero())).ok()?;
    let mut pages = pages.split(' ').skip(1).filter_map(|count| count.parse::<u64>().ok());
    Some(pages.next()?.saturating_sub(pages.next()?) * rustix::param::page_size() as u64)
}

/// When the machine runs out of memory, a worker is the process that can be replaced.
pub fn offer_to_kernel(pid: super::Pid) {
    let _ = std::fs::write(format!("/proc/{}/oom_score_adj", pid.as_raw_nonzero()), "1000");
}
