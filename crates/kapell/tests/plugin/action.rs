//! The last step of `action.yml`, as a runner would run it, with a stand-in for GitHub's API.

use std::sync::{Arc, Mutex};

use kapell_testkit::{Ran, Scratch};
use serde_json::{Value, json};

use crate::stand_in::StandIn;
use crate::system::{API, WEB, new_system, repository};

const BOT: &str = "github-actions[bot]";

struct Runner {
    scratch: Scratch,
    comments: Arc<Mutex<Vec<Value>>>,
    github: StandIn,
}

impl Runner {
    /// `origin`, beside the workspace, is where `api` is checked out from.
    fn new() -> Self {
        let scratch = new_system();
        std::fs::rename(scratch.dir.join("api"), scratch.top.join("origin")).expect("a move");
        let planted =
            json!({"id": 0, "user": {"login": "someone"}, "body": "<!-- kapell impact -->"});
        let comments = Arc::new(Mutex::new(vec![planted]));
        let kept = comments.clone();
        let github = StandIn::start(move |request| {
            let mut comments = kept.lock().expect("sound comments");
            let body =
                serde_json::from_slice::<Value>(&request.body).unwrap_or_default()["body"].clone();
            match request.line.split('?').next().unwrap_or_default() {
                "GET /repos/shop/api/issues/7/comments" => {
                    return (200, json!(*comments).to_string());
                }
                _ if request.headers["authorization"] != "Bearer writer" => {
                    return (
                        403,
                        json!({"message": "Resource not accessible by integration"}).to_string(),
                    );
                }
                "POST /repos/shop/api/issues/7/comments" => {
                    comments.push(json!({"id": 1, "user": {"login": BOT}, "body": body}))
                }
                "PATCH /repos/shop/api/issues/comments/1" => comments[1]["body"] = body,
                _ => return (404, "{}".into()),
            }
            (200, "{}".into())
        });
        Self { scratch, comments, github }
    }

    fn origin(&self, args: &[&str]) -> String {
        self.scratch.git("../origin", args).trim().to_owned()
    }

    /// Opens or updates the pull request. Meanwhile main gains a route that the branch lacks.
    fn push(&self, files: &[(&str, &str)]) {
        let start = self.origin(&["rev-list", "--max-parents=0", "main"]);
        self.origin(&["checkout", "-qB", "topic", &start]);
        for (path, text) in files {
            self.scratch.write(format!("../origin/{path}"), text);
        }
        self.scratch.commit("../origin", "Change");
        self.origin(&["checkout", "-q", "main"]);
        self.scratch.write("../origin/later.js", API.replace("members", "later"));
        self.scratch.commit("../origin", "Someone else's change");
        self.origin(&["checkout", "-qB", "merge"]);
        self.origin(&["merge", "-q", "--no-ff", "-m", "Merge", "topic"]);
        let (base, head) =
            (self.origin(&["rev-parse", "main"]), self.origin(&["rev-parse", "topic"]));
        let event =
            json!({"pull_request": {"number": 7, "base": {"sha": base}, "head": {"sha": head}}});
        self.scratch.write("../event.json", event.to_string());
        self.check_out(&["--depth=1", "--branch=merge"]);
    }

    fn check_out(&self, options: &[&str]) {
        let _ = std::fs::remove_dir_all(self.scratch.dir.join("api"));
        let url = format!("file://{}/origin", self.scratch.top.display());
        self.scratch.git(".", &[&["clone", "-q"], options, &[&url, "api"]].concat());
    }

    fn run(&self, with: &[(&str, &str)]) -> Ran {
        let text = std::fs::read_to_string(repository().join("action.yml")).expect("the action");
        let action: Value = serde_saphyr::from_str(&text).expect("YAML");
        let step =
            action["runs"]["steps"].as_array().and_then(|steps| steps.last()).expect("a step");
        let mut bash = self.scratch.sealed("bash");
        bash.args(["-eo", "pipefail", "-c", step["run"].as_str().expect("a script")]);
        for (name, value) in step["env"].as_object().expect("variables") {
            let input = value
                .as_str()
                .expect("text")
                .trim_start_matches("${{ inputs.")
                .trim_end_matches(" }}");
            let given = with
                .iter()
                .chain(&[("kapell", "kapell"), ("token", "writer")])
                .find(|(key, _)| *key == input);
            bash.env(
                name,
                given
                    .map(|(_, value)| *value)
                    .or(action["inputs"][input]["default"].as_str())
                    .expect("an input"),
            );
        }
        for (name, file) in [
            ("GITHUB_EVENT_PATH", "event.json"),
            ("GITHUB_OUTPUT", "output"),
            ("GITHUB_STEP_SUMMARY", "summary"),
        ] {
            bash.env(name, self.scratch.top.join(file));
        }
        bash.env("GITHUB_API_URL", &self.github.url).env("GITHUB_REPOSITORY", "shop/api");
        bash.output().expect("bash runs").into()
    }

    /// The bodies of the action's comments.
    fn comments(&self) -> Vec<String> {
        let comments = self.comments.lock().expect("sound comments");
        comments[1..].iter().map(|comment| kapell_testkit::flow::text(&comment["body"])).collect()
    }
}

#[test]
fn a_break_is_annotated_and_one_comment_follows_the_pull_request() {
    let runner = Runner::new();
    runner.push(&[("README.md", "Harmless")]);
    assert_eq!(runner.run(&[]).exits(0).stdout, "Breaking changes: 0\n");
    assert!(runner.comments().is_empty());

    runner.push(&[("server.js", &API.replace("members", "people"))]);
    for _ in 0..2 {
        let ran = runner.run(&[]).exits(1);
        ran.prints("::error file=server.js,line=4,title=Breaking change::GET /members/{id}")
            .prints("%0Aweb/page.js:2\n");
    }
    let [comment] = &runner.comments()[..] else { panic!("there must be one comment") };
    assert!(
        comment.contains("1 breaking change") && comment.contains("used at `web/page.js:2`"),
        "{comment}"
    );
    assert!(!comment.contains("later"), "another's change is not this one's: {comment}");
    assert!(runner.scratch.read("../output").ends_with("breaking=1\n"));
    runner.run(&[("fail", "false")]).exits(0);

    runner.push(&[("README.md", "Mended")]);
    runner.run(&[]).exits(0);
    let [comment] = &runner.comments()[..] else { panic!("there must be one comment") };
    assert!(comment.contains("no breaking change"));
}

#[test]
fn a_token_that_cannot_write_leaves_the_verdict_and_the_summary() {
    let runner = Runner::new();
    runner.push(&[("server.js", "")]);
    runner
        .run(&[("token", "reader")])
        .exits(1)
        .prints("::warning::The comment was not written")
        .prints("403");
    assert!(runner.scratch.read("../summary").contains("1 breaking change"));
    runner.github.take();
    runner.run(&[("comment", "false")]).exits(1);
    assert!(runner.github.take().is_empty());
}

#[test]
fn a_checkout_of_the_head_is_compared_with_where_it_branches_off() {
    let runner = Runner::new();
    runner.scratch.write("web/later.js", WEB.replace("members", "later"));
    runner.push(&[("README.md", "Harmless")]);
    runner.check_out(&["--branch=topic"]);
    runner.run(&[]).exits(0);
    runner.run(&[("base", "origin/main")]).exits(1);
    runner.check_out(&["--branch=topic", "--depth=1"]);
    runner.run(&[]).exits(2).says("fetch-depth: 0");
    // As under pull_request_target. Comparing main with itself would pass anything.
    runner.check_out(&["--branch=main"]);
    runner.run(&[]).exits(2).says("no repository here is a checkout of the pull request");
}

#[test]
fn names_from_the_pull_request_stay_text() {
    let runner = Runner::new();
    runner.scratch.write("web/a`@all,\n::stop-commands::x%0A.js", WEB);
    runner.push(&[("server.js", "")]);
    let ran = runner.run(&[]).exits(1).prints("web/a`@all,%0A::stop-commands::x%250A.js:2");
    assert_eq!(ran.stdout.lines().count(), 2);
    assert!(
        runner.comments()[0].contains("used at `` web/a`@all, ::stop-commands::x%0A.js:2 ``\n")
    );
    runner.run(&[("base", "$(touch ran)")]).exits(2).says("$(touch ran)");
}
