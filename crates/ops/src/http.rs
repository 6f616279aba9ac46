//! Calls to a service's API. No redirect is followed, since it would carry the token elsewhere.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{HeaderValue, Request};
use url::Url;

use crate::{Env, Error};

const PATIENCE: Duration = Duration::from_secs(60);

/// Why a try failed. Another may succeed.
#[derive(Debug)]
pub struct Trouble {
    pub reason: String,
    /// No sooner than this.
    pub wait: Duration,
}

impl Trouble {
    pub fn new(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), wait: Duration::ZERO }
    }
}

pub struct Client {
    base: Url,
    agent: ureq::Agent,
    headers: Vec<(&'static str, String)>,
}

impl Client {
    pub fn new(
        env: &Env,
        address: &str,
        headers: Vec<(&'static str, String)>,
    ) -> Result<Self, Error> {
        let base = Url::parse(address).ok().filter(is_private).ok_or_else(|| {
            Error::usage(format!("`{address}` is not an https address")).hint(
                "plain http is only for this machine, since it would show the token and the plan",
            )
        })?;
        if let Some((name, _)) =
            headers.iter().find(|(_, value)| value.parse::<HeaderValue>().is_err())
        {
            return Err(Error::usage(format!("the token cannot go in the {name} header"))
                .hint("check it for line breaks"));
        }
        let host = env.host();
        let agent = kapell_agents::http_client(&base, &host, PATIENCE).map_err(Error::usage)?;
        Ok(Self { base, agent, headers })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Trouble> {
        let body = self.call("GET", path, &[], "")?;
        serde_json::from_str(&body)
            .map_err(|error| Trouble::new(format!("cannot read the answer to GET {path}: {error}")))
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<(), Trouble> {
        self.call(method, path, &[], &body.to_string()).map(drop)
    }

    pub fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&'static str, String)],
        body: &str,
    ) -> Result<String, Trouble> {
        let base = self.base.as_str();
        let base = if path.is_empty() { base } else { base.trim_end_matches('/') };
        // The rest of the address may be a secret, as that of a chat's webhook is.
        let what = format!("{method} {}{path}", self.base.host_str().unwrap_or_default());
        let failed = |error: &dyn std::fmt::Display| Trouble::new(format!("{what}: {error}"));
        let request = Request::builder()
            .method(method)
            .uri(format!("{base}{path}"))
            .header("User-Agent", concat!("kapell/", env!("CARGO_PKG_VERSION")))
            .header("Content-Type", "application/json");
        let headers = self.headers.iter().chain(headers);
        let request = headers.fold(request, |request, (name, value)| request.header(*name, value));
        let response = match body {
            "" => request.body(()).map(|request| self.agent.run(request)),
            body => request.body(body).map(|request| self.agent.run(request)),
        };
        let mut response =
            response.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let answer =
            response.body_mut().with_config().limit(64 << 20).lossy_utf8(true).read_to_string();
        let answer = answer.map_err(|error| failed(&error))?;
        if response.status().is_success() {
            return Ok(answer);
        }
        Err(Trouble {
            wait: kapell_agents::retry_after(response.headers()).unwrap_or_default(),
            ..failed(&format!(
                "{} {}",
                response.status(),
                kapell_base::text::shorten(answer.trim(), 200)
            ))
        })
    }
}

/// Whether nobody on the way can read what is sent there.
fn is_private(url: &Url) -> bool {
    let is_here = match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || url.scheme() == "http" && is_here
}
