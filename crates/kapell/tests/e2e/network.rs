//! What a confined step can reach. Every server here is the test's own, on loopback.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::mpsc;

use kapell_sandbox::{Cancel, Confinement, Launcher, Network};
use kapell_testkit::{Model, Reply, Rule, Scratch};

use crate::cell::{Cell, each, each_with, host};

fn python(cell: &Cell, code: &str) -> bool {
    let output = cell.run(&format!("python3 - <<'END'\nfrom socket import *\n{code}\nEND"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.exit.code == 0 || stderr.contains("[Errno"), "{stderr}");
    output.exit.code == 0
}

fn server() -> Model {
    Model::start(vec![Rule::new([Reply::text("reached")])])
}

#[test]
fn a_closed_network_reaches_no_server_outside() {
    each(|mut cell| {
        let (tcp, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let (tcp_port, udp_port) =
            (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
        let path = cell.scratch.top.join("agent.sock");
        let name = path.display();
        let _by_path = UnixListener::bind(&path).unwrap();
        let _by_name =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name.to_string()).unwrap())
                .unwrap();
        let connect = format!("create_connection(('127.0.0.1', {tcp_port}))");
        let send = format!("socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))");
        let by_path = format!("socket(AF_UNIX).connect('{name}')");

        assert!(!python(&cell, &connect));
        assert!(!python(
            &cell,
            &format!("s = create_server(('127.0.0.2', {tcp_port})); {connect}")
        ));
        assert!(!python(
            &cell,
            &format!("socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {tcp_port}))")
        ));
        assert!(!python(&cell, &by_path));
        assert!(!python(&cell, &format!("socket(AF_UNIX).connect('\\0{name}')")));
        python(&cell, &send);
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);

        cell.policy.network = Network::Open;
        assert!(python(&cell, &connect) && python(&cell, &send));
        assert!(tcp.accept().is_ok() && udp.recv(&mut [0]).is_ok());
        assert!(!python(&cell, &by_path), "an open network opens no socket file");
    });
}

#[test]
fn a_step_reaches_its_own_servers() {
    each(|cell| {
        for code in [
            "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname()).send(b'x')",
            "s = create_server(('', 0)); create_connection(('localhost', s.getsockname()[1])).send(b'x')",
            "s = socket(AF_UNIX); s.bind('s'); s.listen(); c = socket(AF_UNIX); c.connect('s'); c.send(b'x')",
            "s = socket(AF_UNIX); s.bind(''); s.listen(); c = socket(AF_UNIX); c.connect(s.getsockname()); c.send(b'x')",
        ] {
            assert!(
                python(&cell, &format!("{code}\nassert s.accept()[0].recv(1) == b'x'")),
                "{code}"
            );
        }
    });
}

#[test]
fn the_proxy_serves_allowed_addresses_and_records_the_rest() {
    each(|mut cell| {
        let (allowed, other) = (server(), server());
        cell.policy.network = Network::Allow(vec![allowed.url()]);
        for tunnel in ["", "--proxytunnel"] {
            let call = |to: &Model| {
                format!("curl -fsS --noproxy '' {tunnel} -d {{}} {}/v1/messages", to.url())
            };
            assert!(cell.allows(&call(&allowed)).contains("reached"));
            let exit = cell.run(&call(&other)).exit;
            assert_ne!(exit.code, 0);
            assert_eq!(exit.denied, [format!("127.0.0.1:{}", other.port())]);
        }
        assert!(other.requests().is_empty());
        assert!(allowed.requests().iter().all(|it| it.header("proxy-authorization").is_none()));
        let without_secret =
            format!("curl -fsS --noproxy '' -x \"${{http_proxy##*@}}\" {}", allowed.url());
        assert!(String::from_utf8_lossy(&cell.run(&without_secret).stderr).contains("407"));
    });
}

#[test]
fn an_allowed_local_port_takes_any_protocol_and_opens_no_other() {
    each(|mut cell| {
        let (allowed, other) = (server(), server());
        let beside = TcpListener::bind(("127.0.0.2", allowed.port())).unwrap();
        cell.policy.network = Network::Allow(vec![format!("localhost:{}", allowed.port())]);
        let direct = format!("curl -fsS -d {{}} {}/v1/messages", allowed.url());
        assert!(cell.allows(&direct).contains("reached"));
        let own = "import http.server as web, threading, urllib.request
s = web.HTTPServer(('127.0.0.1', 0), web.SimpleHTTPRequestHandler)
threading.Thread(target=s.handle_request, daemon=True).start()
urllib.request.urlopen(f'http://localhost:{s.server_port}')";
        assert!(python(&cell, own), "its own web server is still its own");
        assert!(!python(&cell, &format!("create_connection(('127.0.0.1', {}))", other.port())));
        assert!(!python(&cell, &format!("create_connection(('127.0.0.2', {}))", allowed.port())));
        beside.set_nonblocking(true).unwrap();
        assert_eq!(beside.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn the_proxys_port_is_closed_at_other_addresses() {
    each(|mut cell| {
        cell.policy.network = Network::Allow(Vec::new());
        let script =
            "echo ${http_proxy##*:}; read port; curl -s --noproxy '*' -m 5 127.0.0.2:$port";
        let mut step = cell.launcher.spawn(&cell.launch(script), &Cancel::new()).unwrap();
        let port = BufReader::new(step.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let outside = TcpListener::bind(format!("127.0.0.2:{port}")).unwrap();
        writeln!(step.stdin.as_mut().unwrap(), "{port}").unwrap();
        assert_eq!(step.wait().unwrap().code, 7, "curl's status for a refused connection");
        outside.set_nonblocking(true).unwrap();
        assert!(outside.accept().is_err());
    });
}

#[test]
fn the_users_own_proxy_is_used_and_its_password_kept() {
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://me:p%40ss@{}", upstream.local_addr().unwrap());
    let (heads, heard) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in upstream.incoming().flatten() {
            let mut lines =
                BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
            let mut head = || {
                lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
            };
            let first = head();
            if first.starts_with("CONNECT") {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                head();
            }
            client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").unwrap();
            heads.send(first).unwrap();
        }
    });
    let prepare = |scratch: &mut Scratch| {
        scratch.set_var("HTTPS_PROXY", &address);
        scratch.set_var("HTTP_PROXY", &address);
    };
    each_with(prepare, |mut cell| {
        // The test's proxy answers for this name itself, so it is never looked up.
        for network in [Network::Allow(vec!["*.kapell.test".into()]), Network::Open] {
            cell.policy.network = network;
            for (options, start) in
                [("", "GET http://a.kapell.test/x "), ("-p", "CONNECT a.kapell.test:80 ")]
            {
                assert_eq!(
                    cell.allows(&format!("curl -fsS {options} http://a.kapell.test/x")),
                    "ok"
                );
                let head = heard.recv().unwrap();
                assert!(head.starts_with(start) && head.contains("Basic bWU6cEBzcw=="), "{head}");
            }
            assert!(!cell.allows("env").contains("p%40ss"));
        }
    });
}

/// Containers are where bubblewrap cannot start, and their usual filter bars this call.
#[test]
fn landlock_holds_without_pidfd_getfd() {
    let mut cell = Cell::new(Scratch::new(env!("CARGO_BIN_EXE_kapell")), Confinement::Landlock);
    let script =
        include_str!("as_in_a_container.py").replace("KAPELL", env!("CARGO_BIN_EXE_kapell"));
    cell.scratch.write("keeper.txt", script);
    // Another process writes the program, so that no thread here holds it open when it starts.
    assert!(
        cell.scratch.sealed("install").args(["keeper.txt", "keeper"]).status().unwrap().success()
    );
    let keeper = cell.scratch.dir.join("keeper");
    cell.launcher = Launcher::new(keeper, Confinement::Landlock, host(&cell.scratch), None);
    cell.allows("python3 -c 'import ctypes as c; l = c.CDLL(None, use_errno=True); l.syscall(438, -1, 0, 0); assert c.get_errno() == 1'");

    let (allowed, other) = (server(), server());
    cell.policy.network = Network::Allow(vec![allowed.url()]);
    assert!(
        cell.allows(&format!("curl -fsS -d {{}} {}/v1/messages", allowed.url()))
            .contains("reached")
    );
    assert!(!python(&cell, &format!("create_connection(('127.0.0.1', {}))", other.port())));
    let own = "s = create_server(('', 0)); create_connection(('127.0.0.1', s.getsockname()[1])).send(b'x')";
    assert!(python(&cell, &format!("{own}\nassert s.accept()[0].recv(1) == b'x'")));

    let mut launch = cell.launch("");
    (launch.program, launch.args) =
        (crate::support::claude().display().to_string(), vec!["-p".into(), "go".into()]);
    launch.policy.read.push(crate::support::claude());
    let url = allowed.url();
    let vars = [
        ("ANTHROPIC_BASE_URL", &*url),
        ("ANTHROPIC_API_KEY", "dummy"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ];
    launch.env = vars.map(|(name, value)| (name.into(), value.into())).into();
    let output = cell.launcher.output(&launch, b"", 1 << 20, &Cancel::new()).unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "reached\n");
}
