//! Where MCP is served over HTTP: for clients ([`HttpSettings`]), and for sub-agents ([`ShareSettings`]).

use std::net::Ipv6Addr;

use reqwest::Url;

use super::values::ValueError;
use super::{ConfigError, Env, Flags, Secret};

const LOOPBACK: &str = "127.0.0.1";
const ANY_FREE_PORT: u16 = 0;

#[derive(Clone, Debug)]
pub struct Address {
    /// A name or a number; IPv6 in brackets.
    pub host: String,
    /// 0 is any free one.
    pub port: u16,
}

#[derive(Clone, Debug)]
pub struct HttpSettings {
    pub address: Address,
    pub other_hosts: Vec<String>,
    pub token: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct ShareSettings {
    pub address: Address,
    pub path: String,
    pub server_name: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, ValueError> {
        let (host, port) = match text.trim().rsplit_once(':') {
            None => (LOOPBACK, text),
            Some(("", port)) => (LOOPBACK, port),
            Some(both) => both,
        };
        match (parse_host(host), parse_port(port)) {
            (Ok(host), Ok(port)) => Ok(Self { host, port }),
            _ => Err(ValueError::Address),
        }
    }
}

fn parse_host(text: &str) -> Result<String, ValueError> {
    let text = text.trim();
    let host = match text.parse::<Ipv6Addr>() {
        Ok(number) => format!("[{number}]"),
        Err(_) => text.to_owned(),
    };
    match Url::parse(&format!("http://{host}")) {
        Ok(url) if url.host_str() == Some(&host.to_lowercase()) => Ok(host),
        _ => Err(ValueError::Host),
    }
}

fn parse_port(text: &str) -> Result<u16, ValueError> {
    text.trim().parse().map_err(|_| ValueError::Port)
}

fn parse_server_name(text: &str) -> Result<String, ValueError> {
    let name = text.trim();
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(ValueError::ServerName);
    }
    Ok(name.to_owned())
}

impl HttpSettings {
    pub(super) fn resolve(flags: &Flags, env: &Env) -> Result<Option<Self>, ConfigError> {
        let Some(address) = flags.http.clone() else { return Ok(None) };
        let token = env.text("ALEPH_HTTP_TOKEN").map(str::trim);
        if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(ConfigError::HttpToken);
        }
        Ok(Some(Self {
            address,
            other_hosts: flags.http_allow_host.clone(),
            token: token.map(|token| Secret(token.into())),
        }))
    }
}

impl Default for ShareSettings {
    fn default() -> Self {
        let address = Address { host: LOOPBACK.into(), port: ANY_FREE_PORT };
        Self { address, path: "/mcp".into(), server_name: "aleph_shared".into() }
    }
}

impl ShareSettings {
    pub(super) fn resolve(env: &Env) -> Result<Self, ConfigError> {
        let default = Self::default();
        let host = env.parsed("ALEPH_SUB_QUERY_HTTP_HOST", parse_host)?.unwrap_or(default.address.host);
        let port = env.parsed("ALEPH_SUB_QUERY_HTTP_PORT", parse_port)?.unwrap_or(default.address.port);
        let path = env.text("ALEPH_SUB_QUERY_HTTP_PATH").map_or(default.path, |path| path.trim().to_owned());
        let server_name = env.parsed("ALEPH_SUB_QUERY_MCP_SERVER_NAME", parse_server_name)?;
        Ok(Self { address: Address { host, port }, path, server_name: server_name.unwrap_or(default.server_name) })
    }
}
