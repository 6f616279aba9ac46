use super::*;

pub fn analysis(path: &str, line: u32, quote: &str) -> Act {
    let why = json!({"why": "Why is it refused?", "because": "The claim is gone."});
    answers(json!({"problem": "Signed-in users are refused.", "whys": vec![why; 5],
        "root_cause": "Two services read a claim that auth renamed.", "category": "design",
        "evidence": [{"path": path, "line": line, "quote": quote}],
        "immediate_fix": "Read `sub`.", "systemic_fix": "Share one contract test."}))
}

pub fn options(name: &str, confidence: u8) -> Act {
    let option = |name, confidence, recommended| {
        json!({"name": name, "description": "In each reader.", "pros": [], "cons": [], "effort": "low",
            "confidence": confidence, "risk": 10, "soundness": 90, "recommended": recommended})
    };
    let options = [option(name, confidence, true), option("Issue both claims", 99, false)];
    answers(json!({"options": options, "recommendation": "It is the standard claim."}))
}

pub fn verdict(resolved: bool, reason: &str, path: &str, line: u32, quote: &str) -> Act {
    let evidence = json!([{"path": path, "line": line, "quote": quote}]);
    answers(json!({"resolved": resolved, "reason": reason, "evidence": evidence}))
}

pub fn done() -> Act {
    Act::Say(Reply::text("All tests pass."))
}

#[test]
fn fix_takes_the_shops_bug_from_red_to_green() {
    let model = cast(vec![
        (ANALYST, vec![analysis(GATEWAY, 8, "claims.user_id"), options("Read sub", 90)]),
        (FIXER, vec![mends(&format!("{GATEWAY} {ORDERS}")), done()]),
        (VERIFIER, vec![verdict(true, "Both read `sub`.", GATEWAY, 8, "claims.sub")]),
    ]);
    let scratch = shop(&model);
    // Its tests need a newer Go than some systems have.
    scratch.write("kapell.toml", "test.payments = ''");
    scratch.commit(".", "Settings");
    assert_eq!(passing(&scratch, "services"), [false, false]);
    let ran = scratch.kapell(&["fix", BUG, "--markdown"]).exits(0);
    ran.says(
        "already red, before any change: gateway (`npm test`), orders (`python3 -m unittest`)",
    )
    .says("[>] Find the root cause")
    .says("[x] Make the fix\n[x] Verify it")
    .prints("- orders, `python3 -m unittest`: **passes**, and was red before")
    .prints("- auth, `npm test`: **passes**\n");

    let [first, second] = &requests(&model, ANALYST)[..] else { panic!("not two turns") };
    assert!(
        first.last().contains("# Root cause analysis") && !first.text().contains("# Solutions")
    );
    assert!(first.last().contains("the token names no user"), "it is shown the red tests");
    assert!(
        second.last().contains("# Solutions") && !second.last().contains("# Root cause analysis")
    );
    assert!(second.text().contains("a claim that auth renamed"), "it is the same analyst");
    for reader in [first, &requests(&model, VERIFIER)[0]] {
        assert!(!reader.tools().contains(&"Edit") && !reader.tools().contains(&"Write"));
    }
    assert_eq!(scratch.git(".", &["status", "--porcelain"]), "");
    let published = text(&result(&scratch)["pull_request"]["body"]);
    assert!(published.contains("require-user.js:8") && !published.contains("claims.user_id"));
    scratch.kapell(&["apply"]).exits(0);
    assert_eq!(passing(&scratch, "services"), [true, true]);
}

#[test]
fn a_failed_attempt_is_reverted_and_a_fresh_analyst_learns_of_it() {
    let turns = |name| [analysis("state", 1, "green"), options(name, 95)];
    let model = cast(vec![
        (
            ANALYST,
            [turns("First idea"), turns("Second idea"), turns("Third idea")]
                .into_iter()
                .flatten()
                .collect(),
        ),
        (
            FIXER,
            vec![
                runs("echo red >> state; touch cured litter"),
                done(),
                runs("echo 'test -e state' > check; touch cured"),
                done(),
                runs("touch cured"),
                done(),
            ],
        ),
        (
            VERIFIER,
            vec![
                verdict(false, "The check was gutted.", "check", 1, "test -e state"),
                verdict(true, "It is cured.", "state", 1, "green"),
            ],
        ),
    ]);
    let scratch = project(&model);
    let ran = scratch.kapell(&["fix", "It is ill", "--repro", "test -e cured", "--repeat", "3"]);
    ran.exits(0).prints("passes 3 times in a row").prints("Tried and reverted");
    assert_eq!(column(&result(&scratch)["attempts"], "resolved"), json!([false, false, true]));
    assert_eq!(scratch.kapell(&["diff", "--files"]).exits(0).stdout, "A cured\n");

    let third = &requests(&model, ANALYST)[4];
    for earlier in
        ["First idea", "+red", "The tests of the workspace fail", "The check was gutted."]
    {
        assert!(third.last().contains(earlier), "{earlier}");
    }
    assert!(third.tool_results().is_empty(), "it is a new conversation");
}

#[test]
fn with_nothing_qualified_it_stops_and_the_user_picks() {
    let model = cast(vec![
        (
            ANALYST,
            vec![
                analysis("state", 1, "no such text"),
                analysis("state", 1, "green"),
                options("Guess", 89),
            ],
        ),
        (FIXER, vec![runs("touch cured"), done()]),
        (VERIFIER, vec![verdict(true, "It is cured.", "state", 1, "green")]),
    ]);
    let scratch = project(&model);
    let ran = scratch.kapell(&["fix", "It is ill"]).exits(1);
    ran.says("needs at least one citation that is true")
        .says("[-] Make the fix\n[-] Verify it")
        .prints("--pick N")
        .prints("It is ill")
        .prints("a claim that auth renamed")
        .prints("confidence under 90")
        .prints("not recommended");
    assert!(requests(&model, FIXER).is_empty());
    scratch.kapell(&["fix", "--pick", "3"]).exits(2).says("has options 1 to 2");
    scratch.kapell(&["fix", "--pick", "2"]).exits(0).prints("Issue both claims");
    assert_eq!(requests(&model, ANALYST).len(), 3);
    scratch.kapell(&["fix", "--pick", "1"]).exits(2).says("no options");
}

#[test]
fn a_baseline_that_the_sandbox_made_red_names_the_setting() {
    let model = cast(Vec::new());
    let scratch = project(&model);
    let outside = scratch.write(scratch.user_home.join("fixtures/data"), "");
    let test = format!("cat {}", outside.display());
    let ran = scratch.kapell(&["deliver", "Make it better", "--test", &test]).exits(3);
    ran.says("already red").says("list it under `read` in config.toml");
}
