//! Read-only trees, shared by steps and cached between runs.
//!
//! `views/v1/KEY/N` is the Nth copy of one set of sources. Its readers share `N.lock`, so it is
//! moved or removed only while nobody reads it. `KEY.lock` is held while a copy is chosen or filled.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kapell_base::lock;

use super::checkout::{self, Checkout, Site};
use super::disk::{self, Lock};
use super::error::Result;
use super::layout::Kind;
use super::{Heads, Trees, paths};

/// Names the commits that a copy holds. It is absent while the copy changes.
const STATE: &str = "commits";

/// The files stay as they are for as long as this value, or a clone of it, lives.
#[derive(Debug, Clone)]
pub struct View {
    /// The repository's folder, or the workspace's.
    pub dir: PathBuf,
    /// Everything that a step must be able to read.
    pub read: Vec<PathBuf>,
    _copy: Arc<Copy>,
}

#[derive(Debug)]
pub struct Copy {
    dir: PathBuf,
    commits: String,
    _reading: Lock,
}

pub type Latest = std::sync::Mutex<Option<Arc<Copy>>>;

pub fn all_in(home: &Path) -> PathBuf {
    home.join("views/v1")
}

impl Trees {
    /// A read-only tree of `repo`, or of the whole workspace, at `heads`.
    pub fn view(&self, repo: Option<&str>, heads: &Heads) -> Result<View> {
        let target = self.sources.target(repo)?;
        let all = &self.sources.all;
        let is_shown = |index: &usize| {
            all[*index].kind != Kind::Loose || heads.get(&all[*index].key).is_some()
        };
        let sources: Vec<usize> = target.sources.iter().copied().filter(is_shown).collect();
        let commits = self.commits(&sources, heads)?;
        let names = sources.iter().flat_map(|&index| [all[index].id.as_bytes(), &all[index].place]);
        let key = paths::digest(&names.collect::<Vec<_>>().join(&0));

        let cell = Arc::clone(lock(&self.views).entry(key.clone()).or_default());
        let mut latest = lock(&cell);
        // Letting go of an outdated copy first allows it to be moved.
        let copy = match latest.take().filter(|copy| copy.commits == commits.join(" ")) {
            Some(copy) => copy,
            None => Arc::new(self.copy(&all_in(&self.home).join(key), &sources, &commits)?),
        };
        *latest = Some(Arc::clone(&copy));

        let files = copy.dir.join("w");
        let dir = disk::real_folder(&files, &target.place)?;
        let mut read = vec![dir.clone()];
        for index in sources {
            read.push(paths::under(&files, &all[index].place));
            read.extend(checkout::git_reads(self, &copy.dir, &all[index], &*self.pinned(index)?));
        }
        read.dedup();
        Ok(View { dir, read, _copy: copy })
    }

    fn copy(&self, folder: &Path, sources: &[usize], commits: &[String]) -> Result<Copy> {
        let choosing = Lock::alone(&folder.with_extension("lock"))?;
        let wanted = commits.join(" ");
        let dir = |number: usize| folder.join(number.to_string());
        let lock = |number: usize| dir(number).with_extension("lock");
        let copy = |number: usize| -> Result<Copy> {
            let reading = Lock::shared(&lock(number))?;
            Ok(Copy { dir: dir(number), commits: wanted.clone(), _reading: reading })
        };
        let fits = |number: &usize| {
            fs::read_to_string(dir(*number).join(STATE)).is_ok_and(|found| found == wanted)
        };
        let fitting = (0..).take_while(|&number| lock(number).exists()).find(fits);
        let mut free = None;
        for number in fitting.into_iter().chain(0..) {
            if Lock::try_alone(&lock(number))?.is_some() {
                free = Some(number);
                break;
            } else if fitting.is_some() {
                return copy(number);
            }
        }
        let number = free.unwrap_or_default();

        // Even a copy that fits is checked: a run without a sandbox or a power cut may have hurt it.
        let site = Site::new(dir(number), false, choosing);
        disk::remove(&site.dir.join(STATE))?;
        let fill = || {
            disk::in_parallel(sources.iter().zip(commits), |(&index, commit)| {
                Checkout::open(self, &site, index, commit).map(drop)
            })
        };
        if fill().is_err() {
            disk::remove(&site.dir)?;
            fill()?;
        }
        disk::replace(&site.dir.join(STATE), wanted.as_bytes())?;
        copy(number)
    }
}
