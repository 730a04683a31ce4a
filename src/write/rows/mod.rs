//! Packs rows into bytes, so that moving a row to its directory, or to disk, is one copy.
//!
//! A row begins with words of four bytes: its `head`, and the place of each field of varying
//! length. Then come its integers, and then those fields. Types other than text and integers are
//! such fields, in Arrow's row format.
//!
//! The fields of varying length are numbered, and such a number is called a slot. `pack` makes the
//! rows, with `integer` and `borrow` to keep them small. `sort` orders them, and `unpack` turns
//! them back into columns.

mod borrow;
mod head;
mod integer;
mod pack;
mod sort;
#[cfg(test)]
mod tests;
mod unpack;

use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};

use super::encode::ColumnKind;
use crate::dataset::Layout;
use crate::error::Result;
use crate::memory::{Comparable, HEAD_BYTES, Prefix, prefetch_row};
pub(super) use head::{directory_of, set_directory};

const WORD: usize = 4;
/// The index of the first slot's word in a row.
const FIRST_SLOT: usize = 1;

/// The word of a slot whose value is NULL. No value begins where its row does.
const NULL: u32 = 0;
/// This bit is set in a word that cannot hold what it describes, and gives a position in the row
/// instead. For a slot that is the value's start, and its length is the word before that.
const FAR: u32 = 1 << 31;

enum PackedField {
    Bytes {
        slot: usize,
    },
    Integer {
        width: usize,
    },
    Other {
        slot: usize,
        converter: RowConverter,
    },
}

/// The key by which rows are ordered in the output: the directory, and then the sort columns, with
/// NULL last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SortKey<'a> {
    directory: u32,
    is_null: bool,
    bytes: Comparable<'a>,
}

pub(super) struct RowFormat {
    schema: SchemaRef,
    fields: Vec<PackedField>,
    slots: usize,
    key_slot: Option<usize>,
    /// The sort columns, and the converter that encodes them as an extra, last field. It is None if
    /// there is no order, or if one text column is the whole order.
    key_maker: Option<(Vec<usize>, RowConverter)>,
}

#[inline]
fn word(row: &[u8], index: usize) -> u32 {
    let mut bytes = [0; WORD];
    bytes.copy_from_slice(&row[index * WORD..][..WORD]);
    u32::from_le_bytes(bytes)
}

#[inline]
fn set_word(row: &mut [u8], index: usize, value: u32) {
    row[index * WORD..][..WORD].copy_from_slice(&value.to_le_bytes());
}

/// Returns the word for a slot, with the value's start in the low half and its length in the high
/// half, if they fit. Two slots may name the same bytes.
#[inline(always)]
fn near(start: usize, length: usize) -> Option<u32> {
    (start < 1 << 16 && length < 1 << 15).then_some((length << 16 | start) as u32)
}

/// Returns the start of a slot's value, unless the slot's word is [`FAR`].
#[inline(always)]
fn near_start(place: u32) -> Option<usize> {
    (place & FAR == 0).then_some(usize::from(place as u16))
}

/// Iterates over the packed rows in `bytes`.
pub(super) fn rows_in(mut bytes: &[u8]) -> impl Iterator<Item = Prefix<'_>> {
    const AHEAD: usize = 1 << 10;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            if bytes.is_empty() {
                return None;
            }
            prefetch_row(bytes, AHEAD);
            let (onward, length) = (bytes, head::length_of(bytes));
            bytes = &bytes[length..];
            Some(Prefix { onward, length })
        },
    )
}

/// Returns a field of varying length, or None if it is NULL. Here and elsewhere, the slice `row`
/// may run on past the row's end, which makes short fields quicker to read.
#[inline(always)]
fn slot_of(row: &[u8], slot: usize) -> Option<Prefix<'_>> {
    let place = word(row, FIRST_SLOT + slot);
    let (start, length) = match near_start(place) {
        Some(start) => (start, place >> 16),
        None => {
            std::hint::cold_path();
            let start = (place - FAR) as usize;
            (start, word(&row[start - WORD..], 0))
        }
    };
    let (onward, length) = (&row[start..], length as usize);
    (place != NULL).then_some(Prefix { onward, length })
}

impl RowFormat {
    /// The format for the rows of a dataset whose files have `schema`.
    pub(super) fn for_layout(schema: SchemaRef, layout: &Layout) -> Result<Self> {
        let order = layout.sort_columns(&schema)?;
        Self::new(schema, order)
    }

    /// `order` holds the indices of the columns to sort by.
    pub(super) fn new(schema: SchemaRef, order: Vec<usize>) -> Result<Self> {
        let kinds: Vec<_> = schema
            .fields()
            .iter()
            .map(|f| ColumnKind::of(f.data_type()))
            .collect();
        let own_key = matches!(order[..], [only] if kinds[only] == ColumnKind::Bytes);
        let needs_key = !order.is_empty() && !own_key;
        let integers = kinds
            .iter()
            .filter(|kind| matches!(kind, ColumnKind::Integer(_)))
            .count();
        let slots = kinds.len() - integers + usize::from(needs_key);
        let sort_field = |index: &usize| {
            let options = SortOptions::default().nulls_last();
            SortField::new_with_options(ColumnKind::working_type(&schema.fields()[*index]), options)
        };

        let (mut fields, mut slot) = (Vec::new(), 0);
        for (index, kind) in kinds.iter().enumerate() {
            fields.push(match *kind {
                ColumnKind::Bytes => PackedField::Bytes { slot },
                ColumnKind::Integer(width) => PackedField::Integer { width },
                ColumnKind::Other => PackedField::Other {
                    slot,
                    converter: RowConverter::new(vec![sort_field(&index)])?,
                },
            });
            slot += usize::from(!matches!(kind, ColumnKind::Integer(_)));
        }
        let key_slot = order.first().map(|&first| match fields[first] {
            PackedField::Bytes { slot } if own_key => slot,
            _ => slots - 1,
        });
        let converter =
            needs_key.then(|| RowConverter::new(order.iter().map(sort_field).collect()));
        Ok(Self {
            key_maker: converter.transpose()?.map(|converter| (order, converter)),
            schema,
            fields,
            slots,
            key_slot,
        })
    }

    /// The bytes of a row before its first integer.
    #[inline(always)]
    fn fixed(&self) -> usize {
        (FIRST_SLOT + self.slots) * WORD
    }

    /// Returns about the most bytes by which a row's integers and short, borrowed values make it
    /// grow when it is unpacked.
    pub(super) fn growth(&self) -> usize {
        let of_field = |field: &PackedField| match field {
            PackedField::Integer { .. } => size_of::<i64>(),
            _ => HEAD_BYTES - WORD,
        };
        self.fields.iter().map(of_field).sum()
    }

    #[inline(always)]
    pub(super) fn sort_key<'a>(&self, row: &'a [u8]) -> SortKey<'a> {
        let key = self.key_slot.and_then(|slot| slot_of(row, slot));
        SortKey {
            directory: directory_of(row),
            is_null: key.is_none(),
            bytes: key.unwrap_or_default().comparable(),
        }
    }
}
