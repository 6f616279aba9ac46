//! The test command that a folder's own files imply.

use std::path::Path;

use serde_json::Value;

/// A file that marks a kind of project, a text that it must hold, and the command. The first match wins.
/// `*` stands for any name.
const MARKERS: &[(&str, &str, &str)] = &[
    ("pubspec.yaml", "flutter:", "flutter test"),
    ("pubspec.yaml", "", "dart test"),
    ("go.mod", "", "go test ./..."),
    ("Cargo.toml", "[workspace]", "cargo test --workspace"),
    ("Cargo.toml", "", "cargo test"),
    ("build.sbt", "", "sbt test"),
    ("mvnw", "", "./mvnw test"),
    ("pom.xml", "", "mvn test"),
    ("gradlew", "", "./gradlew test"),
    ("build.gradle", "", "gradle test"),
    ("build.gradle.kts", "", "gradle test"),
    ("*.sln", "", "dotnet test"),
    ("*.slnx", "", "dotnet test"),
    ("*.csproj", "", "dotnet test"),
    ("*.fsproj", "", "dotnet test"),
    ("Package.swift", "", "swift test"),
    ("*.xcodeproj", "", "xcodebuild test"),
    ("android/gradlew", "", "android/gradlew -p android test"),
    ("mix.exs", "", "mix test"),
    ("deno.json", "", "deno test"),
    ("Gemfile", "rspec", "bundle exec rspec"),
    ("Rakefile", "", "bundle exec rake test"),
    ("composer.json", "\"test\"", "composer test"),
    ("composer.json", "phpunit", "vendor/bin/phpunit"),
];

/// What runs a Python project's tools in its environment.
const PYTHON_RUNNERS: &[(&str, &str, &str)] = &[
    ("uv.lock", "", "uv run python"),
    ("pyproject.toml", "[tool.uv", "uv run python"),
    (".venv/pyvenv.cfg", "", ".venv/bin/python"),
    ("venv/pyvenv.cfg", "", "venv/bin/python"),
    ("poetry.lock", "", "poetry run python"),
    ("pyproject.toml", "[tool.poetry", "poetry run python"),
    ("Pipfile", "", "pipenv run python"),
    ("pyproject.toml", "[tool.hatch.envs", "hatch run python"),
];

const PYTHON_MANIFESTS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "Pipfile", "*.txt"];

/// `top` is the workspace's root: a package takes its package manager from the folders up to there.
pub fn command(dir: &Path, top: &Path) -> Option<String> {
    let marked = || first_match(dir, MARKERS).map(str::to_owned);
    let has_target = || text(dir, "Makefile").lines().any(|line| line.starts_with("test:"));
    // A Rust or Go project may hold a helper script with a test; a Python one says that it is one.
    let declared = ["pyproject.toml", "setup.py"].iter().any(|name| dir.join(name).exists());
    node(dir, top)
        .or_else(|| declared.then(|| python(dir)).flatten())
        .or_else(marked)
        .or_else(|| has_target().then(|| "make test".to_owned()))
        .or_else(|| python(dir))
}

fn node(dir: &Path, top: &Path) -> Option<String> {
    let manifest = |dir: &Path| serde_json::from_str::<Value>(&text(dir, "package.json")).ok();
    let own = manifest(dir)?;
    own["scripts"]["test"].as_str().filter(|script| !super::script::is_idle(script))?;
    let command = |dir: &Path| {
        let declared = manifest(dir).map(|it| it["packageManager"].to_string()).unwrap_or_default();
        let managers: [(_, &[_], _); 4] = [
            ("\"bun@", &["bun.lock", "bun.lockb"], "bun run test"),
            ("\"pnpm@", &["pnpm-lock.yaml"], "pnpm test"),
            ("\"yarn@", &["yarn.lock"], "yarn test"),
            ("\"npm@", &["package-lock.json"], "npm test"),
        ];
        let by_name = managers.iter().find(|(name, ..)| declared.starts_with(name));
        let has_lock = |locks: &[&str]| locks.iter().any(|lock| dir.join(lock).exists());
        by_name.or_else(|| managers.iter().find(|(_, locks, _)| has_lock(locks))).map(|it| it.2)
    };
    let mut around = dir.ancestors().take_while(|above| *above == dir || above.starts_with(top));
    Some(around.find_map(command).unwrap_or("npm test").to_owned())
}

fn python(dir: &Path) -> Option<String> {
    // Without a manifest, a test deep down belongs to some other project.
    let is_project = PYTHON_MANIFESTS[..6].iter().any(|name| dir.join(name).exists())
        || dir.join("requirements.txt").exists();
    let walk =
        ignore::WalkBuilder::new(dir).max_depth(Some(if is_project { 5 } else { 2 })).build();
    let is_test = |name: &str| {
        let stem = name.strip_suffix(".py").unwrap_or_default();
        stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests"
    };
    let mut tests: Vec<_> = (walk.flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(is_test))
        .map(|entry| entry.into_path())
        .filter(|path| {
            let folder = path.parent().filter(|folder| *folder != dir);
            is_project || folder.is_none_or(|it| it.ends_with("tests") || it.ends_with("test"))
        })
        .collect();
    tests.sort();
    let folder = tests.first()?.parent()?;
    let python = first_match(dir, PYTHON_RUNNERS).unwrap_or("python3");
    let names_pytest = PYTHON_MANIFESTS.iter().any(|name| holds(dir, name, "pytest"));
    // unittest passes without a word when it finds nothing, so it gets only what it is sure to find.
    let suits_unittest = |path: &std::path::PathBuf| {
        let text = text(path, "");
        let is_named =
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"test"));
        is_named && text.contains("TestCase") && !text.contains("pytest")
    };
    let is_importable = |path: &std::path::PathBuf| {
        let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != dir);
        folders.all(|folder| folder.join("__init__.py").exists())
    };
    let only_folder = Some(folder)
        .filter(|folder| tests.iter().all(|path| path.parent() == Some(folder)))
        .and_then(|folder| folder.strip_prefix(dir).ok()?.to_str())
        .filter(|folder| folder.chars().all(|it| it.is_alphanumeric() || "_-/".contains(it)));
    let arguments = match only_folder {
        _ if names_pytest => "-m pytest".to_owned(),
        _ if dir.join("manage.py").exists() => "manage.py test".to_owned(),
        _ if !tests.iter().all(suits_unittest) => "-m pytest".to_owned(),
        _ if tests.iter().all(is_importable) => "-m unittest".to_owned(),
        Some(folder) => format!("-m unittest discover -s {folder}"),
        None => "-m pytest".to_owned(),
    };
    Some(match (python, &*arguments) {
        // An active environment or pipx may have put it on PATH, for another Python.
        ("python3", "-m pytest") => "pytest".to_owned(),
        _ => format!("{python} {arguments}"),
    })
}

fn first_match(dir: &Path, table: &[(&str, &str, &'static str)]) -> Option<&'static str> {
    table.iter().find(|(name, wanted, _)| holds(dir, name, wanted)).map(|row| row.2)
}

fn holds(dir: &Path, name: &str, wanted: &str) -> bool {
    let fits = |name: &str| wanted.is_empty() || text(dir, name).contains(wanted);
    match name.strip_prefix('*') {
        None => dir.join(name).exists() && fits(name),
        Some(ending) => std::fs::read_dir(dir).into_iter().flatten().flatten().any(|entry| {
            entry.file_name().to_str().is_some_and(|name| name.ends_with(ending) && fits(name))
        }),
    }
}

fn text(dir: &Path, name: &str) -> String {
    let path = if name.is_empty() { dir.to_owned() } else { dir.join(name) };
    crate::files::small_text(&path).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    const SCRIPT: (&str, &str) = ("package.json", r#"{"scripts": {"test": "tsc && jest"}}"#);
    const CASE: &str = "class A(unittest.TestCase): pass";

    fn detected(within: &str, files: &[(&str, &str)]) -> Option<String> {
        let top = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = top.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        super::command(&top.path().join(within), top.path())
    }

    #[test]
    fn each_kind_of_project_has_its_command() {
        let project = ("pyproject.toml", "[project]");
        let cases: &[(&[(&str, &str)], &str)] = &[
            (&[SCRIPT], "npm test"),
            (&[("package.json", "\u{feff}{\r\n\"scripts\": {\"test\": \"x\"}}")], "npm test"),
            (&[SCRIPT, ("bun.lock", "")], "bun run test"),
            (&[SCRIPT, ("yarn.lock", "")], "yarn test"),
            (&[("package.json", "{}"), ("Cargo.toml", "")], "cargo test"),
            (&[("package.json", "{"), ("go.mod", "")], "go test ./..."),
            (&[("pom.xml", ""), ("mvnw", "")], "./mvnw test"),
            (&[("Shop.csproj", "")], "dotnet test"),
            (&[("Makefile", "all:\r\ntest: all\r\n")], "make test"),
            (&[project, ("tests/test_a.py", "def test(): pass")], "pytest"),
            (&[project, ("uv.lock", ""), ("a_test.py", "")], "uv run python -m pytest"),
            (&[project, ("tests/test_a.py", CASE)], "python3 -m unittest discover -s tests"),
            (&[("tests/__init__.py", ""), ("tests/test_a.py", CASE)], "python3 -m unittest"),
            (
                &[("dev.txt", "pytest"), (".venv/pyvenv.cfg", ""), ("test_a.py", CASE)],
                ".venv/bin/python -m pytest",
            ),
        ];
        for (files, command) in cases {
            assert_eq!(detected("", files).as_deref(), Some(*command), "{files:?}");
        }
    }

    #[test]
    fn a_package_uses_the_manager_of_its_workspace() {
        let files = [("web/package.json", SCRIPT.1), ("pnpm-lock.yaml", "")];
        assert_eq!(detected("web", &files).as_deref(), Some("pnpm test"));
    }

    #[test]
    fn a_project_without_tests_has_no_command() {
        let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        for file in [("package.json", placeholder), ("pyproject.toml", ""), ("a/test_a.py", "")] {
            assert_eq!(detected("", &[file]), None, "{file:?}");
        }
    }
}
