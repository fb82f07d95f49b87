//! Follows lines from one version of a file to another, knowing only their hashes.

use std::collections::HashMap;
use std::time::Instant;

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp};

use super::merge::{DIFF_TIME, is_binary};

/// A line with fewer letters and digits than this, such as `return None`, may well be written twice by chance.
const DISTINCTIVE_LETTERS: usize = 12;

/// A hash for each line. Its lowest bit says whether the line has a letter or a digit, and the next whether it has many.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineHashes(Vec<u32>);

/// How much is known about what happened between two versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// One change led from one to the other.
    OneChange,
    /// Anything may have happened. Blank lines and lone brackets then match only beside a line with words.
    Unknown,
}

impl LineHashes {
    /// Line endings and a byte order mark make no difference. `None` for a binary file.
    pub fn of(content: &[u8]) -> Option<Self> {
        let hash = |line: &[u8]| {
            let hash = line
                .iter()
                .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3));
            let letters = line.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
            let letters = letters.take(DISTINCTIVE_LETTERS).count();
            ((hash >> 32 ^ hash) as u32 & !3) | u32::from(letters == DISTINCTIVE_LETTERS) << 1 | u32::from(letters > 0)
        };
        let text = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
        (!is_binary(content)).then(|| Self(text.lines().map(hash).collect()))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|hash| hash.to_le_bytes()).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().map(|hash| u32::from_le_bytes(*hash)).collect())
    }

    /// Whether `other` has a line with the text of the line at `index`.
    pub fn shares_line(&self, index: usize, other: &Self) -> bool {
        self.0.get(index).is_some_and(|hash| other.0.contains(hash))
    }

    /// How many of its lines with words `other` has too, as a share from 0 to 1.
    pub fn share_in(&self, other: &Self) -> f64 {
        let (own, others) = (Vec::from_iter(self.0.iter().filter(|hash| has_words(hash))), unique(&other.0));
        own.iter().filter(|hash| others.contains_key(hash)).count() as f64 / own.len().max(1) as f64
    }

    /// Gives a function that says whether the match of a line in `indexes` may be chance: the line is short, and the
    /// nearest lines with words do not match with it.
    pub fn may_match_by_chance(&self, indexes: &[Option<usize>]) -> impl Fn(usize) -> bool {
        let with_words: Vec<_> = (0..self.0.len()).filter(|line| has_words(&self.0[*line])).collect();
        move |index| {
            let above = with_words[..with_words.partition_point(|line| *line < index)].last();
            let below = with_words.get(with_words.partition_point(|line| *line <= index));
            let matches_with_it =
                |line: &usize| indexes[*line].map(|there| there + index) == indexes[index].map(|there| there + line);
            self.0[index] & 2 == 0 && !above.into_iter().chain(below).any(matches_with_it)
        }
    }

    /// For each line, its index in `other`. A line that has moved is found if its text occurs once in each version.
    pub fn indexes_in(&self, other: &Self, pairing: Pairing) -> Vec<Option<usize>> {
        let (own, others) = (&self.0, &other.0);
        let (mut found, mut is_taken) = (vec![None; own.len()], vec![false; others.len()]);
        for step in
            similar::capture_diff_slices_deadline(Algorithm::Myers, others, own, Some(Instant::now() + DIFF_TIME))
        {
            let DiffOp::Equal { old_index, new_index, len } = step else { continue };
            if pairing == Pairing::OneChange || own == others || own[new_index..][..len].iter().any(has_words) {
                (0..len).for_each(|line| found[new_index + line] = Some(old_index + line));
                is_taken[old_index..][..len].fill(true);
            }
        }
        if found.iter().all(Option::is_some) || !is_taken.contains(&false) {
            return found;
        }
        let (only_here, only_there) = (unique(own), unique(others));
        for (index, hash) in own.iter().enumerate().filter(|(_, hash)| has_words(hash)) {
            let there = only_here.get(hash).copied().flatten().and(only_there.get(hash).copied().flatten());
            let Some(there) = there.filter(|_| found[index].is_none()) else { continue };
            // The equal lines around it have moved with it.
            let is_free = |&(here, there): &(usize, usize)| {
                found[here].is_none() && !is_taken[there] && own[here] == others[there]
            };
            let above = (0..index).rev().zip((0..there).rev()).take_while(is_free);
            let block: Vec<_> = above.chain((index..own.len()).zip(there..others.len()).take_while(is_free)).collect();
            for (here, there) in block {
                (found[here], is_taken[there]) = (Some(there), true);
            }
        }
        found
    }
}

fn has_words(hash: &u32) -> bool {
    hash & 1 == 1
}

/// The index of each hash, or `None` if it occurs more than once.
fn unique(hashes: &[u32]) -> HashMap<u32, Option<usize>> {
    let mut indexes = HashMap::new();
    for (index, hash) in hashes.iter().enumerate() {
        indexes.entry(*hash).and_modify(|known| *known = None).or_insert(Some(index));
    }
    indexes
}
