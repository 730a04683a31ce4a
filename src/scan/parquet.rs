//! Builds the plan that scans a list of Parquet files.
//!
//! It wraps DataFusion's Parquet source, to add checksums, read-ahead, errors that name the file,
//! and columns that match by name or by field id.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::{ConfigOptions, TableParquetOptions};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource, ParquetSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, PhysicalExpr, PhysicalSortExpr,
};
use datafusion::physical_plan::filter_pushdown::FilterPushdownPropagation;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, SortOrderPushdownResult};
use datafusion_datasource::morsel::Morselizer;
use object_store::ObjectStore;
use object_store::path::Path;

use super::MappedColumn;
use super::adapt::AdapterFactory;
use super::attribute::Attributing;
use super::footer::{Opening, RangesFactory, tail_range};
use super::held::{Decoder, SmallFiles};
use super::read_ahead::SharedQueue;
use super::spread::{cut, plan_scan};
use crate::runtime::Settings;

/// Returns `schema` with its text columns as string views. Views point into the decoded pages,
/// which saves copying every string.
pub(crate) fn with_string_views(schema: &Schema) -> Schema {
    let fields = schema.fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => {
            Arc::new(Field::clone(field).with_data_type(DataType::Utf8View))
        }
        _ => Arc::clone(field),
    });
    Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())
}

/// A list of Parquet files as a table. Its columns are those of `file_schema`, then
/// `partition_columns`, and then `row_number`.
pub(crate) struct ParquetFiles {
    pub(crate) url: ObjectStoreUrl,
    pub(crate) file_schema: SchemaRef,
    pub(crate) partition_columns: Vec<FieldRef>,
    /// A column that numbers the rows of each file from 0.
    pub(crate) row_number: Option<FieldRef>,
    pub(crate) files: Vec<PartitionedFile>,
    /// Where a dataset keeps the files that later commits have replaced.
    pub(crate) retired: Option<Path>,
    /// The column by whose hash a dataset's rows were put into these files.
    pub(crate) key: Option<String>,
}

impl ParquetFiles {
    pub(super) fn table_schema(&self) -> TableSchema {
        TableSchema::builder(Arc::clone(&self.file_schema))
            .with_table_partition_cols(self.partition_columns.clone())
            .with_virtual_columns(Vec::from_iter(self.row_number.clone()))
            .build()
    }

    pub(crate) fn plan(
        self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.plan_mapped(None, state, projection, limit)
    }

    /// Plans the scan. If there is a `mapping`, it identifies the columns in the files, instead of
    /// their names.
    pub(crate) fn plan_mapped(
        self,
        mapping: Option<Arc<Vec<MappedColumn>>>,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = self.table_schema();
        let options = TableParquetOptions {
            global: state.config_options().execution.parquet.clone(),
            ..TableParquetOptions::default()
        };
        let settings = Settings::of(state.config_options());
        let key = self.key.filter(|_| settings.small_file_reader);
        let source = ParquetReader::create(schema, options, self.retired, key, mapping);
        let files = cut(state, self.files);
        let partitions = state.config().target_partitions();
        plan_scan(self.url, source, files, partitions, projection, limit)
    }
}

#[derive(Clone)]
pub(crate) struct ParquetReader {
    inner: Arc<dyn FileSource>,
    batch_size: usize,
    queue: SharedQueue,
    retired: Option<Path>,
    /// The dataset's key, if small files are to be read whole.
    key: Option<String>,
    mapping: Option<Arc<Vec<MappedColumn>>>,
}

/// The settings that another process of a cluster needs to make the same reader.
#[cfg(feature = "cluster")]
#[derive(Debug, serde::Deserialize, serde::Serialize)]
pub(crate) struct ParquetSpec {
    /// Whether the plan counts on the reader to apply its predicate to every row.
    pushdown_filters: bool,
    retired: Option<String>,
    key: Option<String>,
    mapping: Option<Arc<Vec<MappedColumn>>>,
}

#[cfg(feature = "cluster")]
impl ParquetReader {
    pub(crate) fn spec(&self) -> ParquetSpec {
        let options = self.source().map(ParquetSource::table_parquet_options);
        let pushdown_filters = options.is_ok_and(|options| options.global.pushdown_filters);
        ParquetSpec {
            pushdown_filters,
            retired: self.retired.as_ref().map(Path::to_string),
            key: self.key.clone(),
            mapping: self.mapping.clone(),
        }
    }

    pub(crate) fn from_spec(spec: ParquetSpec, table_schema: TableSchema) -> Arc<dyn FileSource> {
        let mut options = TableParquetOptions::default();
        options.global.pushdown_filters = spec.pushdown_filters;
        Self::create(
            table_schema,
            options,
            spec.retired.and_then(|path| Path::parse(path).ok()),
            spec.key,
            spec.mapping,
        )
    }
}

impl ParquetReader {
    fn create(
        schema: TableSchema,
        mut options: TableParquetOptions,
        retired: Option<Path>,
        key: Option<String>,
        mapping: Option<Arc<Vec<MappedColumn>>>,
    ) -> Arc<dyn FileSource> {
        // INT96 timestamps are read as microseconds, which is how `read_footer` reports them.
        options.global.coerce_int96 = Some("us".to_owned());
        let source = ParquetSource::new(schema).with_table_parquet_options(options);
        Arc::new(Self {
            inner: Arc::new(source),
            batch_size: usize::MAX,
            queue: SharedQueue::default(),
            retired,
            key,
            mapping,
        })
    }

    fn wrap(&self, inner: Arc<dyn FileSource>) -> Arc<dyn FileSource> {
        Arc::new(Self {
            inner,
            queue: SharedQueue::default(),
            ..self.clone()
        })
    }

    /// Returns a reader of the same files with another table schema, which can add columns that the
    /// files do not store.
    pub(crate) fn with_schema(&self, schema: TableSchema) -> Result<Arc<dyn FileSource>> {
        let options = self.source()?.table_parquet_options().clone();
        let source = ParquetSource::new(schema).with_table_parquet_options(options);
        Ok(self.wrap(Arc::new(source)))
    }

    fn source(&self) -> Result<&ParquetSource> {
        let source = self.inner.downcast_ref();
        source.ok_or_else(|| internal_datafusion_err!("ParquetSource became another source"))
    }
}

impl FileSource for ParquetReader {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        self.inner.create_file_opener(store, config, partition)
    }

    fn create_morselizer(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Box<dyn Morselizer>> {
        let url = config.object_store_url.clone();
        let read_ahead = self
            .queue
            .join(&store, config, tail_range, self.retired.as_ref());
        let ranges = Arc::new(RangesFactory {
            store: Arc::clone(&store),
            url: url.clone(),
            retired: self.retired.clone(),
            mapping: self.mapping.clone(),
            tail: Arc::default(),
        });
        let source = self.source()?.clone();
        let source = source.with_parquet_file_reader_factory(Arc::clone(&ranges) as _);
        // The settings are built anew, as cloning `config` would copy the list of files for each
        // partition.
        let settings = FileScanConfigBuilder::new(url.clone(), Arc::clone(&self.inner))
            .with_limit(config.limit)
            .with_preserve_order(config.preserve_order)
            .with_expr_adapter(Some(Arc::new(AdapterFactory {
                is_mapped: self.mapping.is_some(),
            })));
        let general = Opening {
            inner: source.create_morselizer(store, &settings.build(), partition)?,
            read_ahead,
            ranges,
        };
        // The decoder of small files applies no filter.
        let filters_rows = source.table_parquet_options().global.pushdown_filters;
        let decoder = match self.key.as_ref().filter(|_| !filters_rows) {
            Some(key) => Decoder::of(&source, key, self.batch_size, partition)?,
            None => None,
        };
        let inner: Box<dyn Morselizer> = match decoder {
            Some(decoder) => Box::new(SmallFiles {
                decoder: Arc::new(decoder),
                general: Arc::new(general),
            }),
            None => Box::new(general),
        };
        Ok(Box::new(Attributing { inner, url }))
    }

    fn table_schema(&self) -> &TableSchema {
        self.inner.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            inner: self.inner.with_batch_size(batch_size),
            batch_size: batch_size.max(1),
            ..self.clone()
        })
    }

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.inner.filter()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        self.inner.projection()
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.inner.metrics()
    }

    fn file_type(&self) -> &str {
        self.inner.file_type()
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.inner.fmt_extra(format, f)
    }

    /// Declines to repartition, because `spread` has already cut the files and assigned them to
    /// partitions.
    fn repartitioned(
        &self,
        _partitions: usize,
        _least_size: usize,
        _ordering: Option<LexOrdering>,
        _config: &FileScanConfig,
    ) -> Result<Option<FileScanConfig>> {
        Ok(None)
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        config: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let mut pushed = self.inner.try_pushdown_filters(filters, config)?;
        pushed.updated_node = pushed.updated_node.map(|inner| self.wrap(inner));
        Ok(pushed)
    }

    fn try_pushdown_sort(
        &self,
        order: &[PhysicalSortExpr],
        properties: &EquivalenceProperties,
    ) -> Result<SortOrderPushdownResult<Arc<dyn FileSource>>> {
        let pushed = self.inner.try_pushdown_sort(order, properties)?;
        Ok(pushed.map(|inner| self.wrap(inner)))
    }

    fn reorder_files(&self, files: Vec<PartitionedFile>) -> Vec<PartitionedFile> {
        self.inner.reorder_files(files)
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let pushed = self.inner.try_pushdown_projection(projection)?;
        Ok(pushed.map(|inner| self.wrap(inner)))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.inner.apply_expressions(visit)
    }
}
