//! Reads string views without a branch on where each value lies.
//!
//! A value of up to 12 bytes lies in its view, and a longer one in a buffer. Domains fall on both
//! sides of that line, so Arrow's own accessor mispredicts on a third of them.

use std::hint::select_unpredictable;

use arrow::array::{Array, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::NullBuffer;
use arrow::datatypes::ByteViewType;

pub(crate) struct Views<'a> {
    views: &'a [u128],
    /// The views' own bytes, and then each buffer.
    sources: Vec<&'a [u8]>,
    nulls: Option<&'a NullBuffer>,
}

/// A value, and whatever follows it in memory. That lets it be read in pieces of a fixed size.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prefix<'a> {
    pub(crate) onward: &'a [u8],
    pub(crate) length: usize,
}

impl<'a> Views<'a> {
    pub(crate) fn new<T: ByteViewType + ?Sized>(array: &'a GenericByteViewArray<T>) -> Self {
        let buffers = array.data_buffers().iter().map(|buffer| buffer.as_slice());
        let own = array.views().inner().as_slice();
        Self {
            views: array.views(),
            sources: [own].into_iter().chain(buffers).collect(),
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Option<Prefix<'a>> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        let view = ByteView::from(self.views[row]);
        let is_inline = view.length <= MAX_INLINE_VIEW_LEN;
        let source = select_unpredictable(is_inline, 0, view.buffer_index as usize + 1);
        let in_view = row * size_of::<u128>() + size_of::<u32>();
        let start = select_unpredictable(is_inline, in_view, view.offset as usize);
        Some(Prefix {
            onward: &self.sources[source][start..],
            length: view.length as usize,
        })
    }
}

impl<'a> Prefix<'a> {
    #[inline(always)]
    pub(crate) fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    /// The value's first `8 * WORDS` bytes, at most 32, with zeros for those that it lacks.
    #[inline(always)]
    pub(crate) fn head<const WORDS: usize>(self) -> [u64; WORDS] {
        const ONES_THEN_ZEROS: [[u8; 32]; 2] = [[0xFF; 32], [0; 32]];
        let words = |bytes: &[u8]| -> [u64; WORDS] {
            let (words, _) = bytes[..8 * WORDS].as_chunks();
            std::array::from_fn(|word| u64::from_le_bytes(words[word]))
        };
        let length = self.length.min(8 * WORDS);
        if self.onward.len() < 8 * WORDS {
            std::hint::cold_path();
            let mut padded = [0; 32];
            padded[..length].copy_from_slice(self.bytes());
            return words(&padded);
        }
        let (found, kept) = (
            words(self.onward),
            words(&ONES_THEN_ZEROS.as_flattened()[32 - length..]),
        );
        std::array::from_fn(|word| found[word] & kept[word])
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::url::seeded(300))]

        #[test]
        fn values_and_heads_are_those_that_arrow_reads(
            rows in prop::collection::vec(prop::option::of("[a-eé\\x00]{0,40}"), 1..40)
        ) {
            let array = StringViewArray::from(rows.clone()).slice(1, rows.len() - 1);
            let views = Views::new(&array);
            for (row, expected) in array.iter().enumerate() {
                let found = views.get(row);
                prop_assert_eq!(found.map(Prefix::bytes), expected.map(str::as_bytes));
                let mut padded = expected.unwrap_or_default().as_bytes().to_vec();
                padded.resize(32, 0);
                let head = found.unwrap_or_default().head::<4>().map(u64::to_le_bytes);
                prop_assert_eq!(head.as_flattened(), padded);
            }
        }
    }
}
