//! The form in which rows travel between a cluster's query and its writers.
//!
//! Ballista moves each value of each column several times, and a page apart from the URL that it
//! was cut from. So `pack` packs rows once, in the writer's own format, and they travel as small
//! blocks. A block's rows share their partition values and a shard of the buckets, and those two
//! columns decide which task writes them.

#[cfg(feature = "cluster")]
mod pack;

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::route::Partitioner;
use super::rows::{directory_of, rows_in, set_directory};
use crate::error::Result;
use crate::memory::Prefix;
#[cfg(feature = "cluster")]
pub(crate) use pack::packed;

/// This changes with the format of blocks or of packed rows, so that a cluster refuses to mix two.
#[cfg(feature = "cluster")]
pub(crate) const SHUFFLE_FORMAT: u32 = 2;

/// The partition directories of a block's rows, their shard, and the rows.
pub(crate) static BLOCK_SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        Field::new("partition", DataType::Utf8, false),
        Field::new("shard", DataType::UInt32, false),
        Field::new("rows", DataType::LargeBinary, false),
    ]))
});

/// Calls `each` with every row of `blocks`, and returns the number of rows. The tasks that packed
/// them each numbered the partitions in their own order, so the rows get the numbers of
/// `partitioner`.
pub(super) fn renumber(
    blocks: &RecordBatch,
    partitioner: &Partitioner,
    mut each: impl FnMut(Prefix),
) -> Result<usize> {
    let column = |name| BLOCK_SCHEMA.index_of(name).map(|at| blocks.column(at));
    let partitions = column("partition")?.as_string::<i32>();
    let rows = column("rows")?.as_binary::<i64>();
    let (mut copy, mut count) = (Vec::new(), 0);
    for block in 0..blocks.num_rows() {
        let first = partitioner.number(partitions.value(block))?;
        for row in rows_in(rows.value(block)) {
            let sent = directory_of(row.onward);
            let own = first + partitioner.bucket_of(sent);
            if own == sent {
                each(row);
            } else {
                row.bytes().clone_into(&mut copy);
                set_directory(&mut copy, own);
                let (onward, length) = (&copy[..], copy.len());
                each(Prefix { onward, length });
            }
            count += 1;
        }
    }
    Ok(count)
}
