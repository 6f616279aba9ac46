//! `write`, `undo`, `repo`, and what each step sees of the changes before it.

use kapell_testkit::flow::text;
use serde_json::json;

use crate::new_flow;

#[test]
fn only_declared_changes_are_kept_and_the_checkout_is_never_touched() {
    let flow = new_flow(
        "steps:
  - { id: kept, run: 'echo new > a.txt', write: '*.txt' }
  - { id: stray, run: 'echo stray > a.txt; touch junk' }
  - { id: greedy, run: 'echo greedy > a.txt; touch b.rs', write: '*.txt', may_fail: true }
  - { id: failed, run: 'echo failed > a.txt; false', write: '*.txt', may_fail: true }
  - { id: look, run: 'cat a.txt; ls' }
result: { diff: '{{ kept.diff }}', undone: '{{ stray.undone }}', error: '{{ greedy.error }}', seen: '{{ look.stdout }}' }",
    );
    flow.write("a.txt", "old\n");
    let result = flow.result(0);
    assert!(text(&result["diff"]).ends_with("-old\n+new\n"), "{result}");
    assert_eq!(result["undone"], json!(["a.txt", "junk"]));
    assert!(text(&result["error"]).contains("b.rs"), "{result}");
    assert_eq!(result["seen"], "new\na.txt\nflow.yaml\n");
    assert_eq!(flow.read("a.txt"), "old\n");
}

#[test]
fn undo_reverts_a_round_that_misses() {
    let flow = new_flow(
        "steps:
  - id: cycle
    loop: 3
    until: round == 2
    undo: true
    steps: [{ id: try, run: [touch, 'try{{ round }}'], write: 'try*' }]
  - { id: look, run: ls try* }
result: ['{{ look.stdout }}', \"{{ 'try1' in cycle.diff }}\", \"{{ 'try1' in cycle.rounds[0].diff }}\"]",
    );
    assert_eq!(flow.result(0), json!(["try2\n", false, true]));
}

#[test]
fn items_write_side_by_side_and_see_what_they_wait_for() {
    let flow = new_flow(
        "steps:
  - id: build
    each: [{ k: a, w: [] }, { k: b, w: [] }, { k: c, w: [a, b] }]
    key: item.k
    after: item.w
    write: '{{ item.k }}.out'
    env: { ME: '{{ item.k }}' }
    timeout: 60
    run: |
      touch TOP/$ME; until test -e TOP/a -a -e TOP/b; do sleep 0.01; done
      seen=$(ls | grep .out || true); echo $ME $seen > $ME.out
  - { id: look, run: 'cat *.out' }
result: '{{ look.stdout }}'",
    );
    assert_eq!(flow.result(0), "a\nb\nc a.out b.out\n");
}

#[test]
fn an_item_that_conflicts_is_done_again_on_top_of_the_others() {
    let flow = new_flow(
        "steps:
  - id: build
    each: [a, b]
    key: item
    steps:
      - env: { ME: '{{ item }}' }
        write: list
        timeout: 60
        run: 'touch TOP/$ME; until test -e TOP/a -a -e TOP/b; do sleep 0.01; done; echo $ME >> list'
  - { id: look, run: sort list }
result: '{{ look.stdout }}'",
    );
    flow.write("list", "");
    flow.run(&[]).exits(1).says("list").says("does this item again");
    assert_eq!(flow.kapell(&["resume", "--json"]).exits(0).json()["result"], "a\nb\n");
}

#[test]
fn repo_chooses_the_folder_and_blocks_hand_it_down() {
    let flow = new_flow(
        "steps:
  - id: all
    each: [api, web]
    repo: '{{ item }}'
    steps: [{ id: name, run: cat name }, { id: same, call: files.read, with: { path: name } }]
  - { id: whole, run: cat api/name web/name }
  - { id: lost, repo: \"{{ 'no' ~ 'where' }}\", run: 'true', may_fail: true }
result: ['{{ all.items[1].name.stdout }}', '{{ all.items[0].same.text }}', '{{ whole.stdout }}', '{{ lost.ok }}']",
    );
    flow.repo("api", &[("name", "A")]);
    flow.repo("web", &[("name", "W")]);
    assert_eq!(flow.result(0), json!(["W", "A", "AW", false]));
    flow.write("web/name", "edited");
    assert_eq!(flow.result(0)[0], "edited");
    assert_eq!(flow.run(&["--json", "--ref", "HEAD"]).exits(0).json()["result"][0], "W");
    flow.run(&["--ref", "nothing"]).exits(2).says("nothing");
}

#[test]
fn a_misspelt_repo_is_refused_before_anything_runs() {
    let flow = new_flow("steps: [{ run: TRACE }, { id: late, repo: apo, run: TRACE }]");
    flow.repo("api", &[("name", "A")]);
    flow.run(&[]).exits(2).says("flow.yaml:1:").says("did you mean `api`?");
    assert!(flow.trace().is_empty());
}
