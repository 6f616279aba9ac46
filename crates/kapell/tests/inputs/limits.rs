//! Each limit of docs/limits.md from both sides. A test that hangs or runs out of memory has failed.

use std::fs::{self, File};

use kapell_testkit::{Ran, Scratch};

use crate::{PLACES, sample, scratch, workspace};

const MIB: usize = 1 << 20;
/// A step that needs no sandbox.
const IDLE: &str = "{ if: 'false', stop: never }";

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    format!("{}{inside}{}", open.repeat(depth), close.repeat(depth))
}

#[track_caller]
fn refuses(ran: Ran, cause: &str) {
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert!(
        matches!(ran.code, Some(1 | 2)) && said.contains(cause),
        "{:?}, no {cause:?} in {said:.2000}",
        ran.code
    );
}

fn run(scratch: &Scratch, workflow: &str) -> Ran {
    scratch.write("flow.yaml", workflow);
    scratch.kapell(&["run", "flow.yaml", "--no-sandbox"])
}

fn render(scratch: &Scratch, template: &str) -> Ran {
    run(scratch, &format!("steps: [{IDLE}]\nresult: |-\n  {template}"))
}

fn check(scratch: &Scratch, file: &str, text: &str) -> Ran {
    scratch.write(file, text);
    scratch.kapell(&["check", file])
}

/// `attempt` works with `most`, and names the cause with one more.
#[track_caller]
fn edge(most: usize, cause: &str, attempt: impl Fn(usize) -> Ran) {
    attempt(most).exits(0);
    refuses(attempt(most + 1), cause);
}

#[test]
fn tickets_and_files() {
    let scratch = workspace();
    edge(8 * MIB, "larger than 8 MiB", |size| {
        scratch.kapell_with_stdin(&["route", "-"], "a".repeat(size))
    });
    let endless = File::open("/dev/zero").expect("a device");
    let ran = scratch.command(&["route", "-"]).stdin(endless).output().expect("kapell starts");
    refuses(ran.into(), "larger than 8 MiB");
    edge(32 * MIB, "larger than 32 MiB", |size| check(&scratch, "agents/a.md", &"a".repeat(size)));
    edge(MIB, "larger than 1 MiB", |size| {
        scratch.write("kapell.toml", "#".repeat(size));
        scratch.kapell(&["check", "fix"])
    });
}

#[test]
fn a_pipe_or_a_device_is_never_opened() {
    let scratch = workspace();
    refuses(scratch.kapell(&["check", "/dev/zero"]), "a pipe or a device");
    let as_pipe = |place: &str, command: &str| {
        let (path, aside) = (scratch.dir.join(place), scratch.top.join("aside"));
        fs::rename(&path, &aside).expect("it is there");
        assert!(scratch.sealed("mkfifo").arg(&path).status().is_ok_and(|it| it.success()));
        let ran = scratch.kapell(&command.split(' ').collect::<Vec<_>>());
        fs::rename(aside, path).expect("it is there");
        ran
    };
    for (place, command) in [
        ("flow.yaml", "run flow.yaml"),
        ("prompt.md", "check flow.yaml"),
        ("stubs.yaml", "run flow.yaml --stubs stubs.yaml"),
        ("kapell.toml", "check fix"),
        ("protocol.md", "check protocol.md"),
        ("session.json", "tasks dispatch --session session.json"),
        ("envelope.json", "check envelope.json --to code"),
        ("spec.md", "deliver spec.md"),
        (".repo-orchestrator/context/orders.md", "route a"),
    ] {
        refuses(as_pipe(place, command), "a pipe or a device");
    }
    for (_, place) in PLACES.iter().filter(|(_, place)| place.starts_with("orders/")) {
        as_pipe(place, "map").exits(0).prints("web");
    }
}

#[test]
fn a_huge_source_file_is_left_out() {
    let scratch = workspace();
    let huge = File::create(scratch.dir.join("orders/huge.proto")).expect("a file");
    huge.set_len(8 << 30).expect("a sparse file");
    scratch.kapell(&["map"]).exits(0).prints("GET /dishes/{id}").prints("huge.proto");
}

#[test]
fn yaml_and_json() {
    let scratch = scratch();
    let extra = |yaml: String| check(&scratch, "a.yaml", &format!("steps: [{IDLE}]\n{yaml}"));
    edge(64, "nested more than 64", |depth| {
        extra(format!("result: {}", nested("[", "", "]", depth - 1)))
    });
    refuses(extra(format!("result: {}", "[".repeat(100_000))), "nested more than 64");
    let laughs = numbered(30, |at| format!("x-{at}: &a{} [*a{at}, *a{at}, *a{at}]\n", at + 1));
    refuses(extra(format!("x-: &a0 a\n{laughs}")), "aliases expanded");
    refuses(
        extra(format!("x-: &a {}\nresult: [{}]", "a".repeat(MIB), "*a, ".repeat(65))),
        "aliases expanded",
    );
    check(&scratch, "a.yaml", &format!("x-: &a {IDLE}\nsteps: [{}]", "*a, ".repeat(500))).exits(0);

    let session =
        |json: String| check(&scratch, "session.json", &format!(r#"{{"tasks": [], "x": {json}}}"#));
    edge(64, "nested more than 64", |depth| session(nested("[", "", "]", depth - 1)));
    scratch.repo("orders", &[("a.js", "")]);
    scratch.repo("web", &[("a.js", "")]);
    let context = scratch.write(
        ".repo-orchestrator/context/web.md",
        format!("---\nowns: {}\n---\n", "[".repeat(9999)),
    );
    refuses(scratch.kapell(&["route", "a"]), "nested too deeply");
    fs::remove_file(context).expect("it was written");
    refuses(session(format!("[{}]", "1,".repeat(MIB))), "more than 1000000 parts");
}

#[test]
fn types() {
    let scratch = scratch();
    let inputs =
        |yaml: String| check(&scratch, "a.yaml", &format!("steps: [{IDLE}]\ninputs: {{ {yaml} }}"));
    let fields = |count| numbered(count, |at| format!("a{at}: int, "));
    edge(1000, "more than 1000 inputs", |count| inputs(fields(count)));
    edge(1000, "at most 1000 fields", |count| inputs(format!("a: {{ {} }}", fields(count))));
    edge(1000, "at most 1000 words", |count| inputs(format!("a: b{}", "|c".repeat(count - 1))));
    refuses(inputs(format!("a: '{}'", nested("[", "int", "]", 100_000))), "unknown type");
}

#[test]
fn expressions_and_templates() {
    let scratch = scratch();
    for (before, after) in
        [("", " + 1"), ("", " | int"), ("not ", ""), ("- ", ""), ("1 if 0 else ", "")]
    {
        let expression = |count| format!("{{{{ {} }}}}", nested(before, "1", after, count));
        // A step's templates are rendered on a thread with a small stack.
        let step =
            |count| run(&scratch, &format!("steps: [{{ run: [echo, '{}'] }}]", expression(count)));
        edge(250, "more than 250 operators", step);
        refuses(step(100_000), "more than 250 operators");
    }
    edge(250, "more than 250 `elif`", |count| {
        render(&scratch, &format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(count)))
    });
    edge(100_000, "at most 100000 numbers", |count| {
        render(&scratch, &format!("{{{{ range({count}) | length }}}}"))
    });
    for (template, cause) in [
        (&*nested("{% if 1 %}", "", "{% endif %}", 1000), "nested too deeply"),
        ("{% macro a() %}{{ a() }}{% endmacro %}{{ a() }}", "nested too deeply"),
        ("{% for a in range(99999) %}{{ 'x' * 99999 }}{% endfor %}", "too much text"),
        ("{{ ['x' * 999999] * 99999999 }}", "larger than 128 MiB"),
        ("{{ ([['x' * 999999] * 99999] * 99999) | flatten }}", "larger than 128 MiB"),
        (
            &format!("{{% set a = 1 %}}{}{{{{ a }}}}", "{% set a = [a] %}".repeat(200)),
            "nested more than 100",
        ),
    ] {
        refuses(render(&scratch, template), cause);
    }
}

#[test]
fn files_that_name_files() {
    let scratch = scratch();
    let includes = |depth: usize, width: usize| {
        let include = |at| format!("{{% include './{at}.md' %}}");
        (1..depth)
            .for_each(|at| drop(scratch.write(format!("{at}.md"), include(at + 1).repeat(width))));
        scratch.write(format!("{depth}.md"), "");
        render(&scratch, &include(1))
    };
    edge(16, "nested more than 16", |depth| includes(depth, 1));
    refuses(includes(16, 9), "more than 50000 includes");
    scratch.write("own.md", "{% include './own.md' %}".repeat(9));
    refuses(render(&scratch, "{% include './own.md' %}"), "includes itself");

    let uses = |depth: usize, width: usize, last: &str| {
        let using = |at| format!("steps: [{}]", format!("use: ./{at}.yaml, ").repeat(width));
        (1..depth).for_each(|at| drop(scratch.write(format!("{at}.yaml"), using(at + 1))));
        scratch.write(format!("{depth}.yaml"), format!("steps: [{IDLE}]\n{last}"));
        run(&scratch, &using(1))
    };
    edge(16, "nested more than 16", |depth| uses(depth, 1, ""));
    refuses(uses(16, 9, ""), "more than 100000 steps");
    refuses(uses(16, 9, &format!("result: [{}]", "1,".repeat(9999))), "more than 2000000 values");
    refuses(uses(16, 9, &format!("result: {}", "a".repeat(MIB))), "more than 128 MiB of text");
}

#[test]
fn blocks_lists_and_loops() {
    let scratch = scratch();
    let blocks = |depth| {
        scratch
            .write("deep.yaml", format!("steps: [{IDLE}]\nresult: {}", nested("[", "", "]", 60)));
        let steps = nested("[{ id: a, each: [1], steps: ", "[{ use: ./deep.yaml }]", " }]", depth);
        run(&scratch, &format!("steps: {steps}"))
    };
    blocks(15).exits(0);
    refuses(blocks(30), "nested more than 120");
    scratch.kapell(&["logs"]).exits(0);

    let rounds = |bound: String| {
        run(&scratch, &format!("steps: [{{ loop: {bound}, until: 'true', steps: [{IDLE}] }}]"))
    };
    edge(10_000, "at most 10000 rounds", |bound| rounds(bound.to_string()));
    edge(10_000, "at most 10000 rounds", |bound| rounds(format!("'{{{{ {bound} + 0 }}}}'")));
    let each = |list: &str, body: &str| {
        run(&scratch, &format!("steps: [{{ each: '{list}', steps: [{body}] }}]"))
    };
    refuses(each("[1] * 100001", IDLE), "at most 100000 items");
}

#[test]
fn lists_inside_a_list() {
    let steps = "steps: [{ each: [1, 2], steps: [{ each: 'range(100000)', run: 'true' }] }]";
    refuses(run(&scratch(), steps), "more than 200000 items in all");
}

#[test]
fn a_commands_output() {
    let scratch = scratch();
    refuses(run(&scratch, "steps: [{ run: 'yes' }]"), "send its output to a file");
}

#[test]
fn sessions_chains_roles_and_protocols() {
    let scratch = workspace();
    let list = |count, fields: &str| {
        numbered(count, |at| {
            format!(
                r#"{{"id": "a{at}", "name": "a", "intent": "a", "description": "a" {fields}}},"#
            )
        })
    };
    let session =
        |tasks: String| check(&scratch, "session.json", &format!(r#"{{"tasks": [{tasks}]}}"#));
    edge(1000, "the limit is 1000", |count| session(list(count, "")));
    let strangers = format!(r#", "dependencies": [{}]"#, r#""b","#.repeat(50));
    refuses(session(list(1000, &strangers)), "unknown task `b`");
    edge(200, "the limit is 200", |count| {
        let chain =
            format!(r#"{{"chain_name": "a", "phases": [{}]}}"#, list(count, r#", "skill": null"#));
        check(&scratch, "chain_definition.json", &chain)
    });
    edge(500, "over 500 rules", |count| {
        let rules = numbered(count, |at| format!("    a{at}: allow\n"));
        check(&scratch, "agents/a.md", &format!("---\npermission:\n  bash:\n{rules}---\n"))
    });
    let protocol = |text: String| check(&scratch, "protocol.md", &text);
    edge(200_000, "at most 200 KB", |size| protocol("a".repeat(size)));
    edge(200, "at most 200 steps", |count| protocol("1. Call @general.\n".repeat(count)));
    edge(1000, "at most 1000 `@` words", |count| {
        protocol(format!("1. {}", "@general ".repeat(count)))
    });
    refuses(protocol(format!("1. {}", "go to step 9 ".repeat(15_000))), "there is no step 9");
}

#[test]
fn plans() {
    let scratch = workspace();
    let gaps = |plan: String| {
        scratch.write("plan.md", plan);
        scratch.kapell(&["run", "read.yaml", "--input", "kind=plan", "--json"]).exits(0)
    };
    let tasks =
        |count| numbered(count, |at| format!("### Task {at}\n**Files:**\n- Create: `{at}`\n"));
    gaps(tasks(1000)).prints(r#""gaps":[]"#);
    gaps(tasks(1001)).prints("1000");
    gaps(tasks(1) + &numbered(50_000, |at| format!("- Modify: `a{at}`\n")))
        .prints("ORCH_SCOPE_OVER_CAP");
    gaps(sample("plan.md") + &"```\na\n```\n#### A\n".repeat(50_000)).prints(r#""gaps":[]"#);
}

#[test]
fn a_long_name_or_list_costs_no_more_than_its_length() {
    let scratch = workspace();
    let [long, other] = ["a", "b"].map(|letter| letter.repeat(100_000));
    let steps = format!("steps: [{{ id: {long}, run: x }}, {{ needs: {other}, run: x }}]");
    refuses(check(&scratch, "a.yaml", &steps), "unknown step `bbb");
    for script in ["jest && ".repeat(50_000), "npm test && ".repeat(50)] {
        scratch.write("web/package.json", format!(r#"{{"scripts": {{"test": "{script} jest"}}}}"#));
        scratch.kapell(&["deliver", "Do it", "--dry-run"]).exits(0);
    }
    let records = numbered(20_000, |at| format!("{{ a{at}: 1 }}, "));
    check(&scratch, "a.yaml", &format!("steps: [{IDLE}]\nresult: [{records}]")).exits(0);
    scratch.kapell_with_stdin(&["route", "-"], ("a.b ".repeat(499) + "\n").repeat(200)).exits(0);
}
