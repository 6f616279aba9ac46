//! Codex makes seven SQLite databases in a new home, which takes longer than the rest of a short
//! turn. They only index its sessions. So each turn gets a copy of blank ones, which Codex made once
//! with no project, prompt or model in reach.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use kapell_sandbox::{Launch, Policy, installation};
use serde_json::json;
use tempfile::TempDir;

use super::thread;
use crate::files::{cannot_write, make_folder};
use crate::process::{Process, strings};
use crate::{Failure, Stage};

const VARIABLE: &str = "CODEX_SQLITE_HOME";

/// Gives the launch its databases, in a new folder under `parent`. They last as long as the result.
pub fn provide(
    launch: &mut Launch,
    parent: &Path,
    shared: &Path,
    stage: &Stage,
) -> Result<TempDir, Failure> {
    let new = || TempDir::with_prefix_in("databases-", parent).map_err(cannot_write(parent));
    let mut folder = new()?;
    if copy_blank(launch, &make_folder(shared.join("codex-v1"))?, folder.path(), stage).is_err() {
        // Codex then makes its own, and says what is wrong if it cannot.
        folder = new()?;
    }
    launch.policy.write.push(folder.path().to_owned());
    launch.env.push((VARIABLE.to_owned(), folder.path().display().to_string()));
    Ok(folder)
}

fn copy_blank(launch: &Launch, store: &Path, to: &Path, stage: &Stage) -> io::Result<()> {
    let lock = File::create(store.join("lock"))?;
    lock.lock()?;
    let (blank, mark) = (store.join("blank"), store.join("made-by"));
    let program = fs::metadata(&launch.program)?;
    let maker = format!("{} {} {}", launch.program, program.len(), program.ctime());
    if !fs::read_to_string(&mark).is_ok_and(|known| known == maker) {
        File::create(&mark)?.sync_all()?;
        let _ = fs::remove_dir_all(&blank);
        fs::create_dir(&blank)?;
        make_blank(launch, &blank, stage).map_err(io::Error::other)?;
        databases(&blank)?.try_for_each(|file| File::open(file.path())?.sync_all())?;
        fs::write(&mark, maker)?;
    }
    databases(&blank)?
        .try_for_each(|file| fs::copy(file.path(), to.join(file.file_name())).map(drop))
}

/// Each with its log. SQLite rebuilds the `-shm` files.
fn databases(folder: &Path) -> io::Result<impl Iterator<Item = fs::DirEntry>> {
    Ok(fs::read_dir(folder)?.flatten().filter(|entry| {
        entry.path().extension().is_some_and(|kind| kind == "sqlite" || kind == "sqlite-wal")
    }))
}

/// Two of them appear only with a turn. This one ends before any request, for want of a key.
fn make_blank(like: &Launch, folder: &Path, stage: &Stage) -> Result<(), Failure> {
    let (read, write) = (installation(like.program.as_ref()), vec![folder.to_owned()]);
    let launch = Launch {
        program: like.program.clone(),
        args: like.args.clone(),
        cwd: folder.to_owned(),
        env: strings([("CODEX_HOME", &*folder.to_string_lossy())]),
        policy: Policy { read: read.into_iter().collect(), write, ..Policy::default() },
        ..Launch::default()
    };
    let provider = json!({
        "name": "none", "base_url": "http://model.invalid", "env_key": "KAPELL_NO_KEY",
        "request_max_retries": 0, "stream_max_retries": 0,
    });
    let params = json!({ "modelProvider": "none", "config": { "model_providers.none": provider } });
    let mut process = Process::start(stage.launcher, &launch, stage.cancel)?;
    let outcome = thread::run_blank(&mut process.client, params);
    process.finish(outcome).0
}
