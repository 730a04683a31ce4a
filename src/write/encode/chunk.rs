//! A column chunk of text or integers, as one data page.
//!
//! These are most of what URL tables hold, and a bucket has only a few thousand of them. The
//! `parquet` crate's general writer spends more on setting up for each chunk, and on each value,
//! than this does in all.

use std::hash::Hash;

use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bits;
use super::compress::{codec, compress};
use crate::dataset::Compression;

/// Longer bounds are cut, as the footer holds two for each chunk.
const BOUND_BYTES: usize = 64;

/// A column's values that are not NULL, and the rows of those that are.
pub(in crate::write) struct Values<T> {
    present: Vec<T>,
    nulls: Vec<u32>,
}

impl<T> Values<T> {
    pub(in crate::write) fn with_capacity(rows: usize) -> Self {
        Self {
            present: Vec::with_capacity(rows),
            nulls: Vec::new(),
        }
    }

    #[inline]
    pub(in crate::write) fn push(&mut self, value: Option<T>) {
        match value {
            Some(value) => self.present.push(value),
            None => self.nulls.push(self.rows() as u32),
        }
    }

    fn rows(&self) -> usize {
        self.present.len() + self.nulls.len()
    }

    fn write_levels(&self, page: &mut Vec<u8>) {
        page.extend_from_slice(&[0; 4]);
        if self.nulls.is_empty() {
            bits::run(page, 1, self.rows(), 1);
        } else {
            let mut levels = vec![1; self.rows()];
            self.nulls.iter().for_each(|&row| levels[row as usize] = 0);
            bits::hybrid(page, &levels, 1);
        }
        let length = page.len() as u32 - 4;
        page[..4].copy_from_slice(&length.to_le_bytes());
    }
}

pub(super) trait Value: Copy + Ord + Hash {
    fn write_plain(values: &[Self], physical: Type, page: &mut Vec<u8>);

    /// Writes values that are too many for a dictionary, and gives their bounds.
    fn write_direct(
        values: &[Self],
        physical: Type,
        page: &mut Vec<u8>,
    ) -> (Encoding, Option<(Self, Self)>);

    fn statistics(bounds: Option<(Self, Self)>, nulls: u64, physical: Type) -> Statistics;
}

impl Value for &[u8] {
    fn write_plain(values: &[Self], _: Type, page: &mut Vec<u8>) {
        page.reserve(values.iter().map(|value| 4 + value.len()).sum());
        for value in values {
            page.extend_from_slice(&(value.len() as u32).to_le_bytes());
            page.extend_from_slice(value);
        }
    }

    /// With the lengths apart, the compressor has less to read, and finds longer matches.
    fn write_direct(
        values: &[Self],
        _: Type,
        page: &mut Vec<u8>,
    ) -> (Encoding, Option<(Self, Self)>) {
        let Some(&first) = values.first() else {
            return (Encoding::PLAIN, None);
        };
        let lengths: Vec<_> = values.iter().map(|value| value.len() as i64).collect();
        bits::delta(page, &lengths);
        page.reserve(lengths.iter().sum::<i64>() as usize);
        let [mut min, mut max] = [(head(first), first); 2];
        for &value in values {
            page.extend_from_slice(value);
            let ranked = (head(value), value);
            if ranked < min {
                min = ranked;
            } else if ranked > max {
                max = ranked;
            }
        }
        (Encoding::DELTA_LENGTH_BYTE_ARRAY, Some((min.1, max.1)))
    }

    fn statistics(bounds: Option<(Self, Self)>, nulls: u64, _: Type) -> Statistics {
        let exact = bounds.map(|(min, max)| (min.len() <= BOUND_BYTES, max.len() <= BOUND_BYTES));
        let (min_exact, max_exact) = exact.unwrap_or_default();
        let cut = bounds.and_then(|(min, max)| Some((lower_bound(min), upper_bound(max)?)));
        let (min, max) = cut
            .map(|(min, max)| (ByteArray::from(min), max.into()))
            .unzip();
        let statistics = ValueStatistics::new(min, max, None, Some(nulls), false);
        let known = statistics.min_opt().is_some();
        let statistics = statistics.with_min_is_exact(known && min_exact);
        Statistics::ByteArray(statistics.with_max_is_exact(known && max_exact))
    }
}

/// The first 16 bytes as a number, which settles most comparisons without a call.
#[inline]
fn head(value: &[u8]) -> u128 {
    u128::from_be_bytes(value.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..value.len()].copy_from_slice(value);
        padded
    }))
}

fn lower_bound(min: &[u8]) -> Vec<u8> {
    let starts_character = |&end: &usize| min.get(end).is_none_or(|byte| byte & 0xC0 != 0x80);
    let end = (0..=min.len().min(BOUND_BYTES))
        .rev()
        .find(starts_character);
    min[..end.unwrap_or(0)].to_vec()
}

/// Raising an ASCII character keeps the bound valid UTF-8.
fn upper_bound(max: &[u8]) -> Option<Vec<u8>> {
    if max.len() <= BOUND_BYTES {
        return Some(max.to_vec());
    }
    let last = max[..BOUND_BYTES].iter().rposition(|&byte| byte < 0x7F)?;
    Some([&max[..last], &[max[last] + 1]].concat())
}

impl Value for i64 {
    fn write_plain(values: &[Self], physical: Type, page: &mut Vec<u8>) {
        match physical {
            Type::INT32 => page.extend(values.iter().flat_map(|&v| (v as i32).to_le_bytes())),
            _ => page.extend(values.iter().flat_map(|value| value.to_le_bytes())),
        }
    }

    fn write_direct(
        values: &[Self],
        physical: Type,
        page: &mut Vec<u8>,
    ) -> (Encoding, Option<(Self, Self)>) {
        // Wider steps would save nothing, and could overflow, which readers handle differently.
        let widest = if physical == Type::INT32 { 30 } else { 54 };
        let bounds = bounds(values);
        if bounds.is_none_or(|(min, max)| bits::width_of(max.abs_diff(min)) > widest) {
            Self::write_plain(values, physical, page);
            return (Encoding::PLAIN, bounds);
        }
        bits::delta(page, values);
        (Encoding::DELTA_BINARY_PACKED, bounds)
    }

    fn statistics(bounds: Option<(Self, Self)>, nulls: u64, physical: Type) -> Statistics {
        let (min, max) = bounds.unzip();
        let narrow = |bound: Option<i64>| bound.map(|bound| bound as i32);
        match physical {
            Type::INT32 => Statistics::int32(narrow(min), narrow(max), None, Some(nulls), false),
            _ => Statistics::int64(min, max, None, Some(nulls), false),
        }
    }
}

/// The distinct values and each value's place among them, unless few repeat.
fn dictionary<T: Value>(values: &[T]) -> Option<(Vec<T>, Vec<u32>)> {
    const MOST_ENTRIES: usize = 1 << 15;
    let mut previous = (*values.first()?, 0);
    let mut distinct = vec![previous.0];
    let mut known = HashMap::with_capacity(512);
    known.insert(previous.0, 0);
    let mut places = Vec::with_capacity(values.len());
    for &value in values {
        if value != previous.0 {
            let place = known.entry(value).or_insert_with(|| {
                distinct.push(value);
                distinct.len() as u32 - 1
            });
            previous = (value, *place);
            if distinct.len() > (128 + places.len() / 3).min(MOST_ENTRIES) {
                return None;
            }
        }
        places.push(previous.1);
    }
    (distinct.len() * 2 <= values.len()).then_some((distinct, places))
}

fn bounds<T: Value>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    let widen = |(min, max): (T, T), &value: &T| (min.min(value), max.max(value));
    Some(values.iter().fold((first, first), widen))
}

/// `page` is scratch space.
pub(super) fn encode<T: Value>(
    values: &Values<T>,
    column: &ColumnDescPtr,
    compression: Compression,
    page: &mut Vec<u8>,
) -> Result<(Bytes, ColumnCloseResult)> {
    let physical = column.physical_type();
    let mut chunk = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut chunk);
    let mut uncompressed = 0;
    let mut put = |raw: &[u8], describe: &dyn Fn(Bytes) -> Page| {
        if raw.len() > i32::MAX as usize / 2 {
            let name = column.name();
            return Err(ParquetError::General(format!(
                "a value of {name} is over 1 GiB"
            )));
        }
        let page = describe(compress(compression, raw)?.into());
        let written = pages.write_page(CompressedPage::new(page, raw.len()))?;
        uncompressed += written.uncompressed_size as i64;
        Ok(written.offset as i64)
    };

    let dictionary = dictionary(&values.present);
    let mut dictionary_offset = None;
    if let Some((distinct, _)) = &dictionary {
        page.clear();
        T::write_plain(distinct, physical, page);
        dictionary_offset = Some(put(page, &|buf| Page::DictionaryPage {
            buf,
            num_values: distinct.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?);
    }

    page.clear();
    values.write_levels(page);
    let (encoding, bounds) = match &dictionary {
        Some((distinct, places)) => {
            let width = bits::width_of(distinct.len() as u64 - 1).max(1);
            page.push(width as u8);
            bits::hybrid(page, places, width);
            (Encoding::RLE_DICTIONARY, bounds(distinct))
        }
        None => T::write_direct(&values.present, physical, page),
    };
    let data_offset = put(page, &|buf| Page::DataPage {
        buf,
        num_values: values.rows() as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    })?;

    let bytes = Bytes::from(chunk.into_inner()?);
    let mut encodings = vec![Encoding::RLE, encoding];
    encodings.extend(dictionary.map(|_| Encoding::PLAIN));
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(codec(compression))
        .set_encodings(encodings)
        .set_num_values(values.rows() as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed)
        .set_dictionary_page_offset(dictionary_offset)
        .set_data_page_offset(data_offset)
        .set_statistics(T::statistics(bounds, values.nulls.len() as u64, physical))
        .build()?;
    let result = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: values.rows() as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, result))
}
