//! How fast a server starts runs. Each is a process that spends money, so a client in a loop must be stopped.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use kapell_ops::Error;

const MOST_IN_A_MINUTE: usize = 60;

/// When runs were last asked for, the oldest first.
#[derive(Default)]
pub struct Pace(Mutex<VecDeque<Instant>>);

impl Pace {
    pub fn admit(&self) -> Result<(), Error> {
        self.admit_at(Instant::now())
    }

    fn admit_at(&self, now: Instant) -> Result<(), Error> {
        let mut asked = kapell_base::lock(&self.0);
        asked.retain(|then| now.duration_since(*then) < Duration::from_secs(60));
        if asked.len() == MOST_IN_A_MINUTE {
            let message = format!("{MOST_IN_A_MINUTE} runs were asked for in the last minute");
            return Err(Error::usage(message).hint("wait a minute, and ask again"));
        }
        asked.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_does_not_prolong_the_wait() {
        let (pace, start) = (Pace::default(), Instant::now());
        let at = |seconds| pace.admit_at(start + Duration::from_secs(seconds)).is_ok();
        assert!((0..MOST_IN_A_MINUTE).all(|_| at(0)));
        assert!((0..100).all(|_| !at(59)));
        assert!(at(60));
    }
}
