//! Rows packed into bytes, so that moving one to its directory, or to disk, is one copy.
//!
//! A row is its directory's number, the end of each field of varying length, a NULL bit for each
//! integer, the integers, and then the fields of varying length. Types other than text and
//! integers are such fields, in Arrow's row format.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::row::{RowConverter, SortField};
use foldhash::{HashMap, HashMapExt};

use super::encode::{Column, Kind, Values, conform, each_integer};
use crate::error::{Error, Result};

const WORD: usize = 4;
/// Set in the end of a field that is NULL.
const NULL: u32 = 1 << 31;
const MAX_ROW_BYTES: usize = 1 << 30;
/// Packed at a time: few enough to stay in the processor's cache.
const ROWS_AT_ONCE: usize = 512;

enum Field {
    Bytes {
        slot: usize,
    },
    Integer {
        width: usize,
        offset: usize,
        bit: usize,
    },
    Other {
        slot: usize,
        converter: RowConverter,
    },
}

/// What orders rows in the output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SortKey<'a> {
    directory: u32,
    is_null: bool,
    bytes: &'a [u8],
}

pub(super) struct RowFormat {
    schema: SchemaRef,
    fields: Vec<Field>,
    slots: usize,
    /// The bytes before the first field of varying length.
    fixed: usize,
    key_slot: Option<usize>,
    /// Makes an extra, last field to sort by, unless one text column is all the order.
    key_maker: Option<(Vec<usize>, RowConverter)>,
}

#[inline]
fn word(row: &[u8], index: usize) -> u32 {
    let mut bytes = [0; WORD];
    bytes.copy_from_slice(&row[index * WORD..][..WORD]);
    u32::from_le_bytes(bytes)
}

#[inline]
pub(super) fn directory_of(row: &[u8]) -> u32 {
    word(row, 0)
}

#[inline]
fn integer(row: &[u8], width: usize, offset: usize, null_bit: usize) -> Option<i64> {
    let low = word(&row[offset..], 0);
    let value = match width {
        4 => i64::from(low as i32),
        _ => i64::from(word(&row[offset..], 1)) << 32 | i64::from(low),
    };
    (row[null_bit / 8] >> (null_bit % 8) & 1 == 0).then_some(value)
}

impl RowFormat {
    /// `order` holds the indices of the columns to sort by.
    pub(super) fn new(schema: SchemaRef, order: Vec<usize>) -> Result<Self> {
        let kinds: Vec<_> = schema
            .fields()
            .iter()
            .map(|f| Kind::of(f.data_type()))
            .collect();
        let own_key = matches!(order[..], [only] if kinds[only] == Kind::Bytes);
        let needs_key = !order.is_empty() && !own_key;
        let integers = kinds
            .iter()
            .filter(|kind| matches!(kind, Kind::Integer(_)))
            .count();
        let slots = kinds.len() - integers + usize::from(needs_key);
        let sort_field = |index: &usize| {
            let options = SortOptions::default().nulls_last();
            SortField::new_with_options(Kind::working_type(&schema.fields()[*index]), options)
        };

        let (mut slot, mut bit) = (0, (1 + slots) * WORD * 8);
        let mut offset = (bit + integers).div_ceil(8);
        let mut fields = Vec::new();
        for (index, kind) in kinds.iter().enumerate() {
            fields.push(match *kind {
                Kind::Bytes => Field::Bytes { slot },
                Kind::Integer(width) => Field::Integer { width, offset, bit },
                Kind::Other => Field::Other {
                    slot,
                    converter: RowConverter::new(vec![sort_field(&index)])?,
                },
            });
            match *kind {
                Kind::Integer(width) => (offset, bit) = (offset + width, bit + 1),
                _ => slot += 1,
            }
        }
        let key_slot = order.first().map(|&first| match fields[first] {
            Field::Bytes { slot } if own_key => slot,
            _ => slots - 1,
        });
        let converter =
            needs_key.then(|| RowConverter::new(order.iter().map(sort_field).collect()));
        Ok(Self {
            key_maker: converter.transpose()?.map(|converter| (order, converter)),
            schema,
            fields,
            slots,
            fixed: offset,
            key_slot,
        })
    }

    /// Calls `each` with every row of `batch`, packed.
    pub(super) fn pack(
        &self,
        batch: &RecordBatch,
        directories: &[u32],
        mut each: impl FnMut(&[u8]),
    ) -> Result<()> {
        let columns = self
            .schema
            .fields()
            .iter()
            .map(|field| conform(batch, field));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let varying = self.varying_fields(&columns)?;
        let (mut packed, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for first in (0..batch.num_rows()).step_by(ROWS_AT_ONCE) {
            let rows = first..batch.num_rows().min(first + ROWS_AT_ONCE);
            self.lay_out(&varying, rows.clone(), &mut starts)?;
            packed.clear();
            packed.resize(starts[rows.len()], 0);
            for (&start, directory) in starts.iter().zip(&directories[rows.clone()]) {
                packed[start..start + WORD].copy_from_slice(&directory.to_le_bytes());
            }
            for (field, column) in self.fields.iter().zip(&columns) {
                if let Field::Integer { width, offset, bit } = *field {
                    let mut starts = starts.iter();
                    each_integer(&column.slice(first, rows.len()), width, |value| {
                        let row = &mut packed[starts.next().copied().unwrap_or(0)..];
                        match value.map(i64::to_le_bytes) {
                            Some(bytes) if width == 8 => row[offset..][..8].copy_from_slice(&bytes),
                            Some(bytes) => row[offset..][..4].copy_from_slice(&bytes[..4]),
                            None => row[bit / 8] |= 1 << (bit % 8),
                        }
                    });
                }
            }
            ends.clear();
            ends.resize(rows.len(), self.fixed);
            for (slot, column) in varying.iter().enumerate() {
                let column = column.as_binary_view();
                for ((index, &start), end) in rows.clone().zip(&starts).zip(&mut ends) {
                    let row = &mut packed[start..];
                    let mut flag = NULL;
                    if column.is_valid(index) {
                        let value = column.value(index);
                        row[*end..][..value.len()].copy_from_slice(value);
                        *end += value.len();
                        flag = 0;
                    }
                    let end = (*end as u32 | flag).to_le_bytes();
                    row[(1 + slot) * WORD..][..WORD].copy_from_slice(&end);
                }
            }
            starts
                .windows(2)
                .for_each(|row| each(&packed[row[0]..row[1]]));
        }
        Ok(())
    }

    /// One array of binary views for each slot.
    fn varying_fields(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let convert = |converter: &RowConverter, columns: &[ArrayRef]| {
            let rows = converter.convert_columns(columns)?.try_into_binary()?;
            cast(&rows, &DataType::BinaryView)
        };
        let mut varying = Vec::with_capacity(self.slots);
        for (field, column) in self.fields.iter().zip(columns) {
            match field {
                Field::Bytes { .. } => varying.push(column.clone()),
                Field::Integer { .. } => {}
                Field::Other { converter, .. } => {
                    varying.push(convert(converter, std::slice::from_ref(column))?);
                }
            }
        }
        if let Some((order, converter)) = &self.key_maker {
            let keys: Vec<_> = order.iter().map(|&index| columns[index].clone()).collect();
            varying.push(convert(converter, &keys)?);
        }
        Ok(varying)
    }

    /// Fills `starts` with where each row begins, and then where the last one ends.
    fn lay_out(
        &self,
        varying: &[ArrayRef],
        rows: Range<usize>,
        starts: &mut Vec<usize>,
    ) -> Result<()> {
        starts.clear();
        starts.resize(rows.len() + 1, self.fixed);
        for column in varying {
            let column = column.as_binary_view();
            let views = rows.clone().zip(&column.views()[rows.clone()]);
            for (size, (index, &view)) in starts.iter_mut().zip(views) {
                if column.is_valid(index) {
                    *size += view as u32 as usize;
                }
            }
        }
        if starts.iter().any(|&size| size > MAX_ROW_BYTES) {
            return Err(Error::failed("a row is larger than the limit of 1 GiB"));
        }
        let mut total = 0;
        for start in starts {
            total += std::mem::replace(start, total);
        }
        Ok(())
    }

    /// The rows that stand one after another in `bytes`.
    pub(super) fn rows<'a>(&self, mut bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (slots, fixed) = (self.slots, self.fixed);
        std::iter::from_fn(move || {
            if bytes.is_empty() {
                return None;
            }
            let length = match slots {
                0 => fixed,
                last => (word(bytes, last) & !NULL) as usize,
            };
            bytes.split_off(..length)
        })
    }

    #[inline]
    fn slot<'a>(&self, row: &'a [u8], slot: usize) -> Option<&'a [u8]> {
        let start = match slot {
            0 => self.fixed,
            _ => (word(row, slot) & !NULL) as usize,
        };
        let end = word(row, slot + 1);
        (end & NULL == 0).then(|| &row[start..end as usize])
    }

    #[inline]
    pub(super) fn sort_key<'a>(&self, row: &'a [u8]) -> SortKey<'a> {
        let key = self.key_slot.and_then(|slot| self.slot(row, slot));
        SortKey {
            directory: directory_of(row),
            is_null: key.is_none(),
            bytes: key.unwrap_or_default(),
        }
    }

    /// A stable sort. Keys repeat a lot, so only the distinct ones are compared.
    pub(super) fn sorted<'a>(
        &self,
        rows: impl Iterator<Item = &'a [u8]>,
        expected: usize,
    ) -> Vec<&'a [u8]> {
        let mut numbers = HashMap::with_capacity(expected.min(1 << 14) / 4);
        let mut keys = Vec::new();
        let mut places: Vec<usize> = Vec::new();
        let mut numbered = Vec::with_capacity(expected);
        let mut previous = None;
        rows.for_each(|row| {
            let key = self.sort_key(row);
            let number = match previous {
                Some((same, number)) if same == key => number,
                _ => *numbers.entry(key).or_insert_with(|| {
                    keys.push((key, places.len()));
                    places.push(0);
                    places.len() - 1
                }),
            };
            previous = Some((key, number));
            places[number] += 1;
            numbered.push((row, number));
        });
        keys.sort_unstable();
        let mut total = 0;
        for &(_, number) in &keys {
            total += std::mem::replace(&mut places[number], total);
        }
        let mut sorted = vec![&[][..]; total];
        for (row, number) in numbered {
            sorted[places[number]] = row;
            places[number] += 1;
        }
        sorted
    }

    pub(super) fn columns<'a>(&self, rows: &[&'a [u8]]) -> Result<Vec<Column<'a>>> {
        let start = |field: &Field| {
            Ok(match *field {
                Field::Bytes { .. } => Column::Bytes(Values::with_capacity(rows.len())),
                Field::Integer { .. } => Column::Integers(Values::with_capacity(rows.len())),
                Field::Other {
                    slot,
                    ref converter,
                } => {
                    let parser = converter.parser();
                    let parse =
                        |row: &&'a [u8]| parser.parse(self.slot(row, slot).unwrap_or_default());
                    Column::Other(converter.convert_rows(rows.iter().map(parse))?)
                }
            })
        };
        let mut columns = self.fields.iter().map(start).collect::<Result<Vec<_>>>()?;
        // Sorted rows lie far apart, so each is fetched once for all its columns.
        for rows in rows.chunks(ROWS_AT_ONCE / 4) {
            for (field, column) in self.fields.iter().zip(&mut columns) {
                match (field, column) {
                    (&Field::Bytes { slot }, Column::Bytes(values)) => {
                        rows.iter()
                            .for_each(|row| values.push(self.slot(row, slot)));
                    }
                    (&Field::Integer { width, offset, bit }, Column::Integers(values)) => {
                        rows.iter()
                            .for_each(|row| values.push(integer(row, width, offset, bit)));
                    }
                    _ => {}
                }
            }
        }
        Ok(columns)
    }
}
