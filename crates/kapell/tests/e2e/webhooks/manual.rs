//! The manual's examples, with the stand-in in GitHub's place.

use kapell_testkit::cluster::{Daemon, free_port};
use kapell_testkit::manual::{copy_examples, example};

use super::*;

#[test]
fn the_examples_serve_and_send_a_ticket() {
    let (mut scratch, tracker) = (Scratch::new(env!("CARGO_BIN_EXE_kapell")), StandIn::start());
    copy_examples(&scratch, "shop", scratch.user_home.join("src/acme"));
    let address = format!("127.0.0.1:{}", free_port());
    let settings =
        example("webhooks", "[github]").with("https://api.github.com", &tracker.url).text;
    let settings = format!("listen = '{address}'\nagents = false\n{settings}[plain]\n");
    scratch.write(scratch.user_home.join("webhooks.toml"), settings);
    scratch.set_var("KAPELL_PLAIN_SECRET", SECRET);

    let serve = example("webhooks", "export KAPELL_GITHUB_SECRET")
        .with("=…", format!("='{SECRET}'"))
        .with("kapell -C", "exec kapell -C");
    let mut server = Daemon::start(&mut serve.command(&scratch), scratch.top.join("log"));
    server.await_ready(|server| server.log().contains(&address));
    let post = example("webhooks", "curl").with("127.0.0.1:7421", &address);
    post.run(&scratch).exits(0).prints("accepted");
    eventually("the report", || post.run(&scratch).exits(0).stdout.contains("user_id"));
}
