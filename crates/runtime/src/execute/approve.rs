//! `approve` steps, and the questions that other steps ask first.

use std::fs;
use std::path::{Path, PathBuf};

use kapell_base::lock;
use kapell_engine::Hash;
use kapell_engine::evaluate::Given;
use kapell_engine::template::Template;
use serde_json::json;

use super::{Break, Done, Job};
use crate::error::at;
use crate::question::{Answer, Question, ReviewFile, Topic, Verdict};

impl<'a> Job<'a> {
    pub(super) fn approve(
        &self,
        text: &Template,
        files: Option<&Template>,
    ) -> Result<Done<'a>, Break> {
        let (text, paths, repo) = (self.text(text)?, self.words(files)?, self.repo()?);
        if let Some(stub) = self.stub() {
            return Ok(stub.into());
        }
        let originals = paths
            .iter()
            .map(|path| self.review_copy(repo.as_deref(), path))
            .collect::<Result<Vec<_>, _>>()?;
        let question =
            Question::new(self.name(), Topic::Approval, text, originals.clone()).refreshed()?;
        let answer = self.answer(&question)?;
        // A rejection keeps no change, so this is the only way for the person's edit to reach the author.
        let mut edited = serde_json::Map::new();
        for file in question.files.iter().filter(|file| !originals.contains(file)) {
            let content = fs::read(&file.copy).map_err(at(&file.copy))?;
            edited.insert(file.path.clone(), kapell_base::text::decode_lossy(&content).into());
        }
        let Answer { sha256, comment, by, at: time, .. } = &answer;
        let given = Given::done(
            json!({ "sha256": sha256, "comment": comment, "by": by, "at": time, "edited": edited }),
        );
        // A file may have been approved before. The latest answer is the one that stands.
        let covered: Vec<String> = question.files.iter().map(|file| file.path.clone()).collect();
        if answer.verdict == Verdict::Rejected {
            let mut done = Done::from(given.failed(answer.rejection()));
            done.effects.thawed = covered;
            return Ok(done);
        }
        for file in &question.files {
            let in_checkout = self.executor.manifest.layout.root.join(&file.path);
            let modified = fs::metadata(&in_checkout)
                .and_then(|file| file.modified())
                .ok()
                .and_then(|time| jiff::Timestamp::try_from(time).ok());
            if modified > Some(self.executor.started)
                && fs::read(in_checkout).is_ok_and(|now| Hash::of(now) != file.sha256)
            {
                self.notice(format!("{} has been edited in your checkout since the run began; the run goes on with the text that was approved", file.path));
            }
        }
        let mut done = Done::from(given);
        done.effects.frozen = covered;
        if question.files != originals {
            lock(&self.executor.lanes).frozen.retain(|path| !done.effects.frozen.contains(path));
            // What was approved is the person's edit, so that is what later steps get.
            let lease = self.lease(repo.as_deref(), true)?;
            for (path, file) in paths.iter().zip(&question.files) {
                let content = fs::read(&file.copy).map_err(at(&file.copy))?;
                if Hash::of(&content) != file.sha256 {
                    return Err(Break::Ask(question.clone().refreshed()?));
                }
                let target = inside(&lease.dir, path)?;
                fs::write(&target, content).map_err(at(&target))?;
            }
            done.after =
                Some(self.keep(lease, repo.as_deref(), &["**".to_owned()])?.map_err(Break::Fail)?);
        }
        Ok(done)
    }

    /// Makes the copy that the person reads, unless it is there already with their edits.
    fn review_copy(&self, repo: Option<&str>, path: &str) -> Result<ReviewFile, Break> {
        let view = self.executor.trees.view(repo, &self.heads())?;
        let source = inside(&view.dir, path)?;
        let content = fs::read(&source).map_err(at(&source))?;
        let (path, sha256) = (self.workspace_path(repo, path), Hash::of(&content));
        let folder = self
            .executor
            .folder
            .path
            .join("review")
            .join(format!("{:.8}", Hash::of(format!("{} {path} {sha256}", self.name()))));
        let copy = folder.join(source.file_name().unwrap_or_default());
        if !copy.exists() {
            kapell_base::files::replace(&copy, &content).map_err(at(&copy))?;
        }
        Ok(ReviewFile { path, copy, sha256 })
    }

    /// The answer to exactly this question. Without one, it is asked.
    fn answer(&self, question: &Question) -> Result<Answer, Break> {
        let answer = self.executor.book.open().history.answers.get(&question.step).cloned();
        answer
            .filter(|answer| answer.sha256 == question.sha256)
            .ok_or_else(|| Break::Ask(question.clone()))
    }

    /// Goes on only after a yes.
    pub(super) fn permission(&self, question: Question) -> Result<Answer, Break> {
        match self.answer(&question)? {
            answer if answer.verdict == Verdict::Rejected => Err(Break::Fail(answer.rejection())),
            answer => Ok(answer),
        }
    }
}

/// A file of the tree. An agent may have left a link that leads out of it.
fn inside(tree: &Path, path: &str) -> Result<PathBuf, Break> {
    let real =
        tree.join(path).canonicalize().ok().filter(|real| real.starts_with(tree) && real.is_file());
    real.ok_or_else(|| Break::Fail(format!("`{path}` is not a file of the run's tree; check `files`, and that the file is not ignored by git")))
}
