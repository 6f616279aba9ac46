//! The parsers that kapell wrote, on damaged samples. Those that are private to a job are fuzzed beside it.

use std::fs;

use kapell_engine::evaluate::reachable;
use kapell_engine::{Found, Resource};
use kapell_index::Index;
use kapell_index::contracts::{Rules, extract};
use kapell_jobs::chains::{Chain, Skill};
use kapell_jobs::deliver::{backlog, snap};
use kapell_jobs::protocols::Protocol;
use kapell_jobs::suites::{self, Wishes};
use kapell_jobs::tasks::Session;
use kapell_runtime::catalog::{Finder, Folders};
use kapell_runtime::library::CallError;
use kapell_runtime::role::Role;
use kapell_runtime::stubs::Stubs;
use kapell_runtime::trees::{Layout, Repo};
use kapell_testkit::fuzz::survives;
use kapell_workspace::{Change, Workspace};
use serde_json::json;

use crate::{PLACES, sample, workspace};

fn found(path: &str, text: &str) -> Found {
    Found { path: path.into(), text: text.into() }
}

/// A fault is shown too, since marking its place slices the text.
fn show<T>(result: Result<T, impl ToString>) -> Option<T> {
    result.map_err(|fault| assert!(!fault.to_string().is_empty())).ok()
}

fn with_finder(test: impl FnOnce(&Finder)) {
    let scratch = workspace();
    let folders = Folders {
        dir: scratch.dir.clone(),
        project: scratch.dir.clone(),
        user_home: scratch.user_home.clone(),
        config: scratch.user_home.clone(),
        skills: Vec::new(),
    };
    let library = kapell_jobs::library(Box::new(|_| Err(CallError::new("no index"))));
    test(&Finder { folders: &folders, library: &library });
}

#[test]
fn workflows_templates_types_and_stubs() {
    with_finder(|finder| {
        let compile = |text: &str| show(finder.compile(found("flow.yaml", text), Vec::new()));
        let walk = |text: &str| _ = compile(text).map(|it| reachable(&it.program, &json!({})));
        let ask = finder.find(Resource::Workflow, "graph", "").expect("a built-in workflow").text;
        survives(&[&sample("flow.yaml"), &sample("read.yaml"), &ask], 300, walk);
        let templates = [
            &*sample("prompt.md"),
            "{{ [inputs.size, 2][1:] | map('string') | join(', ') | fence('a') }}",
        ];
        survives(&templates, 300, |template| {
            let inputs = json!({ "size": "int", "place": "string" });
            let step = json!({ "each": [template], "stop": template });
            let workflow = json!({ "inputs": inputs, "steps": [step] }).to_string();
            let inputs = json!({ "size": 2, "place": "Café" });
            _ = compile(&workflow).map(|it| reachable(&it.program, &inputs));
        });
        survives(&["[hot|cold]?", "-5..10", "[deliver.Task]"], 300, |written| {
            walk(&format!(
                "steps: [{{ agent: a, output: {} }}]\ninputs:\n  a: {written}",
                json!(written)
            ));
        });
        let program = compile(&sample("flow.yaml")).expect("it is sound").program;
        let keyed =
            "cook[a\\]].attempt[1].taste: { text: a }\ncook[soup].attempt.taste: { error: b }";
        survives(&[&sample("stubs.yaml"), keyed], 300, |text| {
            _ = show(Stubs::parse(&found("a", text), &program))
        });
    });
}

#[test]
fn protocols() {
    let example = include_str!("../../../../examples/protocols/review-change.md");
    with_finder(|finder| {
        survives(&[&sample("protocol.md"), example], 200, |text| {
            let read = show(Protocol::read("a", &found("a.md", text), finder));
            read.into_iter()
                .flat_map(|(_, warnings)| warnings)
                .for_each(|it| _ = show::<()>(Err(it)));
        });
    });
}

#[test]
fn front_matter() {
    survives(&[&sample("role.md"), &sample("skill.md")], 500, |text| {
        let file = found("SKILL.md", text);
        _ = show(Role::read(&file)).map(|role| (role.shell_rules(), role.may_edit()));
        let (problems, warnings) = Skill::check(&file);
        problems.into_iter().chain(warnings).for_each(|it| _ = show::<()>(Err(it)));
        Skill::read("cook", &file);
    });
}

#[test]
fn sessions_chains_and_envelopes() {
    survives(&[&sample("session.json")], 300, |text| {
        let Some(session) = show(Session::parse(&found("a", text))) else { return };
        let wanted = session.to_value(jiff::Timestamp::UNIX_EPOCH);
        let updated = found("a", &kapell_runtime::json::update(text, &wanted));
        assert_eq!(
            show(kapell_runtime::json::Document::parse(&updated)).map(|it| it.value),
            Some(wanted)
        );
    });
    survives(&[&sample("chain.json")], 300, |text| {
        _ = show(Chain::parse(&found("a", text), "cook"))
    });
    survives(&[&sample("envelope.json")], 1000, |text| {
        _ = snap::validate(text, Some(snap::Role::Code))
    });
}

#[test]
fn backlogs_and_test_commands() {
    let scratch = workspace();
    survives(&[&sample("backlog.md")], 50, |text| {
        scratch.write("backlog.md", text);
        _ = backlog::entry(&scratch.dir, "CAF-1");
    });
    let root = scratch.top.join("project");
    let repo = Repo { name: "project".into(), dir: root.clone(), git_root: None };
    let layout = Layout { root: root.clone(), repos: vec![repo] };
    let script = "set -o pipefail; CI=1 tsc && npm run unit -- -t 'a|b' 2>&1 | tee \"$(date)\" || (cat log; exit 1)";
    let manifest =
        |script: &str| json!({ "scripts": { "test": script, "unit": "jest" } }).to_string();
    let detect = |name: &str, text: &str| {
        let path = scratch.write(root.join(name), text);
        _ = show(suites::find(&layout, &Wishes::default()));
        fs::remove_file(path).expect("it was written");
    };
    survives(&[script], 200, |script| detect("package.json", &manifest(script)));
    for (name, text) in [
        ("package.json", &*manifest("jest")),
        ("Makefile", "all:\ntest: all\n\t-rm log\n\t@pytest \\\n\t  -q || exit 1\n"),
        ("pyproject.toml", "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-q'\n"),
        ("kapell.toml", "[test]\nproject = 'make test'\n"),
    ] {
        survives(&[text], 100, |text| detect(name, text));
    }
}

#[test]
fn context_files() {
    let scratch = workspace();
    let workspace = Workspace::discover(&scratch.dir).expect("a workspace");
    let add = [Change::Add { field: "owns".into(), item: "thé".into() }];
    survives(&[&sample("context.md")], 100, |text| {
        scratch.write(".repo-orchestrator/context/orders.md", text);
        _ = show(workspace.hints());
        _ = show(workspace.edit("orders", &add, jiff::Timestamp::UNIX_EPOCH));
    });
}

#[test]
fn tickets_stack_traces_and_source_files() {
    let scratch = workspace();
    let workspace = Workspace::discover(&scratch.dir).expect("a workspace");
    let rules = Rules::load(&[]).expect("the built-in rules");
    let index = Index::open(workspace.sources(), &scratch.home, rules).expect("an index");
    let hints = workspace.hints().expect("hints");
    survives(&[&sample("ticket.txt")], 300, |text| _ = index.route(text, &hints));
    for (name, place) in &PLACES[PLACES.len() - 6..] {
        survives(&[&sample(name)], 100, |text| _ = extract(index.rules(), place, text));
    }
}
