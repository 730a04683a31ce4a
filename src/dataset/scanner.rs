//! Turns a list of a dataset's files into a scan that has the dataset's columns.
//!
//! It can add two hidden columns that say where each row is stored: the number of its file, and its
//! place in that file. So a query finds the rows to change once, and a rewrite goes by position.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::scalar::ScalarValue;
use object_store::ObjectMeta;
use parquet::arrow::RowNumber;

use super::entry::DatasetDefinition;
use super::listing::DataFile;
use super::log::Dataset;
use crate::error::Result;
use crate::iceberg::columns::without_ids;
use crate::runtime::lock;
use crate::scan::{ParquetFiles, with_string_views};
use crate::store::Location;

pub(crate) const FILE_COLUMN: &str = "$urlake_file";
pub(crate) const ROW_COLUMN: &str = "$urlake_row";

#[derive(Debug)]
pub(crate) struct Scanner {
    dataset: Dataset,
    definition: DatasetDefinition,
    file_schema: SchemaRef,
    /// The partition columns. Each has one value in a file, so a filter on them can skip files.
    pub(super) partition_fields: Vec<FieldRef>,
    /// The partition columns that are not stored in the files.
    directory_fields: Vec<FieldRef>,
    /// The numbers of the scanned files, present only if scans have the hidden columns.
    numbers: Option<Mutex<FileNumbers>>,
}

/// Gives each file a number when it is first scanned.
#[derive(Debug, Default)]
struct FileNumbers {
    files: Vec<DataFile>,
    numbers: HashMap<Box<str>, u32>,
}

impl FileNumbers {
    fn of(&mut self, file: DataFile) -> u32 {
        *self.numbers.entry(file.name.clone()).or_insert_with(|| {
            self.files.push(file);
            self.files.len() as u32 - 1
        })
    }
}

fn position_fields() -> [FieldRef; 2] {
    let row = Field::new(ROW_COLUMN, DataType::Int64, false).with_extension_type(RowNumber);
    [Field::new(FILE_COLUMN, DataType::UInt32, false), row].map(Arc::new)
}

impl Scanner {
    pub(crate) fn new(dataset: &Dataset, definition: &DatasetDefinition) -> Result<Self> {
        let DatasetDefinition { schema, layout, .. } = definition;
        let as_read = |schema: &Schema| with_string_views(&without_ids(schema));
        let directory_fields = layout.directory_fields(schema)?;
        let partition_fields = match layout.is_iceberg() {
            true => as_read(&Schema::new(layout.partition_columns(schema)?))
                .fields()
                .to_vec(),
            false => directory_fields.clone(),
        };
        Ok(Self {
            dataset: dataset.clone(),
            definition: definition.clone(),
            file_schema: Arc::new(as_read(&layout.file_schema(schema))),
            partition_fields,
            directory_fields,
            numbers: None,
        })
    }

    /// Makes a scanner that adds the hidden columns [`FILE_COLUMN`] and [`ROW_COLUMN`].
    pub(crate) fn with_positions(
        dataset: &Dataset,
        definition: &DatasetDefinition,
    ) -> Result<Self> {
        let numbers = Some(Mutex::default());
        Ok(Self {
            numbers,
            ..Self::new(dataset, definition)?
        })
    }

    /// The file that a value of [`FILE_COLUMN`] stands for.
    pub(crate) fn file(&self, number: u32) -> Option<DataFile> {
        lock(self.numbers.as_ref()?)
            .files
            .get(number as usize)
            .cloned()
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        let fields = self
            .file_schema
            .fields()
            .iter()
            .chain(&self.directory_fields);
        let positions = self.numbers.iter().flat_map(|_| position_fields());
        Arc::new(Schema::new(
            fields.cloned().chain(positions).collect::<Vec<_>>(),
        ))
    }

    /// Returns the partition values of `files`, with one row for each file.
    pub(super) fn directories(&self, files: &[DataFile]) -> Result<RecordBatch> {
        let DatasetDefinition { schema, layout, .. } = &self.definition;
        let mut distinct = Vec::new();
        let mut seen = foldhash::HashMap::default();
        let positions = UInt32Array::from_iter_values(files.iter().map(|file| {
            *seen.entry(&*file.values).or_insert_with(|| {
                distinct.push(&*file.values);
                distinct.len() as u32 - 1
            })
        }));
        let mut columns: Vec<ArrayRef> = Vec::new();
        for (values, field) in layout
            .values(schema, &distinct)?
            .iter()
            .zip(&self.partition_fields)
        {
            columns.push(take(&cast(values, field.data_type())?, &positions, None)?);
        }
        if layout.hash.is_some() && !layout.is_iceberg() {
            let buckets = files.iter().map(|file| i64::from(file.bucket));
            columns.push(Arc::new(Int64Array::from_iter_values(buckets)));
        }
        let schema = Arc::new(Schema::new(self.partition_fields.clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(files.len()));
        Ok(RecordBatch::try_new_with_options(
            schema, columns, &options,
        )?)
    }

    /// Describes a scan of the committed files `stored`, and of any `staged` files in the given
    /// directory.
    pub(crate) fn scan_of(
        &self,
        stored: &[DataFile],
        staged: Option<(&Location, &[DataFile])>,
    ) -> Result<ParquetFiles> {
        let (root, layout) = (&self.dataset.root, &self.definition.layout);
        let mut places: Vec<_> = stored
            .iter()
            .map(|file| root.join(&file.path(layout)))
            .collect();
        let mut files = stored.to_vec();
        if let Some((directory, staged)) = staged {
            places.extend(staged.iter().map(|file| directory.join(&file.name)));
            files.extend_from_slice(staged);
        }
        let directories = self.directories(&files)?;
        let describe = |(index, place): (usize, Result<Location>)| {
            let values = directories
                .columns()
                .iter()
                .take(self.directory_fields.len());
            let values = values.map(|column| ScalarValue::try_from_array(column, index));
            let described = PartitionedFile::new_from_meta(ObjectMeta {
                location: place?.path,
                last_modified: chrono::DateTime::UNIX_EPOCH,
                size: files[index].bytes,
                e_tag: None,
                version: None,
            });
            Ok(described.with_partition_values(values.collect::<Result<_, _>>()?))
        };
        let mut scan = ParquetFiles {
            url: staged.map_or(root, |(directory, _)| directory).url.clone(),
            file_schema: Arc::clone(&self.file_schema),
            partition_columns: self.directory_fields.clone(),
            row_number: None,
            files: places
                .into_iter()
                .enumerate()
                .map(describe)
                .collect::<Result<_>>()?,
            retired: Some(self.dataset.retired()?.path).filter(|_| !layout.is_iceberg()),
            key: layout.hash.as_ref().map(|hash| hash.column.clone()),
        };
        if let Some(numbers) = &self.numbers {
            let [file, row] = position_fields();
            scan.partition_columns.push(file);
            scan.row_number = Some(row);
            let mut numbers = lock(numbers);
            for (scanned, file) in scan.files.iter_mut().zip(files) {
                scanned
                    .partition_values
                    .push(ScalarValue::UInt32(Some(numbers.of(file))));
            }
        }
        Ok(scan)
    }
}
