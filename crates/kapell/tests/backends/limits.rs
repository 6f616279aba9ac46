use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kapell_testkit::flow::{eventually, finish};
use kapell_testkit::{Model, Reply};
use serde_json::json;

use crate::{ASK, keyed, replying};

fn limited(seconds: u32) -> Reply {
    Reply::error(429, "rate_limit_error", "slow down").header("retry-after", &seconds.to_string())
}

fn spent_until(second: i64) -> Reply {
    Reply::error(429, "usage_limit_reached", "").detail("resets_at", json!(second))
}

/// Only lower bounds are checked, and load cannot break those.
#[test]
fn one_rate_limit_slows_every_step_of_every_run() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let model = Model::start_with(move |_| {
        let mut times = noted.lock().unwrap();
        times.push(Instant::now());
        if times.len() == 1 { limited(2) } else { Reply::text("ok") }
    });
    let flow = keyed(&model, ASK);
    let first = flow.start(&[]);
    eventually("the limit to be noted", || {
        let mut files =
            std::fs::read_dir(flow.home.join("backends")).into_iter().flatten().flatten();
        files.any(|file| file.metadata().unwrap().len() > 0)
    });
    flow.write("wide.yaml", "name: wide\nsteps:\n  - { id: all, each: '[1, 2, 3, 4]', agent: go }");
    flow.kapell(&["run", "wide.yaml", "--no-sandbox"]).exits(0);
    finish(first).exits(0).says("rate limit: waiting");
    let times = times.lock().unwrap();
    assert_eq!(times.len(), 6, "nobody else met the limit");
    assert!(times[1] - times[0] >= Duration::from_millis(1990));
    assert!(times[5] - times[0] >= Duration::from_millis(2400), "they do not all go at once");
}

#[test]
fn a_long_rate_limit_pauses_runs_without_asking_again() {
    let model = replying([limited(3000), Reply::text("ok")]);
    let mut flow = keyed(&model, ASK);
    for _ in 0..2 {
        let ran = flow.run(&["--json"]).exits(3).says("--wait").json();
        assert!(ran["pauses"][0]["until"].is_string());
    }
    assert_eq!(model.requests().len(), 1);
    flow.run(&["--model", "haiku"]).exits(0);
    flow.0.set_var("ANTHROPIC_API_KEY", "another");
    flow.run(&[]).exits(0);
}

#[test]
fn a_usage_limit_uses_no_round_and_can_be_waited_out() {
    let reset = Arc::new(std::sync::OnceLock::new());
    let until = reset.clone();
    let model = Model::start_with(move |_| {
        let now = Timestamp::now().as_second();
        let reset = *until.get_or_init(|| now + 3);
        if now < reset { spent_until(reset) } else { Reply::text("ok") }
    });
    let steps = "[{ id: ask, agent: go, may_fail: true }]";
    let flow = keyed(
        &model,
        &format!("name: once\nsteps:\n  - {{ id: l, loop: 1, until: ask.ok, steps: {steps} }}"),
    );
    flow.run(&[]).exits(3).says("is paused until ").says("is reached on anthropic");
    flow.kapell(&["resume", "--wait"]).exits(0);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_detached_run_can_wait_out_a_limit() {
    let soon = Timestamp::now().as_second() + 4;
    let model = Model::start_with(move |_| match Timestamp::now().as_second() < soon {
        true => spent_until(soon),
        false => Reply::text("ok"),
    });
    let flow = keyed(&model, ASK);
    flow.run(&["--wait", "--detach"]).exits(0);
    eventually("the run to end", || flow.show()["status"] == "done");
}

#[test]
fn a_run_that_is_waited_for_can_be_cancelled() {
    let model = replying([spent_until(Timestamp::now().as_second() + 3600)]);
    let flow = keyed(&model, ASK);
    let child = flow.start(&["--wait"]);
    eventually("the pause", || flow.kapell(&["runs"]).stdout.contains("waiting until "));
    flow.kapell(&["cancel"]).exits(0);
    finish(child).exits(1).says("cancelled");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_conversation_goes_on_with_another_back_end() {
    let model = replying([Reply::text("EARLIER ANSWER"), spent_until(0), Reply::text("moved")]);
    let steps = "  - { id: a, agent: FIRST, session: s }\n  - { id: b, agent: SECOND, session: s }";
    let flow = keyed(&model, &format!("name: talk\nsteps:\n{steps}"));
    flow.run(&["--model", "opus"]).exits(3).says("--backend openai   goes on there now (API key)");
    flow.kapell(&["resume", "--backend", "codex"]).exits(2).says("install Codex");
    assert_eq!(flow.show()["status"], "waiting");
    flow.kapell(&["resume", "--backend", "openai"]).exits(0).says("openai (default");
    flow.kapell(&["show"]).prints("MODEL").prints("claude-opus");
    let request = model.requests().pop().unwrap();
    assert_eq!(request.model(), "default");
    assert!(["FIRST", "EARLIER ANSWER", "SECOND"].iter().all(|it| request.last().contains(it)));
}

#[test]
fn a_lost_login_does_not_move_a_run_to_other_billing() {
    let model = replying([
        Reply::error(401, "authentication_error", "bad"),
        Reply::error(402, "billing", "none"),
    ]);
    let mut flow = keyed(&model, ASK);
    flow.run(&[]).exits(3).says("add credit");
    flow.0.set_var("ANTHROPIC_API_KEY", "");
    flow.kapell(&["resume"]).exits(3).says("set ANTHROPIC_API_KEY");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn doctor_shows_a_limit_until_the_model_answers_again() {
    let spent = spent_until(Timestamp::now().as_second() + 3600);
    let model = replying([spent, Reply::text("ok"), limited(3000), limited(200)]);
    let flow = keyed(&model, ASK);
    let hold = |backend: &str| {
        let checks = flow.kapell(&["doctor", "--json"]).json()["checks"].take();
        checks.as_array().unwrap().iter().find(|it| it["name"] == backend).unwrap()["hold"].clone()
    };
    flow.run(&[]).exits(3);
    flow.kapell(&["doctor"]).prints("the usage limit is reached for claude-sonnet-5-6, until ");
    assert!(hold("openai").is_null());
    flow.kapell(&["resume"]).exits(0);
    assert!(hold("anthropic").is_null());

    flow.run(&[]).exits(3);
    assert_eq!(hold("anthropic")["reason"], "a rate limit is reached");
    let mut slowed = flow.start(&["--backend", "openai"]);
    eventually("the short limit", || hold("openai")["reason"] == "a rate limit slows requests");
    slowed.kill().and_then(|()| slowed.wait()).unwrap();
}
