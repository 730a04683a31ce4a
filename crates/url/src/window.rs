//! Classifies 32 bytes of text at a time into bit masks, with SSE2 where there is one. The URL
//! scanners use the masks to find delimiters without a branch for each byte.

use std::ops::RangeInclusive;

pub(super) const WIDTH: usize = 32;
const LANES: usize = 16;

/// The 32 bytes of a text that begin at some position.
///
/// Near the end of the text its two halves are loaded from further back, and the masks are shifted
/// to match. So no read leaves the text, and no branch depends on how much of it remains.
pub(super) struct ByteWindow {
    low: [u8; LANES],
    high: [u8; LANES],
    /// How far the high half begins after the low one.
    gap: usize,
    /// How far the low half begins before the position.
    early: usize,
}

impl ByteWindow {
    /// Loads the window at `position`, which must not lie past the end of the text.
    #[inline(always)]
    pub(super) fn at(text: &[u8], position: usize) -> Self {
        let Some(last) = text.len().checked_sub(LANES) else {
            return Self {
                low: padded(text),
                high: [0; LANES],
                gap: LANES,
                early: position,
            };
        };
        let (low, high) = (position.min(last), (position + LANES).min(last));
        let load = |start: usize| text[start..].first_chunk().copied().unwrap_or_default();
        Self {
            low: load(low),
            high: load(high),
            gap: high - low,
            early: position - low,
        }
    }

    /// Bit `i` is set if byte `i` lies in one of the ranges, which hold ASCII other than NUL.
    /// Bits past the end of the text are clear.
    #[inline(always)]
    pub(super) fn within(&self, ranges: &[RangeInclusive<u8>]) -> u32 {
        (mask(&self.low, ranges) | mask(&self.high, ranges) << self.gap) >> self.early
    }
}

/// Returns a text of fewer than 16 bytes, followed by zeros.
#[inline]
fn padded(text: &[u8]) -> [u8; LANES] {
    // Most domains take this branch, which saves a copy of varying length.
    if let Some((&first, &last)) = text.first_chunk().zip(text.last_chunk()) {
        let rest = u64::from_le_bytes(last) >> 8 >> (8 * (LANES - 1 - text.len()));
        return (u128::from(rest) << 64 | u128::from(u64::from_le_bytes(first))).to_le_bytes();
    }
    let mut bytes = [0; LANES];
    bytes[..text.len()].copy_from_slice(text);
    bytes
}

/// The first position at or after `from` whose byte lies in one of the ranges, or else the end.
#[inline(always)]
pub(super) fn find(text: &[u8], mut from: usize, ranges: &[RangeInclusive<u8>]) -> usize {
    while from < text.len() {
        let found = ByteWindow::at(text, from).within(ranges);
        if found != 0 {
            return from + found.trailing_zeros() as usize;
        }
        from += WIDTH;
    }
    text.len()
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn mask(bytes: &[u8; LANES], ranges: &[RangeInclusive<u8>]) -> u32 {
    use std::arch::x86_64::*;

    // SAFETY: every x86-64 processor has SSE2, and the unaligned load reads exactly `bytes`.
    unsafe {
        let lanes = _mm_loadu_si128(bytes.as_ptr().cast());
        let mut found = _mm_setzero_si128();
        for range in ranges {
            let (low, high) = (*range.start() as i8, *range.end() as i8);
            let inside = if low == high {
                _mm_cmpeq_epi8(lanes, _mm_set1_epi8(low))
            } else {
                // Moving the range to the top of the signed bytes leaves one comparison to make.
                let moved = _mm_add_epi8(lanes, _mm_set1_epi8(i8::MAX - high));
                _mm_cmpgt_epi8(moved, _mm_set1_epi8(i8::MAX - (high - low) - 1))
            };
            found = _mm_or_si128(found, inside);
        }
        _mm_movemask_epi8(found) as u32
    }
}

#[cfg(not(target_arch = "x86_64"))]
use portable_mask as mask;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_mask(bytes: &[u8; LANES], ranges: &[RangeInclusive<u8>]) -> u32 {
    let found = bytes.map(|byte| u8::from(ranges.iter().any(|range| range.contains(&byte))));
    let found = u128::from_le_bytes(found);
    // The product gathers the low bit of each byte into the top byte.
    let gather = |half: u64| (half.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32;
    gather(found as u64) | gather((found >> 64) as u64) << 8
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RANGES: &[RangeInclusive<u8>] = &[b'0'..=b'9', b'#'..=b'#', b'x'..=b'z'];

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn every_processor_gets_the_same_mask(bytes: [u8; LANES]) {
            prop_assert_eq!(mask(&bytes, RANGES), portable_mask(&bytes, RANGES));
        }

        #[test]
        fn find_agrees_with_a_byte_loop(text: Vec<u8>, from in 0..70usize) {
            let expected = (from..text.len()).find(|&i| RANGES.iter().any(|r| r.contains(&text[i])));
            prop_assert_eq!(find(&text, from, RANGES), expected.unwrap_or(text.len()));
        }
    }
}
