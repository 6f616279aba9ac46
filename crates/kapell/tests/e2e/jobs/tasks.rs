use super::*;

pub const PLANNER: &str = "Plan this request";
const WRITER: &str = "Write the answer that the user reads";

pub fn plans(tasks: Value) -> Reply {
    Reply::structured(json!({"tasks": tasks}))
}

pub fn done(result: &str) -> Reply {
    Reply::structured(json!({"done": true, "result": result}))
}

pub fn answers() -> Rule {
    told(WRITER, [Reply::structured(json!({"answered": true, "answer": "Here it is."}))])
}

#[test]
fn research_in_an_empty_folder_searches_with_no_network_and_no_question() {
    let plan = |after: &str| {
        plans(
            json!([{"id": "norway", "description": "Look up Norway.", "search": true, "dependencies": after.split_whitespace().collect::<Vec<_>>()},
            {"id": "compare", "description": "Compare them.", "dependencies": ["norway"]}]),
        )
    };
    let model = Model::start(vec![
        told(PLANNER, [plan("compare"), plan("sweden"), plan("")]),
        told(
            "Your task is `norway`",
            [done("I could not search."), done("A carbon tax since 1991.")],
        ),
        told("Your task is `compare`", [done("They are alike.")]),
        answers(),
    ]);
    let scratch = with_claude(&model);
    let head =
        "---\nname: head-agent\nmodel: ours\ntools: Read, Write\n---\nYou are our own planner.";
    scratch.write(scratch.user_home.join(".claude/agents/head-agent.md"), head);
    let request = "Compare the climate policies of Norway and Sweden";
    scratch.kapell(&["do", request, "--model", "chosen"]).exits(0).prints("Here it is.");

    let planner = requests(&model, PLANNER);
    assert!(
        planner[1].last().contains("wait for each other")
            && planner[2].last().contains("unknown task `sweden`")
    );
    assert!(planner[0].system().contains("our own planner") && planner[0].model() == "chosen");
    assert!(!planner[0].tools().contains(&"Write"));
    let (norway, compare) =
        (requests(&model, "task is `norway`"), requests(&model, "task is `compare`"));
    assert!(norway[0].tools().contains(&"WebSearch") && !norway[0].tools().contains(&"WebFetch"));
    assert!(norway[1].last().contains("claims success"));
    assert!(!compare[0].tools().contains(&"WebSearch") && compare[0].text().contains("since 1991"));
    assert_eq!(std::fs::read_dir(&scratch.dir).unwrap().count(), 0);
}

#[test]
fn a_second_dispatch_builds_on_the_first_and_applies_both() {
    let tasks = json!([{"id": "cli", "description": "Write it.", "files": ["cli.sh"]},
        {"id": "docs", "description": "Describe it.", "files": ["README.md"], "dependencies": ["cli"]}]);
    let model = Model::start(vec![
        told(PLANNER, [plans(tasks.clone())]),
        told(
            "Your task is `cli`",
            [Reply::shell("echo 'echo counted' > cli.sh"), done("Written.")],
        ),
        told(
            "Your task is `docs`",
            [done("All written."), Reply::shell("sh cli.sh > README.md"), done("Described.")],
        ),
        answers(),
    ]);
    let scratch = with_claude(&model);
    scratch.kapell(&["tasks", "decompose", "Build a small CLI"]).exits(0);
    scratch.kapell(&["tasks", "amend", "Keep it short"]).exits(0);
    assert!(requests(&model, PLANNER)[1].last().contains("Keep it short"));

    let first = scratch
        .kapell(&["tasks", "dispatch", "--apply", "--json"])
        .exits(1)
        .says("kapell apply")
        .json();
    assert!(!scratch.dir.join("cli.sh").exists());
    assert!(scratch.read("state/session.json").contains("none of its files changed"));
    scratch.kapell(&["tasks", "dispatch"]).exits(0);
    scratch.kapell(&["gc", &text(&first["run"]), "--force"]).exits(0);
    scratch.kapell(&["tasks", "dispatch", "--apply"]).exits(0).says("applied");
    assert_eq!(
        (scratch.read("cli.sh"), scratch.read("README.md")),
        ("echo counted\n".into(), "counted\n".into())
    );
    assert_eq!(requests(&model, "task is `cli`").len(), 2);
    scratch.kapell(&["tasks", "summarize"]).exits(0).prints("Here it is.");
}

#[test]
fn variables_narrow_a_task_and_end_one_that_hangs() {
    let model = Model::start(vec![
        told("Your task is `slow`", [done("Late.").fault(kapell_testkit::Fault::Stall)]),
        told("Your task is `quick`", [done("Read.")]),
    ]);
    let mut scratch = with_claude(&model);
    let session = |id| json!({"tasks": [{"id": id, "description": "Do."}]}).to_string();
    scratch.write("state/session.json", session("quick"));
    scratch.write(".claude/agents/sub-agent.md", "You are our own executor.");
    scratch.set_var("DISPATCH_PERMISSION", "default");
    let elsewhere = scratch.top.join("client");
    std::fs::rename(scratch.top.join("bin/claude"), &elsewhere).unwrap();
    scratch.set_var("CLAUDE_BIN", elsewhere.to_string_lossy());
    scratch.kapell(&["tasks", "dispatch"]).exits(0);
    let request = &model.requests()[0];
    assert!(request.system().contains("our own executor") && request.tools().contains(&"Read"));
    assert!(!request.tools().iter().any(|tool| ["Bash", "Edit", "Write"].contains(tool)));

    scratch.write("state/session.json", session("slow"));
    scratch.set_var("DISPATCH_TIMEOUT_MS", "1500");
    scratch.kapell(&["tasks", "dispatch"]).exits(1).prints("timed out after 1s 500ms");
}

#[test]
fn a_resume_retries_the_failed_task_and_then_applies_its_files() {
    let gives_up = Reply::structured(json!({"done": false, "result": "No luck."}));
    let model = Model::start(vec![
        told(
            PLANNER,
            [plans(json!([{"id": "cli", "description": "Write it.", "files": ["bin"]}]))],
        ),
        told(
            "Your task is `cli`",
            [gives_up, Reply::shell("mkdir bin; echo hi > bin/cli"), done("Written.")],
        ),
        answers(),
    ]);
    let scratch = with_claude(&model);
    scratch.kapell(&["do", "Build a small CLI", "--apply"]).exits(1).prints("No luck.");
    let ran = scratch.kapell(&["resume"]).exits(0);
    assert_eq!((&*ran.stdout, &*scratch.read("bin/cli")), ("Here it is.\n", "hi\n"));
    assert_eq!((requests(&model, PLANNER).len(), requests(&model, WRITER).len()), (1, 2));
}
