//! The table of clients: where each keeps its servers, and what its entry needs.

use std::path::PathBuf;

use super::syntax::Syntax;
use crate::config::{Env, Folders, IS_MACOS, repository_of};

pub struct Client {
    pub name: &'static str,
    pub title: &'static str,
    /// The current place first, then earlier ones. `Places::expand` reads the start of each.
    pub(super) user_files: &'static [&'static str],
    pub(super) project_file: Option<&'static str>,
    /// Files where other guides put the entry, and which the client does not read.
    pub(super) unread_files: &'static [&'static str],
    /// A folder or a program that shows that it is installed.
    signs: &'static [&'static str],
    pub(super) skills: Option<&'static str>,
    pub(super) syntax: Syntax,
    pub(super) allows_comments: bool,
    pub(super) names_transport: bool,
    pub(super) forwarding: Forwarding,
    pub(super) root: RootRule,
    pub(super) timeout: Option<Timeout>,
    /// The longest reply that reaches its model whole, in characters.
    pub(super) output_cap: Option<usize>,
}

/// How a variable of the user's reaches the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Forwarding {
    Inherited,
    /// By its name in `env_vars`.
    Listed,
    /// As `${`, this, its name and `}`.
    Expanded(&'static str),
    Impossible,
}

/// How the server learns the project's folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RootRule {
    StartsThere,
    Placeholder,
    /// It has to stand in the entry.
    Written,
}

pub(super) const FOLDER_PLACEHOLDER: &str = "${workspaceFolder}";

pub(super) struct Timeout {
    pub key: &'static str,
    pub units_per_second: u64,
    pub usual_seconds: Option<u64>,
}

const USUAL: Client = Client {
    name: "",
    title: "",
    user_files: &[],
    project_file: None,
    unread_files: &[],
    signs: &[],
    skills: None,
    syntax: Syntax::Json("mcpServers"),
    allows_comments: false,
    names_transport: false,
    forwarding: Forwarding::Expanded("env:"),
    root: RootRule::Written,
    timeout: None,
    output_cap: None,
};

pub static CLIENTS: [Client; 9] = [
    Client {
        name: "claude-code",
        title: "Claude Code",
        user_files: &["CLAUDE_STATE/.claude.json"],
        project_file: Some(".mcp.json"),
        unread_files: &["CLAUDE/settings.json"],
        signs: &["CLAUDE", "claude"],
        skills: Some("CLAUDE/skills"),
        names_transport: true,
        forwarding: Forwarding::Inherited,
        root: RootRule::StartsThere,
        timeout: Some(Timeout { key: "timeout", units_per_second: 1000, usual_seconds: None }),
        output_cap: Some(50_000),
        ..USUAL
    },
    Client {
        name: "claude-desktop",
        title: "Claude Desktop",
        user_files: &["APP/Claude/claude_desktop_config.json"],
        signs: &["APP/Claude"],
        forwarding: Forwarding::Impossible,
        ..USUAL
    },
    Client {
        name: "codex",
        title: "Codex",
        user_files: &["CODEX/config.toml"],
        project_file: Some(".codex/config.toml"),
        signs: &["CODEX", "codex"],
        skills: Some("CODEX/skills"),
        syntax: Syntax::Toml,
        allows_comments: true,
        forwarding: Forwarding::Listed,
        root: RootRule::StartsThere,
        timeout: Some(Timeout { key: "tool_timeout_sec", units_per_second: 1, usual_seconds: Some(300) }),
        output_cap: Some(40_000),
        ..USUAL
    },
    Client {
        name: "cursor",
        title: "Cursor",
        user_files: &["~/.cursor/mcp.json"],
        project_file: Some(".cursor/mcp.json"),
        signs: &["~/.cursor", "cursor"],
        skills: Some("~/.cursor/skills"),
        names_transport: true,
        root: RootRule::Placeholder,
        ..USUAL
    },
    Client {
        name: "vscode",
        title: "VS Code",
        user_files: &["APP/Code/User/mcp.json"],
        project_file: Some(".vscode/mcp.json"),
        signs: &["APP/Code", "code"],
        skills: Some("~/.copilot/skills"),
        syntax: Syntax::Json("servers"),
        allows_comments: true,
        names_transport: true,
        root: RootRule::Placeholder,
        ..USUAL
    },
    Client {
        name: "gemini",
        title: "Gemini CLI",
        user_files: &["GEMINI/.gemini/settings.json"],
        project_file: Some(".gemini/settings.json"),
        unread_files: &["GEMINI/.gemini/mcp.json"],
        signs: &["GEMINI/.gemini", "gemini"],
        skills: Some("GEMINI/.gemini/skills"),
        allows_comments: true,
        forwarding: Forwarding::Expanded(""),
        root: RootRule::StartsThere,
        timeout: Some(Timeout { key: "timeout", units_per_second: 1000, usual_seconds: Some(600) }),
        output_cap: Some(40_000),
        ..USUAL
    },
    Client {
        name: "windsurf",
        title: "Windsurf",
        user_files: &["~/.config/devin/mcp_config.json", "~/.codeium/windsurf/mcp_config.json"],
        project_file: Some(".devin/mcp_config.json"),
        signs: &["~/.config/devin", "~/.codeium/windsurf", "windsurf"],
        skills: Some("~/.agents/skills"),
        ..USUAL
    },
    Client {
        name: "cline",
        title: "Cline",
        user_files: &[
            "~/.cline/data/settings/cline_mcp_settings.json",
            "APP/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ],
        signs: &["~/.cline", "APP/Code/User/globalStorage/saoudrizwan.claude-dev", "cline"],
        skills: Some("~/.cline/skills"),
        timeout: Some(Timeout { key: "timeout", units_per_second: 1, usual_seconds: Some(60) }),
        output_cap: Some(8000),
        ..USUAL
    },
    Client {
        name: "continue",
        title: "Continue",
        user_files: &["~/.continue/mcpServers/aleph.json"],
        project_file: Some(".continue/mcpServers/aleph.json"),
        signs: &["~/.continue"],
        forwarding: Forwarding::Impossible,
        ..USUAL
    },
];

/// The user's folders.
pub struct Places {
    pub env: Env,
    pub(super) home: PathBuf,
    pub(super) backups: PathBuf,
    /// The repository that the command runs in, or else its folder.
    pub(super) project: PathBuf,
    is_macos: bool,
}

impl Places {
    pub fn find(env: Env) -> Result<Self, String> {
        let Folders { home, state, .. } = Folders::find(&env);
        let (home, state) = home.zip(state).ok_or("HOME is not set, so the clients' files cannot be found.")?;
        let here = std::env::current_dir().unwrap_or_else(|_| home.clone());
        // A home folder can be a repository of dotfiles.
        let project =
            repository_of(&here).filter(|&repository| !home.starts_with(repository)).unwrap_or(&here).to_owned();
        Ok(Self { env, home, backups: state.join("backups"), project, is_macos: IS_MACOS })
    }

    pub(super) fn expand(&self, pattern: &str) -> PathBuf {
        let (start, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        let (variable, usual) = match start {
            "APP" if self.is_macos => ("", "Library/Application Support"),
            "APP" => ("XDG_CONFIG_HOME", ".config"),
            "CLAUDE" => ("CLAUDE_CONFIG_DIR", ".claude"),
            "CLAUDE_STATE" => ("CLAUDE_CONFIG_DIR", ""),
            "CODEX" => ("CODEX_HOME", ".codex"),
            "GEMINI" => ("GEMINI_CLI_HOME", ""),
            _ => ("", ""),
        };
        self.env.path(variable).unwrap_or_else(|| self.home.join(usual)).join(rest)
    }

    /// `None` in the home folder or above it.
    pub(super) fn narrow_project(&self) -> Option<&PathBuf> {
        Some(&self.project).filter(|&project| !self.home.canonicalize().is_ok_and(|home| home.starts_with(project)))
    }
}

impl Client {
    pub fn is_present(&self, places: &Places) -> bool {
        let is_there = |sign: &&str| match sign.starts_with(|c: char| c.is_ascii_lowercase()) {
            true => places.env.program(sign).is_some(),
            false => places.expand(sign).is_dir(),
        };
        self.signs.iter().any(is_there) || self.user_files(places).any(|file| file.exists())
    }

    pub(super) fn user_files(&self, places: &Places) -> impl Iterator<Item = PathBuf> {
        self.user_files.iter().map(|pattern| places.expand(pattern))
    }

    /// The first whose folder exists, or else the current one.
    pub(super) fn user_file(&self, places: &Places) -> PathBuf {
        let in_use = self.user_files(places).find(|file| file.parent().is_some_and(|folder| folder.is_dir()));
        in_use.unwrap_or_else(|| places.expand(self.user_files[0]))
    }

    pub(super) fn skill_file(&self, places: &Places) -> Option<PathBuf> {
        self.skills.map(|folder| places.expand(folder).join("aleph/SKILL.md"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_keeps_applications_files_in_its_library() {
        let places = Places::find(Env::of([("HOME", "/Users/a"), ("XDG_CONFIG_HOME", "/x")].into_iter())).unwrap();
        let places = Places { is_macos: true, ..places };
        let files: Vec<_> = CLIENTS.iter().map(|client| client.user_file(&places).display().to_string()).collect();
        assert_eq!(files[1], "/Users/a/Library/Application Support/Claude/claude_desktop_config.json");
        assert_eq!(files[2], "/Users/a/.codex/config.toml");
        assert_eq!(files[4], "/Users/a/Library/Application Support/Code/User/mcp.json");
    }
}
