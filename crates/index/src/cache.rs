//! Cache files: a few sections of bytes behind a checksum.
//!
//! A file is replaced by a rename, so readers need no lock. It is not synced: whatever a crash
//! leaves fails the checksum, counts as absent and is built again.

use std::fs;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// Raise the number with any change to what is stored, or to how text becomes terms.
const FORMAT: &[u8] = concat!("kapell index 5 ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();

const UNUSED_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("cached types have a known length")
}

/// `N` sections, used in place.
pub(crate) struct Sections<const N: usize> {
    bytes: Vec<u8>,
    ranges: [Range<usize>; N],
}

impl<const N: usize> Sections<N> {
    pub fn new(sections: [&[u8]; N]) -> Self {
        let mut bytes = FORMAT.to_vec();
        let ranges = sections.map(|section| {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(section);
            bytes.len() - section.len()..bytes.len()
        });
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        Self { bytes, ranges }
    }

    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (body, sum) = bytes.split_last_chunk()?;
        if !body.starts_with(FORMAT) || xxh3_64(body) != u64::from_le_bytes(*sum) {
            return None;
        }
        let mut ranges = [const { 0..0 }; N];
        let mut end = FORMAT.len();
        for range in &mut ranges {
            let length = u64::from_le_bytes(*body.get(end..)?.first_chunk()?);
            let start = end + size_of::<u64>();
            end = start.checked_add(usize::try_from(length).ok()?)?;
            *range = start..end;
        }
        (end == body.len()).then_some(Self { bytes, ranges })
    }

    pub fn get(&self, section: usize) -> &[u8] {
        &self.bytes[self.ranges[section].clone()]
    }
}

pub(crate) struct Cache {
    pub folder: PathBuf,
}

impl Cache {
    pub fn load<const N: usize>(&self, kind: &str, key: u64) -> Option<Sections<N>> {
        Sections::parse(fs::read(self.path(kind, key)).ok()?)
    }

    /// A cache that cannot be written, as on a full disk, costs time and nothing else.
    pub fn store<const N: usize>(&self, kind: &str, key: u64, sections: &Sections<N>) {
        let _ = kapell_base::files::replace(&self.path(kind, key), &sections.bytes);
    }

    /// Removes what nobody has read or written for a month, and what a crash left.
    pub fn prune(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let used = entry.metadata().and_then(|meta| Ok(meta.accessed()?.max(meta.modified()?)));
            if used.ok().and_then(|used| used.elapsed().ok()) > Some(UNUSED_AFTER) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn path(&self, kind: &str, key: u64) -> PathBuf {
        self.folder.join(format!("{key:016x}.{kind}"))
    }
}
