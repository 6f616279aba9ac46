//! An inverted index that is searched in its stored form.
//!
//! The bytes are a count, that many sorted terms, where each term's list ends, and the lists.
//! A list holds a gap to the next document and a count, as variable-length numbers.

use crate::terms::Term;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Posting {
    pub term: Term,
    pub document: u32,
    pub count: u32,
}

pub(crate) fn encode(mut postings: Vec<Posting>) -> Vec<u8> {
    postings.sort_unstable_by_key(|p| u64::from(p.term.0) << 32 | u64::from(p.document));
    let (mut terms, mut ends, mut lists) = (Vec::new(), Vec::new(), Vec::new());
    for list in postings.chunk_by(|a, b| a.term == b.term) {
        let mut previous = 0;
        for posting in list {
            // Most counts are 1, and the lowest bit says so.
            let gap = posting.document - previous;
            write_number(&mut lists, gap << 1 | u32::from(posting.count != 1));
            if posting.count != 1 {
                write_number(&mut lists, posting.count);
            }
            previous = posting.document;
        }
        terms.extend(list[0].term.0.to_le_bytes());
        ends.extend((lists.len() as u32).to_le_bytes());
    }
    [&(terms.len() as u32 / 4).to_le_bytes()[..], &terms, &ends, &lists].concat()
}

#[derive(Clone, Copy)]
pub(crate) struct Postings<'a> {
    terms: &'a [[u8; 4]],
    ends: &'a [[u8; 4]],
    lists: &'a [u8],
}

impl<'a> Postings<'a> {
    /// `bytes` come from [`encode`].
    pub fn new(bytes: &'a [u8]) -> Self {
        let words = bytes.as_chunks().0;
        let count = u32::from_le_bytes(words[0]) as usize;
        let (terms, ends) = words[1..=2 * count].split_at(count);
        Self { terms, ends, lists: &bytes[4 + 8 * count..] }
    }

    pub fn of(self, term: Term) -> impl Iterator<Item = Posting> {
        let found = self.terms.binary_search_by_key(&term.0, |bytes| u32::from_le_bytes(*bytes));
        found.into_iter().flat_map(move |position| self.list(position))
    }

    pub fn all(self) -> impl Iterator<Item = Posting> {
        (0..self.terms.len()).flat_map(move |position| self.list(position))
    }

    fn list(self, position: usize) -> impl Iterator<Item = Posting> {
        let end = |position: usize| u32::from_le_bytes(self.ends[position]) as usize;
        let mut rest = &self.lists[position.checked_sub(1).map_or(0, end)..end(position)];
        let term = Term(u32::from_le_bytes(self.terms[position]));
        let mut document = 0;
        std::iter::from_fn(move || {
            let head = read_number(&mut rest)?;
            document += head >> 1;
            let count = if head & 1 == 1 { read_number(&mut rest)? } else { 1 };
            Some(Posting { term, document, count })
        })
    }
}

fn write_number(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn read_number(bytes: &mut &[u8]) -> Option<u32> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_encoded_is_found(counts in btree_map((0..20u32, 0..300_000u32), 1..400u32, 0..60)) {
            let postings: Vec<_> = (counts.into_iter())
                .map(|((term, document), count)| Posting { term: Term(term), document, count })
                .collect();
            let bytes = encode(postings.iter().rev().copied().collect());
            let found: Vec<_> = (0..21).flat_map(|term| Postings::new(&bytes).of(Term(term))).collect();
            prop_assert_eq!(&found, &postings);
            prop_assert_eq!(Postings::new(&bytes).all().collect::<Vec<_>>(), postings);
        }
    }
}
