//! Matches the columns of a Parquet file to those of its table, by name and exact type.

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use datafusion::datasource::table_schema::TableSchema;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::FileMetaData;

use crate::scan::with_string_views;

/// Where a file's values for one of the table's columns come from.
#[derive(Clone, Copy, Debug)]
pub(super) enum ColumnSource {
    /// The column is stored in the file, at this index.
    Stored(usize),
    /// The column has one value for the whole file, at this index among its constants: a partition
    /// value, or the file's number.
    Constant(usize),
    /// The column was added after the file was written.
    Missing,
    RowNumber,
}

/// How the columns of all files with one schema make up the table's.
#[derive(Debug)]
pub(super) struct FileColumns {
    /// The footer of the first such file.
    described_by: FileMetaData,
    pub(super) fields: Fields,
    pub(super) table: SchemaRef,
    pub(super) sources: Vec<ColumnSource>,
}

impl FileColumns {
    pub(super) fn new(file: &FileMetaData, table: &TableSchema) -> Option<Self> {
        let own = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()).ok()?;
        let (fields, in_files) = (with_string_views(&own).fields, table.file_schema().fields());
        let mut sources = vec![ColumnSource::Missing; in_files.len()];
        for (number, field) in fields.iter().enumerate() {
            let (at, wanted) = in_files.find(field.name())?;
            (wanted.data_type() == field.data_type()).then_some(())?;
            sources[at] = ColumnSource::Stored(number);
        }
        sources.extend((0..table.table_partition_cols().len()).map(ColumnSource::Constant));
        let table = Arc::clone(table.table_schema());
        sources.resize(table.fields().len(), ColumnSource::RowNumber);
        Some(Self {
            described_by: file.clone(),
            fields,
            table,
            sources,
        })
    }

    pub(super) fn are_those_of(&self, file: &FileMetaData) -> bool {
        self.described_by.schema() == file.schema()
            && self.described_by.key_value_metadata() == file.key_value_metadata()
    }
}
