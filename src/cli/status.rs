//! The exit statuses.

pub const SUCCESS: i32 = 0;
/// The work began, and failed.
pub const FAILED: i32 = 1;
pub const COULD_NOT_BEGIN: i32 = 2;

/// As a shell reports a program that the signal ended.
pub fn of_signal(signal: i32) -> i32 {
    128 + signal
}
