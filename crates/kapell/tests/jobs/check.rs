use super::*;

#[test]
fn each_kind_of_file_has_its_faults_at_their_line_and_column() {
    let chain = "c/config/chain_definition.json";
    let cases = [
        (
            "session.json",
            "{\"tasks\": [\n {\"id\": \"a\", \"description\": \"x\", \"dependencies\": [\"ab\"]}]}",
            "2:51 task `a` depends on an unknown task `ab`",
        ),
        (
            "s.json",
            "{\"tasks\": [{\"id\": \"a\", \"description\": \"x\"},\n {\"id\": \"a\", \"description\": \"x\"}]}",
            "2:9 two tasks have the id `a`",
        ),
        (
            "s.json",
            "{\"tasks\": [{\"id\": \"a\", \"description\": \"x\",\n\"dependencies\": [\"a\"]}]}",
            "2:17 these tasks wait for each other: a -> a",
        ),
        (
            "s.json",
            "{\"tasks\": [{\"id\": \"a\", \"description\": \"x\",\n\"status\": \"over\"}]}",
            "2:11 in `status`: unknown variant `over`",
        ),
        (
            "s.json",
            "{\"tasks\": [{\"id\": \"a\", \"description\": \"x\",\n\"files\": [\"../x\"]}]}",
            "2:11 task `a` names `../x`",
        ),
        (
            "s.json",
            "{\"tasks\": [\n{\"id\": \"a\"}]}",
            "2:1 in `tasks`: missing field `description`",
        ),
        (chain, "{\"phases\": [\n  {\"id\": \"é\" \"skill\": null}]}", "2:13 this is not JSON"),
        (
            chain,
            "{\"phases\": [{\"id\": \"a\"},\n\t{\"id\": \"a\"}]}",
            "2:9 two phases have the id `a`",
        ),
        (chain, "{\"phases\": [{\n\"mandatory\": \"no\"}]}", "2:14 in `mandatory`: invalid type"),
        (
            chain,
            "{\"phases\": [{\n\"on_phase_complete\": \"hilt\"}]}",
            "2:22 unknown action `hilt`; did you mean `hitl`?",
        ),
        (chain, "{}", "1:1 a chain needs at least one"),
        (
            "executable_skills.json",
            "{\"allowed_skills\":\n [\"a\", 2]}",
            "2:8 in `allowed_skills`: invalid type",
        ),
        ("executable_skills.json", "{}", "1:1 `allowed_skills` is missing"),
        ("d.json", "{\n\"selected_skill\": \"a/b\"}", "2:19 `a/b` cannot name a skill"),
        (
            "p.md",
            "1. Call `@genral` now.\n",
            "1:11 unknown agent `genral`; did you mean `general`?",
        ),
        ("p.md", "1. One\n7. Two\n8. Repeat from Step 7.\n", "3:21 there is no step 7"),
        ("p.md", "1. Load the `nothing` skill.\n", "1:14 unknown skill `nothing`"),
        ("p.md", "---\nagent: plan\n1. One\n", "1:1 the front matter has no closing"),
        (
            ".opencode/agents/a.md",
            "---\nmode: all\npermission:\n  edit: never\n---\nText",
            "3:1 a permission is allow, ask or deny",
        ),
        (".claude/skills/s/SKILL.md", "---\nname: s\n---\n", "1:1 the skill has no text"),
    ];
    let scratch = scratch();
    for (path, content, wanted) in cases {
        for content in [
            content.to_owned(),
            content.replace('\n', "\r"),
            format!("\u{feff}{}", content.replace('\n', "\r\n")),
        ] {
            scratch.write(path, content);
            let first = &scratch.kapell(&["check", "--json", path]).exits(2).json()["problems"][0];
            let found =
                format!("{}:{} {}", first["line"], first["column"], text(&first["message"]));
            assert!(found.starts_with(wanted), "{path}: {found}, not {wanted}");
        }
    }
}

#[test]
fn what_is_only_odd_is_a_warning() {
    let scratch = scratch();
    scratch.write(
        "chain.json",
        r#"{"phases": [{"skill": "absent", "mandatroy": false, "owner": "me"}]}"#,
    );
    let ran = scratch.kapell(&["check", "chain.json"]).exits(0).prints("Phases: 1");
    assert!(
        !ran.says("did you mean `mandatory`")
            .says("unknown skill `absent`")
            .stderr
            .contains("key `owner`")
    );
    scratch.write("p.md", "1. One\n7. Two, with @docs/gone.md\n");
    scratch.kapell(&["check", "p.md"]).exits(0).says("this is step 2").says("no file docs/gone.md");
}
