//! Every variable that Aleph reads, for `--help`, the installer and the doctor.

/// Each name with its flag or its meaning.
pub const OWN: &[(&str, &str)] = &[
    ("ALEPH_WORKSPACE_ROOT", "--workspace-root"),
    ("ALEPH_ACTION_POLICY", "--action-policy"),
    ("ALEPH_CONTEXT_POLICY", "--context-policy"),
    ("ALEPH_TOOL_DOCS", "--tool-docs"),
    ("ALEPH_MAX_TOOL_RESPONSE_CHARS", "--max-output"),
    ("ALEPH_ALLOW_UNCONFINED_CELLS", "--allow-unconfined-cells"),
    ("ALEPH_CACHE_SIZE", "--cache-size"),
    ("ALEPH_LOG", "Diagnostics on stderr, without data or keys: off, error, warn, info, debug or trace"),
    ("ALEPH_CHECKPOINT", "How variables are kept safe between cells: fork or copy"),
    ("ALEPH_HTTP_TOKEN", "The bearer token for --http"),
    ("ALEPH_REMOTE_TOOL_TIMEOUT", "Seconds for a call to a remote server [default: 120]"),
    ("ALEPH_MAX_RECIPE_CONCURRENCY", "Sub-queries of one recipe step under way at once [default: 10]"),
    ("ALEPH_SUB_QUERY_BACKEND", "--sub-query-backend"),
    ("ALEPH_SUB_QUERY_TIMEOUT", "--sub-query-timeout"),
    ("ALEPH_SUB_QUERY_CONCURRENCY", "Calls under way at once [default: 16 for an API, 4 for a CLI]"),
    ("ALEPH_SUB_QUERY_URL", "The api backend's base URL"),
    ("ALEPH_SUB_QUERY_API_KEY", "Its key"),
    ("ALEPH_SUB_QUERY_MODEL", "--sub-query-api-model"),
    ("ALEPH_SUB_QUERY_MAX_TOKENS", "Its limit on a reply [default: 8192]"),
    ("ALEPH_SUB_QUERY_VALIDATION_REGEX", "What every reply without a schema must match"),
    ("ALEPH_SUB_QUERY_MAX_RETRIES", "How often a reply that does not fit is asked for again"),
    ("ALEPH_SUB_QUERY_RETRY_PROMPT", "What is added to the prompt then"),
    ("ALEPH_SUB_QUERY_CLAUDE_MODEL", "--sub-query-claude-model"),
    ("ALEPH_SUB_QUERY_CLAUDE_EFFORT", "--sub-query-claude-effort"),
    ("ALEPH_SUB_QUERY_CODEX_MODEL", "--sub-query-codex-model"),
    ("ALEPH_SUB_QUERY_CODEX_REASONING_EFFORT", "--sub-query-codex-reasoning-effort"),
    ("ALEPH_SUB_QUERY_CODEX_PROFILE", "--sub-query-codex-profile"),
    ("ALEPH_SUB_QUERY_SHARE_SESSION", "--sub-query-share-session"),
    ("ALEPH_SUB_QUERY_HTTP_HOST", "Where the shared session listens [default: 127.0.0.1]"),
    ("ALEPH_SUB_QUERY_HTTP_PORT", "Its port [default: a free one]"),
    ("ALEPH_SUB_QUERY_HTTP_PATH", "Its path [default: /mcp]"),
    ("ALEPH_SUB_QUERY_MCP_SERVER_NAME", "Its name for the sub-agent [default: aleph_shared]"),
    ("ALEPH_PROVIDER", "The loop's --provider"),
    ("ALEPH_MODEL", "The loop's --model"),
    ("ALEPH_SUB_MODEL", "The loop's --sub-model"),
    ("ALEPH_API_KEY", "The loop's --api-key"),
    ("ALEPH_BASE_URL", "The loop's --base-url"),
    ("ALEPH_MAX_ITERATIONS", "The loop's --max-iterations"),
    ("ALEPH_MAX_DEPTH", "The loop's --max-depth"),
    ("ALEPH_MAX_TOKENS", "The loop's --max-tokens"),
    ("ALEPH_MAX_WALL_TIME", "The loop's --max-wall-time"),
    ("ALEPH_MAX_SUB_QUERIES", "--max-sub-queries, of the server and of the loop"),
    ("ALEPH_ENABLE_CACHING", "false is the loop's --no-cache"),
    ("ALEPH_LOG_TRAJECTORY", "false is the loop's --no-trajectory"),
    ("ALEPH_UNRESTRICTED_SANDBOX", "The loop's --unrestricted"),
    ("ALEPH_OUTPUT_FEEDBACK", "What the loop's model sees of a cell: full or metadata"),
    ("ALEPH_CLI_BACKEND", "The cli provider's program"),
    ("ALEPH_CLI_TIMEOUT", "Its seconds for one call"),
    ("ALEPH_LLAMACPP_URL", "The llamacpp provider's server [default: http://127.0.0.1:8080]"),
    ("LLAMA_API_KEY", "Its key, if it has one"),
    ("ALEPH_LLAMACPP_MODEL", "Its model"),
    ("ALEPH_LLAMACPP_CTX", "Its window, in tokens [default: 8192]"),
];

/// Each key with the variable that says where it goes; one is never forwarded without the other.
pub const OF_VENDORS: &[(&str, &str)] = &[
    ("OPENAI_API_KEY", "A key that goes only to OpenAI or OPENAI_BASE_URL"),
    ("OPENAI_BASE_URL", "An OpenAI-compatible server"),
    ("OPENAI_ORG_ID", "The organization for that key"),
    ("ANTHROPIC_API_KEY", "The key of the anthropic provider and the claude CLI"),
    ("ANTHROPIC_BASE_URL", "Where that goes"),
    ("GEMINI_API_KEY", "The key of the gemini CLI"),
    ("GOOGLE_GEMINI_BASE_URL", "Where that goes"),
    ("MIMO_API_KEY", "A key that brings Xiaomi MiMo's URL and model, and goes only there or to OPENAI_BASE_URL"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    OWN.iter().chain(OF_VENDORS).map(|&(name, _)| name)
}

pub fn help() -> String {
    let mut help = String::from("Variables:");
    for (name, meaning) in OWN.iter().chain(OF_VENDORS) {
        help += &format!("\n  {name:<40}{meaning}");
    }
    help
}
