//! `diff`: what a run changed, from its snapshot to its last kept step.

use kapell_runtime::trees::{self, Files, Heads};
use serde::{Serialize, Serializer};

use super::{inspect, trees_of};
use crate::runs::{RunStatus, Wanted};
use crate::{Env, Error};

#[derive(Debug, Serialize)]
pub struct Diff {
    pub run: String,
    pub status: RunStatus,
    pub applied: bool,
    #[serde(flatten)]
    pub files: Files,
    #[serde(serialize_with = "as_text")]
    pub diff: Vec<u8>,
}

/// The changes of one step that were refused or undone.
#[derive(Debug, Serialize)]
pub struct SetAside {
    pub name: String,
    #[serde(serialize_with = "as_text")]
    pub diff: Vec<u8>,
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

/// With `binary`, the diff holds binary files too, as `git apply` takes them.
pub fn diff(env: &Env, run: Option<&str>, binary: bool) -> Result<Diff, Error> {
    let run = inspect(env, run, Wanted::Unapplied)?;
    let (trees, start, heads) = (trees_of(env, &run)?, Heads::default(), run.history.heads());
    Ok(Diff {
        applied: trees::is_applied(&run.folder.path, &heads),
        files: trees.files(&start, &heads)?,
        diff: trees.patch(&start, &heads, binary)?,
        status: run.status,
        run: run.folder.id,
    })
}

/// Oldest first.
pub fn set_aside(env: &Env, run: Option<&str>, binary: bool) -> Result<Vec<SetAside>, Error> {
    let trees = trees_of(env, &inspect(env, run, Wanted::Latest)?)?;
    let with_diff =
        |(name, from, to)| Ok(SetAside { name, diff: trees.patch(&from, &to, binary)? });
    trees.set_aside()?.into_iter().map(with_diff).collect()
}
