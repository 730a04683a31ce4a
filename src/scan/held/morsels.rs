//! Lets a scan of a dataset decode its small files as [`HeldFile`](super::HeldFile)s. DataFusion's
//! reader gets the larger files, and any small one that cannot be decoded that way.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileSource;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, split_conjunction};
use datafusion::physical_plan::metrics::{Count, MetricBuilder};
use datafusion_datasource::morsel::{Morsel, MorselPlan, MorselPlanner, Morselizer};
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};

use super::Opener;
use crate::scan::footer::{Opening, TAIL_BYTES};

/// A file that compresses so well as to pass this size when decoded is left to DataFusion's reader,
/// which decodes a batch at a time.
const MOST_DECODED_BYTES: usize = 4 << 20;

/// How one partition of a scan turns a small file into the scan's output.
#[derive(Debug)]
pub(in crate::scan) struct Decoder {
    opener: Opener,
    /// The columns of the table that the projection reads.
    columns: Vec<usize>,
    projector: Projector,
    batch_size: usize,
    scanned: Count,
}

/// Whether a scan loses little if `filter` skips no file by its statistics. That holds for a filter
/// that a join makes of the other side's keys as it runs, since those have already chosen the
/// files.
fn is_dispensable(filter: &Arc<dyn PhysicalExpr>, key: &str) -> bool {
    let is_dynamic = |part: &&Arc<dyn PhysicalExpr>| part.is::<DynamicFilterPhysicalExpr>();
    split_conjunction(filter).iter().all(is_dynamic)
        && collect_columns(filter).iter().all(|it| it.name() == key)
}

impl Decoder {
    /// Returns None if the scan is better left to DataFusion's reader. `key` is the column by which
    /// the dataset is hashed.
    pub(in crate::scan) fn of(
        source: &dyn FileSource,
        key: &str,
        batch_size: usize,
        partition: usize,
    ) -> Result<Option<Self>> {
        let reads_all = source.filter().is_none_or(|it| is_dispensable(&it, key));
        let Some(projection) = source.projection().filter(|_| reads_all) else {
            return Ok(None);
        };
        for expr in projection.expr_iter() {
            // Only DataFusion's reader gives this function its value.
            let names_file = expr.exists(|part| {
                let call = part.downcast_ref::<ScalarFunctionExpr>();
                Ok(call.is_some_and(|call| call.name() == "input_file_name"))
            });
            if names_file? {
                return Ok(None);
            }
        }
        let (table, columns) = (source.table_schema(), projection.column_indices());
        let read = table.table_schema().project(&columns)?;
        let projection = projection.clone();
        let projection = projection.try_map_exprs(|expr| reassign_expr_columns(expr, &read))?;
        Ok(Some(Self {
            opener: Opener::new(table),
            columns,
            projector: projection.make_projector(&read)?,
            batch_size,
            scanned: MetricBuilder::new(source.metrics()).counter("bytes_scanned", partition),
        }))
    }

    fn decode(&self, file: &PartitionedFile, bytes: Bytes) -> Result<Option<Vec<RecordBatch>>> {
        let (length, mut room) = (bytes.len(), MOST_DECODED_BYTES);
        let Some(mut held) = self.opener.open(bytes, &file.partition_values) else {
            return Ok(None);
        };
        let groups = held.batches(&self.columns, &mut room)?;
        Ok(groups.inspect(|_| self.scanned.add(length)))
    }
}

#[derive(Debug)]
pub(in crate::scan) struct SmallFiles {
    pub(in crate::scan) decoder: Arc<Decoder>,
    pub(in crate::scan) general: Arc<Opening>,
}

impl Morselizer for SmallFiles {
    fn plan_file(&self, file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        if file.object_meta.size > TAIL_BYTES || file.range.is_some() {
            return self.general.plan_file(file);
        }
        let (decoder, general) = (Arc::clone(&self.decoder), Arc::clone(&self.general));
        let read = async move {
            let bytes = general.fetch_whole(&file).await?;
            match decoder.decode(&file, bytes.clone())? {
                Some(groups) => Ok(Box::new(Decoded { groups, decoder }) as _),
                None => general.plan_fetched(file, bytes),
            }
        };
        Ok(Box::new(Reading(read.boxed())))
    }
}

struct Reading(BoxFuture<'static, Result<Box<dyn MorselPlanner>>>);

impl std::fmt::Debug for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Reading")
    }
}

impl MorselPlanner for Reading {
    fn plan(self: Box<Self>) -> Result<Option<MorselPlan>> {
        Ok(Some(MorselPlan::new().with_pending_planner(self.0)))
    }
}

#[derive(Debug)]
struct Decoded {
    groups: Vec<RecordBatch>,
    decoder: Arc<Decoder>,
}

impl MorselPlanner for Decoded {
    fn plan(self: Box<Self>) -> Result<Option<MorselPlan>> {
        Ok(Some(MorselPlan::new().with_morsels(vec![self])))
    }
}

impl Morsel for Decoded {
    /// Projects one batch at a time, as the query's functions may make rows much larger.
    fn into_stream(self: Box<Self>) -> BoxStream<'static, Result<RecordBatch>> {
        let Self { groups, decoder } = *self;
        let most = decoder.batch_size;
        let batches = groups.into_iter().flat_map(move |group| {
            let starts = (0..group.num_rows()).step_by(most);
            starts.map(move |start| group.slice(start, most.min(group.num_rows() - start)))
        });
        let project = move |batch| decoder.projector.project_batch(&batch);
        stream::iter(batches).map(project).boxed()
    }
}
