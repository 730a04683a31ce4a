//! Converts sorted, packed rows back into the columns of a row group, ready for the encoder.

use super::{PackedField, RowFormat, integer, slot_of};
use crate::error::Result;
use crate::memory::{Prefix, prefetch_row};
use crate::write::encode::{ColumnValues, Integers, Texts};

/// This many rows are unpacked at a time. They stay in the processor's fastest cache, together with
/// the rows that are prefetched next.
const ROWS_AT_ONCE: usize = 32;
/// This many rows are measured to estimate a column's size.
const SAMPLED_ROWS: usize = 16;

impl RowFormat {
    pub(in crate::write) fn columns(&self, rows: &[Prefix]) -> Result<Vec<ColumnValues>> {
        let packed = rows.iter().map(|row| row.length).sum();
        let start = |field: &PackedField| {
            Ok(match *field {
                PackedField::Bytes { slot } => ColumnValues::Bytes(Texts::with_capacity(
                    rows.len(),
                    likely_bytes(rows, slot, packed),
                )),
                PackedField::Integer { .. } => {
                    ColumnValues::Integers(Integers::with_capacity(rows.len()))
                }
                PackedField::Other {
                    slot,
                    ref converter,
                } => {
                    let parser = converter.parser();
                    let fields = rows.iter().map(|row| slot_of(row.onward, slot));
                    let parsed =
                        fields.map(|field| parser.parse(field.unwrap_or_default().bytes()));
                    ColumnValues::Other(converter.convert_rows(parsed)?)
                }
            })
        };
        let mut columns = self.fields.iter().map(start).collect::<Result<Vec<_>>>()?;
        // Sorted rows lie far apart, so each is fetched once for all its columns, and early.
        let mut later = rows.iter().skip(ROWS_AT_ONCE);
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let next = later.by_ref().take(ROWS_AT_ONCE);
            next.for_each(|row| prefetch_row(row.onward, 0));
            let mut integers = [&[][..]; ROWS_AT_ONCE];
            let integers = &mut integers[..rows.len()];
            for (next, row) in integers.iter_mut().zip(rows) {
                *next = &row.onward[self.fixed()..];
            }
            for (field, column) in self.fields.iter().zip(&mut columns) {
                match (field, column) {
                    (&PackedField::Bytes { slot }, ColumnValues::Bytes(values)) => {
                        for row in rows {
                            values.push(slot_of(row.onward, slot));
                        }
                    }
                    (_, ColumnValues::Integers(values)) => {
                        for next in &mut *integers {
                            values.push(integer::read(next));
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(columns)
    }
}

/// Estimates, a little generously, the bytes that one field takes in `rows`, which are `packed`
/// bytes in all.
fn likely_bytes(rows: &[Prefix], slot: usize, packed: usize) -> usize {
    let sampled = rows
        .iter()
        .step_by(rows.len().div_ceil(SAMPLED_ROWS).max(1));
    let lengths = sampled.map(|row| slot_of(row.onward, slot).unwrap_or_default().length);
    let mut lengths: Vec<_> = lengths.collect();
    lengths.sort_unstable();
    let median = lengths.get(lengths.len() / 2).unwrap_or(&0);
    (median * rows.len() * 3 / 2).min(packed)
}
