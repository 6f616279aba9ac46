use kapell_testkit::served::{Served, request};

use crate::scratch;

/// The address without the token, and the token.
fn split(served: &Served) -> (&str, &str) {
    served.url.trim_end_matches('/').rsplit_once('/').expect("a token")
}

#[test]
fn every_request_needs_this_starts_token() {
    let scratch = scratch();
    let (served, other) = (Served::start(&scratch, &[]), Served::start(&scratch, &[]));
    let (base, token) = split(&served);
    assert!(base.starts_with("http://127.0.0.1:") && token.len() == 32, "{}", served.url);
    for path in ["", "main.js", "style/base.css", "api/runs", "api/workspace"] {
        request("GET", &format!("{}{path}", served.url), &[], b"").is(200);
        let longer = format!("/{token}0");
        for prefix in ["", &format!("/{}", split(&other).1), &format!("/{}", &token[..31]), &longer]
        {
            let refused = request("GET", &format!("{base}{prefix}/{path}"), &[], b"").is(401);
            assert!(!format!("{refused:?}").contains(token));
        }
    }
    request("POST", &format!("{base}/api/runs/a/cancel"), &[], b"").is(401);
    let bare = request("GET", &format!("{base}/{token}"), &[], b"").is(307);
    assert!(bare.head.contains(&format!("location: /{token}/")));
    request("GET", &format!("{}../mod.rs", served.url), &[], b"").is(404);
}

#[test]
fn the_host_and_the_origin_must_be_its_own() {
    let scratch = scratch();
    let served = Served::start(&scratch, &["--name", "kapell.test"]);
    let status = |headers: &[(&str, &str)]| request("GET", &served.url, headers, b"").status;
    for host in ["localhost:9", "LOCALHOST", "127.0.0.1:9", "[::1]:9", "kapell.test:443"] {
        assert_eq!(status(&[("Host", host)]), 200, "{host}");
    }
    for host in ["other.test", "localhost.other.test", "other.test@localhost", "192.0.2.1", ""] {
        assert_eq!(status(&[("Host", host)]), 403, "{host}");
    }
    assert_eq!(status(&[("Origin", split(&served).0)]), 200);
    assert_eq!(status(&[("Host", "kapell.test"), ("Origin", "https://kapell.test")]), 200);
    for origin in ["http://other.test", "http://127.0.0.1:9", "null", ""] {
        assert_eq!(status(&[("Origin", origin)]), 403, "{origin}");
    }
}

#[test]
fn the_page_may_load_nothing_from_elsewhere_and_leaks_no_address() {
    let scratch = scratch();
    let served = Served::start(&scratch, &[]);
    let head = request("GET", &served.url, &[], b"").is(200).head;
    for rule in [
        "default-src 'none'",
        "frame-ancestors 'none'",
        "trusted-types 'none'",
        "no-referrer",
        "no-store",
    ] {
        assert!(head.contains(rule), "{rule}");
    }
    assert!(!head.contains("set-cookie") && !head.contains("access-control"));
}

#[test]
fn a_port_that_is_taken_is_a_usage_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    scratch().kapell(&["serve", "--port", &port]).exits(2).says("choose another --port");
}
