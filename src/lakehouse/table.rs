//! Presents one snapshot of an Iceberg or Delta table to DataFusion.
//!
//! A scan asks the table's format for the files that may match, and reads them as Parquet without
//! their deleted rows.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::UnionExec;
use datafusion::scalar::ScalarValue;
use object_store::ObjectMeta;

use super::columns::TableColumn;
use super::predicate::Predicate;
use crate::error::Result;
use crate::scan::{
    ListedFile, MappedColumn, ParquetFiles, PartitionPruner, SurvivingRows, with_string_views,
};
use crate::store::Location;

/// What a table format knows of the files of a snapshot.
#[async_trait]
pub(super) trait FileIndex: Debug + Send + Sync {
    /// The files that may hold a row that matches.
    async fn files(&self, predicate: Predicate) -> Result<Vec<LakehouseFile>>;
}

pub(super) struct LakehouseFile {
    pub(super) file: ListedFile,
    /// The number of rows in the file, including deleted ones.
    pub(super) rows: Option<u64>,
    /// The positions of the deleted rows, in any order.
    pub(super) deleted: Vec<u64>,
    /// The file's partition values, each with its column's index. The file may lack these columns.
    pub(super) constants: Vec<(usize, ScalarValue)>,
}

/// Describes a file from the size in the table's metadata, with no request to the store. Such files
/// are never changed in place.
pub(super) fn listed(place: Location, size: u64) -> ListedFile {
    let meta = ObjectMeta {
        location: place.path,
        last_modified: chrono::DateTime::UNIX_EPOCH,
        size,
        e_tag: None,
        version: None,
    };
    ListedFile::new(place.store, place.url, meta)
}

#[derive(Debug)]
pub(crate) struct LakehouseTable {
    schema: SchemaRef,
    mapping: Arc<Vec<MappedColumn>>,
    /// The names of the columns from which partition values are made.
    partitioned_by: Vec<String>,
    index: Box<dyn FileIndex>,
}

/// The columns as a query sees them.
pub(super) fn schema_of(columns: &[TableColumn]) -> SchemaRef {
    let fields: Vec<_> = columns.iter().map(|it| it.field.clone()).collect();
    Arc::new(with_string_views(&Schema::new(fields)))
}

impl LakehouseTable {
    pub(super) fn new(
        columns: Vec<TableColumn>,
        partitioned_by: Vec<String>,
        index: impl FileIndex + 'static,
    ) -> Self {
        Self {
            schema: schema_of(&columns),
            mapping: Arc::new(columns.into_iter().map(|it| it.mapped).collect()),
            partitioned_by,
            index: Box::new(index),
        }
    }

    /// Whether a filter on this column lets a scan skip whole partitions.
    pub(crate) fn prunes_by(&self, column: &str) -> bool {
        self.partitioned_by.iter().any(|name| name == column)
    }

    /// Keeps the files whose partition values pass `filters`. Unlike a [`Predicate`], this decides
    /// any expression on those columns, such as `lower(country) = 'de'`.
    fn matching(
        &self,
        state: &dyn Session,
        filters: &[Expr],
        mut files: Vec<LakehouseFile>,
    ) -> Result<Vec<LakehouseFile>> {
        let mut columns = Vec::new();
        for (place, _) in files.first().into_iter().flat_map(|file| &file.constants) {
            let values = files.iter().map(|file| {
                let constant = file.constants.iter().find(|(at, _)| at == place);
                constant.map(|(_, value)| value.clone())
            });
            if let Some(values) = values.collect::<Option<Vec<_>>>() {
                let name = self.schema.field(*place).name();
                columns.push((name, ScalarValue::iter_to_array(values)?, true));
            }
        }
        if !columns.is_empty() {
            let partitions = RecordBatch::try_from_iter_with_nullable(columns)?;
            let filter = PartitionPruner::new(state, partitions.schema_ref(), filters)?;
            let matching = filter.matching(&partitions)?;
            let mut matching = matching.iter();
            files.retain(|_| matching.next() == Some(true));
        }
        Ok(files)
    }

    fn describe(&self, data: LakehouseFile) -> Result<PartitionedFile> {
        let mut file = PartitionedFile::new_from_meta(data.file.meta.clone());
        if !data.deleted.is_empty() {
            let surviving = data
                .rows
                .and_then(|it| SurvivingRows::new(data.deleted, it));
            let unfit = "the table deletes rows past the number that it records for this file";
            (surviving.ok_or_else(|| data.file.fault(unfit))?).attach_to(&mut file);
        }
        let mut statistics = Statistics::new_unknown(&self.schema);
        if let Some(rows) = data.rows {
            statistics.num_rows = Precision::Inexact(rows as usize);
        }
        // DataFusion treats a column whose exact bounds are equal as that constant, and does not
        // look for it in the file. A NULL value needs no bounds, since a missing column reads as
        // NULL.
        for (place, value) in data.constants.into_iter().filter(|it| !it.1.is_null()) {
            let column = &mut statistics.column_statistics[place];
            column.min_value = Precision::Exact(value.clone());
            column.max_value = Precision::Exact(value);
            column.null_count = Precision::Exact(0);
        }
        file.statistics = Some(Arc::new(statistics));
        Ok(file)
    }
}

#[async_trait]
impl TableProvider for LakehouseTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let predicate = Predicate::new(filters, &self.schema);
        let files = self.index.files(predicate).await?;
        // A table's files may lie in several buckets, and a scan reads from one.
        let mut by_store = BTreeMap::<ObjectStoreUrl, Vec<_>>::new();
        for file in self.matching(state, filters, files)? {
            let files = by_store.entry(file.file.url.clone()).or_default();
            files.push(self.describe(file)?);
        }
        if by_store.is_empty() {
            by_store.insert(ObjectStoreUrl::local_filesystem(), Vec::new());
        }
        let scans = by_store.into_iter().map(|(url, files)| {
            let files = ParquetFiles {
                url,
                file_schema: self.schema(),
                partition_columns: Vec::new(),
                row_number: None,
                files,
                retired: None,
                key: None,
            };
            files.plan_mapped(Some(Arc::clone(&self.mapping)), state, projection, limit)
        });
        UnionExec::try_new(scans.collect::<Result<_, _>>()?)
    }
}
