//! Writes rows that must be partitioned, bucketed or sorted, within a fixed memory budget.
//!
//! First every row is scattered by its directory into one of a fixed number of ranges, which spill
//! to disk if they must. Then each range is sorted and encoded. So the number of open files depends
//! on the threads, and not on the directories.

use std::sync::Arc;

use datafusion::common::runtime::JoinSet;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use futures::TryStreamExt;

use super::encode::{EncodedRowGroup, FileEncoder, ROWS_IN_GROUP};
use super::route::{Partitioner, Seen};
use super::rows::{RowFormat, directory_of, rows_in};
use super::scatter::{BLOCK_BYTES, MemoryBudget, Scatter, UnsortedRows};
use super::shuffle;
use super::sink::{PartitionKey, Sink, StagedFiles};
use super::spill::SpillQuota;
use super::split::Splitter;
use super::workers::Workers;
use crate::dataset::{DataFile, Layout};
use crate::error::Result;
use crate::memory::Prefix;
use crate::runtime::Phase;

/// With this many ranges, each range of a table of ten million rows fits in the processor's cache.
const MOST_RANGES: usize = 1024;
const FEWEST_RANGES: usize = 16;
/// A range of up to this size is cut only if the memory limit demands it.
const SMALL_RANGE_BYTES: usize = 4 << 20;
/// The number of ranges for each thread that are in progress or queued. The kernel reads their
/// spilled rows ahead meanwhile.
const QUEUED_A_THREAD: usize = 4;

pub(super) struct Partitioned {
    encoder: FileEncoder,
    format: RowFormat,
    partitioner: Partitioner,
    budget: Arc<MemoryBudget>,
    /// The number of ranges, which is a power of two.
    ranges: usize,
}

impl Partitioned {
    pub(super) fn new(
        encoder: FileEncoder,
        layout: &Layout,
        spill_quota: SpillQuota,
        workers: &Workers,
        context: &TaskContext,
    ) -> Result<Arc<Self>> {
        let consumer = MemoryConsumer::new("urlake's writer").with_can_spill(true);
        let budget = MemoryBudget {
            reservation: consumer.register(context.memory_pool()),
            most: workers.memory / 3 * 2,
            spill_quota,
            write_context: Arc::clone(&workers.write_context),
        };
        // Each thread has an open block for each range, and those cannot spill.
        let affordable = budget.most / 4 / workers.threads() / BLOCK_BYTES;
        Ok(Arc::new(Self {
            format: RowFormat::for_layout(Arc::clone(&encoder.schema), layout)?,
            partitioner: Partitioner::new(layout.clone()),
            budget: Arc::new(budget),
            ranges: 1 << affordable.clamp(FEWEST_RANGES, MOST_RANGES).ilog2(),
            encoder,
        }))
    }

    /// `are_packed` says that the inputs hold the blocks of a cluster's shuffle, and not columns.
    pub(super) async fn scatter(
        self: &Arc<Self>,
        inputs: Vec<SendableRecordBatchStream>,
        are_packed: bool,
    ) -> Result<Vec<UnsortedRows>> {
        let mut tasks = JoinSet::new();
        for input in inputs {
            tasks.spawn(Arc::clone(self).scatter_one(input, are_packed));
        }
        let mut scattered = Vec::new();
        while let Some(ranges) = tasks.join_next().await {
            scattered.push(ranges??);
        }
        Ok(UnsortedRows::join_by_range(scattered))
    }

    async fn scatter_one(
        self: Arc<Self>,
        mut input: SendableRecordBatchStream,
        is_packed: bool,
    ) -> Result<Vec<UnsortedRows>> {
        let mut scatter = Scatter::new(self.ranges, &self.budget);
        let mut seen = Seen::default();
        let mask = self.ranges - 1;
        while let Some(batch) = input.try_next().await? {
            let push = |row: Prefix| scatter.push(directory_of(row.onward) as usize & mask, row);
            let rows = if is_packed {
                shuffle::renumber(&batch, &self.partitioner, push)?
            } else {
                let directories = self.partitioner.route(&batch, &mut seen)?;
                self.format.pack(&batch, &directories, push)?;
                batch.num_rows()
            };
            self.budget.spill_quota.add_rows_read(rows);
            scatter.keep_to_budget()?;
            tokio::task::consume_budget().await;
        }
        Ok(scatter.finish())
    }

    pub(super) fn encode(
        &self,
        mut ranges: Vec<UnsortedRows>,
        staged: StagedFiles,
        workers: &Workers,
    ) -> Result<Vec<DataFile>> {
        let rows = ranges.iter().map(|unsorted| unsorted.rows as u64).sum();
        workers
            .write_context
            .monitor
            .begin(Phase::Encode, Some(rows));
        ranges.retain(|unsorted| unsorted.rows > 0);
        // Sorting takes memory of its own, which a few outsize ranges should not add to the peak.
        let bytes: usize = ranges.iter().map(|unsorted| unsorted.bytes).sum();
        let outsize = (2 * bytes / ranges.len().max(1)).max(SMALL_RANGE_BYTES);
        let splitter = Splitter {
            format: &self.format,
            budget: &self.budget,
            workers,
            most_ranges: self.ranges,
            piece_bytes: workers.piece_bytes().min(outsize),
        };
        let group_bytes = staged.group_bytes(workers);
        let encode = |piece: UnsortedRows| self.row_groups(piece, group_bytes);
        let append = |sink: &mut Sink, groups: Vec<(PartitionKey, EncodedRowGroup)>| {
            groups
                .into_iter()
                .try_for_each(|(key, group)| sink.append(key, group))
        };

        // The ranges are ordered from the largest down, so that all threads end together.
        ranges.sort_by_key(|unsorted| std::cmp::Reverse(unsorted.bytes));
        let large = ranges.partition_point(|unsorted| unsorted.bytes > splitter.piece_bytes);

        // The ranges that need no splitting go first, because they free the memory that splitting
        // needs.
        let whole = |unsorted| {
            let mut sink = staged.sink(&self.encoder, workers);
            append(&mut sink, encode(unsorted)?)?;
            sink.close()
        };
        let window = QUEUED_A_THREAD * workers.threads();
        let small = ranges.split_off(large).into_iter();
        workers.in_order(window, small.inspect(UnsortedRows::read_ahead), whole, Ok)?;

        // The pieces of all the large ranges share one queue, so that threads encode one range
        // while the next is being cut.
        let pieces = ranges
            .into_iter()
            .flat_map(|unsorted| match splitter.pieces(unsorted) {
                Ok(pieces) => pieces.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            })
            .map(|piece| piece.inspect(UnsortedRows::read_ahead));
        let mut sink = staged.sink(&self.encoder, workers);
        workers.in_order(
            2 * workers.threads(),
            pieces,
            |piece| encode(piece?),
            |groups| append(&mut sink, groups),
        )?;
        sink.close()?;
        staged.finish(rows, workers)
    }

    fn row_groups(
        &self,
        piece: UnsortedRows,
        group_bytes: usize,
    ) -> Result<Vec<(PartitionKey, EncodedRowGroup)>> {
        let loaded = piece.blocks.iter().map(|block| block.load(&self.budget));
        let loaded = loaded.collect::<Result<Vec<_>>>()?;
        let blocks = loaded.iter().map(|bytes| &bytes[..]);
        let only = piece.only.as_ref().map(|row| self.format.sort_key(row));
        let rows = match only {
            Some(key) => blocks
                .flat_map(rows_in)
                .filter(|row| self.format.sort_key(row.onward) == key)
                .collect(),
            None => self.format.sorted(blocks, piece.rows),
        };

        let (mut groups, growth) = (Vec::new(), self.format.growth());
        let mut rest = &rows[..];
        while let Some(first) = rest.first() {
            let directory = directory_of(first.onward);
            let in_directory = rest.partition_point(|row| directory_of(row.onward) == directory);
            let even_share = in_directory.div_ceil(in_directory.div_ceil(ROWS_IN_GROUP));
            let mut bytes = 0;
            let fitting = rest[..even_share].iter().take_while(|row| {
                bytes += row.length + growth;
                bytes <= group_bytes
            });
            let (group, later) = rest.split_at(fitting.count().max(1));
            rest = later;
            let encoded = self
                .encoder
                .encode(group.len(), self.format.columns(group)?)?;
            groups.push((self.partitioner.partition_key(directory), encoded));
        }
        self.budget.write_context.monitor.advance(rows.len() as u64);
        Ok(groups)
    }
}
