//! Times the bookkeeping around a step, on a repository or a folder of them. It writes nothing there.
//!
//! `cargo run --release -p kapell-runtime --example trees_cost -- FOLDER`

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use kapell_runtime::trees::{Heads, Layout, Repo, Settings, Trees};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn median(name: &str, rounds: usize, mut work: impl FnMut(usize) -> Outcome) -> Outcome {
    let mut times = Vec::new();
    for round in 0..rounds {
        let start = Instant::now();
        work(round)?;
        times.push(start.elapsed());
    }
    times.sort();
    println!("{name:<44}{:>10.3} ms", times[rounds / 2].as_secs_f64() * 1e3);
    Ok(())
}

fn layout(root: PathBuf) -> Outcome<Layout> {
    let inside = fs::read_dir(&root)?.flatten().map(|entry| entry.path());
    let repos = inside.chain([root.clone()]).filter(|dir| dir.join(".git").exists());
    let repo =
        |dir: PathBuf| Repo { name: dir.display().to_string(), git_root: Some(dir.clone()), dir };
    Ok(Layout { repos: repos.map(repo).collect(), root })
}

fn main() -> Outcome {
    let layout = layout(Path::new(&env::args().nth(1).ok_or("give a folder")?).canonicalize()?)?;
    let scratch = tempfile::tempdir()?;
    let home = scratch.path().canonicalize()?;
    let open = |home: &Path, run: String| {
        let settings = Settings { vars: env::vars().collect(), ..Settings::default() };
        Trees::open(home, &run, &home.join("runs").join(&run), layout.clone(), settings)
    };
    let start = Heads::default();
    let whole_run = |trees: Trees| -> Outcome {
        trees.lease("main", None, &start)?.discard("step")?;
        Ok(trees.remove_worktrees()?)
    };

    median("git status, in each repository", 21, |_| {
        for repo in &layout.repos {
            Command::new("git")
                .args(["--no-optional-locks", "status"])
                .current_dir(&repo.dir)
                .output()?;
        }
        Ok(())
    })?;
    median("first snapshot", 1, |_| Ok(open(&home, "first".into())?.pin_all()?))?;
    median("later snapshot", 11, |round| Ok(open(&home, format!("s{round}"))?.pin_all()?))?;
    let view = |round| Ok(open(&home, format!("v{round}"))?.view(None, &start).map(drop)?);
    median("snapshot and first view", 1, view)?;
    median("snapshot and cached view", 11, |round| view(round + 1))?;
    median("a run of one command, nothing cached", 3, |round| {
        whole_run(open(&home.join(format!("home{round}")), "cold".into())?)
    })?;
    median("a run of one command", 3, |round| whole_run(open(&home, format!("w{round}"))?))?;

    let trees = open(&home, "steps".into())?;
    let repo = layout.repos.first().map(|repo| repo.name.as_str());
    trees.lease("main", repo, &start)?.ready()?;
    median("a step that changes nothing", 51, |_| {
        Ok(trees.lease("main", repo, &start)?.discard("step").map(drop)?)
    })?;
    let (mut heads, scope) = (start.clone(), ["*.cost".to_owned()]);
    median("a step whose edit is checked and kept", 21, |round| {
        let lease = trees.lease_alone("main", repo, &heads)?;
        fs::write(lease.dir.join("edit.cost"), round.to_string())?;
        lease.outside(&scope)?;
        heads = lease.keep(&scope, "step")?;
        Ok(())
    })?;
    median("a step whose edit is undone", 21, |_| {
        let lease = trees.lease("main", repo, &heads)?;
        fs::write(lease.dir.join("edit.cost"), "stray")?;
        Ok(lease.discard("step").map(drop)?)
    })
}
