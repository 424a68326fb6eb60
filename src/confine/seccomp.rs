//! The system calls that computing needs. Every other one fails with `EPERM`.
//!
//! So there are no sockets, programs, signals, new process groups, io_uring or changes to files,
//! and a call that a future kernel adds is refused too.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

#[rustfmt::skip]
const ALWAYS: &[c_long] = &[
    // Descriptors that are already open.
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_recvmsg, SYS_recvfrom, SYS_sendmsg,
    SYS_lseek, SYS_close, SYS_dup, SYS_dup3, SYS_ppoll, SYS_pselect6, SYS_getdents64,
    // Facts about paths.
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getcwd,
    // Memory.
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_membarrier,
    // Threads, time and the process's own signals.
    SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep, SYS_times,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_wait4, SYS_exit, SYS_exit_group,
    // Facts about the process and the machine.
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrusage,
    SYS_getcpu, SYS_getrandom, SYS_uname, SYS_sysinfo,
];

#[cfg(target_arch = "x86_64")]
const ALWAYS_ON_THIS_ARCH: &[c_long] =
    &[SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_poll, SYS_select, SYS_dup2, SYS_time];
#[cfg(not(target_arch = "x86_64"))]
const ALWAYS_ON_THIS_ARCH: &[c_long] = &[];

/// These take their flags behind a pointer. On `ENOSYS`, libc uses older calls that can be checked.
const UNCHECKABLE: [c_long; 2] = [SYS_clone3, SYS_openat2];

/// On x86-64, each call has a second number with this bit set.
const X32_ABI: c_long = 0x4000_0000;

pub fn restrict() -> Result<(), seccompiler::Error> {
    let mut allowed = unconditional(&[ALWAYS, ALWAYS_ON_THIS_ARCH, &UNCHECKABLE].concat());
    allowed.extend(conditional()?);
    install(unconditional(&UNCHECKABLE), SeccompAction::Errno(ENOSYS as u32), SeccompAction::Allow)?;
    install(allowed, SeccompAction::Allow, SeccompAction::Errno(EPERM as u32))
}

/// For a command: every socket but a Unix one fails, and so does io_uring, which can make sockets.
pub fn without_network() -> Result<BpfProgram, BackendError> {
    let mut refused = Rules::new();
    for abi in [0, X32_ABI] {
        let not_unix = rule(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, AF_UNIX as u64)?;
        refused.insert(abi | SYS_socket, vec![not_unix]);
        refused.insert(abi | SYS_io_uring_setup, Vec::new());
    }
    compile(refused, SeccompAction::Errno(ENETDOWN as u32), SeccompAction::Allow)
}

fn unconditional(calls: &[c_long]) -> Rules {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn conditional() -> Result<Rules, BackendError> {
    let writing = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC | O_APPEND;
    let namespaces =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    let descriptor_flags = [F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD, F_DUPFD_CLOEXEC];
    Ok(Rules::from([
        (SYS_openat, vec![without(2, writing)?]),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, vec![without(1, writing)?]),
        // The memory limit counts neither shared anonymous maps nor stacks.
        (SYS_mmap, vec![without(3, MAP_SHARED | MAP_GROWSDOWN)?, without(3, MAP_ANONYMOUS | MAP_GROWSDOWN)?]),
        // Threads and checkpoints. The server ends processes that it did not ask for.
        (SYS_clone, vec![without(0, namespaces)?]),
        (SYS_fcntl, one_of(1, &descriptor_flags.map(|command| command as u64))?),
        (SYS_ioctl, one_of(1, &[TCGETS as _, FIOCLEX as _, FIONCLEX as _])?),
        // Reading a limit, not setting one.
        (SYS_prlimit64, vec![rule(2, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0)?]),
    ]))
}

/// `argument` is a position, from 0.
fn rule(argument: u8, width: SeccompCmpArgLen, test: SeccompCmpOp, value: u64) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(vec![SeccompCondition::new(argument, width, test, value)?])
}

/// The argument has none of these bits.
fn without(argument: u8, bits: c_int) -> Result<SeccompRule, BackendError> {
    rule(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(bits as u64), 0)
}

fn one_of(argument: u8, values: &[u64]) -> Result<Vec<SeccompRule>, BackendError> {
    values.iter().map(|&value| rule(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)).collect()
}

fn compile(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, otherwise, on_match, ARCH.try_into()?)?.try_into()
}

fn install(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) -> Result<(), seccompiler::Error> {
    seccompiler::apply_filter(&compile(rules, on_match, otherwise)?)
}
