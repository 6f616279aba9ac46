//! Values are data, in every place that they reach.

use serde_json::json;

use crate::new_flow;

#[test]
fn text_never_runs_in_a_shell_and_is_never_expanded_twice() {
    let flow = new_flow(
        "inputs: { text: string }
steps:
  - { id: argument, run: [printf, '%s', '{{ inputs.text }}'] }
  - { id: variable, run: 'printf %s \"$TEXT\"', env: { TEXT: '{{ argument.stdout }}' } }
  - { id: piped, run: cat, stdin: '{{ variable.stdout }}' }
  - { id: script, run: 'printf %s \"{{ inputs.text }}\"' }
result: ['{{ piped.stdout }}', '{{ script.stdout }}']",
    );
    let text = format!(
        "it's \"$(touch {0}/ran)\"; `touch {0}/ran` {{{{ 6 * 7 }}}} {{% raw %}}\n./notes.md é\\n",
        flow.top.display()
    );
    let ran = flow.run(&["--json", &text]).exits(0).says("a script is never a template");
    assert_eq!(ran.json()["result"], json!([text, "{{ inputs.text }}"]));
    assert!(!flow.top.join("ran").exists());
}

#[test]
fn megabytes_pass_through_stdin_and_are_refused_clearly_as_an_argument() {
    let flow = new_flow(
        "steps:
  - { id: big, run: 'yes 0123456789 | head -c 6000000' }
  - { id: piped, run: [wc, -c], stdin: '{{ big.stdout }}' }
  - { id: unread, run: 'true', stdin: '{{ big.stdout }}' }
  - { id: argument, run: [echo, '{{ big.stdout }}'], may_fail: true }
  - { id: variable, run: 'true', env: { BIG: '{{ big.stdout }}' }, may_fail: true }
result: ['{{ piped.stdout | trim }}', '{{ argument.error }}', '{{ variable.ok }}']",
    );
    let error = "argument 1 has 6000000 bytes, which is too much for a command line; pass it through `stdin`";
    assert_eq!(flow.result(0), json!(["6000000", error, false]));
}

#[test]
fn endless_output_is_refused() {
    new_flow("steps: [{ id: flood, run: ['yes'] }]").run(&[]).exits(1).says("flood").says("64");
}

#[test]
fn scalars_stay_as_typed_and_a_sole_expression_keeps_its_type() {
    let flow = new_flow(
        "inputs: { files: { type: [string], default: [a b, c] }, n: { type: int, default: 2 } }
steps:
  - { id: words, run: [printf, '<%s>', 3.10, 010, no, '{{ inputs.files }}', ./README.md] }
result: { words: '{{ words.stdout }}', n: '{{ inputs.n }}', text: 'n={{ inputs.n }} {{ inputs.files }} {{ none }}{{ true }}' }",
    );
    assert_eq!(
        flow.result(0),
        json!({ "words": "<3.10><010><no><a b><c><./README.md>", "n": 2, "text": "n=2 [\"a b\",\"c\"] true" })
    );
}

#[test]
fn bad_inputs_exit_2_and_start_nothing() {
    let flow = new_flow(
        "inputs: { ticket: string, size: { type: 1..3, default: 1 } }\nsteps: [{ run: TRACE }]",
    );
    flow.run(&[]).exits(2).says("input `ticket` (string) is missing");
    flow.run(&["  "]).exits(2).says("is blank");
    flow.run(&["x", "--input", "size=9"]).exits(2).says("inputs.size must be 1..3, not 9");
    flow.run(&["x", "--input", "sise=2"]).exits(2).says("did you mean `size`?");
    flow.run(&["x", "--backend", "nobody"]).exits(2).says("unknown back end `nobody`");
    assert!(flow.trace().is_empty());
    assert_eq!(flow.kapell(&["runs", "--json"]).json()["runs"], json!([]));
}

#[test]
fn escape_codes_stay_text_in_the_terminal() {
    let flow = new_flow(
        "steps: [{ id: say, run: [printf, '\\033]0;title\\007\\033[2J'], expect: 'false' }]\nresult: '{{ say.stdout }}'",
    );
    for ran in [flow.run(&[]).exits(1), flow.kapell(&["show"]), flow.kapell(&["logs"])] {
        assert!(
            ran.stdout.contains("title")
                && !format!("{}{}", ran.stdout, ran.stderr).contains(['\x1b', '\x07']),
            "{ran:?}"
        );
    }
}

#[test]
fn filters_keep_text_from_becoming_markup_or_leaving_its_fence() {
    let flow = new_flow(
        "inputs: { text: string }
steps: [{ run: 'true' }]
result: ['{{ inputs.text | md }}', '{{ inputs.text | code }}', \"{{ inputs.text | fence('ticket') }}\"]",
    );
    let text = "# <b>a_b</b> | `x*`\n[l](u) @team";
    let result = flow.run(&["--json", text]).exits(0).json()["result"].take();
    assert_eq!(result[0], "\\# \\<b>a_b\\</b> \\| `x*` \\[l\\](u) @\u{2060}team");
    assert_eq!(result[1], "`` # <b>a_b</b> | `x*` [l](u) @team ``");
    let fenced = result[2].as_str().unwrap();
    let closing = fenced.lines().last().unwrap();
    assert!(fenced.contains(text) && closing.starts_with("</data-"));
    let nested = flow.run(&["--json", fenced]).exits(0).json()["result"][2].take();
    assert_ne!(nested.as_str().unwrap().lines().last().unwrap(), closing);
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_result() {
    let text = "# café\nsteps:\n  - id: say\n    run: |\n      echo one\n      cat\n    stdin: ./my notes.md\n\nresult: '{{ say.stdout }}'\n";
    let flow = new_flow(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
    flow.write("my notes.md", "\u{feff}déjà\r\nvu\r\n");
    assert_eq!(flow.result(0), "one\ndéjà\nvu\n");
}

#[test]
fn too_many_arguments_and_too_many_jobs_are_named_as_such() {
    let flow = new_flow("steps: [{ run: [echo, '{{ range(90000) | list }}'] }]");
    flow.run(&[]).exits(1).says("900 KiB in all");
    flow.write("kapell.toml", "jobs = 300");
    flow.run(&[]).exits(2).says("from 1 to 256");
}
