//! A model's service: where it is, how to log in to it, and the one way to ask it anything.

mod hold;
mod line;
mod pace;
mod reach;
mod trouble;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kapell_sandbox::{Host, upstream_proxy};
use ureq::http::{HeaderName, HeaderValue, Response};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use url::Url;

use crate::{Cause, Failure, Settings, files};
use hold::Note;
pub use hold::{Hold, hold};
pub use line::{Line, Opened, Request};
use pace::Pace;
pub use reach::Reach;
pub use trouble::{from_prose, retry_after};

/// What a client gets in place of a credential.
pub const PLACEHOLDER: &str = "kapell-adds-the-credential";

/// The headers that the APIs take a key in. A client never chooses their values.
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// Names are in lower case.
pub type Headers = Vec<(String, String)>;

/// Gives the secret headers. It is asked at each request, so a renewed login is picked up.
pub type Signer = Box<dyn Fn(&Unsigned) -> Result<Headers, Failure> + Send + Sync>;

pub struct Unsigned<'a> {
    pub url: &'a Url,
    pub request: &'a Request,
    /// The service has just turned this credential down.
    pub again: bool,
}

pub struct Service {
    base: Url,
    client: ureq::Agent,
    silence: Duration,
    pace: Pace,
    note: Note,
    signer: Signer,
    /// What to do when the service turns the login down.
    remedy: String,
}

impl Service {
    pub fn new(
        backend: &str,
        settings: &Settings,
        base: Url,
        remedy: impl Into<String>,
        signer: Signer,
    ) -> Result<Self, Failure> {
        // Anthropic sends pings while a model thinks. Other services are silent for that long.
        let usual = if ["claude", "anthropic"].contains(&backend) { 120 } else { 300 };
        let silence = settings.choices.silence.unwrap_or(Duration::from_secs(usual));
        let name = format!("{backend}-{}", files::fingerprint(base.origin().ascii_serialization()));
        let pace = Pace::new(settings.shared.join(format!("{name}.v1.pace")));
        let note = Note(settings.shared.join(format!("{name}.v1.hold")));
        let client = http_client(&base, &settings.host, silence)?;
        Ok(Self { base, client, silence, pace, note, signer, remedy: remedy.into() })
    }

    /// The target goes after the base's path, and the base's query goes with every request.
    fn url(&self, target: &str) -> Url {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        let queries = [self.base.query().unwrap_or_default(), query];
        let query = queries.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        url
    }

    /// The rest of the address may hold a secret.
    fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// A limit that lasts, such as a day's quota, belongs to one credential and one model.
    fn quota(&self, secret: &Headers, model: &str) -> Pace {
        self.pace.part(&files::fingerprint(format!("{secret:?} {model}")))
    }

    fn sign(&self, request: &Request, again: bool) -> Result<Headers, Failure> {
        let secret = (self.signer)(&Unsigned { url: &self.url(&request.target), request, again })?;
        sendable(&secret, &self.remedy).map(|()| secret)
    }

    fn post(
        &self,
        request: &Request,
        secret: &Headers,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        // Without compression, replies can be read as they pass.
        let passed = request.headers.iter().filter(|(name, _)| {
            !KEY_HEADERS.contains(&name.as_str())
                && !["cookie", "accept-encoding"].contains(&name.as_str())
                && secret.iter().all(|(own, _)| own != name)
        });
        let post = self.client.post(self.url(&request.target).as_str());
        let post = passed.chain(secret).fold(post, |post, (name, value)| post.header(name, value));
        post.send(&request.body)
    }
}

pub fn bearer(token: &str) -> (String, String) {
    ("authorization".to_owned(), format!("Bearer {token}"))
}

pub fn fixed(headers: Headers) -> Signer {
    Box::new(move |_| Ok(headers.clone()))
}

/// Puts the key wherever the client put the placeholder, so that any provider's scheme works.
pub fn in_place_of_the_placeholder(key: Option<String>, more: Headers) -> Signer {
    Box::new(move |unsigned| {
        let holders = unsigned.request.headers.iter().filter(|(name, _)| {
            KEY_HEADERS.contains(&name.as_str()) && more.iter().all(|(own, _)| own != name)
        });
        let filled = holders.filter_map(|(name, value)| {
            let scheme = value.strip_suffix(PLACEHOLDER).filter(|it| ["", "Bearer "].contains(it));
            Some((name.clone(), format!("{}{}", scheme?, key.as_ref()?)))
        });
        Ok(filled.chain(more.iter().cloned()).collect())
    })
}

pub fn lower_case(headers: Headers) -> Headers {
    headers.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect()
}

pub fn is_header((name, value): &(String, String)) -> bool {
    name.parse::<HeaderName>().is_ok() && value.is_ascii() && value.parse::<HeaderValue>().is_ok()
}

/// A key that was pasted with a stray character would otherwise look like a network fault.
pub fn sendable(headers: &[(String, String)], remedy: &str) -> Result<(), Failure> {
    let message = || format!("the credential holds a character that cannot be sent: {remedy}");
    headers.iter().all(is_header).then_some(()).ok_or_else(|| Failure::new(Cause::Login, message()))
}

/// `source` is the variable or setting that gave the text.
pub fn address(text: &str, source: &str) -> Result<Url, Failure> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let advice = format!("{source} must be an address that starts with https:// or http://");
    url.ok_or_else(|| Failure::new(Cause::Setup, advice))
}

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
        .timeout_send_body(Some(Duration::from_secs(600)))
        .timeout_per_read(Some(silence));
    Ok(config.build().new_agent())
}

/// The system's certificates, and those that the user adds for the clients.
fn trusted_roots(host: &Host) -> Vec<Certificate<'static>> {
    static SYSTEM: OnceLock<Vec<Certificate<'static>>> = OnceLock::new();
    let system = SYSTEM.get_or_init(|| {
        let found = rustls_native_certs::load_native_certs().certs;
        found.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
    });
    let mut roots = system.clone();
    let added = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CODEX_CA_CERTIFICATE"].into_iter();
    for pem in added.filter_map(|name| std::fs::read(host.var(name)?).ok()) {
        roots.extend(parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        }));
    }
    roots
}
