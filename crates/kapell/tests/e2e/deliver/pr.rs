use super::github::GitHub;
use super::*;

const SERVER: &str =
    "const app = require('express')();\napp.get('/members', list);\n1\n2\n3\n4\n5\n";

/// `app` calls `members`, so the order of their names is not the order to merge them in.
fn system() -> (Scratch, GitHub) {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    let github = GitHub::start(&mut scratch);
    scratch
        .repo("members", &[("server.js", SERVER), ("old", "old\n"), (".gitignore", "*.local\n")]);
    scratch.repo(
        "app",
        &[("app.py", "import requests\nrequests.get('http://members:3000/members')\n")],
    );
    ["members", "app"].into_iter().for_each(|name| github.host(&scratch, name));
    (scratch, github)
}

fn change(scratch: &Scratch, script: &str, more: &str) -> Ran {
    let step = json!({"run": script, "write": ["**", "members/a.local"]});
    scratch.write("../flow.yaml", format!("inputs: {{ what: string }}\nsteps: [{step}, {more}]"));
    scratch.kapell(&["run", "../flow.yaml", "Page the members"])
}

/// `pr` of a new run.
fn pr_of(scratch: &Scratch, script: &str, flags: &[&str]) -> Ran {
    change(scratch, script, "").exits(0);
    let run = text(&scratch.kapell(&["show", "--json"]).json()["run"]);
    scratch.kapell(&[&["pr", &run], flags].concat())
}

const BOTH: &str = "sed -i s/^5/five/ members/server.js; rm members/old; echo new > 'app/new file'; chmod +x app/new*";

#[test]
fn pull_requests_are_linked_ordered_free_of_the_users_work_and_made_once() {
    let (scratch, github) = system();
    scratch.write("members/unpushed", "private");
    scratch.commit("members", "Not ready");
    scratch.write("members/server.js", SERVER.replace("\n1\n", "\nprivate\n"));
    scratch.write("app/notes", "private");
    scratch.write("app/staged", "private");
    scratch.git("app", &["add", "staged"]);
    change(&scratch, BOTH, "").exits(0);
    let own = || {
        ["members", "app"]
            .map(|it| scratch.git(it, &["status", "-sb"]) + &scratch.git(it, &["branch"]))
    };
    let before = own();
    scratch.kapell(&["gc", "--older-than", "0"]).exits(0);
    scratch.kapell(&["pr", "--dry-run"]).exits(0).prints("1. acme/members would be opened");
    scratch.kapell(&["pr", "--comment"]).exits(2).says("TICKET_UNBOUND");
    assert_eq!(github.git(&scratch, "app", &["branch"]), "* main\n");

    github.issue(7, json!({"body": "x"}));
    let pr = || scratch.kapell(&["pr", "--json", "--comment", "--ticket", "acme/app#7"]);
    let run = text(&scratch.kapell(&["show", "--json"]).json()["run"]);
    let forged = json!({"id": 0, "body": format!("<!-- kapell:{run} -->"), "html_url": "", "user": {"login": "else"}});
    github.change(|state| state["comments"] = json!([forged]));
    let first = pr().exits(0).says("differs from what was tested").json();
    let branch = text(&first["branch"]);
    let changed = |name| github.git(&scratch, name, &["diff", "--name-status", "main", &branch]);
    assert_eq!([changed("members"), changed("app")], ["D\told\nM\tserver.js\n", "A\tnew file\n"]);
    assert!(github.git(&scratch, "app", &["ls-tree", &branch, "new file"]).starts_with("100755"));
    for name in ["members", "app"] {
        let everything = github.git(&scratch, name, &["log", "--all", "-p"]);
        assert!(!everything.contains("private") && !everything.contains("Not ready"));
    }
    assert_eq!(own(), before);

    let state = github.state();
    assert_eq!(column(&state["pulls"], "draft"), json!([true, true]));
    let url = |name| format!("http://github.localhost/acme/{name}/pull/1");
    let orders = [
        format!("1. `acme/members`: this one\n2. `acme/app`: {}\n", url("app")),
        format!("1. `acme/members`: {}\n2. `acme/app`: this one\n", url("members")),
    ];
    for (index, order) in orders.iter().enumerate() {
        assert!(text(&state["pulls"][index]["body"]).contains(order), "{state:#}");
    }
    assert!(text(&state["comments"][1]["body"]).contains(&url("app")));

    let edited = format!("Mine.\n{}", text(&state["pulls"][0]["body"])).replace('\n', "\r\n");
    github.change(|state| (state["pulls"][0]["body"], state["calls"]) = (json!(edited), json!([])));
    let tip = github.git(&scratch, "app", &["rev-parse", &branch]);
    assert_eq!(
        column(&pr().exits(0).json()["pull_requests"], "action"),
        json!(["unchanged", "unchanged"])
    );
    assert!(
        github.state()["calls"].as_array().unwrap().iter().all(|it| text(it).starts_with("GET"))
    );
    assert_eq!(github.git(&scratch, "app", &["rev-parse", &branch]), tip);
    scratch.kapell(&["pr", "--branch", "other"]).exits(2).says("is on the branch");

    github.change(|state| state["pulls"][1]["state"] = json!("closed"));
    github.git(&scratch, "app", &["branch", "-D", &branch]);
    scratch.kapell(&["pr"]).exits(0).prints("was merged or closed");
    assert_eq!(github.git(&scratch, "app", &["branch"]), "* main\n");
    assert_eq!(
        scratch.kapell(&["gc", "--older-than", "0", "--json"]).json()["removed"],
        json!([run])
    );
}

#[test]
fn a_change_that_rests_on_uncommitted_work_pushes_nothing_anywhere() {
    let (scratch, github) = system();
    scratch.write("members/.gitattributes", "* merge=union\n");
    scratch.write("members/server.js", SERVER.replace("\n4\n", "\nprivate\n"));
    change(&scratch, BOTH, "").exits(0);
    scratch.kapell(&["pr"]).exits(1).says("nothing was pushed").says("server.js");
    assert_eq!(github.git(&scratch, "app", &["branch"]), "* main\n");
    scratch.commit("members", "Now it is public");
    scratch.git("members", &["push", "-q"]);
    scratch.kapell(&["pr"]).exits(0);
}

#[test]
fn it_goes_on_after_a_failure_and_adds_later_work_on_top_of_a_reviewers() {
    let (scratch, github) = system();
    let later = "{ approve: More? }, { run: 'echo more >> app/app.py', write: app }";
    change(&scratch, BOTH, later).exits(3);
    scratch.kapell(&["pr"]).exits(2).says("--unfinished");
    scratch.kapell(&["pr", "--unfinished", "--branch", "main"]).exits(2).says("not this run's");
    github.change(|state| state["failing"] = json!(["POST acme/app"]));
    scratch.kapell(&["pr", "--unfinished", "--branch", "paging"]).exits(1).says("502");
    github.change(|state| state["failing"] = json!([]));
    scratch.kapell(&["pr", "--unfinished"]).exits(0).prints("members/pull/1 is up to date");
    assert!(text(&github.state()["pulls"][1]["body"]).contains("not verified"));

    scratch
        .git(".", &["clone", "-qb", "paging", "http://github.localhost/acme/app.git", "../review"]);
    scratch.write("../review/typo", "");
    scratch.commit("../review", "Review");
    scratch.git("../review", &["push", "-q"]);
    approve(&scratch).exits(0);
    scratch.kapell(&["pr"]).exits(0).prints("app/pull/1 got another commit");
    let log = github.git(&scratch, "app", &["log", "--format=%s", "paging"]);
    assert_eq!(log, "Page the members\nReview\nPage the members\nStart\n");
    assert!(github.git(&scratch, "app", &["show", "paging:app.py"]).ends_with("more\n"));
    let pulls = &github.state()["pulls"];
    assert!(pulls[2].is_null() && !pulls.to_string().contains("not verified"));
}

#[test]
fn it_follows_the_checkouts_branch_its_fork_its_line_endings_and_what_it_ignores() {
    let (scratch, github) = system();
    scratch.git("members", &["checkout", "-qb", "develop"]);
    scratch.commit("members", "Develop");
    scratch.git("members", &["push", "-qu", "origin", "develop"]);
    scratch.git("members", &["config", "core.autocrlf", "true"]);
    scratch.write("members/server.js", SERVER.replace('\n', "\r\n"));
    scratch.git("app", &["remote", "rename", "origin", "upstream"]);
    github.host_as(&scratch, "app", "me", "origin");
    change(&scratch, &format!("{BOTH}; touch members/a.local"), "").exits(0);
    scratch.kapell(&["pr"]).exits(1).says("a.local, which the run made");
    let pr = ["pr", "--branch", "b", "--ready", "--unfinished"];
    let ran = scratch.kapell(&pr).exits(0).says("a.local is outside git");
    assert!(!ran.stderr.contains("differs from what was tested"), "line endings are no difference");
    let pulls = &github.state()["pulls"];
    assert!(text(&pulls[0]["body"]).contains("not verified"));
    assert_eq!(column(pulls, "base"), json!(["develop", "main"]));
    assert_eq!(column(pulls, "head"), json!(["acme:b", "me:b"]));
    assert_eq!([&pulls[1]["repo"], &pulls[1]["draft"]], [&json!("acme/app"), &json!(false)]);
    assert_eq!(
        github.git(&scratch, "members", &["show", "b:server.js"]),
        SERVER.replace('5', "five")
    );
    assert_eq!(scratch.kapell(&["gc", "--older-than", "0", "--json"]).json()["removed"], json!([]));
}

#[test]
fn a_monorepo_has_one_pull_request_with_the_order_to_deploy_in() {
    let mut scratch = Scratch::new(env!("CARGO_BIN_EXE_kapell"));
    let github = GitHub::start(&mut scratch);
    copy_examples(&scratch, "shop", "shop");
    scratch.repo("shop", &[]);
    github.host(&scratch, "shop");
    scratch.dir.push("shop");
    change(&scratch, &format!("echo | tee -a {GATEWAY} {ORDERS}"), "").exits(0);
    assert_eq!(scratch.kapell(&["pr"]).exits(0).stderr, "");
    let body = text(&github.state()["pulls"][0]["body"]);
    assert!(body.contains("this one (deploy `orders`, then `gateway`)"), "{body}");
}

#[test]
fn a_copy_of_unpublished_work_is_not_pushed_from_any_repository() {
    let (scratch, github) = system();
    scratch.write("members/plans", "merge with Initech in May\n");
    scratch.commit("members", "Not pushed");
    scratch.write("members/server.js", format!("{SERVER}  const price = 4200;\nimport requests\n"));
    scratch.write("members/logo.png", b"\x89PNG\0draft");
    scratch.write("members/keys.local", "KEY=k7Qw93LmZp28XvB41nRt\n");
    scratch.write("kapell.toml", "copy = ['keys.local']");
    let pr = |script: &str, flags: &[&str]| pr_of(&scratch, script, flags);
    for (script, named) in [
        (
            "cp members/server.js members/copy",
            "members/copy has `const price = 4200;` from members/server.js",
        ),
        ("echo 'const   price = 4200;' >> app/app.py", "app/app.py has"),
        ("echo \"# $(cat members/plans), they say\" > app/note", "from members/plans"),
        ("cp members/logo.png app", "app/logo.png has the content from members/logo.png"),
        ("cut -d= -f2 members/keys.local > app/key", "from members/keys.local"),
    ] {
        pr(script, &[]).exits(1).says("nothing was pushed").says(named).says("--allow-copies");
    }
    for name in ["members", "app"] {
        assert_eq!(github.git(&scratch, name, &["branch"]), "* main\n");
    }
    pr("echo 'import requests' > app/other.py", &[]).exits(0);
    pr("cp members/plans app", &["--allow-copies"]).exits(0);
}

#[test]
fn nothing_that_copy_names_is_pushed_from_a_folder_as_a_value_or_once_it_is_gone() {
    let (scratch, github) = system();
    let env = "API_KEY=hunter2x\r\nDB_URL=postgres://app:S3cr3tPw@db.internal/app\r\n\
        export PHRASE=\"correct-horse-battery\" # old\r\nMODE=development\r\n";
    scratch.write("members/env.local", env);
    scratch.write("members/dir.local/deep/k.json", r#"{"user": "app", "password": "tr0ub4dor"}"#);
    scratch.write("members/dir.local/store.p12", b"\x30\0key");
    scratch.write("members/dir.local/node_modules/a.js", "exports.padded = left + right;\n");
    scratch.write("kapell.toml", "copy = ['env.local', 'dir.local']");
    let leaks = "cp members/dir.local/deep/k.json members/dir.local/store.p12 app; \
        for it in hunter2x S3cr3tPw correct-horse-battery tr0ub4dor; do echo \"use('$it')\" > app/$it; done";
    let ran = pr_of(&scratch, leaks, &[]).exits(1);
    for file in
        ["k.json", "store.p12", "hunter2x", "S3cr3tPw", "correct-horse-battery", "tr0ub4dor"]
    {
        assert!(ran.stderr.contains(&format!("app/{file} has")), "{file}: {}", ran.stderr);
    }

    change(&scratch, "cp members/env.local app/settings", "").exits(0);
    let run = text(&scratch.kapell(&["show", "--json"]).json()["run"]);
    scratch.write("members/env.local", "API_KEY=another1\n");
    scratch.kapell(&["pr", &run]).exits(1).says("changed or gone").says("env.local");
    std::fs::remove_file(scratch.dir.join("members/env.local")).unwrap();
    scratch.kapell(&["pr", &run]).exits(1).says("changed or gone").says("env.local");
    assert_eq!(github.git(&scratch, "app", &["branch"]), "* main\n");

    scratch.write("members/env.local", env);
    let plain =
        "cp members/dir.local/node_modules/a.js app; echo 'mode = \"development\"' > app/b.py";
    change(&scratch, plain, "").exits(0);
    let run = text(&scratch.kapell(&["show", "--json"]).json()["run"]);
    scratch.write("members/env.local", format!("{env}MORE=1\n"));
    scratch.kapell(&["pr", &run]).exits(0);
    scratch.write("members/env.local", "");
    scratch.kapell(&["pr", &run, "--ready"]).exits(0);
}

#[test]
fn work_that_only_another_remote_has_is_not_published() {
    let (scratch, github) = system();
    scratch.write("app/plans", "merge with Initech in May\n");
    scratch.commit("app", "Backed up");
    github.host_as(&scratch, "app", "me", "backup");
    pr_of(&scratch, "cp app/plans app/copy", &[]).exits(1).says("from app/plans");
    scratch.git("app", &["update-ref", "-d", "refs/remotes/origin/main"]);
    pr_of(&scratch, "cp app/plans app/copy", &[]).exits(1).says("from app/plans");
    pr_of(&scratch, "cp app/plans app/copy", &["--remote", "backup"]).exits(0);
}

#[test]
fn commonplace_lines_are_no_copy_but_two_short_ones_are() {
    let (scratch, _github) = system();
    let usual = "import json\nfrom typing import Optional\nreturn None\nexcept Exception as e:\n";
    scratch.write("app/scratch.py", format!("{usual}db.commit()\nwipe(users)\n"));
    scratch.write("app/todo", "Handle empty carts\nauthentication\n");
    scratch.write("app/buyer", "Initech\n");
    let script = "head -5 app/scratch.py > app/a.py; echo '# check authentication' >> app/a.py";
    pr_of(&scratch, script, &[]).exits(0);
    let ran = pr_of(&scratch, "cp app/scratch.py app/a.py; cp app/buyer app/b", &[]);
    ran.exits(1).says("from app/scratch.py").says("from app/buyer");
}

#[test]
fn a_title_or_description_quotes_no_unpublished_work_and_a_draft_can_be_made_ready() {
    let (scratch, github) = system();
    scratch.write("members/wip", "launch *Initech* in May\n");
    let body = "It is public.\n\nEvidence: {{ read.stdout | md }}\n";
    let flow = json!({"name": "tidy", "result": {"pull_request": {"title": "{{ read.stdout }}", "body": body}},
        "steps": [{"id": "read", "run": "cat members/wip; echo >> app/app.py", "write": "app"}]});
    scratch.write("../flow.yaml", flow.to_string());
    scratch.kapell(&["run", "../flow.yaml"]).exits(0);
    scratch.kapell(&["pr", "--dry-run"]).exits(0).prints("It is public.\n\n(A line is left out");
    scratch.kapell(&["pr"]).exits(0);
    let pushed = github.git(&scratch, "app", &["log", "--all", "--decorate"]);
    assert!(!format!("{}{pushed}", github.state()).to_lowercase().contains("initech"));

    scratch.kapell(&["pr", "--ready", "--dry-run"]).exits(0).prints("would be made ready");
    assert_eq!(github.state()["pulls"][0]["draft"], true);
    scratch.kapell(&["pr", "--ready"]).exits(0).prints("is now ready for review");
    assert_eq!(github.state()["pulls"][0]["draft"], false);
}

#[test]
fn a_file_that_the_run_stops_ignoring_is_pushed_and_a_submodule_is_no_private_work() {
    let (scratch, github) = system();
    scratch.repo("../lib", &[("lib.js", "export const shared = true;\n")]);
    let lib = scratch.top.join("lib").display().to_string();
    scratch.git("members", &["-c", "protocol.file.allow=always", "submodule", "add", "-q", &lib]);
    scratch.commit("members", "Use the library");
    scratch.git("members", &["push", "-q"]);
    change(&scratch, "cd members; echo '!b.local' >> .gitignore; cp lib/lib.js b.local", "")
        .exits(0);
    assert_eq!(scratch.kapell(&["pr", "--branch", "b"]).exits(0).stderr, "");
    assert!(github.git(&scratch, "members", &["show", "b:b.local"]).contains("shared"));
}
