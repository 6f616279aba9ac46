//! Reaching the cluster, and what a worker lets a run do.

use kapell_testkit::Scratch;
use kapell_testkit::cluster::{Daemon, Worker, free_port};
use kapell_testkit::flow::Flow;
use kapell_testkit::manual::{copy_examples, example};

use crate::{Cluster, LENIENT};

const ONE: &str = "steps: [{ run: TRACE }]";

#[test]
fn a_wrong_address_is_a_clear_error_and_starts_nothing() {
    let cluster = Cluster::start();
    let flow = Flow::new(Scratch::new(env!("CARGO_BIN_EXE_kapell")), ONE);
    let (server, store) = (&*cluster.temporal.address, &*cluster.store.path().to_string_lossy());
    // Ours, and silent.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap().to_string();
    flow.run(&["--temporal", &silent, "--store", store]).exits(2).says("it does not answer");
    flow.kapell(&["worker", "--temporal", &silent, "--store", store]).exits(2).says(&silent);
    flow.run(&["--temporal", server, "--store", "absent"]).exits(2).says("a folder that exists");
    flow.run(&["--temporal", server]).exits(2).says("go together");
    flow.kapell(&["worker"]).exits(2).says("--temporal HOST:PORT");
    let mut command = flow.command(&["run", "flow.yaml", "--temporal", server, "--store", store]);
    let ran =
        kapell_testkit::Ran::from(command.env("TEMPORAL_NAMESPACE", "typo").output().unwrap());
    ran.exits(2).says("typo");
    assert_eq!(flow.kapell(&["runs", "--json"]).exits(0).json()["runs"], serde_json::json!([]));
}

#[test]
fn the_users_settings_send_runs_and_a_projects_do_not() {
    let cluster = Cluster::start();
    let (server, store) = (&cluster.temporal.address, cluster.store.path().display());
    let settings = example("temporal", "[workers]")
        .with("temporal.example.com:7233", server)
        .with("s3://team-bucket/kapell", store)
        .with("agents", "team")
        .text;
    let [place, sender] = [(); 2].map(|()| Scratch::new(env!("CARGO_BIN_EXE_kapell")));
    let flow = Flow::new(sender, ONE);
    flow.write("kapell.toml", &settings);
    flow.run(&[]).exits(0).says("`workers` in");
    assert_eq!(std::fs::read_dir(cluster.store.path()).unwrap().count(), 0);

    for machine in [&place, &flow] {
        machine.write(machine.user_home.join(".config/kapell/config.toml"), &settings);
    }
    let worker = Worker::start(place, LENIENT);
    flow.kapell(&["doctor"]).prints(&format!("runs go to {server}"));
    flow.run(&[]).exits(0);
    flow.run(&["--temporal", "off"]).exits(0);
    assert_eq!(worker.daemon.log().matches(" taken").count(), 1);
    cluster.temporal.cli(&["workflow", "list", "-n", "team"]).exits(0).prints("kapell-");
}

#[test]
fn a_worker_leaves_the_sandbox_only_if_its_own_flags_say_so() {
    let cluster = Cluster::start();
    let _worker = Worker::start(cluster.machine(), &[]);
    let flow = cluster.flow(ONE);
    flow.run(&[]).exits(3).says("--allow-no-sandbox");
    flow.kapell(&["cancel"]).exits(0).prints("is cancelled");
    flow.edit("steps: [{ host: true, run: TRACE }]");
    flow.kapell(&["run", "flow.yaml", "--allow-host"]).exits(3).says("no `host` steps");
    flow.edit("steps: [{ id: env, run: 'env; TRACE' }]\nresult: '{{ env.stdout }}'");
    let confined = flow.kapell(&["run", "flow.yaml"]).exits(1).prints("KAPELL_STEP");
    assert!(!confined.stdout.contains("KAPELL_STORE") && flow.trace().is_empty());
}

#[test]
fn tls_with_an_api_key_reaches_a_server_that_demands_both() {
    let mut cluster = Cluster::start();
    let front = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
        -out cert.pem -subj /CN=test -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    assert!(front.sealed("openssl").args(request.split(' ')).output().unwrap().status.success());
    let (port, server) = (free_port(), &cluster.temporal.address);
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path .;"));
    let config = format!(
        r#"daemon off; master_process off; pid pid; events {{}}
        http {{ access_log off; {} server {{
            listen 127.0.0.1:{port} ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem;
            if ($http_authorization != "Bearer dummy-key") {{ return 401; }}
            location / {{ grpc_pass {server}; grpc_read_timeout 100s; }}
        }} }}"#,
        temporary.concat()
    );
    let mut nginx = front.sealed("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-p", ".", "-c"]).arg(front.write("nginx.conf", config));
    let mut nginx = Daemon::start(&mut nginx, front.top.join("nginx.log"));
    nginx.await_ready(|_| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    cluster.vars.push(("KAPELL_TEMPORAL", format!("127.0.0.1:{port}")));
    cluster.vars.push(("TEMPORAL_API_KEY", "wrong-key".to_owned()));
    cluster.flow(ONE).run(&[]).exits(2).says("certificate");
    cluster.vars.push((
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH",
        front.dir.join("cert.pem").display().to_string(),
    ));
    cluster.flow(ONE).run(&[]).exits(2).says("401");
    cluster.vars.push(("TEMPORAL_API_KEY", "dummy-key".to_owned()));
    let _worker = cluster.worker();
    cluster.flow(ONE).run(&[]).exits(0);
}

#[test]
fn the_manuals_three_commands_triage_a_ticket_on_a_worker() {
    let (mut scratch, port) = (Scratch::new(env!("CARGO_BIN_EXE_kapell")), free_port());
    scratch.set_var("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    copy_examples(&scratch, "shop", ".");
    let store = scratch.top.join("store");
    std::fs::create_dir(&store).unwrap();
    let start = format!("cd ..; exec {}/temporal server start-dev", crate::servers().display());
    let [server, worker, triage] = example("temporal", "start-dev")
        .with("temporal server start-dev", format!("{start} --headless --port {port}"))
        .with("kapell worker", "exec kapell worker")
        .with("triage", "triage --no-model")
        .with("7233", port)
        .with("/mnt/kapell", store.display())
        .lines();
    let [_server, worker] = [(server, "Server:"), (worker, "is ready")].map(|(line, ready)| {
        let mut daemon = Daemon::start(&mut line.command(&scratch), scratch.top.join(ready));
        daemon.await_ready(|daemon| daemon.log().contains(ready));
        daemon
    });
    triage.run(&scratch).exits(0).prints("user_id");
    assert!(worker.log().contains(" taken"));
}
