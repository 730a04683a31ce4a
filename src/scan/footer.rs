//! Fetches the footer and the byte ranges of a Parquet file, and checks them against the file's
//! checksums.
//!
//! The end of the file is fetched once and kept, so that a small file costs one request in all.
//! Scans read through this module, and so does code that only needs a file's schema.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, TimeUnit};
use bytes::Bytes;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::datasource::physical_plan::parquet::Int96Coercer;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use datafusion_datasource::morsel::{MorselPlanner, Morselizer};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};
use object_store::path::Path;
use object_store::{OBJECT_STORE_COALESCE_DEFAULT, ObjectStore, coalesce_ranges};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, parquet_to_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::attribute::panicked;
use super::checksums::{Checksums, footer_length};
use super::{ListedFile, MappedColumn, Prefetch, ReadAhead, annotations, distrust, mapping};
use crate::error::{Error, Result};
use crate::runtime::lock;
use crate::store::is_local;

/// The first request fetches this much of a file's end, which holds most footers and all of a small
/// file.
pub(super) const TAIL_BYTES: u64 = 256 << 10;

/// A disk has no round trip to save, so of a longer file only this much is read at first.
const LOCAL_TAIL_BYTES: u64 = 16 << 10;

pub(super) fn tail_range(size: u64) -> Range<u64> {
    size.saturating_sub(TAIL_BYTES)..size
}

/// Reads a Parquet file's schema and its number of rows.
pub(crate) async fn read_footer(file: &ListedFile) -> Result<(Schema, usize)> {
    let mut ranges = Ranges::new(file.clone(), Count::new());
    let read = async {
        let footer = ranges.footer(None).await?;
        let footer = footer.file_metadata();
        let columns = footer.schema_descr();
        let schema = parquet_to_arrow_schema(columns, footer.key_value_metadata())
            .map_err(|error| damaged(file, &error).caused_by(error))?;
        // INT96 timestamps are read as microseconds. Nanoseconds would wrap around for the years 1
        // and 9999, which Spark tables are full of.
        let in_micros = Int96Coercer::new(columns, &schema, &TimeUnit::Microsecond).coerce();
        let rows = usize::try_from(footer.num_rows()).unwrap_or_default();
        Ok((
            annotations::read(in_micros.unwrap_or(schema), columns),
            rows,
        ))
    };
    let result = AssertUnwindSafe(read).catch_unwind().await;
    result.unwrap_or_else(|payload| Err(file.fault(panicked(payload.as_ref()))))
}

/// Reads all of a Parquet file's rows, in the types that it was written with.
pub(crate) async fn read_batches(
    file: &ListedFile,
) -> Result<impl Stream<Item = Result<RecordBatch>>> {
    let attribute = |error| attributed(file, error);
    let opening = ParquetRecordBatchStreamBuilder::new(Ranges::new(file.clone(), Count::new()));
    let builder = AssertUnwindSafe(opening).catch_unwind().await;
    let builder = builder.map_err(|payload| file.fault(panicked(payload.as_ref())))?;
    let batches = builder
        .and_then(|builder| builder.build())
        .map_err(attribute)?;
    Ok(AssertUnwindSafe(batches)
        .catch_unwind()
        .map(move |batch| match batch {
            Ok(batch) => batch.map_err(attribute),
            Err(payload) => Err(file.fault(panicked(payload.as_ref()))),
        }))
}

fn attributed(file: &ListedFile, error: ParquetError) -> Error {
    match &error {
        ParquetError::External(inner) if let Some(own) = inner.downcast_ref::<Error>() => {
            own.clone()
        }
        _ => damaged(file, &error).caused_by(error),
    }
}

fn damaged(file: &ListedFile, why: &dyn std::fmt::Display) -> Error {
    let why = why.to_string();
    let why = why.trim_start_matches("Parquet error: ");
    file.fault(format_args!(
        "not a whole Parquet file; it may be truncated, damaged or in another format ({why})"
    ))
}

/// The cached end of the file that a partition is reading. It is shared because DataFusion creates
/// one reader for a file's footer, and then another for its rows.
#[derive(Debug, Default)]
pub(super) struct Tail {
    early: Option<Prefetch>,
    bytes: Bytes,
    checksums: Arc<Checksums>,
}

/// Gives each file that a partition opens its own [`Tail`].
#[derive(Debug)]
pub(super) struct Opening {
    pub(super) inner: Box<dyn Morselizer>,
    pub(super) read_ahead: ReadAhead,
    pub(super) ranges: Arc<RangesFactory>,
}

impl Opening {
    /// Fetches all of a file that is no longer than [`TAIL_BYTES`].
    pub(super) async fn fetch_whole(&self, file: &PartitionedFile) -> Result<Bytes> {
        match self.read_ahead.open(file) {
            Some(early) => early.await?,
            None => {
                self.ranges
                    .listed(file)
                    .read(0..file.object_meta.size)
                    .await
            }
        }
    }

    /// Plans a file whose `bytes` [`Self::fetch_whole`] has given.
    pub(super) fn plan_fetched(
        &self,
        file: PartitionedFile,
        bytes: Bytes,
    ) -> datafusion::error::Result<Box<dyn MorselPlanner>> {
        *lock(&self.ranges.tail) = Tail {
            bytes,
            ..Tail::default()
        };
        self.inner.plan_file(file)
    }
}

impl Morselizer for Opening {
    fn plan_file(
        &self,
        file: PartitionedFile,
    ) -> datafusion::error::Result<Box<dyn MorselPlanner>> {
        *lock(&self.ranges.tail) = Tail {
            early: self.read_ahead.open(&file),
            ..Tail::default()
        };
        self.inner.plan_file(file)
    }
}

#[derive(Debug)]
pub(super) struct RangesFactory {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) url: ObjectStoreUrl,
    pub(super) retired: Option<Path>,
    pub(super) mapping: Option<Arc<Vec<MappedColumn>>>,
    pub(super) tail: Arc<Mutex<Tail>>,
}

impl RangesFactory {
    fn listed(&self, file: &PartitionedFile) -> ListedFile {
        let (store, url) = (Arc::clone(&self.store), self.url.clone());
        ListedFile::new(store, url, file.object_meta.clone()).or_retired_to(self.retired.clone())
    }
}

impl ParquetFileReaderFactory for RangesFactory {
    fn create_reader(
        &self,
        partition: usize,
        file: PartitionedFile,
        _metadata_size_hint: Option<usize>,
        metrics: &ExecutionPlanMetricsSet,
    ) -> datafusion::error::Result<Box<dyn AsyncFileReader + Send>> {
        let scanned = MetricBuilder::new(metrics).counter("bytes_scanned", partition);
        let tail = lock(&self.tail);
        Ok(Box::new(Ranges {
            tail: tail.bytes.clone(),
            checksums: Arc::clone(&tail.checksums),
            shared: Arc::clone(&self.tail),
            mapping: self.mapping.clone(),
            ..Ranges::new(self.listed(&file), scanned)
        }))
    }
}

struct Ranges {
    file: ListedFile,
    tail: Bytes,
    checksums: Arc<Checksums>,
    shared: Arc<Mutex<Tail>>,
    mapping: Option<Arc<Vec<MappedColumn>>>,
    scanned: Count,
}

impl Ranges {
    fn new(file: ListedFile, scanned: Count) -> Self {
        let tail = Bytes::new();
        Self {
            file,
            tail,
            checksums: Arc::default(),
            shared: Arc::default(),
            mapping: None,
            scanned,
        }
    }

    async fn footer(&mut self, options: Option<&ArrowReaderOptions>) -> Result<ParquetMetaData> {
        let size = self.file.meta.size;
        let early = lock(&self.shared).early.take();
        if let Some(early) = early {
            self.tail = early.await??;
        } else if self.tail.is_empty() {
            let range = match is_local(&self.file.url) && size > TAIL_BYTES {
                true => size - LOCAL_TAIL_BYTES..size,
                false => tail_range(size),
            };
            self.tail = self.file.read(range).await?;
        }
        let footer_bytes = footer_length(&self.tail).unwrap_or(0) as u64;
        self.extend_tail(footer_bytes).await?;
        let reader = ParquetMetaDataReader::new().with_arrow_reader_options(options);
        let footer = reader.load_and_finish(&mut *self, size).await;
        let footer = footer.map_err(|error| attributed(&self.file, error))?;

        let with_checksums = footer_bytes + Checksums::length(&footer) as u64;
        self.extend_tail(with_checksums).await?;
        if let Some(start) = self.tail.len().checked_sub(with_checksums as usize) {
            let checksums = Checksums::read(&self.tail[start..], &footer);
            let unlike = || damaged(&self.file, &"its footer does not match its checksum");
            let checksums = checksums.ok_or_else(unlike)?;
            self.checksums = Arc::new(match checksums.page_index(&footer) {
                Some(index) => {
                    self.check_page_index(checksums, index, with_checksums)
                        .await?
                }
                None => checksums,
            });
        }
        let mut shared = lock(&self.shared);
        (shared.bytes, shared.checksums) = (self.tail.clone(), Arc::clone(&self.checksums));
        let footer = distrust::mended(footer).map_err(|error| attributed(&self.file, error))?;
        match &self.mapping {
            Some(columns) => mapping::renamed(footer, columns).map_err(|why| self.file.fault(why)),
            None => Ok(footer),
        }
    }

    /// Fetches and checks the page index and the checksums of the pages, which stand before the
    /// file's last `end_bytes`. The index stays in the tail, where the reader will find it.
    async fn check_page_index(
        &mut self,
        checksums: Checksums,
        index: Range<u64>,
        end_bytes: u64,
    ) -> Result<Checksums> {
        let size = self.file.meta.size;
        self.extend_tail(size.saturating_sub(index.start)).await?;
        let bytes = self.read(index.start..size - end_bytes).await?;
        let checksums = checksums.with_pages(&bytes, (index.end - index.start) as usize);
        checksums.ok_or_else(|| damaged(&self.file, &"its page index does not match its checksum"))
    }

    /// Makes the tail hold the file's last `length` bytes, if the file has so many.
    async fn extend_tail(&mut self, length: u64) -> Result<()> {
        let (size, held) = (self.file.meta.size, self.tail.len() as u64);
        if held < length && length <= size {
            // A little more is fetched, to cover the checksums that may stand before a long footer.
            let start = (size - length).saturating_sub(length / 8);
            let more = self.file.read(start..size - held).await?;
            self.tail = [more, self.tail.clone()].concat().into();
        }
        Ok(())
    }

    fn checked(&self, range: &Range<u64>, bytes: &[u8]) -> Result<(), ParquetError> {
        if self.checksums.accept(range, bytes) {
            return Ok(());
        }
        Err(external(damaged(
            &self.file,
            &"a column does not match its checksum",
        )))
    }

    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let size = self.file.meta.size;
        if range.start > range.end || range.end > size {
            return Err(damaged(&self.file, &"it points past its own end"));
        }
        match range.start.checked_sub(size - self.tail.len() as u64) {
            Some(start) => {
                let end = start + (range.end - range.start);
                Ok(self.tail.slice(start as usize..end as usize))
            }
            None => self.file.read(range).await,
        }
    }
}

fn external(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

impl AsyncFileReader for Ranges {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        async move {
            let bytes = self.read(range.clone()).await.map_err(external)?;
            self.checked(&range, &bytes).map(|()| bytes)
        }
        .boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        async move {
            let gap = if is_local(&self.file.url) {
                4 << 10
            } else {
                OBJECT_STORE_COALESCE_DEFAULT
            };
            let parts = coalesce_ranges(&ranges, |range| self.read(range), gap).await;
            let parts = parts.map_err(external)?;
            for (range, bytes) in ranges.iter().zip(&parts) {
                self.checked(range, bytes)?;
            }
            self.scanned.add(parts.iter().map(Bytes::len).sum());
            Ok(parts)
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        async move { self.footer(options).await.map(Arc::new).map_err(external) }.boxed()
    }
}
