//! What `check` finds before anything runs.

use kapell_testkit::flow::text;

use crate::new_flow;

/// The problems, as `line:column message`.
fn problems(workflow: &str) -> Vec<String> {
    let checked = new_flow(workflow).kapell(&["check", "flow.yaml", "--json"]).exits(2).json();
    let problems = checked["problems"].as_array().into_iter().flatten();
    problems
        .map(|problem| {
            format!("{}:{} {}", problem["line"], problem["column"], text(&problem["message"]))
        })
        .collect()
}

#[test]
fn a_misspelt_needs_cannot_let_a_deploy_run_before_its_approval() {
    for (needs, problem) in [
        ("need: [approval]", "did you mean `needs`?"),
        ("needs: [aproval]", "did you mean `approval`?"),
    ] {
        let flow = new_flow(&format!(
            "steps:\n  - id: approval\n    approve: Ship?\n  - id: deploy\n    {needs}\n    run: TRACE"
        ));
        flow.run(&[]).exits(2).says(problem).says("flow.yaml:5:");
        assert!(flow.trace().is_empty());
    }
}

#[test]
fn a_misspelt_field_is_found_wherever_it_is_read() {
    let found = problems(
        "steps:
  - id: plan
    agent: Plan it
    output: { edits: [{ id: string, files: [string] }], verdict: go|stop }
  - id: build
    each: plan.edits | selectattr('file')
    key: item.idd
    loop: 2
    until: test.okay
    steps:
      - id: edit
        agent: |
          {{ previous.test.stdout }}
          {% for file in item.files %}{{ file.name }}{% endfor %} {{ previous.test.stdot }}
      - id: test
        if: plan.verdict == 'og'
        run: [make, '{{ plan.edits | lenght }}']
result: '{{ build.items[0].test.cod }}'",
    );
    assert_eq!(
        found,
        [
            "6:36 unknown field `file`; did you mean `files`?",
            "7:15 unknown field `idd`; did you mean `id`?",
            "9:17 unknown field `okay`; did you mean `ok`?",
            "14:47 string has no field `name`; use a filter",
            "14:84 unknown field `stdot`; did you mean `stdout`?",
            "16:30 this compares go|stop with \"og\", which never match",
            "17:38 unknown filter `lenght`",
            "18:33 unknown field `cod`; did you mean `code`?",
        ]
    );
}

#[test]
fn each_kind_of_mistake_is_reported_at_its_place() {
    for (workflow, expected) in [
        ("stepz: []", "1:1 unknown key `stepz`; did you mean `steps`?"),
        (
            "steps: [{ id: a, run: x }, { id: a, run: y }]",
            "1:34 another step of this block is called `a`",
        ),
        ("steps: [{ id: a }]", "1:9 this step does nothing"),
        ("steps: [{ run: x, agent: y }]", "1:11 a step cannot have both `agent` and `run`"),
        ("steps: [{ run: x, output: int }]", "1:19 `output` goes with `agent`"),
        ("steps: [{ agent: x, role: nobody }]", "1:27 unknown role `nobody`"),
        ("steps: [{ agent: x, skill: ../secret }]", "1:28 `../secret` cannot name a skill"),
        ("steps: [{ agent: x, skill: nothing }]", "1:28 unknown skill `nothing`"),
        (
            "steps: [{ agent: x, backend: clawde }]",
            "1:30 unknown back end `clawde`; did you mean `claude`?",
        ),
        ("steps: [{ agent: ./gone.md }]", "1:18 cannot read gone.md"),
        ("steps: [{ agent: x, output: { n: integer } }]", "1:34 unknown type `integer`"),
        (
            "steps: [{ agent: x, output: { status: string } }]",
            "1:31 every step gives `status` itself",
        ),
        (
            "steps: [{ call: files.reed }]",
            "1:17 unknown function `files.reed`; did you mean `files.read`?",
        ),
        (
            "steps: [{ call: files.read, with: { path: 3 } }]",
            "1:43 this must be string, but it is 3",
        ),
        ("steps: [{ call: files.read }]", "1:9 `with` lacks `path`"),
        ("steps: [{ use: ./flow.yaml }]", "1:16 workflows use each other in a cycle"),
        (
            "steps: [{ id: a, run: x }, { each: a.stdout, run: y }]",
            "1:36 this must be [any], but it is string",
        ),
        (
            "steps: [{ loop: 0, steps: [{ run: x }] }]",
            "1:17 this must be int (at least 1), but it is 0",
        ),
        ("steps: [{ run: x, timeout: soon }]", "1:28 `soon` is not a duration"),
        (
            "steps: [{ run: [x, '{{ b.stdout }}'] }, { id: b, run: y }]",
            "1:24 step `b` has not finished here",
        ),
        ("steps: [{ run: [x, '{{ item }}'] }]", "1:24 `item` exists only inside an `each`"),
        (
            "steps: [{ id: a-b, run: x }, { if: a-b.ok, run: y }]",
            "1:36 `-` subtracts in an expression",
        ),
        (
            "steps: [{ id: a, needs: [b], run: x }, { id: b, run: y }]",
            "1:18 these steps wait for each other: a -> b -> a",
        ),
        (
            "steps: [{ id: a, run: x, write: '*' }, { id: b, needs: [], run: y }]",
            "1:49 `a` changes files while `b` may be using them",
        ),
        (
            "inputs: { n: { type: int, default: x } }\nsteps: [{ run: x }]",
            "1:36 the default must be int",
        ),
        ("version: 99\nsteps: [{ run: x }]", "1:10 workflow format 99 needs a newer kapell"),
    ] {
        let found = problems(workflow);
        assert!(
            found.iter().any(|problem| problem.starts_with(expected)),
            "{workflow}\nwanted {expected}\nfound {found:#?}"
        );
    }
    assert!(problems("steps:\n  - agent: {{ inputs.x }}")[0].contains("put quotes around"));
    assert!(problems("steps:\n  - agent: '{% if true %}'")[0].contains("template syntax"));
}

#[test]
fn a_problem_in_a_prompt_file_is_placed_in_that_file() {
    let flow = new_flow("inputs: { ticket: string }\nsteps: [{ agent: ./ask.md }]");
    flow.write("ask.md", "Hello.\n\nLook at {{ inputs.tiket }}.\n");
    flow.kapell(&["check", "flow.yaml"]).exits(2).says("ask.md:3:19").says("^^^^^");
}

#[test]
fn it_prints_the_most_agent_calls() {
    let flow = new_flow(
        "inputs: { rounds: { type: 1..4, default: 2 } }
steps:
  - { id: plan, agent: Plan, output: { edits: [string] } }
  - { each: [a, b], loop: '{{ inputs.rounds }}', steps: [{ agent: Try }] }",
    );
    flow.kapell(&["check", "flow.yaml"]).exits(0).prints("Agent calls: at most 9.");
    flow.edit("steps: [{ id: plan, agent: Plan, output: { edits: [string] } }, { id: build, each: plan.edits, loop: 3, steps: [{ agent: Try }] }]");
    flow.kapell(&["check", "flow.yaml"]).exits(0).prints("at most 1 + 3 × the items of build.");
    flow.edit("inputs: { n: int }\nsteps: [{ id: again, loop: '{{ inputs.n + 1 }}', steps: [{ agent: Try }] }]");
    flow.kapell(&["check", "flow.yaml"]).exits(0).prints("at most the rounds of again.");
    flow.edit(
        "inputs: { n: 0..5 }\nsteps: [{ loop: '{{ inputs.n + 1 }}', steps: [{ agent: Try }] }]",
    );
    flow.kapell(&["check", "flow.yaml"]).exits(0).prints("Agent calls: at most 6.");
}

#[test]
fn a_workspaces_files_cannot_pull_in_what_lies_outside_it() {
    let flow = new_flow("steps: [{ agent: ./prompt.md }]");
    std::os::unix::fs::symlink(
        flow.write(flow.user_home.join("diary.md"), "private"),
        flow.dir.join("prompt.md"),
    )
    .unwrap();
    flow.kapell(&["check", "flow.yaml"]).exits(2).says("may not name");
    flow.edit("steps: [{ agent: \"{% include '.env' %}\" }]");
    flow.write(".env", "KEY=1");
    flow.kapell(&["check", "flow.yaml"]).exits(2).says("is not a text file");
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels: String = (1..12)
        .map(|level| format!("x-{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)))
        .collect();
    new_flow(&format!("x-0: &a0 [x]\n{levels}result: *a11\nsteps: [{{ run: x }}]"))
        .kapell(&["check", "flow.yaml"])
        .exits(2);
}

#[test]
fn a_run_verifies_only_the_back_ends_that_its_inputs_reach() {
    let flow = new_flow(
        "inputs: { deep: bool }\nsteps: [{ run: TRACE }, { if: inputs.deep, agent: Think }]",
    );
    flow.run(&["--input", "deep=true"]).exits(2).says("no back end was found");
    assert!(flow.trace().is_empty());
    flow.run(&["--input", "deep=false"]).exits(0);
}
