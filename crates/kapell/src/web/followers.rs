//! The runs that pages are looking at, kept open between requests.

use std::sync::{Arc, Mutex};

use kapell_ops::runs::Follower;
use kapell_ops::{Env, Error};

/// Each holds its run's transcripts in memory.
const MOST: usize = 8;

type Slot = Arc<Mutex<Option<Follower>>>;

/// The one used last is at the end.
#[derive(Default)]
pub struct Followers(Mutex<Vec<(String, Slot)>>);

impl Followers {
    pub fn with<T>(
        &self,
        env: &Env,
        run: &str,
        look: impl FnOnce(&mut Follower) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let slot = self.slot(run);
        let mut slot = kapell_base::lock(&slot);
        // One that has met an error is not put back, so the next look starts afresh.
        let mut follower = slot.take().map_or_else(|| Follower::open(env, run), Ok)?;
        let seen = look(&mut follower)?;
        *slot = Some(follower);
        Ok(seen)
    }

    fn slot(&self, run: &str) -> Slot {
        let mut slots = kapell_base::lock(&self.0);
        let known = slots.iter().position(|(id, _)| id == run);
        let slot = known.map(|position| slots.remove(position).1).unwrap_or_default();
        if slots.len() == MOST {
            slots.remove(0);
        }
        slots.push((run.to_owned(), slot.clone()));
        slot
    }
}
