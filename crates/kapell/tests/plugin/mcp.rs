//! The MCP tools, over the wire. `e2e/plugin` drives them with the protocol's own SDK.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use kapell_testkit::Scratch;
use serde_json::{Value, json};

use crate::system::{AWKWARD, GATE, new_system, repository};

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn new(scratch: &Scratch) -> Self {
        let mut server = scratch
            .command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("kapell starts");
        let mut client =
            Self { replies: BufReader::new(server.stdout.take().expect("a pipe")), server };
        let info = json!({"name": "test", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": info}),
        );
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().expect("a pipe"), "{message}").expect("it listens");
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).expect("a reply");
        serde_json::from_str(&line).expect("JSON")
    }

    fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        let tools = listed["result"]["tools"].as_array().expect("tools").iter();
        tools.map(|tool| kapell_testkit::flow::text(&tool["name"])).collect()
    }

    #[track_caller]
    fn text(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let result =
            self.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"]
                .take();
        assert_eq!(result["isError"], is_error, "{tool} {arguments}: {result}");
        kapell_testkit::flow::text(&result["content"][0]["text"])
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments, false)).expect("JSON")
    }

    #[track_caller]
    fn refuses(&mut self, tool: &str, arguments: Value, why: &str) {
        let text = self.text(tool, arguments, true);
        assert!(text.contains(why), "no {why:?} in {text:?}");
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait();
    }
}

#[test]
fn the_readers_work_without_init_and_agree_with_the_command_line() {
    let scratch = new_system();
    let mut client = Client::new(&scratch);
    let listed = client.call("list_repos", json!({}));
    assert_eq!((&listed[0]["name"], &listed[1]["agentType"]), (&json!("api"), &json!("repo-web")));
    assert_eq!(
        client.call("get_repo_context", json!({"name": "web"}))["dependsOn"],
        json!(["api"])
    );
    client.refuses("get_repo_context", json!({"name": "shop"}), "api, web");

    let cli = |args: &[&str]| scratch.kapell(&[args, &["--json"]].concat()).exits(0).json();
    let routed = cli(&["route", "loyalty pennies"]);
    assert_eq!(client.call("route", json!({"text": "loyalty pennies"})), routed);
    let found = client.call("find_owning_repos", json!({"keywords": ["LOYALTY", "pennies"]}));
    assert_eq!(found, json!([{"name": "api", "score": routed["candidates"][0]["score"]}]));
    for keywords in [json!([]), json!(["zeppelin"])] {
        assert_eq!(client.call("find_owning_repos", json!({"keywords": keywords})), json!([]));
    }
    assert_eq!(client.call("map", json!({"full": true})), cli(&["map"]));
    assert_eq!(client.call("map", json!({"repo": "web"}))["edges"], cli(&["map", "web"])["edges"]);
    assert_eq!(client.call("map", json!({}))["edges"][0]["contract"], "GET /members/{id}");
    assert_eq!(
        client.call("impact", json!({"subject": "api/server.js"})),
        cli(&["impact", "api/server.js"])
    );

    // The server keeps no index that could go stale.
    scratch.write("api/server.js", "");
    assert_eq!(
        client.call("impact", json!({"diff": "HEAD"}))["breaking"][0]["consumers"][0]["repo"],
        "web"
    );
    assert!(!scratch.dir.join(".repo-orchestrator").exists());
}

#[test]
fn a_patch_steers_routing_and_outlasts_sync() {
    let scratch = new_system();
    let mut client = Client::new(&scratch);
    let patch = json!({"owns": ["zeppelin"], "testContracts": {"integrationSuite": "npm test"}, "errorContracts": {"idempotent": null}});
    let entry = client.call("update_repo_context", json!({"name": "web", "patch": patch}));
    assert_eq!((&entry["userEdited"], &entry["dependsOn"]), (&json!(true), &json!(["api"])));
    assert_eq!(
        client.call("find_owning_repos", json!({"keywords": ["zeppelin"]}))[0]["name"],
        "web"
    );

    let file = ".repo-orchestrator/context/web.md";
    scratch
        .write(file, scratch.read(file).replace("apiVersion: \"\"", "apiVersion: v7") + "Mine.\n");
    client
        .call("update_repo_context", json!({"name": "web", "patch": {"owner": {"team": "shop"}}}));
    scratch.kapell(&["sync"]).exits(0);
    let entry = client.call("get_repo_context", json!({"name": "web"}));
    assert_eq!((&entry["owns"], &entry["apiVersion"]), (&json!(["zeppelin"]), &json!("v7")));
    assert_eq!(entry["testContracts"], patch["testContracts"]);
    assert!(scratch.read(file).ends_with("Mine.\n"));
    assert_eq!(client.call("register_agent", json!({"entry": entry})), entry);
    scratch.kapell(&["setup", "--verify"]).exits(0);
}

#[test]
fn a_bad_entry_is_refused_and_writes_nothing() {
    let scratch = new_system();
    let mut client = Client::new(&scratch);
    for (patch, why) in [
        (json!({"name": "api"}), "`name` must be \"web\""),
        (json!({"agentFile": "../x.md"}), "`agentFile` must be"),
        (json!({"path": "./api"}), "web is at ./web"),
        (json!({"own": ["a"]}), "`own` is not"),
        (json!({"owner": {"tem": "a"}}), "`owner.tem` is not"),
        (json!({"owns": {"a": 1}}), "`owns`"),
        (json!({"owns": vec!["a"; 101]}), "more than 100"),
        (json!({"fingerprint": "abc"}), "64 hex"),
    ] {
        client.refuses("update_repo_context", json!({"name": "web", "patch": patch}), why);
    }
    for (entry, why) in [
        (json!({}), "`name`"),
        (json!({"name": "../x"}), "`name`"),
        (json!({"name": "x", "path": "./../x"}), "`path`"),
        (json!({"name": "x", "path": "/etc"}), "`path`"),
        (json!({"name": "x", "path": "./api"}), "is the repository api"),
    ] {
        client.refuses("register_agent", json!({"entry": entry}), why);
    }
    client.refuses("route", json!({}), "missing field `text`");
    client.refuses("impact", json!({}), "either");
    assert_eq!(client.request("tools/call", json!({"name": "approve"}))["error"]["code"], -32602);
    assert!(!scratch.dir.join(".repo-orchestrator").exists());

    let entry =
        client.call("register_agent", json!({"entry": {"name": "My_Repo", "path": "../My_Repo"}}));
    assert_eq!(entry["agentType"], "repo-My_Repo");
}

#[test]
fn two_servers_lose_no_registration() {
    let scratch = new_system();
    std::thread::scope(|scope| {
        for side in ["left", "right"] {
            let mut client = Client::new(&scratch);
            scope.spawn(move || {
                for number in 0..100 {
                    client.call(
                        "register_agent",
                        json!({"entry": {"name": format!("{side}-{number}")}}),
                    );
                }
            });
        }
    });
    let registry: Value =
        serde_json::from_str(&scratch.read(".repo-orchestrator/registry.json")).unwrap();
    assert_eq!(registry["repos"].as_array().unwrap().len(), 200);
}

#[test]
fn a_read_only_server_hides_and_refuses_all_that_acts() {
    for (value, is_read_only) in [("1", true), ("TRUE", true), ("0", false)] {
        let mut scratch = new_system();
        scratch.set_var("REPO_ORCH_READONLY", value);
        let mut client = Client::new(&scratch);
        let offered = client.tools();
        assert!(offered.contains(&"route".into()));
        for tool in
            ["update_repo_context", "register_agent", "start_run", "resume_run", "cancel_run"]
        {
            assert_eq!(offered.contains(&tool.into()), !is_read_only);
            client.refuses(
                tool,
                json!({}),
                if is_read_only { "REPO_ORCH_READONLY" } else { "missing field" },
            );
        }
    }
}

#[test]
fn a_run_gets_its_text_as_it_is_and_outlives_the_server() {
    let scratch = new_system();
    let run =
        Client::new(&scratch).call("start_run", json!({"job": "triage", "text": AWKWARD}))["run"]
            .take();
    let mut client = Client::new(&scratch);
    let followed = client.call("follow_run", json!({"run": run}));
    assert_eq!(followed["status"], "done");
    assert!(followed["report"].as_str().unwrap().contains("server.js"));
    assert_eq!(
        client.call("follow_run", json!({"run": run, "full": true}))["inputs"]["ticket"],
        AWKWARD
    );
    assert_eq!(client.call("list_runs", json!({}))["runs"][0]["run"], run);
    client.refuses("start_run", json!({"job": "triage"}), "blank");
    client.refuses(
        "start_run",
        json!({"job": "triage", "text": "a", "repo": "api"}),
        "takes no repo",
    );
    client.refuses("cancel_run", json!({"run": run}), "has ended");
    client.refuses("cancel_run", json!({"run": ""}), "name a run");
}

#[test]
fn no_tool_approves_or_leaves_the_sandbox() {
    let scratch = new_system();
    scratch.write("gate.yaml", GATE);
    let mut client = Client::new(&scratch);
    let start = json!({"job": "run", "name": "gate.yaml", "text": "Ship it?"});
    for option in ["no_sandbox", "allow_host", "auto"] {
        let mut start = start.clone();
        start["options"][option] = true.into();
        client.refuses("start_run", start, "unknown field");
    }
    for name in ["do", "built-in:do.yaml"] {
        let start =
            json!({"job": "run", "name": name, "text": "a", "inputs": {"allow_network": true}});
        client.refuses("start_run", start, "built in");
    }
    let run = json!({"run": client.call("start_run", start)["run"]});
    let followed = client.call("follow_run", run.clone());
    assert_eq!(followed["questions"][0]["text"], "Ship it?");
    assert!(followed["next"].as_str().unwrap().contains("kapell approve"));

    kapell_testkit::flow::eventually("the driver to leave", || {
        let resume = json!({"name": "resume_run", "arguments": run});
        client.request("tools/call", resume)["result"]["isError"] == false
    });
    assert_eq!(client.call("follow_run", run.clone())["questions"][0]["text"], "Ship it?");
    assert_eq!(client.call("cancel_run", run)["status"], "cancelled");
}

#[test]
fn the_plugins_prompts_and_the_manual_name_only_tools_and_jobs_that_exist() {
    let mut client = Client::new(&new_system());
    let tools = client.tools();
    let listed = client.request("tools/list", json!({}))["result"]["tools"].take();
    let start = listed.as_array().unwrap().iter().find(|tool| tool["name"] == "start_run").unwrap();
    let jobs = start["inputSchema"]["properties"]["job"]["enum"].as_array().unwrap();
    let commands = std::fs::read_dir(repository().join("plugin/commands")).unwrap();
    let files = commands
        .map(|file| file.unwrap().path())
        .chain([repository().join("plugin/output-styles/orchestrator.md")]);
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(!text.contains("!`"), "{file:?} would run a shell on expansion");
        let after = |prefix| {
            text.split(prefix).skip(1).map(|rest| rest.split([',', '\n', '`']).next().unwrap())
        };
        for tool in after("mcp__plugin_kapell_kapell__").chain(after("MCP tool `")) {
            assert!(tools.contains(&tool.into()), "{tool} in {file:?}");
        }
        for job in after("job `") {
            assert!(jobs.contains(&json!(job)), "{job} in {file:?}");
        }
    }
    let manual = std::fs::read_to_string(repository().join("docs/mcp.md")).unwrap();
    assert!(tools.iter().all(|tool| manual.contains(&format!("`{tool}`"))));
}

#[test]
fn a_file_that_is_no_workflow_is_never_quoted() {
    let scratch = new_system();
    let outside = scratch.write("../outside.md", "1. Use hunter2");
    std::os::unix::fs::symlink(&outside, scratch.dir.join("link.md")).unwrap();
    let files = [".env", "secrets.yaml", "local.yaml", "local.json", "notes"];
    for file in files {
        scratch.write(file, "word: [hunter2");
    }
    let mut client = Client::new(&scratch);
    for name in files.into_iter().chain(["../outside.md", "link.md", &outside.to_string_lossy()]) {
        let said = client.text("start_run", json!({"job": "run", "name": name}), true);
        assert!(!said.contains("hunter2"), "{said}");
    }
    for text in [" ./.env\n", "link.md", &outside.to_string_lossy()] {
        client.refuses("start_run", json!({"job": "deliver", "text": text}), "cannot use");
    }
    assert_eq!(client.call("list_runs", json!({}))["total"], 0);
    scratch.write(".kapell/workflows/gate.yaml", GATE);
    for name in ["gate", "./.kapell/workflows/gate.yaml"] {
        let run = client.call("start_run", json!({"job": "run", "name": name, "text": "Go?"}));
        client.call("cancel_run", json!({"run": run["run"]}));
    }
}

#[test]
fn inside_one_clone_the_answers_say_that_the_others_are_left_out() {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    for name in ["billing", "desk"] {
        scratch.repo(name, &[("refund.py", "")]);
    }
    scratch.dir.push("desk");
    let mut client = Client::new(&scratch);
    for (tool, arguments) in [("map", json!({})), ("impact", json!({"subject": "refund.py"}))] {
        let answer = client.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(answer.to_string().contains("this covers desk alone"), "{answer}");
    }
}
