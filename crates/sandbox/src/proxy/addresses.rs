//! Which addresses are allowed, and which go through the user's own proxy.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use url::Url;

use crate::{Error, Host};

pub enum Allowed {
    Everything,
    /// With no port, the two ports of the web.
    Host {
        name: String,
        subdomains: bool,
        port: Option<u16>,
    },
}

impl FromStr for Allowed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = || Error::BadAddress(text.to_owned());
        let address = text.trim().strip_prefix("*.").unwrap_or(text.trim());
        let subdomains = address != text.trim();
        // Read under `http`, so that names and numbers take the form that requests will have.
        let whole = address.contains("://");
        let url =
            if whole { Url::parse(address) } else { Url::parse(&format!("http://{address}")) };
        let url = url.map_err(|_| bad())?;
        let port = if whole || address.ends_with(":80") {
            url.port_or_known_default()
        } else {
            url.port()
        };
        let name = url.host_str().filter(|name| !name.contains('*')).ok_or_else(bad)?.to_owned();
        Ok(Self::Host { name, subdomains, port })
    }
}

impl Allowed {
    pub fn covers(&self, url: &Url) -> bool {
        let Self::Host { name, subdomains, port } = self else { return true };
        let (host, asked) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
        let named = if *subdomains { is_under(host, name) } else { host == name };
        named && if port.is_some() { asked == *port } else { matches!(asked, Some(80 | 443)) }
    }

    /// Where it is, if it names a port of this machine.
    pub fn local(&self) -> Vec<SocketAddr> {
        let Self::Host { name, subdomains: false, port: Some(port) } = self else {
            return Vec::new();
        };
        let ips: [(&str, IpAddr); 2] =
            [("127.0.0.1", Ipv4Addr::LOCALHOST.into()), ("[::1]", Ipv6Addr::LOCALHOST.into())];
        let named = ips.into_iter().filter(|(text, _)| name == "localhost" || name == text);
        named.map(|(_, ip)| SocketAddr::new(ip, *port)).collect()
    }

    /// Whether it is on this machine, at a port where no stand-in may listen.
    pub fn is_local_by_proxy(&self) -> bool {
        matches!(self, Self::Host { name, port: None | Some(..1024), .. } if is_loopback(name))
    }
}

fn is_under(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|front| front.ends_with('.'))
}

fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].contains(&host)
}

/// `host:port`
pub fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
}

/// The user's own proxy for `url`, by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
pub fn upstream_proxy(host: &Host, url: &Url) -> Option<Url> {
    let var = |name: &str| host.var(name).or(host.var(&name.to_uppercase()));
    let name = url.host_str()?;
    let mut exempt = var("no_proxy")
        .unwrap_or_default()
        .split([',', ' '])
        .map(|entry| entry.trim_start_matches("*.").trim_start_matches('.').to_lowercase());
    if is_loopback(name)
        || exempt.any(|it| it == "*" || it == name || it == authority(url) || is_under(name, &it))
    {
        return None;
    }
    let proxy = var(&format!("{}_proxy", url.scheme()))?;
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{proxy}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn an_address_covers_only_what_it_names() {
        for (allowed, asked, covered) in [
            ("Crates.example", "https://crates.example", true),
            ("crates.example", "http://crates.example/a", true),
            ("crates.example", "https://crates.example:22", false),
            ("crates.example", "https://a.crates.example", false),
            ("crates.example", "https://crates.example@other.example", false),
            ("crates.example:80", "https://crates.example", false),
            ("crates.example:8080", "http://crates.example:8080", true),
            ("*.crates.example", "https://a.b.crates.example", true),
            ("*.crates.example", "https://notcrates.example", false),
            ("https://crates.example/index", "https://crates.example", true),
            ("https://crates.example/index", "http://crates.example", false),
        ] {
            let rule: Allowed = allowed.parse().unwrap();
            assert_eq!(rule.covers(&url(asked)), covered, "{allowed} and {asked}");
        }
        for bad in ["", "*", "a b", "host:port"] {
            assert!(bad.parse::<Allowed>().is_err(), "{bad}");
        }
    }

    #[test]
    fn the_users_proxy_is_skipped_where_they_say() {
        let vars =
            [("HTTPS_PROXY", "proxy.example:3128"), ("no_proxy", ".corp.example, b.example")];
        let host = Host { vars: vars.map(|(k, v)| (k.into(), v.into())).into(), ..Host::default() };
        let proxy = |text| upstream_proxy(&host, &url(text));
        assert_eq!(proxy("https://a.example"), Some(url("http://proxy.example:3128")));
        for direct in
            ["http://a.example", "https://x.corp.example", "https://b.example", "https://localhost"]
        {
            assert_eq!(proxy(direct), None, "{direct}");
        }
    }
}
