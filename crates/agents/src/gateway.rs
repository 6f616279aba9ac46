//! Stands between a confined client and its model, and adds the user's credential on the way.
//! The sandbox holds only a placeholder, so there is nothing in it for a shell to find.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kapell_sandbox::{Gateway, Head, Host, upstream_proxy};
use ureq::http::{HeaderName, HeaderValue};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use url::Url;

use crate::{Cause, Failure};

const LARGEST_REQUEST: u64 = 64 << 20;

/// Headers that the client may not choose. Without compression, replies pass as they come.
const DROPPED: [&str; 4] = ["authorization", "x-api-key", "cookie", "accept-encoding"];

/// The model's service.
#[derive(Clone)]
pub struct Upstream {
    base: Url,
    client: ureq::Agent,
}

impl Upstream {
    pub fn new(base: Url, host: &Host, silence: Duration) -> Result<Self, Failure> {
        Ok(Self { client: http_client(&base, host, silence)?, base })
    }
}

/// A client for one service, with the user's proxy and certificates.
pub fn http_client(base: &Url, host: &Host, silence: Duration) -> Result<ureq::Agent, Failure> {
    let proxy = upstream_proxy(host, base).map(|url| ureq::Proxy::new(url.as_str()));
    let proxy = proxy.transpose().map_err(|_| {
        Failure::new(Cause::Setup, "HTTPS_PROXY is not the address of an HTTP proxy")
    })?;
    let roots = if base.scheme() == "https" { trusted_roots(host) } else { Vec::new() };
    let tls = TlsConfig::builder().root_certs(RootCerts::Specific(Arc::new(roots)));
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        // A redirect would carry the key to another address.
        .max_redirects(0)
        .proxy(proxy)
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(30)))
        // The watchdog acts first. This only frees the thread of a turn that it gave up.
        .timeout_per_read(Some(silence * 2));
    Ok(config.build().new_agent())
}

/// The system's certificates, and those that the user adds for the clients.
fn trusted_roots(host: &Host) -> Vec<Certificate<'static>> {
    let system = rustls_native_certs::load_native_certs().certs;
    let mut roots: Vec<_> =
        system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let added = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"].into_iter();
    for pem in added.filter_map(|name| std::fs::read(host.var(name)?).ok()) {
        roots.extend(parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        }));
    }
    roots
}

/// Gives the secret headers. It is asked at each request, so a renewed login is picked up.
pub type Credentials = Box<dyn Fn() -> Vec<(String, String)> + Send + Sync>;

pub fn is_header((name, value): &(String, String)) -> bool {
    name.parse::<HeaderName>().is_ok() && value.is_ascii() && value.parse::<HeaderValue>().is_ok()
}

/// Serves one turn.
pub struct ModelGateway {
    pub upstream: Upstream,
    pub variable: &'static str,
    /// The only paths served: the credential may be good for more, such as making new keys.
    pub paths: &'static [&'static str],
    /// Whether a request's body may go on. The agent's shell can send one, as well as its client.
    pub permits: fn(&[u8]) -> bool,
    pub credentials: Credentials,
    pub seen: Mutex<Seen>,
}

/// What the client does not pass on.
#[derive(Clone, Default)]
pub struct Seen {
    pub last_byte: Option<Instant>,
    pub retry_after: Option<Duration>,
    /// Why the last request did not reach the service.
    pub unreachable: Option<String>,
}

impl ModelGateway {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(
        &self,
        head: &Head,
        body: Vec<u8>,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        let base = self.upstream.base.as_str().trim_end_matches('/');
        let mut request = self.upstream.client.post(format!("{base}{}", head.target));
        let secret = (self.credentials)();
        let passed = head.end_to_end().filter(|(name, _)| {
            !DROPPED.contains(&name.as_str()) && secret.iter().all(|(own, _)| own != name)
        });
        for (name, value) in passed.chain(&secret) {
            request = request.header(name, value);
        }
        request.send(body)
    }
}

impl Gateway for ModelGateway {
    fn variable(&self) -> &str {
        self.variable
    }

    fn serve(&self, head: &Head, body: &mut dyn Read, reply: &mut dyn Write) -> io::Result<()> {
        let path = head.target.split('?').next().unwrap_or_default();
        if head.method != "POST" || !self.paths.contains(&path) || head.length() > LARGEST_REQUEST {
            io::copy(body, &mut io::sink())?;
            return refuse(reply, 403, "kapell passes on only requests for the model");
        }
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes)?;
        if !(self.permits)(&bytes) {
            return refuse(reply, 400, "this step may not have the model's service reach the web");
        }
        let (response, body) = match self.send(head, bytes) {
            Ok(response) => response.into_parts(),
            Err(error) => {
                let origin = self.upstream.base.origin().ascii_serialization();
                let reason = format!("cannot reach {origin}: {error}");
                self.seen().unreachable = Some(reason.clone());
                return refuse(reply, 502, &reason);
            }
        };
        let seconds =
            response.headers.get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after = seconds.map(Duration::from_secs);
        *self.seen() = Seen { last_byte: Some(Instant::now()), retry_after, unreachable: None };

        let mut text = format!("HTTP/1.1 {}\r\n", response.status).into_bytes();
        for (name, value) in &response.headers {
            if !["connection", "content-length", "transfer-encoding", "set-cookie"]
                .contains(&name.as_str())
            {
                text.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
            }
        }
        // In chunks, so that a reply which breaks off does not look whole.
        text.extend(b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n");
        reply.write_all(&text)?;
        let (mut body, mut buffer) = (body.into_reader(), [0; 16 * 1024]);
        loop {
            let count = body.read(&mut buffer)?;
            self.seen().last_byte = Some(Instant::now());
            reply.write_all(
                &[format!("{count:x}\r\n").as_bytes(), &buffer[..count], b"\r\n"].concat(),
            )?;
            if count == 0 {
                return Ok(());
            }
        }
    }
}

fn refuse(reply: &mut dyn Write, status: u16, message: &str) -> io::Result<()> {
    let error = serde_json::json!({ "type": "api_error", "message": message });
    let body = serde_json::json!({ "type": "error", "error": error }).to_string();
    let head =
        format!("HTTP/1.1 {status} Refused\r\ncontent-type: application/json\r\nconnection: close");
    reply.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}
