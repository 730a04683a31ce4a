//! Copies, compares and hashes a short string as one block of a fixed size. The block may reach
//! past the string's end, and the extra bytes are masked or cut off, which is faster than branching
//! on the length.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// The size of the fixed block. Nearly every domain fits in it.
pub(crate) const HEAD_BYTES: usize = 32;

/// A string that is the first `length` bytes of `onward`. The bytes after it allow reads of a fixed
/// size.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prefix<'a> {
    pub(crate) onward: &'a [u8],
    pub(crate) length: usize,
}

impl<'a> Prefix<'a> {
    #[inline(always)]
    pub(crate) fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    /// Appends the string to `out`. This is fastest when most strings have at most `PIECE` bytes.
    #[inline(always)]
    pub(crate) fn append_to<const PIECE: usize>(self, out: &mut Vec<u8>) {
        match self.onward.first_chunk::<PIECE>() {
            Some(piece) if self.length <= PIECE => {
                let end = out.len() + self.length;
                out.extend_from_slice(piece);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Copies the string to the start of `out`, where up to `PIECE` bytes may be overwritten.
    #[inline(always)]
    pub(crate) fn copy_to<const PIECE: usize>(self, out: &mut [u8]) {
        match self.onward.first_chunk::<PIECE>() {
            Some(piece) if self.length <= PIECE => out[..PIECE].copy_from_slice(piece),
            _ => out[..self.length].copy_from_slice(self.bytes()),
        }
    }

    #[inline(always)]
    pub(crate) fn comparable(self) -> Comparable<'a> {
        const ONES_THEN_ZEROS: &[u8] = [[0xFF; HEAD_BYTES], [0; HEAD_BYTES]].as_flattened();
        let words = |bytes: &[u8]| -> [u64; HEAD_BYTES / 8] {
            let (words, _) = bytes[..HEAD_BYTES].as_chunks();
            std::array::from_fn(|word| u64::from_le_bytes(words[word]))
        };
        let bytes = self.bytes();
        let head = if self.onward.len() >= HEAD_BYTES {
            let kept = words(&ONES_THEN_ZEROS[HEAD_BYTES.saturating_sub(self.length)..]);
            let found = words(self.onward);
            std::array::from_fn(|word| found[word] & kept[word])
        } else {
            words(&padded(bytes))
        };
        Comparable { head, bytes }
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; HEAD_BYTES] {
    let mut padded = [0; HEAD_BYTES];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}

/// A string prepared for fast comparison. Its equality and order are those of its bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Comparable<'a> {
    /// The first bytes, with zeros for those that the value lacks.
    head: [u64; HEAD_BYTES / 8],
    pub(crate) bytes: &'a [u8],
}

impl Comparable<'_> {
    #[inline(always)]
    fn half(&self, first_word: usize) -> u128 {
        let word = |at: usize| u128::from(self.head[first_word + at].swap_bytes());
        word(0) << 64 | word(1)
    }

    /// Whether this string sorts before `other`, judged by the first [`HEAD_BYTES`] alone. It is
    /// false when those are equal.
    #[inline(always)]
    pub(crate) fn begins_below(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.half(0), other.half(0));
        (ours < theirs) | (ours == theirs) & (self.half(2) < other.half(2))
    }
}

impl PartialEq for Comparable<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let words = self.head.iter().zip(&other.head);
        let lengths = (self.bytes.len() ^ other.bytes.len()) as u64;
        words.fold(lengths, |differing, (a, b)| differing | a ^ b) == 0
            && (self.bytes.len() <= HEAD_BYTES
                || self.bytes[HEAD_BYTES..] == other.bytes[HEAD_BYTES..])
    }
}

impl Eq for Comparable<'_> {}

impl Hash for Comparable<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.head.iter().for_each(|&word| state.write_u64(word));
        if self.bytes.len() > HEAD_BYTES {
            state.write(&self.bytes[HEAD_BYTES..]);
        }
    }
}

impl Ord for Comparable<'_> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.half(0).cmp(&other.half(0)))
            .then_with(|| self.half(2).cmp(&other.half(2)))
            .then_with(|| self.bytes.cmp(other.bytes))
    }
}

impl PartialOrd for Comparable<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
