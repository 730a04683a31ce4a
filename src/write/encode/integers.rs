//! Gathers a column of integers, dates or timestamps, and encodes it as a plain or a delta page.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, Int64Array};
use arrow::buffer::{Buffer, NullBuffer};
use parquet::basic::{Encoding, Type};
use parquet::file::statistics::Statistics;

use super::bits;
use super::values::{NonNullValues, Present};

pub(in crate::write) type Integers = NonNullValues<Vec<i64>>;

/// Returns the value bytes and the NULL mask of an array whose kind is `Integer(width)`.
pub(in crate::write) fn integer_parts(
    array: &dyn Array,
    width: usize,
) -> (Buffer, Option<NullBuffer>) {
    let data = array.to_data();
    let bytes = data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width);
    let nulls = data.nulls().filter(|nulls| nulls.null_count() > 0);
    (bytes, nulls.cloned())
}

impl Integers {
    /// An array of integers that are `width` bytes wide.
    pub(super) fn into_array(self, width: usize) -> ArrayRef {
        let (values, nulls) = self.spread(&self.present, 0);
        match width {
            4 => Arc::new(Int32Array::new(
                values.iter().map(|&it| it as i32).collect(),
                nulls,
            )),
            _ => Arc::new(Int64Array::new(values.into(), nulls)),
        }
    }

    pub(in crate::write) fn with_capacity(rows: usize) -> Self {
        Self::new(Vec::with_capacity(rows))
    }

    /// Appends the values of an array whose kind is `Integer(width)`.
    pub(super) fn extend(&mut self, array: &dyn Array, width: usize) {
        fn append(
            all: &mut Integers,
            values: impl Iterator<Item = i64>,
            nulls: Option<NullBuffer>,
        ) {
            match nulls {
                None => all.present.extend(values),
                Some(nulls) => (values.zip(&nulls))
                    .for_each(|(value, is_valid)| all.push(is_valid.then_some(value))),
            }
        }
        let (bytes, nulls) = integer_parts(array, width);
        match width {
            4 => append(
                self,
                bytes.typed_data::<i32>().iter().map(|&it| it.into()),
                nulls,
            ),
            _ => append(self, bytes.typed_data::<i64>().iter().copied(), nulls),
        }
    }

    #[inline(always)]
    pub(in crate::write) fn push(&mut self, value: Option<i64>) {
        match value {
            Some(value) => self.present.push(value),
            None => self.push_null(),
        }
    }
}

impl Present for Vec<i64> {
    type Value<'a> = i64;

    fn count(&self) -> usize {
        self.len()
    }

    fn values(&self) -> impl Iterator<Item = i64> {
        self.iter().copied()
    }

    fn write_plain(values: &[i64], physical: Type, page: &mut Vec<u8>) {
        match physical {
            Type::INT32 => page.extend(values.iter().flat_map(|&v| (v as i32).to_le_bytes())),
            _ => page.extend(values.iter().flat_map(|value| value.to_le_bytes())),
        }
    }

    fn statistics(bounds: Option<[i64; 2]>, nulls: u64, physical: Type) -> Statistics {
        let (min, max) = bounds.map(|[min, max]| (min, max)).unzip();
        let narrow = |bound: Option<i64>| bound.map(|bound| bound as i32);
        match physical {
            Type::INT32 => Statistics::int32(narrow(min), narrow(max), None, Some(nulls), false),
            _ => Statistics::int64(min, max, None, Some(nulls), false),
        }
    }

    fn direct_page<'a>(
        &'a mut self,
        values: Range<usize>,
        statistics: &Statistics,
        page: &'a mut Vec<u8>,
    ) -> (&'a [u8], Encoding) {
        // Wider steps would save nothing, and could overflow, which readers handle differently.
        let has_small_steps = match statistics {
            Statistics::Int32(it) => (it.min_opt().zip(it.max_opt()))
                .is_some_and(|(min, max)| max.abs_diff(*min) < 1 << 30),
            Statistics::Int64(it) => (it.min_opt().zip(it.max_opt()))
                .is_some_and(|(min, max)| max.abs_diff(*min) < 1 << 54),
            _ => false,
        };
        if !has_small_steps {
            Self::write_plain(&self[values], statistics.physical_type(), page);
            return (page, Encoding::PLAIN);
        }
        bits::delta(page, &self[values]);
        (page, Encoding::DELTA_BINARY_PACKED)
    }
}
