use kapell_testkit::Scratch;

use crate::{column, lead, route, scratch, shop};

const CONFIG: &str = ".repo-orchestrator/config.json";

fn repos(scratch: &Scratch, dir: &str) -> Vec<String> {
    column(&scratch.kapell(&["-C", dir, "status", "--json"]).exits(0).json()["repos"], "name")
}

#[test]
fn clones_side_by_side_and_one_from_inside() {
    let scratch = shop();
    scratch.write("notes/todo.txt", "nothing");
    assert_eq!(repos(&scratch, "."), ["billing", "orders"]);
    assert_eq!(repos(&scratch, "orders/shop"), ["orders"]);
    assert!(!scratch.dir.join(".repo-orchestrator").exists());
    scratch.kapell(&["route", "the notes are lost"]).exits(0).says("mentions the folder notes");

    scratch.kapell(&["init", "--yes"]).exits(0);
    assert_eq!(repos(&scratch, "orders/shop"), ["billing", "orders"]);
}

#[test]
fn each_build_tool_gives_its_members() {
    let lists = [
        ("package.json", r#"{"workspaces": ["x/*", "!x/c"]}"#),
        ("pnpm-workspace.yaml", "packages:\r\n  - 'x/**'\r\n  - '!x/c'\r\n"),
        ("Cargo.toml", "[workspace]\nmembers = ['x/*']\nexclude = ['x/c']\n"),
        ("go.work", "go 1.22\nuse (\n\t./x/a\n\t./x/b\n\t// ./x/c\n)\n"),
        ("pom.xml", "<modules><module>x/a</module>\n<module> x/b </module></modules>"),
        ("settings.gradle.kts", "include(\":x:a\", \":x:b\")\n"),
    ];
    for (file, text) in lists {
        let scratch = scratch();
        scratch.write(file, text);
        for member in ["a", "b", "c"] {
            scratch.write(format!("x/{member}/Dockerfile"), "FROM scratch\n");
        }
        assert_eq!(repos(&scratch, "."), ["a", "b"], "{file}");
        assert_eq!(repos(&scratch, "x/a"), ["a", "b"], "{file}");
    }
}

#[test]
fn a_monorepo_inside_another_repository() {
    let scratch = scratch();
    scratch.repo(
        ".",
        &[
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\n"),
            ("crates/one/Cargo.toml", ""),
            ("crates/two/Cargo.toml", ""),
            ("examples/shop/compose.yaml", "services:\n  refund-worker: {image: refund}\n"),
            ("examples/shop/services/web/package.json", "{}"),
            ("examples/shop/services/pay/go.mod", "module pay\n"),
            ("examples/shop/services/pay/src/main.go", "func issue() { refund() }\n"),
        ],
    );
    assert_eq!(repos(&scratch, "."), ["one", "two"]);
    for dir in ["examples/shop", "examples/shop/services", "examples/shop/services/pay/src"] {
        assert_eq!(repos(&scratch, dir), ["pay", "web"], "{dir}");
    }
    let routing = scratch.kapell(&["-C", "examples/shop", "route", "--json", "refund worker"]);
    assert_eq!(column(&routing.exits(0).json()["candidates"], "repo"), ["pay", "shop"]);
}

#[test]
fn the_modules_of_one_application_are_not_services() {
    let scratch = scratch();
    let files = [("pyproject.toml", ""), ("apps/a/views.py", ""), ("apps/b/views.py", "")];
    scratch.repo("site", &files);
    assert_eq!(repos(&scratch, "site/apps/a"), ["site"]);
}

#[test]
fn a_root_with_its_own_source_is_an_owner_and_keeps_only_its_own_files() {
    let scratch = scratch();
    scratch.write("package.json", r#"{"workspaces": ["packages/*", "apps/*"]}"#);
    scratch.write("src/main.js", "renderDashboard()\n");
    scratch.write("apps/ui/package.json", "{}");
    scratch.write("packages/ui/package.json", "{}");
    scratch.write("packages/ui/tooltip.js", "showTooltip()\n");
    assert_eq!(repos(&scratch, "."), ["apps-ui", "packages-ui", "work"]);
    assert_eq!(lead(&scratch, "dashboard"), "work/src/main.js:1");
    assert_eq!(column(&route(&scratch, "tooltip")["candidates"], "repo"), ["packages-ui"]);
}

#[test]
fn a_submodule_does_not_push_its_host_aside() {
    let scratch = scratch();
    scratch.repo("site/theme", &[("style.css", "")]);
    scratch.repo("site", &[("blog/views.py", "")]);
    assert_eq!(repos(&scratch, "site/blog"), ["site", "theme"]);
}

#[test]
fn no_repository_is_a_usage_error() {
    let scratch = scratch();
    scratch.write("notes.txt", "hello");
    scratch.kapell(&["route", "hello"]).exits(2).says("no repository in").says("-C");
}

#[test]
fn config_excludes_or_lists() {
    let scratch = shop();
    scratch.write(CONFIG, r#"{"discovery": {"mode": "auto", "root": ".", "exclude": ["orders"]}}"#);
    assert_eq!(repos(&scratch, "."), ["billing"]);

    let list =
        r#"{"discovery": {"mode": "list", "repos": [{"name": "My_Repo", "path": "../orders"}]}}"#;
    scratch.write(format!("hub/{CONFIG}"), list);
    scratch.kapell(&["-C", "hub", "init", "--yes"]).exits(0).prints("My_Repo: registered");
    assert!(scratch.read(format!("hub/{}", crate::REGISTRY)).contains(r#""path": "../orders""#));
}

#[test]
fn a_list_cannot_name_a_private_folder_or_a_path_as_a_name() {
    let scratch = shop();
    scratch.write(scratch.user_home.join("papers/will.txt"), "private");
    for (name, path, cause) in
        [("a", "../home/papers", "outside"), ("../a", "orders", "cannot be the name")]
    {
        let repos = serde_json::json!([{ "name": name, "path": path }]);
        scratch.write(CONFIG, format!(r#"{{"discovery": {{"mode": "list", "repos": {repos}}}}}"#));
        scratch.kapell(&["route", "private"]).exits(2).says("config.json").says(cause);
    }
}

#[test]
fn an_address_is_cloned_only_after_a_yes() {
    let mut scratch = shop();
    let url = format!("file://{}", scratch.dir.join("orders").display());
    let repos = serde_json::json!([{ "name": "copy", "path": url }]);
    scratch.write(
        format!("hub/{CONFIG}"),
        format!(r#"{{"discovery": {{"mode": "list", "repos": {repos}}}}}"#),
    );
    scratch.kapell(&["-C", "hub", "init", "--yes"]).exits(2).says("--clone");
    assert!(!scratch.dir.join("hub/copy").exists());
    // As in a git hook, whose index a clone must not overwrite.
    let hooks_index = scratch.top.join("index");
    scratch.set_var("GIT_INDEX_FILE", hooks_index.display().to_string());
    scratch.kapell(&["-C", "hub", "init", "--yes", "--clone"]).exits(0).prints("copy: registered");
    assert!(!hooks_index.exists());
}

#[test]
fn clones_in_grouping_folders() {
    let scratch = scratch();
    for clone in ["backend/auth", "backend/pay", "mobile/ios"] {
        scratch.repo(clone, &[("main.py", "")]);
    }
    assert_eq!(repos(&scratch, "."), ["auth", "ios", "pay"]);
    assert_eq!(repos(&scratch, "backend/auth"), ["auth"]);
    scratch.kapell(&["init", "--yes"]).exits(0);
    assert_eq!(repos(&scratch, "backend/auth"), ["auth", "ios", "pay"]);

    let scratch = shop();
    scratch.repo("backend/auth", &[("main.py", "")]);
    scratch.repo("archive/old", &[("main.py", "")]);
    assert_eq!(repos(&scratch, "."), ["auth", "billing", "orders"]);
}

#[test]
fn services_in_grouping_folders_of_a_monorepo() {
    let scratch = scratch();
    let files = [
        ("src/web/package.json", "{}"),
        ("src/cart/src/cart.csproj", ""),
        ("src/cart/src/Cart.cs", ""),
        ("src/people/login/Dockerfile", ""),
        ("src/people/login/app.py", ""),
        ("src/people/database/Dockerfile", ""),
        ("backend/mail/go.mod", "module mail\n"),
        ("backend/mail/main.go", ""),
    ];
    scratch.repo("shop", &files);
    assert_eq!(repos(&scratch, "shop"), ["cart", "login", "mail", "web"]);

    let files = [
        ("package.json", "{}"),
        ("src/plugins/a/package.json", "{}"),
        ("src/plugins/a/index.js", ""),
        ("src/plugins/b/package.json", "{}"),
        ("src/plugins/b/index.js", ""),
    ];
    scratch.repo("editor", &files);
    assert_eq!(repos(&scratch, "editor"), ["editor"]);
}
