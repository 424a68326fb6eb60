//! The table of clients: where each keeps its servers, and what its entry needs.

use std::path::PathBuf;

use super::places::Places;
use super::syntax::Syntax;

pub struct Client {
    pub name: &'static str,
    pub title: &'static str,
    /// The current place first, then earlier ones. `Places::expand` reads the start of each.
    pub(super) user_files: &'static [&'static str],
    pub(super) project_file: Option<&'static str>,
    /// Files where other guides put the entry, and which the client does not read.
    pub(super) unread_files: &'static [&'static str],
    /// Any of these folders, or this program on the `PATH`, shows that it is installed.
    folders: &'static [&'static str],
    program: Option<&'static str>,
    pub(super) skills: Option<&'static str>,
    pub(super) syntax: Syntax,
    pub(super) allows_comments: bool,
    /// Whether an entry needs `"type": "stdio"`.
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

/// The key of an entry that limits one call.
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
    folders: &[],
    program: None,
    skills: None,
    syntax: Syntax::USUAL,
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
        folders: &["CLAUDE"],
        program: Some("claude"),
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
        folders: &["APP/Claude"],
        forwarding: Forwarding::Impossible,
        ..USUAL
    },
    Client {
        name: "codex",
        title: "Codex",
        user_files: &["CODEX/config.toml"],
        project_file: Some(".codex/config.toml"),
        folders: &["CODEX"],
        program: Some("codex"),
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
        folders: &["~/.cursor"],
        program: Some("cursor"),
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
        folders: &["APP/Code"],
        program: Some("code"),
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
        folders: &["GEMINI/.gemini"],
        program: Some("gemini"),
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
        folders: &["~/.config/devin", "~/.codeium/windsurf"],
        program: Some("windsurf"),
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
        folders: &["~/.cline", "APP/Code/User/globalStorage/saoudrizwan.claude-dev"],
        program: Some("cline"),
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
        folders: &["~/.continue"],
        forwarding: Forwarding::Impossible,
        ..USUAL
    },
];

pub(super) fn client_names() -> String {
    CLIENTS.each_ref().map(|client| client.name).join(", ")
}

impl Client {
    pub fn named(name: &str) -> Option<&'static Self> {
        CLIENTS.iter().find(|client| client.name == name)
    }

    pub fn is_present(&self, places: &Places) -> bool {
        self.folders.iter().any(|folder| places.expand(folder).is_dir())
            || self.program.is_some_and(|program| places.env.program(program).is_some())
            || self.user_files(places).any(|file| file.exists())
    }

    pub(super) fn install_command(&self, in_project: bool) -> String {
        format!("aleph install {}{}", self.name, if in_project { " --project" } else { "" })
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
