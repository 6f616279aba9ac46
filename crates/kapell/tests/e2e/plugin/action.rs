//! actionlint on the GitHub Action, as the manual uses it.

use kapell_testkit::{Ran, Scratch};
use serde_json::{Value, json};

use super::installed;
use super::system::repository;

#[test]
fn actionlint_passes_the_action_its_scripts_and_the_manuals_workflows() {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    let read = |file: &str| std::fs::read_to_string(repository().join(file)).unwrap();
    let (action, manual) = (read("action.yml"), read("docs/github-action.md"));
    scratch.repo(
        ".",
        &[("action.yml", &action), (".github/workflows/ci.yml", &read(".github/workflows/ci.yml"))],
    );
    let examples: Vec<_> =
        manual.split("```").filter_map(|block| block.strip_prefix("yaml\n")).collect();
    assert!(!examples.is_empty());
    for (number, example) in examples.iter().enumerate() {
        assert!(example.contains("OWNER/kapell@COMMIT"));
        scratch.write(
            format!(".github/workflows/{number}.yml"),
            example.replace("OWNER/kapell@COMMIT", "./"),
        );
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
