//! Damages recorded streams, and feeds them to what reads them. `PROPTEST_CASES` asks for more cases.

mod clients;
mod gateway;
mod replies;

use std::sync::{Arc, Mutex};

use kapell_sandbox::{Cancel, Confinement, Host, Launcher};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::service::Line;
use crate::{Choices, Event, Settings, Stage, Watcher};

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(6);
    ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

#[derive(Default)]
struct Heard(Mutex<Vec<Event>>);

impl Watcher for Heard {
    fn report(&self, event: Event) {
        self.0.lock().unwrap().push(event);
    }

    fn may_spend(&self, _: Option<&str>) -> Result<(), String> {
        Ok(())
    }
}

/// A turn's surroundings, in which no process starts.
struct Bench {
    launcher: Launcher,
    settings: Settings,
    line: Arc<Line>,
    heard: Arc<Heard>,
    folder: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let (folder, heard) = (tempfile::tempdir().unwrap(), Arc::<Heard>::default());
        let launcher = Launcher::new("absent".into(), Confinement::None, Host::default(), None);
        let shared = folder.path().to_owned();
        let settings = Settings { host: Host::default(), shared, choices: Choices::default() };
        let stage = Stage { launcher: &launcher, cancel: &Cancel::new(), watcher: heard.clone() };
        let line = Line::new(&stage, &settings);
        Self { launcher, settings, line, heard, folder }
    }
}

/// One harm to a line of a stream.
#[derive(Clone, Debug)]
enum Harm {
    Lose,
    /// The line also comes at that place.
    Repeat(Index),
    /// One of the values in the line's JSON is replaced.
    Replace(Index, Value),
    /// The same, by a value from any line.
    Graft(Index, Index, Index),
    Insert(Index, &'static [u8]),
    Cut(Index),
}

fn harms() -> impl Strategy<Value = Vec<(Index, Harm)>> {
    let deep = (0..126).fold(json!(0), |inner, _| json!([inner]));
    #[rustfmt::skip]
    let values = vec![
        json!(null), json!(true), json!(0), json!(1), json!(-1), json!(u64::MAX), json!(1e308),
        json!(""), json!("é\u{1b}[2J\0"), json!([]), json!(["x", null]), json!({}), deep,
    ];
    #[rustfmt::skip]
    let pieces: Vec<&[u8]> = vec![
        b"\n", b"\r", b"\r\n\r\n", b"\"", b"\\", b"{", b"]", b"\0", b"\xff", b"\xc3", br"\ud83d",
        b"\xef\xbb\xbf", b"data:", b"/..", b"%2f", b"?", b"#", b"@", b"99999999999999999999",
    ];
    let at = any::<Index>;
    let harm = prop_oneof![
        1 => Just(Harm::Lose),
        1 => at().prop_map(Harm::Repeat),
        6 => (at(), prop::sample::select(values)).prop_map(|(at, it)| Harm::Replace(at, it)),
        3 => (at(), at(), at()).prop_map(|(at, line, from)| Harm::Graft(at, line, from)),
        2 => (at(), prop::sample::select(pieces)).prop_map(|(at, it)| Harm::Insert(at, it)),
        1 => at().prop_map(Harm::Cut),
    ];
    prop::collection::vec((at(), harm), 1..8)
}

fn harmed(sample: &str, harms: &[(Index, Harm)]) -> Vec<u8> {
    let mut lines: Vec<Vec<u8>> = sample.split('\n').map(Vec::from).collect();
    for (line, harm) in harms {
        let (count, at) = (lines.len(), line.index(lines.len()));
        let place = |index: &Index| index.index(lines[at].len() + 1);
        match harm {
            Harm::Lose => lines[at].clear(),
            Harm::Repeat(to) => lines.insert(to.index(count), lines[at].clone()),
            Harm::Replace(part, value) => _ = swap(&mut lines[at], part, value.clone()),
            Harm::Graft(part, line, from) => {
                let value = swap(&mut line.get(&lines).clone(), from, Value::Null);
                swap(&mut lines[at], part, value.unwrap_or_default());
            }
            Harm::Insert(index, piece) => {
                let place = place(index);
                lines[at].splice(place..place, piece.iter().copied());
            }
            Harm::Cut(index) => {
                let place = place(index);
                lines[at].truncate(place);
            }
        }
    }
    lines.join(&b'\n')
}

/// Gives the value that was there.
fn swap(line: &mut Vec<u8>, part: &Index, value: Value) -> Option<Value> {
    let start = line.iter().position(|byte| *byte == b'{')?;
    let mut whole: Value = serde_json::from_slice(&line[start..]).ok()?;
    let pointer = part.get(&pointers(&whole)).clone();
    let before = std::mem::replace(whole.pointer_mut(&pointer)?, value);
    line.splice(start.., whole.to_string().into_bytes());
    Some(before)
}

fn pointers(value: &Value) -> Vec<String> {
    let items = crate::json::list(value).zip(0..).map(|(item, at)| (at.to_string(), item));
    let inner = crate::json::entries(value).map(|(key, it)| (key.clone(), it)).chain(items);
    let inner = inner.flat_map(|(key, it)| {
        pointers(it).into_iter().map(move |pointer| format!("/{key}{pointer}"))
    });
    inner.chain([String::new()]).collect()
}

/// `start`, and then `piece` without end.
fn endless(start: &str, piece: &str) -> impl std::io::Read + Send + Sync + use<> {
    struct Again(std::io::Cursor<Vec<u8>>);

    impl std::io::Read for Again {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.set_position(self.0.position() % self.0.get_ref().len() as u64);
            self.0.read(buffer)
        }
    }

    let [start, again] = [start.to_owned(), piece.repeat(1 + 65_536 / piece.len())]
        .map(|text| std::io::Cursor::new(text.into_bytes()));
    std::io::Read::chain(start, Again(again))
}
