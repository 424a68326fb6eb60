//! The policy as a macOS Seatbelt profile.

use super::Policy;

fn profile(policy: &Policy) -> String {
    let mut profile = String::from("(version 1)(deny default)(allow file-read-metadata)");
    // Not every sysctl: one of them gives the environment of the user's other processes.
    profile += r#"(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os"))"#;
    for path in &policy.readable {
        let quoted = path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        profile += &format!("(allow file-read* file-map-executable (subpath \"{quoted}\"))");
    }
    profile
}

#[cfg(target_os = "macos")]
pub fn restrict(policy: &Policy) -> std::io::Result<()> {
    use std::ffi::{CString, c_char, c_int};

    unsafe extern "C" {
        fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    }
    let profile = CString::new(profile(policy))?;
    let mut message = std::ptr::null_mut();
    // SAFETY: both pointers are valid for the call.
    match unsafe { sandbox_init(profile.as_ptr(), 0, &raw mut message) } {
        0 => Ok(()),
        _ => Err(std::io::Error::other("Seatbelt refused the profile; it cannot start inside another sandbox")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_inside_their_quotes() {
        let profile = profile(&Policy { readable: vec![r#"/a\"))(allow default"#.into()], max_memory: 1 });
        assert!(profile.starts_with("(version 1)(deny default)"));
        assert!(profile.ends_with(r#"(subpath "/a\\\"))(allow default"))"#));
    }
}
