//! A table that reads a chosen list of a dataset's files.
//!
//! It replaces the dataset's own table in a logical plan, so that a scan reads only the buckets
//! that a join can match, or only those of one wave (a few buckets that are run together).

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::dataset::{DataFile, Hashing, Scanner, Snapshot};
use crate::input::WithPath;
use crate::runtime::Settings;

/// Files are read into memory all at once only if they stay within these sizes, on disk and
/// decoded.
const HELD_BYTES: u64 = 8 << 20;
const DECODED_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(super) struct ChosenFiles {
    pub(super) hash: Hashing,
    pub(super) scanner: Arc<Scanner>,
    pub(super) files: Vec<DataFile>,
    /// Whether planning a scan may read the files, which is quicker for small ones than scanning
    /// them.
    pub(super) is_eager: bool,
}

/// Returns the table that `scan` reads, without the column `"$path"` that a statement may have
/// added.
fn table_of(scan: &TableScan) -> Result<Arc<dyn TableProvider>> {
    let table = source_as_provider(&scan.source)?;
    let inner = table
        .downcast_ref::<WithPath>()
        .map(|outer| Arc::clone(&outer.table));
    Ok(inner.unwrap_or(table))
}

/// Returns the hashing and the row count of the table that `scan` reads, if that is a dataset with
/// buckets and the scan has no limit.
pub(super) fn hashing_of(scan: &TableScan) -> Option<(Hashing, u64)> {
    let table = table_of(scan).ok().filter(|_| scan.fetch.is_none())?;
    if let Some(chosen) = table.downcast_ref::<ChosenFiles>() {
        return Some((
            chosen.hash.clone(),
            chosen.files.iter().map(|file| file.rows).sum(),
        ));
    }
    let snapshot = table.downcast_ref::<Snapshot>()?;
    Some((
        snapshot.definition.layout.hash.clone()?,
        snapshot.entry.rows(),
    ))
}

impl ChosenFiles {
    /// Lists the files that `scan` would read in `buckets`, where None stands for every bucket.
    /// Returns None if the table is not a dataset with buckets.
    pub(super) async fn of(
        scan: &TableScan,
        buckets: Option<&BTreeSet<u32>>,
        state: &dyn Session,
    ) -> Result<Option<Self>> {
        let table = table_of(scan)?;
        if let Some(chosen) = table.downcast_ref::<Self>() {
            let mut chosen = chosen.clone();
            chosen
                .files
                .retain(|file| buckets.is_none_or(|buckets| buckets.contains(&file.bucket)));
            return Ok(Some(chosen));
        }
        let (Some(snapshot), Some((hash, _))) =
            (table.downcast_ref::<Snapshot>(), hashing_of(scan))
        else {
            return Ok(None);
        };
        let filters = unnormalize_cols(scan.filters.iter().cloned());
        let files = snapshot.files_matching(state, &filters, buckets).await?;
        let scanner = Arc::clone(&snapshot.scanner);
        Ok(Some(Self {
            hash,
            scanner,
            files,
            is_eager: false,
        }))
    }

    pub(super) fn in_place_of(self, scan: &TableScan) -> LogicalPlan {
        let old = source_as_provider(&scan.source).ok();
        let with_path = old.as_ref().and_then(|it| it.downcast_ref::<WithPath>());
        let table: Arc<dyn TableProvider> = match with_path {
            // Rows that are already in memory no longer say which file they came from.
            Some(with_path) => Arc::new(with_path.over(Arc::new(Self {
                is_eager: false,
                ..self
            }))),
            None => Arc::new(self),
        };
        let mut scan = scan.clone();
        scan.source = provider_as_source(table);
        LogicalPlan::TableScan(scan)
    }

    /// Reads the files into an in-memory plan. Returns None if they are too large, or if only a
    /// full scan can read them, as when a column needs a cast.
    async fn read_now(
        &self,
        state: &dyn Session,
        columns: &[usize],
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        if columns.is_empty() || self.files.iter().map(|file| file.bytes).sum::<u64>() > HELD_BYTES
        {
            return Ok(None);
        }
        let scan = self.scanner.scan_of(&self.files, None)?;
        let store = state.runtime_env().object_store(&scan.url)?;
        let Some(held) = scan.hold(&store).await? else {
            return Ok(None);
        };
        let (mut batches, mut room) = (Vec::new(), DECODED_BYTES);
        for mut file in held {
            match file.batches(columns, &mut room)? {
                Some(read) => batches.extend(read),
                None => return Ok(None),
            }
        }
        let schema = Arc::new(self.schema().project(columns)?);
        Ok(Some(MemorySourceConfig::try_new_exec(
            &[batches],
            schema,
            None,
        )?))
    }
}

#[async_trait]
impl TableProvider for ChosenFiles {
    fn schema(&self) -> SchemaRef {
        self.scanner.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = Vec::from_iter(0..self.schema().fields().len());
        if self.is_eager
            && Settings::of(state.config_options()).small_file_reader
            && let Some(rows) = self.read_now(state, projection.unwrap_or(&all)).await?
        {
            return Ok(rows);
        }
        self.scanner
            .scan_of(&self.files, None)?
            .plan(state, projection, limit)
    }
}
