//! Keeping the server's heap near the size of what it uses.
//!
//! glibc gives each thread an arena. Once it has seen a large block freed, it takes blocks of that size from the
//! arenas, and lets each keep twice as much unused. So a server that answers on many threads keeps its worst moment
//! in every one of them. [`keep_small`] fixes both limits, and gives back the holes when the server falls idle.

/// For the server only: a program that uses the library owns its allocator.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn keep_small() {
    glibc::fix_thresholds();
    let trimmer = std::thread::Builder::new().name("heap".into()).spawn(glibc::trim_when_idle);
    if let Err(error) = trimmer {
        tracing::warn!(%error, "the heap will not be trimmed");
    }
}

/// Other allocators give memory back by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn keep_small() {}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::thread::sleep;
    use std::time::Duration;

    /// A block of this size gets a mapping of its own, which ends when it is freed. The buffers that loading and
    /// indexing use over and over are smaller: at 1 MiB, they made ten times as many page faults.
    const MAPPED_BLOCK_BYTES: i32 = 4 << 20;
    /// An arena may keep this much unused at its end, where `malloc_trim` does not reach.
    const SPARE_BYTES: i32 = 4 << 20;
    const CHECK_INTERVAL: Duration = Duration::from_millis(500);
    /// A process that used less processor time than this in one interval is idle.
    const IDLE_CPU_TIME: Duration = Duration::from_millis(10);
    /// Less work than this leaves too little to give back.
    const WORK_BETWEEN_TRIMS: Duration = Duration::from_millis(100);

    pub fn fix_thresholds() {
        // SAFETY: these only set two of the allocator's limits.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);
            libc::mallopt(libc::M_TRIM_THRESHOLD, SPARE_BYTES);
        }
    }

    /// It goes by processor time, so that work outside any call, such as saving, counts too.
    pub fn trim_when_idle() {
        let mut at_last_trim = cpu_time();
        loop {
            let before = cpu_time();
            sleep(CHECK_INTERVAL);
            let now = cpu_time();
            if now - before < IDLE_CPU_TIME && now - at_last_trim > WORK_BETWEEN_TRIMS {
                // SAFETY: it only gives back pages that hold no allocation.
                unsafe { libc::malloc_trim(0) };
                at_last_trim = cpu_time();
            }
        }
    }

    /// Of all the threads of this process.
    fn cpu_time() -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only to `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}
