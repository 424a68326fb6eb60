//! The policy as a macOS Seatbelt profile.

use std::path::PathBuf;

use super::{CommandPolicy, Policy};

const DNS_SOCKET: &str = "/private/var/run/mDNSResponder";

fn allow(operations: &str, paths: &[PathBuf]) -> String {
    rules(&format!("allow {operations}"), "subpath", paths)
}

fn rules(verdict: &str, filter: &str, paths: &[PathBuf]) -> String {
    let quoted = |path: &PathBuf| path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    paths.iter().map(|path| format!("({verdict} ({filter} \"{}\"))", quoted(path))).collect()
}

/// Of two rules that apply, the later wins.
pub fn command_profile(policy: &CommandPolicy) -> String {
    let mut profile = String::from("(version 1)(allow default)");
    if let Some(grants) = &policy.files {
        profile += r#"(deny file-read-data file-write*)(allow file-read-data (literal "/") (subpath "/dev/fd"))"#;
        profile += &allow("file-read-data", &grants.readable);
        profile += &allow("file-read-data file-write*", &grants.writable);
        profile += &rules("deny file-write*", "subpath", &grants.read_only);
        profile += &rules("deny file-write-unlink", "literal", &grants.pinned);
        profile += "(deny network-outbound (remote unix-socket))";
        profile += &allow("network-outbound", &grants.writable);
        profile += &allow("network-outbound", &[DNS_SOCKET.into()]);
    }
    if policy.deny_network {
        profile += "(deny network* (remote ip))(deny network* (local ip))";
    }
    profile
}

fn profile(policy: &Policy) -> String {
    let mut profile = String::from("(version 1)(deny default)(allow file-read-metadata)");
    // Not every sysctl: one of them gives the environment of the user's other processes.
    profile += r#"(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os"))"#;
    profile + &allow("file-read* file-map-executable", &policy.readable)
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
    use crate::confine::Grants;

    #[test]
    fn a_command_gets_its_grants_after_the_denial() {
        let grants = Grants {
            readable: vec!["/usr".into()],
            writable: vec!["/ws".into()],
            read_only: vec!["/ws/.git/hooks".into()],
            ..Default::default()
        };
        let profile = command_profile(&CommandPolicy { files: Some(grants), deny_network: true, workspace: None });
        let rules = [
            "(deny file-read-data file-write*)",
            r#"data (subpath "/usr")"#,
            r#"write* (subpath "/ws")"#,
            r#"(deny file-write* (subpath "/ws/.git/hooks"))"#,
            "(remote ip)",
        ];
        assert!(rules.map(|rule| profile.find(rule).unwrap()).is_sorted());
    }

    #[test]
    fn paths_stay_inside_their_quotes() {
        let profile =
            profile(&Policy { readable: vec![r#"/a\"))(allow default"#.into()], named: Vec::new(), max_memory: 1 });
        assert!(profile.starts_with("(version 1)(deny default)"));
        assert!(profile.ends_with(r#"(subpath "/a\\\"))(allow default"))"#));
    }
}
