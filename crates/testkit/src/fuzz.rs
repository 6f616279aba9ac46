//! Real samples, damaged at random, for a parser that must never panic or hang.

use std::cell::Cell;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// What parsers tend to trip over: their own marks, extreme numbers, and characters whose length changes with their case.
const PIECES: &str = "\n¦\n\n¦\r¦\t¦ ¦    ¦\0¦\u{1b}[¦é¦İ¦ẞ¦K¦導¦🦀¦\u{a0}¦\u{85}¦\u{2028}¦\u{3000}¦\u{feff}¦\u{301}¦٣¦–¦“¦\
    \"¦'¦`¦```¦\\¦/¦..¦.¦,¦:¦: ¦;¦?¦|¦&¦&&¦*¦**¦#¦### ¦- ¦1. ¦---\n¦@¦$¦$1¦!`¦(¦)¦[¦]¦{¦}¦{{¦}}¦{%¦%}¦<¦>¦=¦\
    0¦-1¦256¦4294967296¦18446744073709551616¦-9223372036854775808¦1e999¦null¦true¦[]¦{}¦*a¦&a ";

#[derive(Debug, Clone)]
enum Damage {
    Insert(&'static str),
    Replace(&'static str),
    Remove,
    Repeat(usize),
    CopyTo(Index),
    CutOff,
}

fn damage(text: &mut String, (damage, start, length): (Damage, Index, usize)) {
    let start = text.floor_char_boundary(start.index(text.len() + 1));
    let span = start..text.floor_char_boundary(start + length);
    match damage {
        Damage::Insert(piece) => text.insert_str(start, piece),
        Damage::Replace(piece) => text.replace_range(span, piece),
        Damage::Remove => text.replace_range(span, ""),
        Damage::Repeat(times) => text.insert_str(start, &text[span].repeat(times)),
        Damage::CopyTo(place) => {
            let (place, copy) = (place.index(text.len() + 1), text[span].to_owned());
            text.insert_str(text.floor_char_boundary(place), &copy);
        }
        Damage::CutOff => text.truncate(start),
    }
}

/// Gives `parse` this many cases, times `KAPELL_FUZZ`. A panic is shrunk to a small input.
#[track_caller]
pub fn survives(samples: &[&str], cases: u32, parse: impl Fn(&str)) {
    let pieces = || select(PIECES.split('¦').collect::<Vec<_>>());
    let kind = prop_oneof![
        12 => pieces().prop_map(Damage::Insert),
        6 => pieces().prop_map(Damage::Replace),
        4 => Just(Damage::Remove),
        2 => prop_oneof![1..3usize, 1..2000usize].prop_map(Damage::Repeat),
        4 => any::<Index>().prop_map(Damage::CopyTo),
        1 => Just(Damage::CutOff),
    ];
    let damages =
        prop::collection::vec((kind, any::<Index>(), prop_oneof![1..4usize, 1..60usize]), 1..5);
    let samples = select(samples.iter().map(ToString::to_string).collect::<Vec<_>>());
    let texts = (samples, damages).prop_map(|(mut text, damages)| {
        damages.into_iter().for_each(|it| damage(&mut text, it));
        text
    });
    let factor = std::env::var("KAPELL_FUZZ").map_or(1, |factor| factor.parse().expect("a number"));
    let config = Config {
        cases: cases * factor,
        rng_seed: RngSeed::Fixed(factor.into()),
        failure_persistence: None,
        ..Config::default()
    };
    let slowest = Cell::new((Duration::ZERO, 0));
    let outcome = TestRunner::new(config).run(&texts, |text| {
        let began = Instant::now();
        parse(&text);
        slowest.set(slowest.get().max((began.elapsed(), text.len())));
        Ok(())
    });
    // Shown with --nocapture. Time is no verdict on a busy machine, but it points at quadratic work.
    let ((time, bytes), caller) = (slowest.get(), std::panic::Location::caller());
    println!("{caller}: the slowest of {} cases took {time:.0?} for {bytes} bytes", cases * factor);
    outcome.expect("the parser panicked");
}
