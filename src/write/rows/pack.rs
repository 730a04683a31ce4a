//! Converts a batch's columns into packed rows, in the format that the parent module describes.
//!
//! A few rows at a time are filled column by column. Each has room to spare behind it, so that a
//! value can be written as one block of a fixed size, whatever its length.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::row::RowConverter;

use super::borrow::{Lender, lenders};
use super::{
    FAR, FIRST_SLOT, NULL, PackedField, RowFormat, WORD, head, integer, near, set_word, word,
};
use crate::error::{Error, Result};
use crate::memory::{HEAD_BYTES, Prefix, Views};
use crate::write::encode::{conform, integer_parts};

/// Rows are filled in about this many bytes at a time, which stay in the processor's fastest cache.
const BYTES_AT_ONCE: usize = 12 << 10;
/// Long values are copied with one fixed-size copy of this many bytes if they fit, as nearly all
/// URLs do.
const LONG_PIECE: usize = 128;
const MOST_ROW_BYTES: usize = 1 << 30;

/// The rows that are being filled.
#[derive(Default)]
struct Run {
    bytes: Vec<u8>,
    /// The index of the first row in its batch.
    first: usize,
    rows: Vec<OpenRow>,
}

struct OpenRow {
    /// Where the row begins in the run's bytes.
    start: usize,
    /// The bytes of the row that are filled so far.
    length: usize,
}

impl Run {
    /// Makes room for the rows from `first` on, as many as fit. `most_bytes` has each row's limit.
    fn begin(&mut self, first: usize, most_bytes: &[usize], fixed: usize) {
        self.first = first;
        self.rows.clear();
        let mut start = 0;
        for most in &most_bytes[first..] {
            let length = fixed;
            self.rows.push(OpenRow { start, length });
            start += most + LONG_PIECE;
            if start >= BYTES_AT_ONCE {
                break;
            }
        }
        if self.bytes.len() < start {
            self.bytes.resize(start, 0);
        }
    }

    /// Calls `fill` with each row's index in the batch, its bytes, and its length so far.
    #[inline(always)]
    fn each_row(&mut self, mut fill: impl FnMut(usize, &mut [u8], &mut usize)) {
        let bytes = &mut self.bytes[..];
        for (index, row) in (self.first..).zip(&mut self.rows) {
            fill(index, &mut bytes[row.start..], &mut row.length);
        }
    }

    fn add_integers<const WIDTH: usize>(
        &mut self,
        (values, nulls): &(Buffer, Option<NullBuffer>),
        widen: impl Fn([u8; WIDTH]) -> i64,
    ) {
        let (values, _) = values.as_chunks();
        self.each_row(|index, row, length| {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
            *length += integer::write(is_valid.then(|| widen(values[index])), &mut row[*length..]);
        });
    }

    /// Fills a slot. `borrow` may give the word for a value that the row holds already.
    fn add_slot<const PIECE: usize>(
        &mut self,
        slot: usize,
        values: &Views,
        borrow: impl Fn(usize, Prefix, &[u8]) -> Option<u32>,
    ) {
        self.each_row(|index, row, length| {
            let place = values.get(index).map_or(NULL, |value| {
                borrow(index, value, row).unwrap_or_else(|| append::<PIECE>(value, row, length))
            });
            set_word(row, FIRST_SLOT + slot, place);
        });
    }
}

/// Copies `value` to the end of `row`, and returns the word for its slot.
#[inline(always)]
fn append<const PIECE: usize>(value: Prefix, row: &mut [u8], length: &mut usize) -> u32 {
    let place = near(*length, value.length).unwrap_or_else(|| {
        std::hint::cold_path();
        set_word(&mut row[*length..], 0, value.length as u32);
        *length += WORD;
        FAR | *length as u32
    });
    value.copy_to::<PIECE>(&mut row[*length..]);
    *length += value.length;
    place
}

impl RowFormat {
    /// Calls `each` with every row of `batch`, packed.
    pub(in crate::write) fn pack(
        &self,
        batch: &RecordBatch,
        directories: &[u32],
        mut each: impl FnMut(Prefix),
    ) -> Result<()> {
        let columns = self
            .schema
            .fields()
            .iter()
            .map(|field| conform(batch, field));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (integers, varying) = (self.integers(&columns), self.varying_fields(&columns)?);
        let varying = Vec::from_iter(varying.iter().map(AsArray::as_binary_view));

        let always = self.fixed() + integers.len() * integer::MOST_BYTES + self.slots * WORD;
        let (mut most_bytes, mut are_short) = (vec![always; directories.len()], Vec::new());
        for column in &varying {
            let mut total = 0;
            for (most, length) in most_bytes.iter_mut().zip(column.lengths()) {
                *most += length as usize;
                total += length as usize;
            }
            are_short.push(total <= directories.len() * HEAD_BYTES);
        }
        if most_bytes.iter().any(|&most| most > MOST_ROW_BYTES) {
            return Err(Error::failed("a row is larger than the limit of 1 GiB"));
        }
        let views = Vec::from_iter(varying.iter().map(|column| Views::new(column)));
        let slots = lenders(&varying, &views, &are_short);

        let mut run = Run::default();
        while run.first + run.rows.len() < directories.len() {
            run.begin(run.first + run.rows.len(), &most_bytes, self.fixed());
            for (width, parts) in &integers {
                match width {
                    4 => run.add_integers(parts, |bytes| i32::from_ne_bytes(bytes).into()),
                    _ => run.add_integers(parts, i64::from_ne_bytes),
                }
            }
            for &(slot, lender) in &slots {
                let values = &views[slot];
                let place_of = |row: &[u8], slot: usize| word(row, FIRST_SLOT + slot);
                match lender {
                    Some(Lender::Memory(from)) => {
                        run.add_slot::<LONG_PIECE>(slot, values, |index, value, row| {
                            Lender::in_memory(value, views[from].get(index)?, place_of(row, from))
                        });
                    }
                    Some(Lender::Host(from)) => {
                        run.add_slot::<HEAD_BYTES>(slot, values, |index, value, row| {
                            Lender::in_host(value, views[from].get(index)?, place_of(row, from))
                        });
                    }
                    None if are_short[slot] => {
                        run.add_slot::<HEAD_BYTES>(slot, values, |_, _, _| None);
                    }
                    None => run.add_slot::<LONG_PIECE>(slot, values, |_, _, _| None),
                }
            }
            run.each_row(|index, row, length| {
                *length = head::seal(row, *length, directories[index]);
            });
            run.each_row(|_, onward, &mut length| each(Prefix { onward, length }));
        }
        Ok(())
    }

    /// Returns the width, the values and the NULLs of each integer field.
    fn integers(&self, columns: &[ArrayRef]) -> Vec<(usize, (Buffer, Option<NullBuffer>))> {
        let parts = |(field, column): (&PackedField, &ArrayRef)| match *field {
            PackedField::Integer { width } => Some((width, integer_parts(column, width))),
            _ => None,
        };
        self.fields.iter().zip(columns).filter_map(parts).collect()
    }

    /// Returns one array of binary views for each slot.
    fn varying_fields(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let convert = |converter: &RowConverter, columns: &[ArrayRef]| {
            let rows = converter.convert_columns(columns)?.try_into_binary()?;
            cast(&rows, &DataType::BinaryView)
        };
        let mut varying = Vec::with_capacity(self.slots);
        for (field, column) in self.fields.iter().zip(columns) {
            match field {
                PackedField::Bytes { .. } => varying.push(column.clone()),
                PackedField::Integer { .. } => {}
                PackedField::Other { converter, .. } => {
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
}
