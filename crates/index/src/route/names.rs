//! Repositories that a ticket names, or describes by what they are written in.

use foldhash::HashMap;

use super::ticket::Ticket;
use crate::Index;
use crate::files::Role;
use crate::terms::{self, Term};

/// What a ticket calls a kind of file, and the extensions of that kind.
const KINDS: &[(&str, &str)] = &[
    ("golang", "go"),
    ("python", "py"),
    ("java jvm", "java"),
    ("kotlin jvm", "kt"),
    ("dotnet csharp", "cs"),
    ("rust", "rs"),
    ("ruby rails", "rb"),
    ("php", "php"),
    ("javascript node nodejs", "js mjs cjs"),
    ("typescript node nodejs", "ts"),
    ("page screen button ui frontend", "html tsx jsx vue svelte razor cshtml erb xaml"),
    ("css style layout", "css scss sass less"),
];

/// For each source, how much of its name the ticket has, from 0 to 1.
/// A word that many names share counts for little.
pub(super) fn mentions(index: &Index, ticket: &Ticket) -> Vec<f64> {
    let names: Vec<Vec<Term>> = index.sources.iter().map(|source| words(&source.name)).collect();
    let mut uses = HashMap::<Term, f64>::default();
    for term in names.iter().flatten() {
        *uses.entry(*term).or_default() += 1.0;
    }
    let mention = |(name, source): (&Vec<Term>, &crate::Source)| {
        let joined = source.name.replace(|c: char| !c.is_alphanumeric(), "");
        if terms::term(&joined).is_some_and(|term| ticket.presence(term) == 1.0) {
            return 1.0;
        }
        let said: f64 = name.iter().map(|term| ticket.presence(*term) / uses[term]).sum();
        if said > 0.0 { said / name.iter().map(|term| 1.0 / uses[term]).sum::<f64>() } else { 0.0 }
    };
    names.iter().zip(&index.sources).map(mention).collect()
}

/// People leave "service" off a name.
fn words(name: &str) -> Vec<Term> {
    let short = ["service", "Service", "svc"].iter().find_map(|ending| name.strip_suffix(ending));
    short.map(terms::terms).filter(|words| !words.is_empty()).unwrap_or_else(|| terms::terms(name))
}

/// For each source, how far the kinds of file that the ticket speaks of gather there.
pub(super) fn kinds(index: &Index, ticket: &Ticket) -> Vec<f64> {
    let mut scores = vec![0.0; index.shards.len()];
    for (words, extensions) in KINDS {
        if terms::terms(words).into_iter().all(|term| ticket.presence(term) < 1.0) {
            continue;
        }
        let shares = index.shards.iter().map(|shard| {
            let code = shard.files().iter().filter(|file| file.role == Role::Source);
            let all: Vec<_> = code.filter_map(|file| file.path.rsplit('.').next()).collect();
            let of_kind = all.iter().filter(|own| extensions.split(' ').any(|end| end == **own));
            (of_kind.count() as f64 / all.len().max(1) as f64).sqrt()
        });
        let shares: Vec<f64> = shares.collect();
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        for (score, share) in scores.iter_mut().zip(shares).filter(|(_, share)| *share > 0.0) {
            *score += (share / mean).ln_1p();
        }
    }
    scores
}
