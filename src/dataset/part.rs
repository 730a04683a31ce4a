//! Reads and writes the parts of the log: immutable Parquet files that entries point to.
//!
//! Long lists are kept in parts so that a commit need not rewrite them. Small parts are merged as
//! they accumulate, so that a reader opens only a few.

use arrow::array::{Array, RecordBatch};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::store::Location;

/// The size of a part's row groups. It is small because a lookup reads one from each listing.
pub(super) const LINES_IN_GROUP: usize = 8192;

/// The most parts that one list may have, besides the full ones of a listing. A lookup makes up to
/// two requests for each.
const MOST_PARTS: usize = 7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LogPart {
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) lines: u64,
    /// In a listing, the rows of the files that it names.
    pub(super) data_rows: u64,
    /// The checksum of the whole file. The first release wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) crc32: Option<u32>,
    /// In a listing, for each partition column, the [`name_hash`] of each of its directories.
    /// Hashes stand for the names because an entry can outlive the rows that a user has erased. The
    /// list or a text in it is empty if they are not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) partition_hashes: Vec<String>,
}

/// The low half of the name's CRC-32, as four hexadecimal digits.
pub(super) fn name_hash(name: &str) -> String {
    format!("{:04x}", crc32fast::hash(name.as_bytes()) as u16)
}

/// A part never changes, so its name identifies it.
impl PartialEq for LogPart {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl LogPart {
    /// Whether the listing may have a file whose partition directory at `level` is `name`.
    pub(super) fn may_list(&self, level: usize, name: &str) -> bool {
        let Some(hashes) = self.partition_hashes.get(level).filter(|it| !it.is_empty()) else {
            return true;
        };
        let hash = name_hash(name);
        hashes
            .as_bytes()
            .chunks(hash.len())
            .any(|it| it == hash.as_bytes())
    }
}

/// Takes from the end of `parts` those to merge with `lines` new ones. Each part that stays is
/// larger than all that follows it, so a line is rewritten a logarithmic number of times.
pub(super) fn take_mergeable(parts: &mut Vec<LogPart>, mut lines: u64) -> Vec<LogPart> {
    let mut keep = parts.len();
    while keep > 0 && (keep >= MOST_PARTS || parts[keep - 1].lines <= lines) {
        keep -= 1;
        lines += parts[keep].lines;
    }
    parts.split_off(keep)
}

/// Encodes a part as Parquet. Fails if there are no batches.
pub(super) fn encode(batches: impl IntoIterator<Item = Result<RecordBatch>>) -> Result<Bytes> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(LINES_IN_GROUP))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("bucket".into(), EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        // Names never repeat, but the files of one commit have most of theirs in common.
        .set_dictionary_enabled(false)
        .set_column_dictionary_enabled("values".into(), true)
        .set_column_encoding("name".into(), Encoding::DELTA_BYTE_ARRAY)
        .build();
    let mut batches = batches.into_iter();
    let first = batches.next();
    let first = first.ok_or_else(|| Error::failed("a part of the log would be empty"))??;
    let mut writer = ArrowWriter::try_new(Vec::new(), first.schema(), Some(properties))?;
    writer.write(&first)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.into_inner()?.into())
}

pub(super) async fn read_whole(
    file: &Location,
    part: &LogPart,
    mut each: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<()> {
    let bytes = file.read().await?;
    let bytes = bytes.ok_or_else(|| damaged(file, "it is missing").of_missing_file())?;
    if part.crc32.is_some_and(|crc| crc != crc32fast::hash(&bytes)) {
        return Err(damaged(file, "it does not match its checksum"));
    }
    let decode = || -> Result<()> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
        let mut batches = builder.build()?;
        batches.try_for_each(|batch| each(&batch?))
    };
    decode().map_err(|error| damaged(file, &error).caused_by(error))
}

pub(super) fn damaged(file: &Location, why: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "{file}: this part of the log cannot be read: {why}"
    ))
}

pub(super) fn column<'a, A: Array + 'static>(batch: &'a RecordBatch, name: &str) -> Result<&'a A> {
    let column = batch.column_by_name(name);
    column
        .and_then(|column| column.as_any().downcast_ref())
        .ok_or_else(|| Error::failed(format!("it has no column {name} of the right type")))
}
