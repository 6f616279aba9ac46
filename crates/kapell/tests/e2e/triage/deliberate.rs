use super::*;

fn opens(repo: &str, cause: &str) -> Reply {
    let hypothesis =
        json!({"cause": cause, "symptoms": ["without its pennies"], "evidence": proof(repo)});
    says(json!({"report": fix(repo, "Keep pennies."), "hypothesis": hypothesis}))
}

fn challenges(by: &str, to: &str) -> Reply {
    let challenge = json!({"to": to, "contract": "GET /members/{id}",
        "objection": "They are gone before that.", "evidence": proof(by)});
    says(json!({"challenges": [challenge]}))
}

fn defends(repo: &str, id: usize, reply: &str) -> Reply {
    says(
        json!({"defences": [{"id": id, "reply": reply, "detail": "See this.", "evidence": proof(repo)}]}),
    )
}

fn content() -> Reply {
    says(json!({"challenges": []}))
}

#[test]
fn a_bystander_can_bring_a_hypothesis_down() {
    let model = Model::start(vec![
        specialist("api", [opens("api", "The API rounds."), content()]),
        specialist(
            "web",
            [opens("web", "The page rounds."), content(), defends("web", 1, "conceded")],
        ),
        specialist("mobile", [reports(not_mine("mobile")), challenges("mobile", "web")]),
    ]);
    let ran = system(&model).kapell(&["deliberate", TICKET]).exits(0);

    let ran = ran
        .prints("Rounds of cross-examination: 1 of at most 3.")
        .prints("api: The API rounds.")
        .prints("Confidence: high")
        .prints("conceded): The page rounds.")
        .prints("1. api: Keep pennies.");
    assert!(!ran.stdout.contains("web: Keep pennies."), "{}", ran.stdout);
    assert_eq!(model.requests().len(), 7);
}

#[test]
fn after_three_rounds_the_newest_commit_breaks_the_tie() {
    let holds = |id| defends("web", id, "refuted");
    let model = Model::start(vec![
        specialist("api", [opens("api", "The API rounds."), challenges("api", "web")]),
        specialist(
            "web",
            [opens("web", "The page rounds."), content(), holds(1), holds(2), holds(3)],
        ),
        specialist("mobile", [reports(not_mine("mobile")), content()]),
    ]);
    let mut scratch = system(&model);
    scratch.write("web/page.js", format!("{WEB}// Later.\n"));
    for date in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        scratch.set_var(date, "2090-01-01T00:00:00Z");
    }
    scratch.commit("web", "Touch the page");
    let result = &scratch.kapell(&["deliberate", "--json", TICKET]).exits(0).json()["result"];

    assert_eq!(column(&result["challenges"], "round"), json!([1, 2, 3]));
    assert_eq!(result["root_cause"]["repo"], "web");
    assert_eq!([&result["tie_break"], &result["confidence"]], ["newest_commit", "medium"]);
    assert_eq!(column(&result["alternatives"], "repo"), json!(["api"]));
}

#[test]
fn more_than_eight_repositories_need_a_yes() {
    let model = Model::start(Vec::new());
    let scratch = system(&model);
    for number in 4..=9 {
        scratch.repo(&format!("service-{number}"), &[("main.py", "pass\n")]);
    }
    let ran = scratch.kapell(&["deliberate", TICKET]).exits(3);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains("Consult all 9 repositories?"));
    assert_eq!(model.requests().len(), 0);
}
