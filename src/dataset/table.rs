//! One commit of a dataset as a table that opens only the files a query can match.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::scalar::ScalarValue;
use object_store::ObjectMeta;

use super::entry::{Definition, Entry};
use super::listing::DataFile;
use super::log::{Dataset, Head};
use super::prune::Pruner;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::scan::{ParquetFiles, matching_rows, with_string_views};

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub(crate) dataset: Dataset,
    pub(crate) entry: Entry,
    pub(crate) definition: Definition,
    file_schema: SchemaRef,
    directory_fields: Vec<FieldRef>,
}

impl Dataset {
    /// What a reader sees; None if the directory has no log.
    pub(crate) async fn snapshot(&self, monitor: &Monitor) -> Result<Option<Snapshot>> {
        let head = self.head().await?;
        if head.newest == 0 {
            return Ok(None);
        }
        let entry = self.published(head, monitor).await?;
        self.snapshot_at(entry.ok_or_else(|| self.absent())?)
            .map(Some)
    }

    pub(crate) async fn existing(&self, monitor: &Monitor) -> Result<Snapshot> {
        self.snapshot(monitor).await?.ok_or_else(|| self.absent())
    }

    /// The newest entry that is marked done.
    pub(crate) async fn published(&self, head: Head, monitor: &Monitor) -> Result<Option<Entry>> {
        if head.done < head.newest {
            monitor.warn(format!(
                "{self}: commit {} is not published, and its rows are not read; if no writer is \
                 running, `urlake repair {self}` finishes it",
                self.entry(head.newest).await?.number
            ));
        }
        match head.done {
            0 => Ok(None),
            done => self.entry(done).await.map(Some),
        }
    }

    pub(crate) fn snapshot_at(&self, entry: Entry) -> Result<Snapshot> {
        let definition = entry.definition.clone().ok_or_else(|| self.absent())?;
        let Definition { schema, layout, .. } = &definition;
        Ok(Snapshot {
            dataset: self.clone(),
            file_schema: Arc::new(with_string_views(&layout.file_schema(schema))),
            directory_fields: layout.directory_fields(schema)?,
            entry,
            definition,
        })
    }

    pub(crate) fn absent(&self) -> Error {
        Error::failed(format!(
            "{self} is not a urlake dataset: no run has published one there"
        ))
    }
}

impl Snapshot {
    pub(crate) async fn files(&self) -> Result<Vec<DataFile>> {
        self.dataset.files(&self.entry).await
    }

    /// Whether `error` is about one of this dataset's files.
    pub(crate) fn is_named_in(&self, error: &Error) -> bool {
        let message = error.to_string();
        message.starts_with(&format!("{}/", self.dataset)) && message.contains(".parquet: ")
    }

    /// Adds to a failed read of one of this dataset's files why it may have failed.
    pub(crate) async fn explain(&self, error: Error) -> Error {
        let dataset = &self.dataset;
        if !self.is_named_in(&error) {
            error
        } else if dataset
            .head()
            .await
            .is_ok_and(|head| head.newest > self.entry.number)
        {
            error.reworded(|why| format!("{why}. Another writer changed {dataset} while it was being read; run the job again"))
        } else {
            error.reworded(|why| {
                format!(
                    "{why}. `urlake verify {dataset}` checks every file, and `urlake repair \
                 {dataset} --forget-missing` gives up those that are gone"
                )
            })
        }
    }

    /// Whether a filter on this column can spare files.
    pub(crate) fn prunes_by(&self, column: &str) -> bool {
        let mut directories = self.directory_fields.iter().map(|field| field.name());
        let key = self.definition.layout.hash.as_ref();
        directories.any(|name| name == column) || key.is_some_and(|key| key.column == column)
    }

    async fn candidates(&self, filters: &[Expr]) -> Result<Vec<DataFile>> {
        let Some(hash) = &self.definition.layout.hash else {
            return self.files().await;
        };
        let key = self.definition.schema.field(&hash.column)?;
        let integer_key = key.data_type().is_integer();
        match (Pruner { hash, integer_key }).all_of(filters) {
            Some(buckets) => self.dataset.files_in(&self.entry, &buckets).await,
            None => self.files().await,
        }
    }

    /// The directory columns, with one row a file.
    fn directories(&self, files: &[DataFile]) -> Result<RecordBatch> {
        let Definition { schema, layout, .. } = &self.definition;
        let mut distinct = Vec::new();
        let mut seen = foldhash::HashMap::default();
        let positions = UInt32Array::from_iter_values(files.iter().map(|file| {
            *seen.entry(&*file.values).or_insert_with(|| {
                distinct.push(&*file.values);
                distinct.len() as u32 - 1
            })
        }));
        let mut columns: Vec<ArrayRef> = Vec::new();
        for values in layout.values(schema, &distinct)? {
            columns.push(take(&values, &positions, None)?);
        }
        if layout.hash.is_some() {
            let buckets = files.iter().map(|file| i64::from(file.bucket));
            columns.push(Arc::new(Int64Array::from_iter_values(buckets)));
        }
        let schema = Arc::new(Schema::new(self.directory_fields.clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(files.len()));
        Ok(RecordBatch::try_new_with_options(
            schema, columns, &options,
        )?)
    }

    /// Those of `files` that `filters` can match, ready to be scanned.
    pub(crate) fn matching(
        &self,
        state: &dyn Session,
        files: &[DataFile],
        filters: &[Expr],
    ) -> Result<ParquetFiles> {
        let directories = self.directories(files)?;
        let matches = matching_rows(state, &directories, filters)?;
        let describe = |index: usize| {
            let file = &files[index];
            let place = self
                .dataset
                .root
                .join(&file.path(&self.definition.layout))?;
            let values = directories.columns().iter();
            let values = values.map(|column| ScalarValue::try_from_array(column, index));
            let described = PartitionedFile::new_from_meta(ObjectMeta {
                location: place.path,
                last_modified: chrono::DateTime::UNIX_EPOCH,
                size: file.bytes,
                e_tag: None,
                version: None,
            });
            Ok(described.with_partition_values(values.collect::<Result<_, _>>()?))
        };
        Ok(ParquetFiles {
            url: self.dataset.root.url.clone(),
            file_schema: Arc::clone(&self.file_schema),
            directory_columns: self.directory_fields.clone(),
            files: (matches.values().set_indices().map(describe)).collect::<Result<_>>()?,
        })
    }
}

#[async_trait]
impl TableProvider for Snapshot {
    fn schema(&self) -> SchemaRef {
        let fields = self
            .file_schema
            .fields()
            .iter()
            .chain(&self.directory_fields);
        Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>()))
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
        let files = self.candidates(filters).await?;
        let files = self.matching(state, &files, filters)?;
        files.plan(state, projection, limit)
    }
}
