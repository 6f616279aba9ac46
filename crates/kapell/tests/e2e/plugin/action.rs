//! actionlint on the GitHub Action, as the manual uses it.

use kapell_testkit::manual::example;
use kapell_testkit::{Ran, Scratch};
use serde_json::{Value, json};

use super::installed;
use super::system::repository;

#[test]
fn actionlint_passes_the_action_its_scripts_and_the_manuals_workflows() {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    let read = |file: &str| std::fs::read_to_string(repository().join(file)).unwrap();
    let action = read("action.yml");
    scratch.repo(
        ".",
        &[("action.yml", &action), (".github/workflows/ci.yml", &read(".github/workflows/ci.yml"))],
    );
    let monorepo = example("github-action", "checkout@v4\n      - uses: OWNER");
    for (number, workflow) in
        [monorepo, example("github-action", "READ_SERVICES")].iter().enumerate()
    {
        let workflow = workflow.clone().with("OWNER/kapell@COMMIT", "./");
        scratch.write(format!(".github/workflows/{number}.yml"), workflow.text);
    }
    // It reads an action's inputs and outputs, but checks steps only in a workflow.
    let parsed: Value = serde_saphyr::from_str(&action).unwrap();
    let inputs = parsed["inputs"]
        .as_object()
        .unwrap()
        .keys()
        .map(|name| (name.clone(), json!({"type": "string"})));
    let job = json!({"runs-on": "ubuntu-24.04", "steps": parsed["runs"]["steps"]});
    let steps = json!({"on": {"workflow_call": {"inputs": inputs.collect::<Value>()}}, "jobs": {"impact": job}});
    scratch.write(".github/workflows/steps.yml", format!("{steps:#}"));

    let tools = installed("KAPELL_TEST_LINTERS");
    assert!(tools.join("shellcheck").exists(), "without it, actionlint passes any script");
    let lint = || {
        Ran::from(
            scratch
                .sealed(tools.join("actionlint"))
                .arg("-shellcheck")
                .arg(tools.join("shellcheck"))
                .output()
                .unwrap(),
        )
    };
    lint().exits(0);
    scratch.write("action.yml", action.replace("\n  path:", "\n  folder:"));
    lint().exits(1).prints("input \"path\" is not defined");
}
