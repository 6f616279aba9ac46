//! A file's state as `stat` gives it, for noticing changes without reading.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp(u64);

impl Stamp {
    const ABSENT: Self = Self(0);
    /// Matches nothing, so the file is read again next time.
    const UNSETTLED: Self = Self(1);

    pub fn of(path: &Path) -> Self {
        fs::symlink_metadata(path).map_or(Self::ABSENT, |meta| Self::from(&meta))
    }

    pub fn matches(self, other: Self) -> bool {
        self == other && self != Self::UNSETTLED
    }

    /// The change time is there because tools can set the modification time back.
    fn from(meta: &Metadata) -> Self {
        let times = [meta.mtime(), meta.mtime_nsec(), meta.ctime(), meta.ctime_nsec()];
        let [a, b, c, d] = times.map(i64::to_le_bytes);
        Self(xxh3_64(
            [a, b, c, d, meta.len().to_le_bytes(), meta.ino().to_le_bytes()].as_flattened(),
        ))
    }
}

/// When a scan began. A file written in the same tick may be written again with the same stamp.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Duration);

impl Clock {
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    pub fn stamp(self, path: &Path) -> Stamp {
        let Ok(meta) = fs::symlink_metadata(path) else { return Stamp::ABSENT };
        let changed = Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32);
        // Some file systems count in whole seconds, or in twos.
        let tick = Duration::from_millis(if meta.ctime_nsec() == 0 { 2000 } else { 20 });
        if changed + tick > self.0 { Stamp::UNSETTLED } else { Stamp::from(&meta) }
    }
}
