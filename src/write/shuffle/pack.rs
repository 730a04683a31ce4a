//! Packs a query's rows into the blocks that a cluster shuffles.

use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryBuilder, RecordBatch, StringBuilder, UInt32Builder};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use foldhash::HashMap;
use futures::{TryStreamExt, stream};

use super::BLOCK_SCHEMA;
use crate::dataset::DatasetDefinition;
use crate::error::Result;
use crate::write::fit::fitted;
use crate::write::route::{Partitioner, Seen};
use crate::write::rows::{RowFormat, directory_of};

/// Far more than a cluster has cores, so that its tasks get about equal shares.
const SHARDS: u32 = 1024;
/// Ballista gathers 8192 blocks into a batch whatever their size, so they are kept small.
const BLOCK_BYTES: usize = 2 << 10;
/// Past this many unfinished blocks, all are sent as they are.
const MOST_OPEN_BLOCKS: usize = 8 << 10;

/// Turns a query's rows into blocks, as batches of [`BLOCK_SCHEMA`].
pub(crate) fn packed(
    input: SendableRecordBatchStream,
    definition: &DatasetDefinition,
) -> Result<SendableRecordBatchStream> {
    let layout = &definition.layout;
    let packer = Packer {
        format: RowFormat::for_layout(Arc::new(layout.file_schema(&definition.schema)), layout)?,
        partitioner: Partitioner::new(layout.clone()),
        seen: Seen::default(),
        open: HashMap::default(),
    };
    let start = Some((fitted(input, &definition.schema), packer));
    let batches = stream::try_unfold(start, |state| async {
        let Some((mut input, mut packer)) = state else {
            return Ok(None);
        };
        Ok(Some(match input.try_next().await? {
            Some(batch) => (packer.pack(&batch)?, Some((input, packer))),
            None => (packer.finish()?, None),
        }))
    });
    let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
    let schema = Arc::clone(&BLOCK_SCHEMA);
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}

struct Packer {
    format: RowFormat,
    partitioner: Partitioner,
    seen: Seen,
    /// The unfinished blocks, each under the number of the first directory of its shard.
    open: HashMap<u32, Vec<u8>>,
}

impl Packer {
    /// Returns the blocks that the rows of `batch` have filled.
    fn pack(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let directories = self.partitioner.route(batch, &mut self.seen)?;
        let mut full = BlockBatch::new(&self.partitioner);
        self.format.pack(batch, &directories, |row| {
            let (directory, row) = (directory_of(row.onward), row.bytes());
            let bucket = self.partitioner.bucket_of(directory);
            let first = directory - bucket + bucket % SHARDS;
            let block = (self.open.entry(first)).or_insert_with(|| Vec::with_capacity(BLOCK_BYTES));
            if block.len() + row.len() > BLOCK_BYTES {
                full.push(first, block);
                block.clear();
            }
            if row.len() > BLOCK_BYTES {
                full.push(first, row);
            } else {
                block.extend_from_slice(row);
            }
        })?;
        if self.open.len() > MOST_OPEN_BLOCKS {
            (self.open.drain()).for_each(|(first, block)| full.push(first, &block));
        }
        full.finish()
    }

    fn finish(self) -> Result<RecordBatch> {
        let mut rest = BlockBatch::new(&self.partitioner);
        (self.open.iter()).for_each(|(&first, block)| rest.push(first, block));
        rest.finish()
    }
}

struct BlockBatch<'a> {
    partitioner: &'a Partitioner,
    partitions: StringBuilder,
    shards: UInt32Builder,
    rows: LargeBinaryBuilder,
}

impl<'a> BlockBatch<'a> {
    fn new(partitioner: &'a Partitioner) -> Self {
        Self {
            partitioner,
            partitions: StringBuilder::new(),
            shards: UInt32Builder::new(),
            rows: LargeBinaryBuilder::new(),
        }
    }

    fn push(&mut self, first_directory: u32, rows: &[u8]) {
        if !rows.is_empty() {
            let (partition, shard) = self.partitioner.partition_key(first_directory);
            self.partitions.append_value(partition);
            self.shards.append_value(shard);
            self.rows.append_value(rows);
        }
    }

    fn finish(mut self) -> Result<RecordBatch> {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(self.partitions.finish()),
            Arc::new(self.shards.finish()),
            Arc::new(self.rows.finish()),
        ];
        Ok(RecordBatch::try_new(Arc::clone(&BLOCK_SCHEMA), columns)?)
    }
}
