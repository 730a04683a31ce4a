//! Finds the parts of a logical plan that can run bucket by bucket, and replaces each with a scan
//! of a [`BucketwiseExec`].
//!
//! The buckets are shared out among the threads by size. Each thread's buckets are grouped into
//! waves, which are planned and run one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableSource, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::exec::{BucketWave, BucketwiseExec};
use super::files::ChosenFiles;
use super::lineage::{drops_unmatched, is_bucketwise};

/// A wave is large enough to repay planning it, and small enough for its hash tables to stay in
/// cache.
const FILES_IN_WAVE: usize = 64;
const BYTES_IN_WAVE: u64 = 4 << 20;
/// A bucket is run by one thread. Up to this size it ends soon enough not to keep the other threads
/// waiting.
const SMALL_BUCKET: u64 = 32 << 20;

/// Replaces each largest subtree that can run bucket by bucket with a scan of a [`BucketwiseExec`].
pub(crate) async fn with_bucketwise_parts(
    plan: LogicalPlan,
    state: &SessionState,
) -> Result<LogicalPlan> {
    let mut parts = Vec::new();
    plan.apply(|node| {
        let is_part = is_worth_running_by_bucket(node);
        parts.extend(is_part.then(|| node.clone()));
        Ok(if is_part {
            TreeNodeRecursion::Jump
        } else {
            TreeNodeRecursion::Continue
        })
    })?;
    if parts.is_empty() {
        return Ok(plan);
    }
    let mut replacements = Vec::new();
    for part in parts {
        replacements.push(by_bucket(part, state).await?);
    }
    let mut replacements = replacements.into_iter();
    let replaced = plan.transform_down(|node| {
        Ok(match is_worth_running_by_bucket(&node) {
            true => Transformed::new(
                replacements.next().unwrap_or(node),
                true,
                TreeNodeRecursion::Jump,
            ),
            false => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}

fn is_worth_running_by_bucket(node: &LogicalPlan) -> bool {
    let gains = match node {
        LogicalPlan::Join(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => true,
        // A join that is planned with the choice of its columns does not gather the others.
        LogicalPlan::Projection(chosen) => {
            matches!(*chosen.input, LogicalPlan::Join(_))
                && chosen.expr.iter().all(|it| matches!(it, Expr::Column(_)))
        }
        _ => false,
    };
    gains && is_bucketwise(node)
}

/// Plans `part` to run bucket by bucket. Returns it unchanged if each scan reads one bucket at
/// most, or if one bucket is so large that the other threads would wait for it.
async fn by_bucket(part: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let (mut scans, mut tables) = (Vec::new(), Vec::new());
    part.apply(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            scans.push(scan.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    for scan in &scans {
        match ChosenFiles::of(scan, None, state).await? {
            Some(table) => tables.push(table),
            None => return Ok(part),
        }
    }
    let is_narrow = tables.iter().all(|table| {
        table
            .files
            .iter()
            .all(|file| file.bucket == table.files[0].bucket)
    });
    let wanted = wanted_buckets(&part, &mut tables.iter());
    let mut buckets = BTreeMap::<u32, BucketWave>::new();
    for (number, table) in tables.iter_mut().enumerate() {
        for file in std::mem::take(&mut table.files)
            .into_iter()
            .filter(|file| wanted.contains(&file.bucket))
        {
            buckets.entry(file.bucket).or_default().push((number, file));
        }
    }
    let threads = state.config().target_partitions();
    let sizes = buckets.values().map(bytes_of);
    let (total, largest) = (sizes.clone().sum::<u64>(), sizes.max().unwrap_or(0));
    if is_narrow || largest > SMALL_BUCKET.max(total / threads as u64) {
        return Ok(part);
    }
    let partitions = deal(buckets.into_values().collect(), threads);
    let exec = BucketwiseExec::new(part.clone(), tables, (partitions, wanted.len()), state).await?;
    scan_in_place_of(
        &part,
        "bucketwise",
        provider_as_source(Arc::new(Planned(Arc::new(exec)))),
    )
}

/// Returns the buckets in which `plan` can produce a row. `tables` yields the tables of its scans,
/// from left to right.
fn wanted_buckets(plan: &LogicalPlan, tables: &mut std::slice::Iter<ChosenFiles>) -> BTreeSet<u32> {
    let mut inputs = Vec::from_iter(
        plan.inputs()
            .into_iter()
            .map(|input| wanted_buckets(input, tables)),
    );
    match (plan, inputs.pop(), inputs.pop()) {
        (LogicalPlan::Join(join), Some(right), Some(left)) => match drops_unmatched(join) {
            [true, true] => &left & &right,
            [false, true] => left,
            [true, false] => right,
            [false, false] => &left | &right,
        },
        (_, Some(only), _) => only,
        _ => tables
            .next()
            .iter()
            .flat_map(|table| &table.files)
            .map(|file| file.bucket)
            .collect(),
    }
}

fn bytes_of(wave: &BucketWave) -> u64 {
    wave.iter().map(|(_, file)| file.bytes).sum()
}

/// Assigns each bucket, largest first, to the thread with the fewest bytes so far. The bucket joins
/// that thread's last wave if there is room, and otherwise starts a new one.
fn deal(mut buckets: Vec<BucketWave>, threads: usize) -> Vec<Vec<BucketWave>> {
    buckets.sort_by_cached_key(|bucket| std::cmp::Reverse(bytes_of(bucket)));
    let mut partitions = vec![(0, Vec::<BucketWave>::new()); threads.min(buckets.len()).max(1)];
    for bucket in buckets {
        if let Some((load, waves)) = partitions.iter_mut().min_by_key(|(load, _)| *load) {
            *load += bytes_of(&bucket);
            let has_room = |wave: &&mut BucketWave| {
                wave.len() < FILES_IN_WAVE && bytes_of(wave) + bytes_of(&bucket) <= BYTES_IN_WAVE
            };
            match waves.last_mut().filter(has_room) {
                Some(wave) => wave.extend(bucket),
                None => waves.push(bucket),
            }
        }
    }
    partitions.into_iter().map(|(_, waves)| waves).collect()
}

/// Builds a scan of `table` that can replace `plan`. The table must have the columns of `plan`, and
/// the scan gives them the qualified names that the nodes above expect.
pub(super) fn scan_in_place_of(
    plan: &LogicalPlan,
    name: &str,
    table: Arc<dyn TableSource>,
) -> Result<LogicalPlan> {
    // A join's columns may share a name, which the builder refuses. So the scan is built with no
    // columns, and is given its schema afterwards.
    let mut new = LogicalPlanBuilder::scan(name, table, Some(Vec::new()))?.build()?;
    if let LogicalPlan::TableScan(scan) = &mut new {
        (scan.projection, scan.projected_schema) = (None, Arc::clone(plan.schema()));
    }
    Ok(new)
}

/// A table whose scan is a physical plan that was made beforehand.
#[derive(Debug)]
struct Planned(Arc<dyn ExecutionPlan>);

#[async_trait]
impl TableProvider for Planned {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::clone(&self.0))
    }
}
