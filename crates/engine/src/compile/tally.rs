//! How much a workflow holds once every file that it names is inlined. A few small files can multiply.

use super::{At, Checker};
use crate::limits::{MOST_INCLUDES, MOST_STEPS, MOST_TEXT_BYTES, MOST_VALUES};

#[derive(Default)]
pub(crate) struct Tally {
    values: usize,
    bytes: usize,
    pub includes: usize,
    pub(super) is_over: bool,
}

impl Checker<'_> {
    /// Counts a value with this much text. Past a limit it says so once, and from then on gives false.
    pub fn count_in(&mut self, bytes: usize, at: &At) -> bool {
        let tally = &mut self.tally;
        if tally.is_over {
            return false;
        }
        (tally.values, tally.bytes) = (tally.values + 1, tally.bytes + bytes);
        let excess = if self.nodes.len() > MOST_STEPS + 1 {
            format!("{MOST_STEPS} steps")
        } else if tally.values > MOST_VALUES {
            format!("{MOST_VALUES} values")
        } else if tally.includes > MOST_INCLUDES {
            format!("{MOST_INCLUDES} includes")
        } else if tally.bytes > MOST_TEXT_BYTES {
            format!("{} MiB of text", MOST_TEXT_BYTES >> 20)
        } else {
            return true;
        };
        let advice = "repeat a step with `each`, and keep data in files";
        self.report(
            at,
            format!("with its files inlined, the workflow has more than {excess}; {advice}"),
        );
        self.tally.is_over = true;
        false
    }
}
