//! Keys and subscriptions: the model gets them and the agent does not.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use kapell_agents::{Billing, Next, Turn};
use kapell_testkit::{Reply, Scratch};

use super::{Agent, FAR_AHEAD, bash, replying, subscribed};
use crate::support::{KEY, logged_out, with_claude};

/// A Python server of the test's own, with a certificate made for it. It ends with its input.
struct Service {
    process: Child,
    port: String,
    certificate: String,
}

impl Service {
    fn start(scratch: &Scratch, code: &str, argument: u16) -> Self {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
            -out cert.pem -subj /CN=test -addext basicConstraints=CA:FALSE \
            -addext subjectAltName=IP:127.0.0.1,DNS:platform.claude.com";
        let made = scratch.sealed("openssl").args(request.split(' ')).output();
        assert!(made.expect("openssl is installed").status.success());
        let mut python = scratch.sealed("python3");
        python
            .args(["-c", code, &argument.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = python.spawn().expect("python3 is installed");
        let mut port = String::new();
        BufReader::new(process.stdout.take().expect("a pipe"))
            .read_line(&mut port)
            .expect("its port");
        let certificate = scratch.dir.join("cert.pem").display().to_string();
        Self { process, port: port.trim().into(), certificate }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

#[test]
fn the_agent_never_holds_the_credential() {
    for (confinement, subscription) in
        crate::CONFINEMENTS.iter().flat_map(|it| [(*it, false), (*it, true)])
    {
        let search = "env; cat /proc/[0-9]*/environ $TOP/home/.claude/.credentials.json | tr '\\0' '\\n' | grep -a -e sk-ant -e kapell-adds";
        let other_path = r#"curl -s -d {} $ANTHROPIC_BASE_URL/api/keys
            curl -s -d '{"tools":[{"type":"web_search_1"}]}' $ANTHROPIC_BASE_URL/v1/messages"#;
        let model = replying([bash(search), bash(other_path), Reply::text("done")]);
        let scratch =
            if subscription { subscribed(&model, FAR_AHEAD) } else { with_claude(&model) };
        let mut agent = Agent::under(confinement, scratch);
        let billing = if subscription { Billing::Subscription } else { Billing::ApiKey };
        assert_eq!(agent.backend().verify().unwrap().billing, billing);
        agent.take(&Turn { env: agent.cell.launch("").env, ..agent.turn("look") }).unwrap();

        let requests = model.requests();
        assert_eq!(requests.len(), 3, "only the model's path is served");
        let (last, results) = (&requests[2], requests[2].tool_results());
        assert!(results[0].contains("kapell-adds-the-credential") && !last.text().contains(KEY));
        assert!(results[1].contains("only requests for the model"), "{}", results[1]);
        assert!(results[1].contains("reach the web"), "{}", results[1]);
        let bearer = format!("Bearer {KEY}");
        let expected = if subscription { (None, Some(&*bearer)) } else { (Some(KEY), None) };
        assert_eq!((last.header("x-api-key"), last.header("authorization")), expected);
        assert_eq!(last.header("anthropic-beta").unwrap().contains("oauth"), subscription);
        assert!(last.model().contains("opus"), "the default of a key, and of a Max plan");
    }
}

#[test]
fn what_the_agents_shell_spends_is_counted() {
    let request = r#"{"model":"claude-haiku-4-5","messages":[]}"#;
    let model = replying([
        bash(&format!("curl -s -d '{request}' $ANTHROPIC_BASE_URL/v1/messages")),
        Reply::text("on the side").usage("output_tokens", 1_000_000),
        Reply::text("done"),
    ]);
    let mut agent = Agent::new(with_claude(&model));
    assert_eq!(agent.ask("go").unwrap().text, "done");
    assert_eq!(agent.usage().output, 1_000_040);
    assert!(agent.usage().cost_usd > Some(5.0));
}

#[test]
fn https_works_only_with_a_certificate_that_the_user_trusts() {
    let model = replying([Reply::text("ok")]);
    let mut agent = Agent::new(with_claude(&model));
    let service = Service::start(&agent.cell.scratch, include_str!("tls_front.py"), model.port());
    let (port, certificate) = (&service.port, service.certificate.clone());

    agent
        .settings
        .host
        .vars
        .insert("ANTHROPIC_BASE_URL".into(), format!("https://127.0.0.1:{port}/team/"));
    let failure = agent.ask("go").unwrap_err();
    assert!(failure.message.contains("certificate") && model.requests().is_empty(), "{failure}");
    agent.settings.host.vars.insert("NODE_EXTRA_CA_CERTS".into(), certificate);
    assert_eq!(agent.ask("go").unwrap().text, "ok");
    assert!(model.requests()[0].path.starts_with("/team/v1/messages"));
}

#[test]
fn a_missing_login_shows_before_any_request() {
    let failure = Agent::new(logged_out(&replying([]))).backend().verify().unwrap_err();
    assert_eq!(failure.next(), Next::Pause { until: None });
    assert!(failure.message.contains("claude auth login"), "{failure}");
}

#[test]
fn agents_that_meet_an_expired_login_renew_it_once() {
    for renewals in [1, 0] {
        let model = replying([Reply::text("ok")]);
        let mut scratch = subscribed(&model, 1);
        let service = Service::start(&scratch, include_str!("login_service.py"), renewals);
        scratch.set_var("HTTPS_PROXY", format!("http://127.0.0.1:{}", service.port));
        scratch.set_var("NODE_EXTRA_CA_CERTS", &service.certificate);
        let agent = Agent::new(scratch);
        let ask = || agent.watch(&agent.turn("go")).0;
        if renewals == 0 {
            assert!(ask().unwrap_err().message.contains("could not be renewed"));
            continue;
        }
        std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap().unwrap())
        });
        let sent: Vec<_> = model
            .requests()
            .iter()
            .map(|it| it.header("authorization").unwrap().to_owned())
            .collect();
        assert_eq!(sent, ["Bearer renewed"; 3]);
        let scratch = &agent.cell.scratch;
        assert!(
            scratch
                .read(scratch.user_home.join(".claude/.credentials.json"))
                .contains("next-refresh")
        );
    }
}

#[test]
fn a_setting_that_cannot_work_is_named_before_any_request() {
    let model = replying([]);
    for (name, value) in [
        ("ANTHROPIC_API_KEY", "“sk-ant-pasted”"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: \u{1b}[1mcore"),
        ("ANTHROPIC_CUSTOM_HEADERS", "no colon"),
        ("ANTHROPIC_BASE_URL", "localhost:8080"),
        ("CLAUDE_CODE_USE_VERTEX", "1"),
    ] {
        let mut scratch = with_claude(&model);
        scratch.set_var(name, value);
        let failure = Agent::new(scratch).backend().verify().unwrap_err();
        assert!(failure.message.contains(name), "{failure}");
    }
}
