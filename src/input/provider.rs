//! Presents a table of input files to DataFusion. A scan prunes the files by their partition
//! values, and gives the rest to the Parquet or text reader.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectMeta;

use super::text::TextTable;
use crate::scan::{ParquetFiles, PartitionPruner};

#[derive(Debug)]
pub(super) enum Contents {
    Parquet,
    Text(Box<TextTable>),
}

/// A file, with its rows if they are known, or with the reason why it cannot be read.
type Surveyed = (ObjectMeta, crate::error::Result<Option<usize>>);

#[derive(Debug)]
pub(crate) struct InputTable {
    url: ObjectStoreUrl,
    schema: TableSchema,
    /// The partition values, with one row for each file.
    partition_values: RecordBatch,
    files: Vec<Surveyed>,
    contents: Contents,
}

impl InputTable {
    pub(super) fn new(
        url: ObjectStoreUrl,
        file_schema: SchemaRef,
        partition_values: RecordBatch,
        files: Vec<Surveyed>,
        contents: Contents,
    ) -> Self {
        let schema = TableSchema::builder(file_schema)
            .with_table_partition_cols(partition_values.schema().fields().clone())
            .build();
        Self {
            url,
            schema,
            partition_values,
            files,
            contents,
        }
    }

    fn file(&self, at: usize) -> Result<PartitionedFile> {
        let (meta, rows) = self.files[at].clone();
        let values = self.partition_values.columns().iter();
        let values = values.map(|column| ScalarValue::try_from_array(column, at));
        let mut file = PartitionedFile::new_from_meta(meta);
        file.partition_values = values.collect::<Result<_>>()?;
        file.statistics = rows?.map(|rows| {
            let unknown = Statistics::new_unknown(self.schema.table_schema());
            Arc::new(unknown.with_num_rows(Precision::Exact(rows)))
        });
        Ok(file)
    }
}

#[async_trait]
impl TableProvider for InputTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.schema.table_schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let filter = PartitionPruner::new(state, self.partition_values.schema_ref(), filters)?;
        let matching = filter.matching(&self.partition_values)?;
        let wanted = matching.set_indices();
        // A file with no rows had no say in the table's types, and may not fit them.
        let wanted = wanted.filter(|&at| !matches!(self.files[at].1, Ok(Some(0))));
        let files = wanted.map(|at| self.file(at)).collect::<Result<_>>()?;
        let url = self.url.clone();
        match &self.contents {
            Contents::Text(text) => {
                text.plan(state, url, &self.schema, files, projection, limit)
                    .await
            }
            Contents::Parquet => ParquetFiles {
                url,
                file_schema: Arc::clone(self.schema.file_schema()),
                partition_columns: self.schema.table_partition_cols().to_vec(),
                row_number: None,
                files,
                retired: None,
                key: None,
            }
            .plan(state, projection, limit),
        }
    }
}
