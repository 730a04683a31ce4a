//! Writes the files of a dataset's directories from rows that are already in memory. One thread
//! sorts and encodes each directory from start to end.
//!
//! Such rows need no scattering, and they come in a few sorted runs, so the sort only merges. That
//! makes this about twice as fast as the plan node for rewriting a dataset's small files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{SortOptions, interleave};
use arrow::row::{RowConverter, SortField};
use datafusion::execution::TaskContext;

use super::encode::{ColumnKind, ColumnValues, FileEncoder, ROWS_IN_GROUP, conform};
use super::sink::{PartitionKey, Sink, StagedFiles};
use super::workers::Workers;
use crate::dataset::{DataFile, DatasetDefinition};
use crate::error::Result;
use crate::runtime::Settings;
use crate::store::Location;

/// The index of a batch, and the index of a row in that batch.
type RowIndex = (usize, usize);

pub(crate) struct DirectoryWriter<'a> {
    encoder: FileEncoder,
    /// The columns that order a file's rows.
    order: Vec<usize>,
    sort_keys: RowConverter,
    staged: StagedFiles,
    rows: AtomicU64,
    workers: &'a Workers,
}

impl DirectoryWriter<'_> {
    /// Runs `work` for each item, on all threads. Returns the results, and the files that were
    /// staged.
    pub(crate) async fn for_each<T: Send + 'static, R: Send + 'static>(
        items: Vec<T>,
        (definition, staging): (&DatasetDefinition, &Location),
        context: &TaskContext,
        work: impl Fn(T, &DirectoryWriter) -> Result<R> + Send + Sync + 'static,
    ) -> Result<(Vec<R>, Vec<DataFile>)> {
        let schema = Arc::new(definition.layout.file_schema(&definition.schema));
        let order = definition.layout.sort_columns(&schema)?;
        let sort_fields = order.iter().map(|&column| {
            let data_type = ColumnKind::working_type(&schema.fields()[column]);
            SortField::new_with_options(data_type, SortOptions::default().nulls_last())
        });
        let sort_keys = RowConverter::new(sort_fields.collect())?;
        let settings = Settings::of(context.session_config().options());
        let encoder = FileEncoder::new(schema, &order, definition.compression, &settings)?;
        let staged = StagedFiles::new(staging.clone(), definition.max_file_size)?;
        let run = move |workers: &Workers| {
            let rows = AtomicU64::new(0);
            let writer = DirectoryWriter {
                encoder,
                order,
                sort_keys,
                staged,
                rows,
                workers,
            };
            let mut results = Vec::with_capacity(items.len());
            let keep = |result| {
                results.push(result);
                Ok(())
            };
            workers.in_order(items.len(), items, |item| work(item, &writer), keep)?;
            Ok((
                results,
                writer.staged.finish(writer.rows.into_inner(), workers)?,
            ))
        };
        Workers::new(context)?.drive(staging.busy(), run).await
    }

    /// Returns one thread's memory budget in bytes. It leaves room for encoding, so that all
    /// threads together stay within the memory limit.
    pub(crate) fn memory(&self) -> usize {
        const MOST: usize = 256 << 20;
        (self.workers.memory / self.workers.threads() / 3).min(MOST)
    }

    /// Blocks this thread until `calls`, a future that uses the store of `place`, is done.
    pub(crate) fn block_on<T>(&self, place: &Location, calls: impl Future<Output = T>) -> T {
        match place.is_local() {
            // Outside Tokio the store reads on this thread, which saves two changes of thread a
            // file.
            true => futures::executor::block_on(calls),
            false => self.workers.runtime.block_on(calls),
        }
    }

    /// Sorts the given `rows` of `batches`, and stages them as files with the partition values and
    /// the bucket of `sample`.
    pub(crate) fn write(
        &self,
        sample: &DataFile,
        batches: &[RecordBatch],
        mut rows: Vec<RowIndex>,
    ) -> Result<()> {
        let columns = self
            .encoder
            .schema
            .fields()
            .iter()
            .map(|field| batches.iter().map(|batch| conform(batch, field)).collect());
        let columns: Vec<Vec<ArrayRef>> = columns.collect::<Result<_>>()?;
        if !self.order.is_empty() {
            let keys = (0..batches.len()).map(|batch| {
                let arrays = self
                    .order
                    .iter()
                    .map(|&column| Arc::clone(&columns[column][batch]));
                self.sort_keys.convert_columns(&Vec::from_iter(arrays))
            });
            let keys = keys.collect::<Result<Vec<_>, _>>()?;
            rows.sort_by_key(|&(batch, row)| keys[batch].row(row));
        }
        self.rows.fetch_add(rows.len() as u64, Relaxed);
        let place = (Arc::clone(&sample.values), sample.bucket);
        let mut sink = self.staged.sink(&self.encoder, self.workers);
        let even_share = rows
            .len()
            .div_ceil(rows.len().div_ceil(ROWS_IN_GROUP).max(1));
        for group in rows.chunks(even_share.max(1)) {
            self.append(&mut sink, &place, &columns, group)?;
        }
        sink.close()
    }

    /// Adds `rows` as one row group, or as several if they are too large for one.
    fn append(
        &self,
        sink: &mut Sink,
        place: &PartitionKey,
        columns: &[Vec<ArrayRef>],
        rows: &[RowIndex],
    ) -> Result<()> {
        let gathered = columns
            .iter()
            .map(|arrays| interleave(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)), rows));
        let gathered = gathered.collect::<Result<Vec<_>, _>>()?;
        let bytes: usize = gathered.iter().map(unencoded_bytes).sum();
        if bytes > self.staged.group_bytes(self.workers) && rows.len() > 1 {
            drop(gathered);
            let (first, second) = rows.split_at(rows.len() / 2);
            self.append(sink, place, columns, first)?;
            return self.append(sink, place, columns, second);
        }
        let fields = self.encoder.schema.fields().iter().zip(&gathered);
        let columns = fields.map(|(field, array)| {
            ColumnValues::of_arrays(ColumnKind::of(field.data_type()), &[array])
        });
        sink.append(place.clone(), self.encoder.encode(rows.len(), columns)?)
    }
}

/// Returns the size of an array's values. For views it counts only the bytes that they point to,
/// and not the whole pages that they keep alive.
fn unencoded_bytes(array: &ArrayRef) -> usize {
    match array.as_binary_view_opt() {
        Some(views) => views.total_bytes_len() + views.len() * size_of::<u32>(),
        None => array.get_buffer_memory_size(),
    }
}
