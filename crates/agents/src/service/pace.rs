//! One rate limit slows every request to that service, in all of the user's runs.
//!
//! They share a small locked file. Nobody sends before `next`. After a limit, requests also keep a
//! gap between them, so that those which waited do not all go at once. Successes close the gap.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const FIRST_GAP: i64 = 250;
const WIDEST_GAP: i64 = 10_000;
const LONGEST_BACKOFF: i64 = 60_000;
/// After this long with no request, the last limit says nothing about the next.
const MEMORY: i64 = 300_000;

pub struct Pace(PathBuf);

/// Times are in milliseconds. A file that cannot be read as this counts as no limit.
#[derive(Default, Serialize, Deserialize)]
struct State {
    next: i64,
    gap: i64,
    /// When the last limit was met, and how many have been with no success between.
    struck: i64,
    strikes: u32,
}

impl Pace {
    pub fn new(file: PathBuf) -> Self {
        Self(file)
    }

    /// A pace of its own for some of the service's requests.
    pub fn part(&self, name: &str) -> Self {
        Self(self.0.with_extension(format!("{name}.pace")))
    }

    /// How long to wait before asking again. With none, the caller has taken its place.
    pub fn wait(&self, now: Timestamp) -> Option<Duration> {
        let now = now.as_millisecond();
        let wait = self.change(false, now, |state| {
            let wait = state.next - now;
            if wait <= 0 {
                state.next = now + state.gap;
            }
            wait
        });
        wait.ok().filter(|wait| *wait > 0).map(|wait| Duration::from_millis(wait as u64))
    }

    /// When the next request may go. It takes no place.
    pub fn next(&self, now: Timestamp) -> Option<Timestamp> {
        let next = self.change(false, now.as_millisecond(), |state| state.next);
        Timestamp::from_millisecond(next.ok()?).ok()
    }

    /// A request that was `sent` then has been limited. Those that were in flight together count once.
    pub fn strike(
        &self,
        sent: Timestamp,
        now: Timestamp,
        after: Option<Duration>,
    ) -> io::Result<()> {
        let now = now.as_millisecond();
        self.change(true, now, |state| {
            if sent.as_millisecond() >= state.struck {
                state.gap = (state.gap * 2).clamp(FIRST_GAP, WIDEST_GAP);
                (state.struck, state.strikes) = (now, state.strikes + 1);
            }
            let backoff = (500 << state.strikes.min(8)).min(LONGEST_BACKOFF);
            let asked = after.map_or(0, |after| after.as_millis() as i64);
            state.next = state.next.max(now + asked.max(backoff));
        })
    }

    pub fn ease(&self, sent: Timestamp, now: Timestamp) {
        let _ = self.change(false, now.as_millisecond(), |state| {
            if sent.as_millisecond() >= state.struck {
                (state.gap, state.strikes) = (state.gap * 3 / 4, 0);
            }
        });
    }

    /// Until a first limit there is no file, and a request costs one failed `open`.
    fn change<T>(
        &self,
        create: bool,
        now: i64,
        edit: impl FnOnce(&mut State) -> T,
    ) -> io::Result<T> {
        if let Some(folder) = self.0.parent().filter(|_| create) {
            std::fs::create_dir_all(folder)?;
        }
        let mut file = File::options().read(true).write(true).create(create).open(&self.0)?;
        file.lock()?;
        let mut text = String::new();
        let _ = file.read_to_string(&mut text);
        let state = serde_json::from_str::<State>(&text).ok();
        // A limit that lies ahead was met before the clock was set back.
        let is_current = |state: &State| state.next + MEMORY > now && state.struck < now + MEMORY;
        let mut state = state.filter(is_current).unwrap_or_default();
        let outcome = edit(&mut state);
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(serde_json::to_string(&state)?.as_bytes())?;
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_holds_everyone_back_and_lets_them_go_one_by_one() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs] = [(); 2].map(|()| Pace::new(folder.path().join("shared/x.pace")));
        let at = |ms: i64| Timestamp::from_millisecond(1_000_000 + ms).unwrap();
        let wait = |ms| theirs.wait(at(ms)).map(|wait| wait.as_millis());
        assert_eq!([wait(0), wait(0)], [None, None]);
        for _ in 0..16 {
            ours.strike(at(0), at(10), Some(Duration::from_secs(7))).unwrap();
        }
        assert_eq!([wait(10), wait(7010), wait(7010)], [Some(7000), None, Some(250)]);
        ours.strike(at(7010), at(7020), None).unwrap();
        assert_eq!([wait(7020), wait(9020), wait(9020)], [Some(2000), None, Some(500)]);
        (0..30).for_each(|_| ours.ease(at(9020), at(9030)));
        assert_eq!([wait(9520), wait(9520)], [None, None]);
        std::fs::write(&ours.0, [0xff]).unwrap();
        assert_eq!(wait(0), None);
    }
}
