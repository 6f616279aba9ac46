//! What several crates need, and none of them owns.

pub mod files;
pub mod git;
pub mod paths;
pub mod secrets;
pub mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A step that panics is reported as such. What it shared stays usable, so that the run can end in order.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
