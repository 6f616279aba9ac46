//! Damaged requests, to a proxy that allows no address. `PROPTEST_CASES` asks for more cases.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

/// As curl and Node.js write them.
const SAMPLES: [&str; 3] = [
    "POST /SECRET/0/v1/messages?beta=true HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\n{}",
    "CONNECT site.invalid:443 HTTP/1.1\r\nHost: site.invalid:443\r\nProxy-Authorization: LOGIN\r\n\r\n",
    "GET http://site.invalid/a?b HTTP/1.1\r\nProxy-Authorization: LOGIN\r\nAccept: */*\r\n\r\n",
];

#[rustfmt::skip]
const PIECES: &[&[u8]] = &[
    b"", b" ", b"\n", b"\r", b"\r\n", b"\r\n\r\n", b":", b"@", b"[", b"\0", b"\xff", b"\xc3\xa9", b"-1",
    b"99999999999999999999", b"Transfer-Encoding: chunked\r\n", b"Content-Length: 1\r\n",
];

struct Echo;

impl Gateway for Echo {
    fn variables(&self, _: String) -> Vec<(String, String)> {
        Vec::new()
    }

    fn serve(&self, head: &Head, body: &mut dyn Read, reply: &mut dyn Write) -> io::Result<()> {
        let is_clean = |text: &String| !text.contains(['\r', '\n']);
        assert!(head.headers.iter().all(|(name, value)| is_clean(name) && is_clean(value)));
        assert!(is_clean(&head.target) && io::copy(body, &mut io::sink())? <= head.length());
        reply.write_all(b"HTTP/1.1 200 gateway\r\n\r\n")
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_a_request_with_the_secret_gets_anything(
        sample in select(&SAMPLES[..]),
        harms in prop::collection::vec((any::<Index>(), 0..4_usize, select(PIECES)), 0..4),
    ) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, secret) = (listener.local_addr().unwrap(), "0123abcd");
        let rules = Rules { allowed: vec![], host: Host::default(), gateway: Some(Arc::new(Echo)) };
        let (denied, clients) = Default::default();
        let state = State { rules, address, secret: secret.to_owned(), denied, clients };
        let request = sample.replace("SECRET", secret);
        let mut request = request.replace("LOGIN", &forward::basic("kapell", secret)).into_bytes();
        for (at, lost, piece) in &harms {
            let at = at.index(request.len());
            request.splice(at..request.len().min(at + lost), piece.iter().copied());
        }

        let (mut client, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
        client.write_all(&request).and_then(|()| client.shutdown(Shutdown::Write)).unwrap();
        let _ = state.serve(&listener.accept().unwrap().0);
        let _ = client.read_to_end(&mut reply);
        let (request, reply) = (String::from_utf8_lossy(&request), String::from_utf8_lossy(&reply));
        let is_served = reply.contains("200 gateway") && request.contains(&format!(" /{secret}"));
        let is_dropped = reply.is_empty() && !harms.is_empty();
        prop_assert!(is_served || is_dropped || reply.starts_with("HTTP/1.1 4"), "{request}{reply}");
    }
}

#[test]
fn a_head_without_end_is_refused_from_either_side() {
    assert!(Head::read(&mut BufReader::new(io::repeat(b'x'))).is_err());
    assert!(forward::accepted(io::repeat(b'x')).is_err());
}
