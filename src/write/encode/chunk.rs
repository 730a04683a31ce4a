//! A column chunk of text or integers, as one data page.
//!
//! These are most of what URL tables hold, and a bucket has only a few thousand of them. The
//! `parquet` crate's general writer spends more on setting up for each chunk, and on each value,
//! than this does in all.

use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bits;
use super::compress::{codec, compress};
use super::values::{Present, Values, bounds};
use crate::dataset::Compression;

/// The distinct values and each value's place among them, unless few repeat.
fn dictionary<P: Present>(values: &P) -> Option<(Vec<P::Value<'_>>, Vec<u32>)> {
    const MOST_ENTRIES: usize = 1 << 15;
    let mut previous = (values.values().next()?, 0);
    let mut distinct = vec![previous.0];
    let mut known = HashMap::with_capacity(512);
    known.insert(previous.0, 0);
    let mut places = Vec::with_capacity(values.count());
    for value in values.values() {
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
    (distinct.len() * 2 <= values.count()).then_some((distinct, places))
}

/// `page` is scratch space.
pub(super) fn encode<P: Present>(
    mut values: Values<P>,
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

    let (rows, nulls) = (values.rows(), values.nulls.len() as u64);
    let mut dictionary_offset = None;
    let mut by_dictionary = None;
    page.clear();
    if let Some((distinct, places)) = dictionary(&values.present) {
        P::write_plain(&distinct, physical, page);
        dictionary_offset = Some(put(page, &|buf| Page::DictionaryPage {
            buf,
            num_values: distinct.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?);
        let width = bits::width_of(distinct.len() as u64 - 1).max(1);
        let statistics = P::statistics(bounds(distinct.into_iter()), nulls, physical);
        by_dictionary = Some((places, width, statistics));
        page.clear();
    }

    values.write_levels(page);
    let (data, encoding, statistics) = match by_dictionary {
        Some((places, width, statistics)) => {
            page.push(width as u8);
            bits::hybrid(page, &places, width);
            (&page[..], Encoding::RLE_DICTIONARY, statistics)
        }
        None => values.present.direct_page(nulls, physical, page),
    };
    let data_offset = put(data, &|buf| Page::DataPage {
        buf,
        num_values: rows as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    })?;

    let bytes = Bytes::from(chunk.into_inner()?);
    let mut encodings = vec![Encoding::RLE, encoding];
    encodings.extend(dictionary_offset.map(|_| Encoding::PLAIN));
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(codec(compression))
        .set_encodings(encodings)
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed)
        .set_dictionary_page_offset(dictionary_offset)
        .set_data_page_offset(data_offset)
        .set_statistics(statistics)
        .build()?;
    let result = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, result))
}
