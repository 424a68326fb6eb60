//! The names that mark a file as holding credentials.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Patterns for the end of a path, each from the start of a file's or a folder's name.
const CREDENTIALS: &[&str] = &[
    // Environment files
    r"\.env([._-][^/]*)?|[^/]+\.env|\.envrc|\.dev\.vars|proc/.+/environ",
    // Private keys and their stores
    r"id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)?|ssh_host_[^/]+_key|\.ssh/[^/]+|\.gnupg/.+",
    r"[^/]+\.(key|pem|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx)",
    // Logins
    r"[._]netrc|\.authinfo|\.git-credentials|\.pgpass|\.my\.cnf|\.htpasswd|\.npmrc|\.pypirc|\.vault-token",
    r"\.dockercfg|\.docker/config\.json|\.kube/config|kubeconfig|\.s3cfg|\.boto|\.config/gh/hosts\.yml",
    r"\.?credentials|\.?(credentials|secrets)\.(json|toml|ya?ml|ini)|\.codex/auth\.json",
    r"(application_default_credentials|oauth_creds|client_secret[^/]*|service[_-]?account([_-]?key)?)\.json",
];
/// A backup or a compressed copy holds the same.
const COPY_SUFFIX: &str = r"(~|\.(bak|backup|old|orig|save|gz|bz2|xz|zst))*";

/// Those of the above that are meant to be shared.
const PUBLIC: &[&str] = &[
    r"[^/]*[._-](example|sample|template|tmpl|tpl|dist|defaults|schema)(\.local)?",
    r"([^/]*[._-])?(example|sample|template)\.env",
    r"[^/]*\.pub|([^/]*[._-])?(pub|public)([_-]?key)?\.(pem|key)",
    r"([^/]*[._-])?(ca|cacert|certs?|certificates?|crt|csr|chain|fullchain|ca-bundle)\.pem",
    r"\.ssh/(config|known_hosts|authorized_keys)",
];

fn matcher(patterns: &[&str]) -> Regex {
    let pattern = format!("(^|/)({}){COPY_SUFFIX}$", patterns.join("|"));
    RegexBuilder::new(&pattern).case_insensitive(true).unicode(false).build().expect("a constant")
}

pub fn marks_credentials(path: &Path) -> bool {
    static IS_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| matcher(CREDENTIALS));
    static IS_PUBLIC: LazyLock<Regex> = LazyLock::new(|| matcher(PUBLIC));
    let path = path.as_os_str().as_encoded_bytes();
    IS_CREDENTIAL.is_match(path) && !IS_PUBLIC.is_match(path)
}
