//! The MCP servers in the user's own Claude Code, Codex and opencode settings. Those that belong
//! to a project are never read.

use std::collections::BTreeMap;

use kapell_sandbox::Host;
use serde_json::Value;

use crate::files::read_json;
use crate::json::{entries, expand, list, pairs, text, word};
use crate::service::{Headers, lower_case};
use crate::{Cause, Failure, Settings, claude, codex, opencode};

pub enum Server {
    Program { words: Vec<String>, env: Vec<(String, String)> },
    Address { url: String, headers: Headers },
}

/// By name. Settings that cannot be read are left to their own back end to report.
pub fn known(host: &Host) -> BTreeMap<String, Server> {
    let mut of_claude = read_json(&claude::state_file(host)).unwrap_or_default();
    expand(&mut of_claude, "${", &|name| {
        let (name, default) = name.split_once(":-").unwrap_or((name, ""));
        host.var(name).unwrap_or(default).to_owned()
    });
    let of_codex = codex::config(host).unwrap_or_default();
    let of_opencode = opencode::config(host).unwrap_or_default();
    // A later one wins.
    let tables = [&of_opencode["mcp"], &of_codex["mcp_servers"], &of_claude["mcpServers"]];
    let servers = tables.into_iter().flat_map(entries);
    servers.filter_map(|(name, entry)| Some((name.clone(), server(entry, host)?))).collect()
}

pub fn allowed(settings: &Settings) -> Result<Vec<(String, Server)>, Failure> {
    let mut names = settings.choices.mcp.clone();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    names.sort();
    names.dedup();
    let mut known = known(&settings.host);
    let taken = names.into_iter().map(|name| match known.remove(&name) {
        Some(server) => Ok((name, server)),
        None => Err(Failure::new(
            Cause::Setup,
            format!(
                "`mcp` allows `{name}`, which is not in your own Claude Code, Codex or opencode \
                 settings: add it there, as with `claude mcp add --scope user`, or remove it"
            ),
        )),
    });
    taken.collect()
}

/// The three clients differ only in their keys.
fn server(entry: &Value, host: &Host) -> Option<Server> {
    if let Some(url) = word(&entry["url"]) {
        let headers = [lower_case(pairs(&entry["headers"])), codex::headers(entry, host)].concat();
        return Some(Server::Address { url, headers });
    }
    let command = &entry["command"];
    let words = list(command).chain([command]).chain(list(&entry["args"]));
    let words: Vec<_> = words.filter(|it| it.is_string()).map(|it| text(it).to_owned()).collect();
    let env = [pairs(&entry["env"]), pairs(&entry["environment"])].concat();
    (!words.is_empty()).then_some(Server::Program { words, env })
}
