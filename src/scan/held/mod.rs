//! Reads small Parquet files whole into memory, and decodes their columns when they are first
//! wanted.
//!
//! A scan by DataFusion spends longer on setting up for a bucket's file than on decoding it, and
//! must fetch the file again for further columns. This reader has neither cost, and in return gives
//! None if a column is damaged or lacks the table's own type. The caller then scans the file, which
//! adapts its columns or says what is wrong with it.
//!
//! `columns` matches a file to its table, `pages` feeds the `parquet` crate's decoder, and
//! `morsels` fits this reader into a scan.

mod columns;
mod morsels;
mod pages;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, new_null_array};
use bytes::Bytes;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::scalar::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use super::checksums::{Checksums, footer_length};
use super::{ListedFile, ParquetFiles};
use crate::error::Result;
use crate::runtime::lock;
use crate::store::{REQUESTS_IN_FLIGHT, is_local};
use columns::{ColumnSource, FileColumns};
pub(super) use morsels::{Decoder, SmallFiles};

/// Few local files are read at once, since each read that waits for the disk takes a thread.
const LOCAL_READS_IN_FLIGHT: usize = 4;
/// The room that a decoded value is expected to take in its array: that of a view of text.
const BYTES_A_VALUE: usize = 16;

/// Opens the files of one table.
#[derive(Debug)]
struct Opener {
    table: TableSchema,
    /// The columns of the file before, which the next one nearly always shares.
    last: Mutex<Option<Arc<FileColumns>>>,
}

impl Opener {
    fn new(table: &TableSchema) -> Self {
        Self {
            table: table.clone(),
            last: Mutex::default(),
        }
    }

    fn open(&self, bytes: Bytes, constants: &[ScalarValue]) -> Option<HeldFile> {
        let (footer, checksums) = unless_damaged(|| checked_footer(&bytes))?;
        let (file, mut last) = (footer.file_metadata(), lock(&self.last));
        if !last.as_ref().is_some_and(|last| last.are_those_of(file)) {
            *last = unless_damaged(|| FileColumns::new(file, &self.table)).map(Arc::new);
        }
        let columns = last.clone()?;
        Some(HeldFile {
            bytes: Arc::new(bytes),
            footer,
            checksums,
            decoded: vec![Vec::new(); columns.fields.len()],
            columns,
            constants: constants.to_vec(),
        })
    }
}

pub(crate) struct HeldFile {
    bytes: Arc<Bytes>,
    footer: ParquetMetaData,
    checksums: Checksums,
    columns: Arc<FileColumns>,
    constants: Vec<ScalarValue>,
    /// For each stored column, one array for each row group. The list is empty until the column is
    /// decoded.
    decoded: Vec<Vec<ArrayRef>>,
}

impl ParquetFiles {
    /// Fetches all the files, in their order. Returns None if any of them needs a full scan.
    pub(crate) async fn hold(self, store: &Arc<dyn ObjectStore>) -> Result<Option<Vec<HeldFile>>> {
        let (files, opener) = (&self, &Opener::new(&self.table_schema()));
        let held = self.files.iter().map(|file| async move {
            let listed = ListedFile::new(
                Arc::clone(store),
                files.url.clone(),
                file.object_meta.clone(),
            );
            let listed = listed.or_retired_to(files.retired.clone());
            let bytes = listed.read(0..listed.meta.size).await?;
            Result::<_>::Ok(opener.open(bytes, &file.partition_values))
        });
        let in_flight = match is_local(&self.url) {
            true => LOCAL_READS_IN_FLIGHT,
            false => REQUESTS_IN_FLIGHT,
        };
        let held = stream::iter(Vec::from_iter(held)).buffered(in_flight);
        let held: Vec<_> = held.try_collect().await?;
        Ok(held.into_iter().collect())
    }
}

/// Runs `read`, and returns None if it panics, as the Parquet decoder does on some damaged files.
fn unless_damaged<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok().flatten()
}

fn checked_footer(bytes: &Bytes) -> Option<(ParquetMetaData, Checksums)> {
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let reader = ParquetMetaDataReader::new().with_metadata_options(Some(options));
    let footer = reader.parse_and_finish(bytes).ok()?;
    let start = bytes
        .len()
        .checked_sub(footer_length(bytes)? + Checksums::length(&footer))?;
    let checksums = Checksums::read(&bytes[start..], &footer)?;
    Some((footer, checksums))
}

impl HeldFile {
    pub(crate) fn rows(&self) -> u64 {
        let counts = self
            .footer
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as u64);
        counts.fold(0, u64::saturating_add)
    }

    /// Returns some of the table's columns, as one batch for each row group. The size of the arrays
    /// that it makes is subtracted from `room`. Returns None if that runs out, or if decoding
    /// fails.
    pub(crate) fn batches(
        &mut self,
        columns: &[usize],
        room: &mut usize,
    ) -> Result<Option<Vec<RecordBatch>>> {
        if unless_damaged(|| self.decode(columns, room)).is_none() {
            return Ok(None);
        }
        let FileColumns { table, sources, .. } = &*self.columns;
        let (schema, mut first) = (Arc::new(table.project(columns)?), 0);
        let batches = self
            .footer
            .row_groups()
            .iter()
            .enumerate()
            .map(|(number, group)| {
                let rows = first..first + group.num_rows();
                first = rows.end;
                let count = group.num_rows() as usize;
                let arrays = columns.iter().map(|&column| {
                    Ok(match sources[column] {
                        ColumnSource::Stored(own) => Arc::clone(&self.decoded[own][number]),
                        ColumnSource::Constant(at) => self.constants[at].to_array_of_size(count)?,
                        ColumnSource::Missing => {
                            new_null_array(table.field(column).data_type(), count)
                        }
                        ColumnSource::RowNumber => {
                            Arc::new(Int64Array::from_iter_values(rows.clone()))
                        }
                    })
                });
                Ok(RecordBatch::try_new_with_options(
                    Arc::clone(&schema),
                    arrays.collect::<Result<_>>()?,
                    &RecordBatchOptions::new().with_row_count(Some(count)),
                )?)
            });
        batches.collect::<Result<_>>().map(Some)
    }

    fn decode(&mut self, columns: &[usize], room: &mut usize) -> Option<()> {
        let mut wanted = Vec::from_iter(columns.iter().filter_map(|&column| {
            match self.columns.sources[column] {
                ColumnSource::Stored(own) if self.decoded[own].is_empty() => Some(own),
                _ => None,
            }
        }));
        // The footer's figures are held against the room before anything is allocated by them.
        let one_array = usize::try_from(self.rows())
            .ok()?
            .checked_mul(BYTES_A_VALUE)?;
        let is_made = |&&at: &&usize| !matches!(self.columns.sources[at], ColumnSource::Stored(_));
        *room = room.checked_sub(one_array.checked_mul(columns.iter().filter(is_made).count())?)?;
        if wanted.is_empty() {
            return (one_array <= *room).then_some(());
        }
        // The reader gives columns in the file's order.
        wanted.sort_unstable();
        let schema = self.footer.file_metadata().schema_descr();
        let mask = ProjectionMask::roots(schema, wanted.iter().copied());
        let chunks = self.footer.row_groups().iter().flat_map(|group| {
            let leaves = group.columns().iter().enumerate();
            leaves.filter(|(leaf, _)| mask.leaf_included(*leaf))
        });
        let sizes = chunks.map(|(_, chunk)| chunk.uncompressed_size() as usize);
        let arrays = one_array.checked_mul(wanted.len())?;
        room.checked_sub(sizes.fold(arrays, usize::saturating_add))?;
        let levels =
            parquet_to_arrow_field_levels(schema, mask, Some(&self.columns.fields)).ok()?;
        for group in self.footer.row_groups() {
            let (file, footer, rows) = (&self.bytes, &self.footer, group.num_rows() as usize);
            let pages = pages::HeldRowGroup {
                file,
                footer,
                checksums: &self.checksums,
                group,
            };
            let reader =
                ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, rows, None);
            let batch = reader
                .ok()?
                .next()?
                .ok()
                .filter(|batch| batch.num_rows() == rows)?;
            *room = room.checked_sub(batch.get_array_memory_size())?;
            for (&own, array) in wanted.iter().zip(batch.columns()) {
                self.decoded[own].push(Arc::clone(array));
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{DataType, Field};
    use parquet::arrow::ArrowWriter;
    use parquet::file::metadata::ParquetMetaDataWriter;

    use super::*;

    /// A file of the numbers 0 to 9 and no checksums, whose footer claims `rows`.
    fn claiming(rows: i64) -> HeldFile {
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..10));
        let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
        let mut bytes = Vec::new();
        let mut writer = ArrowWriter::try_new(&mut bytes, batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let mut footer = writer.close().unwrap().into_builder();
        let group = footer.take_row_groups().remove(0).into_builder();
        let footer = footer.add_row_group(group.set_num_rows(rows).build().unwrap());
        let footer = footer.set_column_index(None).set_offset_index(None).build();
        let writer = ParquetMetaDataWriter::new(&mut bytes, &footer);
        writer.finish().unwrap();

        let day = Arc::new(Field::new("day", DataType::Int64, false));
        let table = TableSchema::builder(batch.schema()).with_table_partition_cols(vec![day]);
        let opened = Opener::new(&table.build()).open(bytes.into(), &[7i64.into()]);
        opened.unwrap()
    }

    #[test]
    fn a_wrong_count_of_rows_is_refused_before_memory_is_taken_for_it() {
        for columns in [&[][..], &[0], &[1], &[0, 1]] {
            let read = |rows| claiming(rows).batches(columns, &mut (1 << 20)).unwrap();
            assert_eq!(read(10).unwrap()[0].num_rows(), 10);
            for rows in [1 << 44, i64::MAX, -1] {
                assert_eq!(read(rows), None, "{rows} rows of {columns:?}");
            }
        }
    }
}
