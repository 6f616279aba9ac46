//! Stands between a confined client and its model. The sandbox holds only a placeholder, so there
//! is nothing in it for a shell to find, and whatever a shell sends here is counted too.

use std::io::{self, Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use kapell_sandbox::Head;
use serde_json::json;
use ureq::http::{HeaderMap, StatusCode};

use crate::json::text;
use crate::service::{Line, Opened, Reach, Request, Service};
use crate::{Cause, HostTool, Turn, mcp, parse};

const LARGEST_REQUEST: u64 = 64 << 20;
/// Others wait with their bodies unread, so that an agent's shell cannot fill kapell's memory.
const MOST_AT_ONCE: usize = 16;

/// Where host tools are served, for clients that take an MCP server by its address.
pub const MCP_PATH: &str = "/mcp";
const SEARCH_PATH: &str = "/alpha/search";

/// The only paths served, after any version: the credential may be good for more, such as making
/// new keys. A `*` stands for the start of one segment. With each, whether it makes a model write.
const PATHS: &[(&str, bool)] = &[
    ("/messages", true),
    ("/messages/count_tokens", false),
    ("/responses", true),
    ("/responses/compact", true),
    ("/chat/completions", true),
    (SEARCH_PATH, false),
    ("/models/*:generateContent", true),
    ("/models/*:streamGenerateContent", true),
    ("/models/*:countTokens", false),
    ("/model/*/invoke", true),
    ("/model/*/invoke-with-response-stream", true),
    ("/model/*/count-tokens", false),
    ("/projects/*/locations/*/publishers/anthropic/models/count-tokens:rawPredict", false),
    ("/projects/*/locations/*/publishers/anthropic/models/*:rawPredict", true),
    ("/projects/*/locations/*/publishers/anthropic/models/*:streamRawPredict", true),
];

/// Serves one turn.
pub struct Gateway {
    line: Arc<Line>,
    /// Each service, with the variable that gives the client its address.
    routes: Vec<(&'static str, Service)>,
    reach: Reach,
    tools: Vec<HostTool>,
    address: OnceLock<String>,
    load: Mutex<Load>,
    eased: Condvar,
}

struct Load {
    serving: usize,
    served: Instant,
}

impl Gateway {
    pub fn new(line: &Arc<Line>, turn: &Turn, routes: Vec<(&'static str, Service)>) -> Arc<Self> {
        Arc::new(Self {
            line: line.clone(),
            routes,
            reach: Reach::of(turn),
            tools: turn.host_tools.clone(),
            address: OnceLock::new(),
            load: Mutex::new(Load { serving: 0, served: Instant::now() }),
            eased: Condvar::new(),
        })
    }

    /// Known once the client has been started.
    pub fn address(&self, path: &str) -> String {
        format!("{}{path}", self.address.get().map_or("", String::as_str))
    }

    pub fn route_address(&self, index: usize) -> String {
        self.address(&format!("/{index}"))
    }

    /// How long it has had nothing to do.
    pub fn idle(&self) -> Duration {
        let load = self.load();
        if load.serving > 0 { Duration::ZERO } else { load.served.elapsed() }
    }

    fn load(&self) -> MutexGuard<'_, Load> {
        kapell_base::lock(&self.load)
    }

    fn answer(&self, head: &Head, from: &mut dyn Read, to: &mut dyn Write) -> io::Result<()> {
        let mut bytes = Vec::new();
        from.read_to_end(&mut bytes)?;
        let mut body = match parse::one(&bytes) {
            Ok(body) => body.unwrap_or_default(),
            Err(failure) => return refuse(to, 413, &failure.message),
        };
        if head.target == MCP_PATH {
            return match (head.method.as_str(), body.get("id")) {
                ("POST", Some(_)) => {
                    send_json(to, 200, &mcp::serve(&body, &self.tools).to_string())
                }
                ("POST", None) => send_json(to, 202, ""),
                _ => send_json(to, 405, ""),
            };
        }
        let Some((service, target, generates)) = self.route(head).filter(|_| body.is_object())
        else {
            return refuse(to, 403, "kapell passes on only requests for the model");
        };
        let searches = target.contains(SEARCH_PATH).then_some(Reach::Search);
        if Reach::asked_by(&body).max(searches.unwrap_or(Reach::Nothing)) > self.reach {
            return refuse(to, 400, "this step may not have the model's service reach the web");
        }
        if body["background"] == true {
            return refuse(to, 400, "kapell cannot count a request that runs in the background");
        }
        let changed = self.reach == Reach::Search && Reach::keep_to_the_index(&mut body);
        let request = Request {
            model: model_in(&target).unwrap_or(text(&body["model"])).to_owned(),
            target,
            headers: head.end_to_end().cloned().collect(),
            has_tools: Request::has_tools(&body),
            body: if changed { body.to_string().into_bytes() } else { bytes },
            generates,
        };
        drop(body);
        self.relay(service, &request, to)
    }

    fn route(&self, head: &Head) -> Option<(&Service, String, bool)> {
        let rest = head.target.strip_prefix('/').filter(|_| head.method == "POST")?;
        let (index, target) = rest.split_at(rest.find('/')?);
        let (variable, service) = self.routes.get(index.parse::<usize>().ok()?)?;
        // Some agents take this variable to end in the version, and others add that themselves.
        let lacks_version = *variable == "ANTHROPIC_BASE_URL" && target.starts_with("/messages");
        let version = if lacks_version { "/v1" } else { "" };
        Some((service, format!("{version}{target}"), generates(target)?))
    }

    fn relay(&self, service: &Service, request: &Request, to: &mut dyn Write) -> io::Result<()> {
        let response = match self.line.open(service, request) {
            Ok(Opened::Reply(response)) => response,
            Ok(Opened::Rejected(parts, body, _)) => {
                to.write_all(&head_of(parts.status, &parts.headers))?;
                return to.write_all(&[chunk(body.as_bytes()), chunk(b"")].concat());
            }
            // The client is being ended.
            Err(_) => return Ok(()),
        };
        // Whoever asked may hang up, and the rest is still read: the count comes at the end.
        let _ = to.write_all(&head_of(response.status(), response.headers()));
        let mut pass = |bytes: &[u8]| {
            if !bytes.is_empty() {
                let _ = to.write_all(&chunk(bytes));
            }
        };
        match self.line.read(service, request, response, &mut pass) {
            // Without its last chunk, a reply that broke off does not look whole.
            Err(failure) if failure.cause == Cause::Unavailable => Ok(()),
            _ => to.write_all(&chunk(b"")),
        }
    }
}

impl kapell_sandbox::Gateway for Gateway {
    fn variables(&self, address: String) -> Vec<(String, String)> {
        self.address.get_or_init(|| address);
        let named = self.routes.iter().enumerate().filter(|(_, (name, _))| !name.is_empty());
        named.map(|(index, (name, _))| ((*name).to_owned(), self.route_address(index))).collect()
    }

    fn serve(&self, head: &Head, body: &mut dyn Read, reply: &mut dyn Write) -> io::Result<()> {
        if head.length() > LARGEST_REQUEST {
            io::copy(body, &mut io::sink())?;
            return refuse(reply, 413, "the request is too large");
        }
        let room = self.eased.wait_while(self.load(), |load| load.serving >= MOST_AT_ONCE);
        room.unwrap_or_else(PoisonError::into_inner).serving += 1;
        let outcome = self.answer(head, body, reply);
        let mut load = self.load();
        *load = Load { serving: load.serving - 1, served: Instant::now() };
        self.eased.notify_one();
        outcome
    }
}

/// `None` for a path that is not served.
fn generates(target: &str) -> Option<bool> {
    let path = target.split('?').next()?;
    let versioned = ["/v1beta", "/v1"].iter().find_map(|version| path.strip_prefix(version));
    let path = versioned.unwrap_or(path);
    // A segment that a server would read as dots, or as several, could lead anywhere.
    let is_plain = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && !["\\", "..", "%2e", "#"].iter().any(|bad| name.to_lowercase().contains(bad))
    };
    let fits = |(pattern, part): (&str, &str)| match pattern.strip_prefix('*') {
        Some(end) => part.strip_suffix(end).is_some_and(is_plain),
        None => pattern == part,
    };
    let found = PATHS.iter().find(|(pattern, _)| {
        pattern.split('/').count() == path.split('/').count()
            && pattern.split('/').zip(path.split('/')).all(fits)
    });
    found.map(|(_, generates)| *generates)
}

/// The clouds and Gemini name the model in the path.
fn model_in(target: &str) -> Option<&str> {
    let path = target.split('?').next()?;
    let of_bedrock = || path.split("/model/").nth(1)?.split('/').next();
    path.split("/models/").nth(1).and_then(|rest| rest.split(':').next()).or_else(of_bedrock)
}

fn head_of(status: StatusCode, headers: &HeaderMap) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {status}\r\n").into_bytes();
    let dropped = ["connection", "content-length", "transfer-encoding", "set-cookie"];
    for (name, value) in headers.iter().filter(|(name, _)| !dropped.contains(&name.as_str())) {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n");
    head
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

fn refuse(to: &mut dyn Write, status: u16, message: &str) -> io::Result<()> {
    let error = json!({ "type": "api_error", "message": message });
    send_json(to, status, &json!({ "type": "error", "error": error }).to_string())
}

fn send_json(to: &mut dyn Write, status: u16, body: &str) -> io::Result<()> {
    let head =
        format!("HTTP/1.1 {status} kapell\r\ncontent-type: application/json\r\nconnection: close");
    to.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_models_paths_are_served() {
        for (target, served) in [
            ("/v1/messages?beta=true", Some(true)),
            ("/v1/messages/count_tokens", Some(false)),
            ("/v1beta/models/gemini-3.1:streamGenerateContent?alt=sse", Some(true)),
            ("/model/eu.anthropic.claude-v1:0/invoke", Some(true)),
            ("/v1/messages/batches", None),
            ("/v1/threads/1/messages", None),
            ("/model/../invoke", None),
            ("/model/a%2F%2E%2E/invoke", None),
        ] {
            assert_eq!(generates(target), served, "{target}");
        }
    }
}
