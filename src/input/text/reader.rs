//! Scans text files as a DataFusion `FileSource`. For each file, a blocking thread cuts blocks and
//! spawns a task to parse each one. The results are taken in order, so rows and errors keep the
//! order of the file.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::{ProjectionExprs, Projector};
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_expr_adapter::replace_columns_with_literals;
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use datafusion::physical_plan::apply_expression_roots;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use tokio::sync::{OnceCell, mpsc};

use super::block::TextBlock;
use super::blocks::{Beginning, Blocks};
use super::bytes::{self, ByteStream};
use super::log_rows::pattern;
use super::parse::{MappedLayout, ParsedBlock, Parser, TextSpec};
use super::tokens::count_line_ends;
use crate::error::Error;
use crate::input::Rejects;
use crate::input::format::InputFormat;
use crate::input::rejects::Reject;
use crate::scan::{ListedFile, Prefetch, ReadAhead, SharedQueue};

/// The name of the metric that counts the rows which were skipped for having nothing in them.
pub(crate) const EMPTY_ROWS: &str = "empty_rows";

const MOST_REQUESTS: usize = 16;

#[derive(Clone)]
pub(crate) struct TextReader {
    spec: Arc<TextSpec>,
    schema: TableSchema,
    projection: ProjectionExprs,
    rejecting: Option<Rejecting>,
    batch_size: usize,
    metrics: ExecutionPlanMetricsSet,
    queue: SharedQueue,
}

#[derive(Clone)]
pub(super) struct Rejecting {
    pub(super) rejects: Arc<Rejects>,
    pub(super) rules: u64,
    /// These columns are converted even if unused, so that every scan rejects the same rows.
    pub(super) checked: Arc<[usize]>,
}

#[cfg(feature = "cluster")]
impl TextReader {
    pub(crate) fn spec(&self) -> TextSpec {
        TextSpec::clone(&self.spec)
    }

    pub(crate) fn from_spec(spec: TextSpec, table_schema: TableSchema) -> Arc<dyn FileSource> {
        // A task has one core, whatever the plan counted on.
        let spec = TextSpec {
            blocks_ahead: 2,
            ..spec
        };
        Arc::new(Self::new(spec, table_schema, None))
    }
}

impl TextReader {
    pub(super) fn new(spec: TextSpec, schema: TableSchema, rejecting: Option<Rejecting>) -> Self {
        let all: Vec<_> = (0..schema.table_schema().fields().len()).collect();
        Self {
            spec: Arc::new(spec),
            projection: ProjectionExprs::from_indices(&all, schema.table_schema()),
            schema,
            rejecting,
            batch_size: usize::MAX,
            metrics: ExecutionPlanMetricsSet::new(),
            queue: SharedQueue::default(),
        }
    }

    /// A reader of the same files, with other columns beside theirs.
    pub(in crate::input) fn with_schema(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        let spec = TextSpec::clone(&self.spec);
        Arc::new(Self::new(spec, schema, self.rejecting.clone()))
    }
}

impl FileSource for TextReader {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let file_schema = Arc::clone(self.schema.file_schema());
        let mut columns = BTreeSet::from_iter(self.projection.column_indices());
        columns.retain(|&column| column < file_schema.fields().len());
        columns.extend(self.rejecting.iter().flat_map(|it| it.checked.iter()));
        let columns = Vec::from_iter(columns);
        let parser = Arc::new(Parser {
            spec: Arc::clone(&self.spec),
            names: file_schema
                .fields()
                .iter()
                .map(|field| field.name())
                .collect(),
            log: match self.spec.format {
                InputFormat::Log(kind) => Some(pattern(kind, &self.spec.options)?),
                _ => None,
            },
            schema: Arc::new(file_schema.project(&columns)?),
            file_schema,
            columns,
            batch_size: self.batch_size,
            stops_at_fault: self.rejecting.is_none(),
        });
        Ok(Arc::new(Opener {
            output: config.projected_schema()?,
            url: config.object_store_url.clone(),
            reader: self.clone(),
            empty_rows: MetricBuilder::new(&self.metrics).counter(EMPTY_ROWS, partition),
            read_ahead: self.queue.join(&store, config, bytes::first_range, None),
            store,
            parser,
        }))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            batch_size: batch_size.max(1),
            ..self.clone()
        })
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(Some(Arc::new(Self {
            projection: self.projection.try_merge(projection)?,
            ..self.clone()
        })))
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        match self.spec.format {
            InputFormat::Log(kind) => kind.name(),
            InputFormat::Json => "jsonl",
            _ => "csv",
        }
    }

    /// A file is shared among threads block by block, as only the start of a row can begin a range.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.projection.iter().map(|column| &column.expr), visit)
    }
}

struct Opener {
    reader: TextReader,
    empty_rows: Count,
    read_ahead: ReadAhead,
    store: Arc<dyn ObjectStore>,
    url: ObjectStoreUrl,
    parser: Arc<Parser>,
    output: SchemaRef,
}

impl FileOpener for Opener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let keys = self
            .reader
            .schema
            .table_partition_cols()
            .iter()
            .map(|key| key.name().as_str());
        let partition_values: HashMap<_, _> = keys.zip(&file.partition_values).collect();
        let projection = self.reader.projection.clone().try_map_exprs(|expr| {
            let expr = replace_columns_with_literals(expr, &partition_values)?;
            reassign_expr_columns(expr, &self.parser.schema)
        })?;
        let projection = rewrite_input_file_name_in_projection(projection, file.path().as_ref())?;
        let early = self.read_ahead.open(&file);
        let (start, end) = file.range();
        let scan = Arc::new(FileScan {
            range: start..end,
            lines_before: OnceCell::new(),
            projector: projection.make_projector(&self.parser.schema)?,
            file: ListedFile::new(Arc::clone(&self.store), self.url.clone(), file.object_meta),
            parser: Arc::clone(&self.parser),
            output: Arc::clone(&self.output),
            rejecting: self.reader.rejecting.clone(),
            empty_rows: self.empty_rows.clone(),
        });
        Ok(scan.batches(early).boxed())
    }
}

struct FileScan {
    file: ListedFile,
    /// The stored bytes whose rows are read. Except on a cluster, that is all of them.
    range: Range<u64>,
    /// Counting the lines before the range reads them, so it waits for the first bad row.
    lines_before: OnceCell<u64>,
    parser: Arc<Parser>,
    projector: Projector,
    output: SchemaRef,
    rejecting: Option<Rejecting>,
    empty_rows: Count,
}

/// A task that parses one block. It returns the block too if that has bad rows to quote.
type Parsing = SpawnedTask<Result<(ParsedBlock, Option<TextBlock>)>>;

impl FileScan {
    async fn batches(
        self: Arc<Self>,
        early: Option<Prefetch>,
    ) -> Result<stream::BoxStream<'static, Result<RecordBatch>>> {
        let ahead = self.parser.spec.blocks_ahead.max(1);
        let stored = bytes::stored(&self.file, early, ahead.min(MOST_REQUESTS)).await?;
        let (sender, receiver) = mpsc::channel(ahead);
        let scan = Arc::clone(&self);
        let cutter = SpawnedTask::spawn_blocking(move || scan.cut(stored, &sender));
        let blocks = stream::try_unfold(
            (self, receiver, cutter),
            |(scan, mut receiver, cutter)| async {
                let Some(parsing) = receiver.recv().await else {
                    cutter.await.map_err(Error::from)??;
                    return Ok::<_, DataFusionError>(None);
                };
                let (parsed, block) = parsing.await.map_err(Error::from)??;
                if let Some(block) = block {
                    let lines = scan
                        .lines_before
                        .get_or_try_init(|| scan.count_lines_before());
                    scan.report(&parsed, &block, *lines.await?)?;
                }
                let batches = stream::iter(parsed.batches).map(Ok::<_, DataFusionError>);
                Ok(Some((batches, (scan, receiver, cutter))))
            },
        );
        Ok(blocks.try_flatten().boxed())
    }

    /// Runs until the file ends, or until nobody wants its rows.
    fn cut(self: Arc<Self>, stored: ByteStream, sender: &mpsc::Sender<Parsing>) -> Result<()> {
        let spec = &self.parser.spec;
        let stored = Box::new(stored.take(self.range.end));
        let mut blocks = Blocks::open(&self.file, stored, &spec.options)?;
        let mapped = match blocks.begin(spec.format, &spec.options)? {
            Beginning::Empty => return Ok(()),
            Beginning::Delimited(layout) => Some(Arc::new(self.parser.map(*layout))),
            Beginning::Headerless => None,
        };
        blocks.reaches_end = self.range.end == self.file.meta.size;
        if self.range.start > 0 {
            let requests = spec.blocks_ahead.clamp(1, MOST_REQUESTS);
            blocks.skip_to(bytes::within(&self.file, self.range.clone(), requests));
        }
        while let Some(block) = blocks.next(spec.block_bytes)? {
            let (scan, mapped) = (Arc::clone(&self), mapped.clone());
            let parsing = SpawnedTask::spawn(async move { scan.parse(block, mapped.as_deref()) });
            if sender.blocking_send(parsing).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn parse(
        &self,
        block: TextBlock,
        mapped: Option<&MappedLayout>,
    ) -> Result<(ParsedBlock, Option<TextBlock>)> {
        let parsed = self.parser.parse(&block, mapped);
        let mut parsed = parsed.map_err(|error| self.file.fault(error))?;
        self.empty_rows.add(parsed.empty_rows);
        for batch in &mut parsed.batches {
            let (_, columns, rows) = self.projector.project_batch(batch)?.into_parts();
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            *batch =
                RecordBatch::try_new_with_options(Arc::clone(&self.output), columns, &options)?;
        }
        let block = (!parsed.faults.is_empty()).then_some(block);
        Ok((parsed, block))
    }

    async fn count_lines_before(&self) -> Result<u64> {
        const STEP: u64 = 8 << 20;
        let (mut lines, mut after_return) = (0, false);
        for start in (0..self.range.start).step_by(STEP as usize) {
            let end = self.range.start.min(start + STEP);
            let bytes = self.file.read(start..end).await?;
            lines += count_line_ends(&bytes) - u64::from(after_return && bytes.starts_with(b"\n"));
            after_return = bytes.ends_with(b"\r");
        }
        Ok(lines)
    }

    fn report(
        &self,
        parsed: &ParsedBlock,
        block: &TextBlock,
        lines_before: u64,
    ) -> Result<(), Error> {
        let (file, mut counted) = (self.file.to_string(), 0);
        let mut line = lines_before + block.first_line;
        for fault in &parsed.faults {
            line += count_line_ends(&block.bytes[counted..fault.span.start]);
            counted = fault.span.start;
            let Some(Rejecting { rejects, rules, .. }) = &self.rejecting else {
                return Err(fault.error(&self.file, line));
            };
            let reject = Reject {
                file: &file,
                line,
                offset: block.offset + fault.span.start as u64,
                error: &fault.why,
                text: &String::from_utf8_lossy(&block.bytes[fault.span.clone()]),
            };
            rejects.add(&reject, *rules)?;
        }
        Ok(())
    }
}
