//! What every request for the page must pass.
//!
//! The token is the first part of every path. A cookie would also go to every other server on
//! localhost, since browsers do not tell ports apart for them.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use kapell_ops::Error;
use subtle::ConstantTimeEq;

/// With trusted types and no policy, the browser refuses to parse any string as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub struct Guard {
    pub token: String,
    names: Vec<String>,
    /// It listens beyond loopback, so any of the machine's addresses may be used.
    is_open: bool,
}

impl Guard {
    pub fn new(names: Vec<String>, is_open: bool) -> Result<Self, Error> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(Error::failed)?;
        Ok(Self { token: hex::encode(random), names, is_open })
    }

    /// `routes` sees paths without the token.
    pub fn around(self, routes: Router) -> Router {
        Router::new().fallback_service(routes).layer(from_fn_with_state(Arc::new(self), check))
    }

    /// Any port will do, since tunnels change it. Only a name can be pointed here by a stranger.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if host.contains('@') => false,
            Ok(address) if address.is_loopback() || self.is_open => true,
            _ => {
                let mut known = self.names.iter().map(String::as_str).chain(["localhost"]);
                known.any(|known| known.eq_ignore_ascii_case(name))
            }
        }
    }

    /// The request without its token, or the reason to turn it away.
    fn admit(&self, request: &Request) -> Result<String, (StatusCode, &'static str)> {
        let text =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).filter(|host| self.knows(host)).ok_or((
            StatusCode::FORBIDDEN,
            "kapell is not served under this host name; `kapell serve --name HOST` adds one.\n",
        ))?;
        let is_own = |origin: &str| {
            origin.strip_prefix("http://").or(origin.strip_prefix("https://")) == Some(host)
        };
        if !text(header::ORIGIN).is_none_or(is_own) {
            return Err((StatusCode::FORBIDDEN, "kapell answers only its own page.\n"));
        }
        let target = request.uri().path_and_query().and_then(|all| all.as_str().strip_prefix('/'));
        let (_, rest) = target
            .and_then(|target| target.split_at_checked(self.token.len()))
            .filter(|(token, _)| token.as_bytes().ct_eq(self.token.as_bytes()).into())
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with('/'))
            .ok_or((
                StatusCode::UNAUTHORIZED,
                "Open the address that `kapell serve` printed. It is new at each start.\n",
            ))?;
        Ok(rest.to_owned())
    }
}

async fn check(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let mut response = match guard.admit(&request).map(|rest| rest.parse()) {
        Ok(Ok(uri)) => {
            *request.uri_mut() = uri;
            next.run(request).await
        }
        // Without its last slash, the page would look for its files beside the token.
        Ok(Err(_)) => Redirect::temporary(&format!("/{}/", guard.token)).into_response(),
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
