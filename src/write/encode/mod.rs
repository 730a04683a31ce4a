//! Encodes columns as Parquet row groups. A row group is encoded without its file, so any thread
//! can do it, and the file is put together afterwards.
//!
//! Text and integers have our own encoder: `values`, `texts` and `integers` gather them, and
//! `chunk` encodes them with `bits`. Other types go to the `parquet` crate through `library`. In
//! both cases `pages` adds checksums, after `compress` has compressed each page.

mod bits;
mod chunk;
mod compress;
mod integers;
mod library;
mod pages;
#[cfg(test)]
mod tests;
mod texts;
mod values;

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, TypePtr};

pub(super) use integers::{Integers, integer_parts};
use library::LibraryEncoder;
use pages::Chunk;
pub(super) use texts::Texts;
use values::{NonNullValues, Present};

use crate::dataset::{Compression, DatasetDefinition};
use crate::error::{Error, Result};
use crate::iceberg::columns::{with_nested_ids, without_ids};
use crate::memory::Views;
use crate::runtime::Settings;
use crate::scan::annotations;
use crate::scan::checksums::ChecksumWriter;

/// The most rows in a row group. They are few enough that a lookup in a large file skips most of
/// it.
pub(super) const ROWS_IN_GROUP: usize = 128 << 10;

/// A lookup in a sorted file reads whole pages, so they are small. Much smaller ones would compress
/// worse.
const ROWS_IN_SORTED_PAGE: usize = 8192;

thread_local! {
    static PAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// How the writer handles a stored type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnKind {
    Bytes,
    /// A signed integer, date or timestamp that is this many bytes wide.
    Integer(usize),
    /// Any other type, which the `parquet` crate encodes.
    Other,
}

impl ColumnKind {
    pub(super) fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Utf8 | DataType::Binary => Self::Bytes,
            DataType::Int32 | DataType::Date32 => Self::Integer(4),
            DataType::Int64 | DataType::Timestamp(..) => Self::Integer(8),
            _ => Self::Other,
        }
    }

    /// The type of the arrays that [`conform`] gives for a stored column.
    pub(super) fn working_type(field: &FieldRef) -> DataType {
        match Self::of(field.data_type()) {
            Self::Bytes => DataType::BinaryView,
            _ => field.data_type().clone(),
        }
    }
}

/// Returns the column of `batch` that is stored as `field`, cast to the type that the writer works
/// with.
pub(super) fn conform(batch: &RecordBatch, field: &FieldRef) -> Result<ArrayRef> {
    let data_type = ColumnKind::working_type(field);
    cast_column(batch, field.name(), &data_type)
}

pub(super) fn cast_column(batch: &RecordBatch, name: &str, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let column = batch.column(batch.schema_ref().index_of(name)?);
    cast_with_options(column, to, &strict).map_err(|error| {
        Error::failed(format!("the column {name} cannot be stored: {error}")).caused_by(error)
    })
}

/// One column of a row group, of the variant that its [`ColumnKind`] names.
pub(super) enum ColumnValues {
    Bytes(Texts),
    Integers(Integers),
    Other(Vec<ArrayRef>),
}

impl ColumnValues {
    pub(super) fn into_arrays(self, data_type: &DataType) -> Result<Vec<ArrayRef>> {
        let array = match self {
            Self::Bytes(values) => values.into_array(),
            Self::Integers(values) => values.into_array(data_type.primitive_width().unwrap_or(8)),
            Self::Other(arrays) => return Ok(arrays),
        };
        Ok(vec![cast(&array, data_type)?])
    }

    pub(super) fn of_arrays(kind: ColumnKind, arrays: &[&ArrayRef]) -> Self {
        let rows = arrays.iter().map(|array| array.len()).sum();
        match kind {
            ColumnKind::Bytes => {
                let arrays = || arrays.iter().map(|array| array.as_binary_view());
                let bytes = arrays().map(|array| array.total_bytes_len()).sum();
                let mut values = Texts::with_capacity(rows, bytes);
                for array in arrays() {
                    let views = Views::new(array);
                    (0..array.len()).for_each(|row| values.push(views.get(row)));
                }
                Self::Bytes(values)
            }
            ColumnKind::Integer(width) => {
                let mut values = Integers::with_capacity(rows);
                for array in arrays {
                    values.extend(array.as_ref(), width);
                }
                Self::Integers(values)
            }
            ColumnKind::Other => {
                Self::Other(arrays.iter().map(|array| Arc::clone(array)).collect())
            }
        }
    }
}

pub(super) struct EncodedRowGroup {
    chunks: Vec<Chunk>,
    pub(super) rows: usize,
}

impl EncodedRowGroup {
    /// Returns the row group's size in a file, including an estimate of its share of the footer.
    pub(super) fn bytes(&self) -> u64 {
        const FOOTER_SHARE: usize = 400;
        const INDEX_SHARE_OF_PAGE: usize = 200;
        let size = |chunk: &Chunk| {
            chunk.bytes.len() + FOOTER_SHARE + chunk.page_crcs.len().max(1) * INDEX_SHARE_OF_PAGE
        };
        self.chunks.iter().map(size).sum::<usize>() as u64
    }

    /// Adds the checksums of the group, which will begin at `offset` in its file.
    pub(super) fn add_checksums(&self, mut offset: u64, checksums: &mut ChecksumWriter) {
        for chunk in &self.chunks {
            checksums.add_chunk(chunk.crc);
            for (place, crc) in &chunk.page_crcs {
                checksums.add_page(offset + place.start as u64, place.len() as u32, *crc);
            }
            offset += chunk.bytes.len() as u64;
        }
    }

    pub(super) fn append_to(self, file: &mut SerializedFileWriter<Vec<u8>>) -> Result<()> {
        file.inner_mut().reserve(self.bytes() as usize);
        let mut group = file.next_row_group()?;
        for chunk in self.chunks {
            group.append_column(&chunk.bytes, chunk.description)?;
        }
        group.close()?;
        Ok(())
    }
}

/// Describes `order` for the footer, as far as Parquet defines how its columns compare.
fn sorting_columns(schema: &Schema, order: &[usize]) -> Result<Option<Vec<SortingColumn>>> {
    let leaves = ArrowSchemaConverter::new().convert(schema)?;
    let described = order.iter().map_while(|&column| {
        let data_type = schema.field(column).data_type();
        let leaf =
            (0..leaves.num_columns()).find(|&it| leaves.get_column_root_idx(it) == column)?;
        (!data_type.is_nested() && !data_type.is_floating()).then_some(SortingColumn {
            column_idx: leaf as i32,
            descending: false,
            nulls_first: false,
        })
    });
    Ok(Some(Vec::from_iter(described)).filter(|columns| !columns.is_empty()))
}

pub(super) struct FileEncoder {
    pub(super) schema: SchemaRef,
    root: TypePtr,
    properties: Arc<WriterProperties>,
    compression: Compression,
    /// False if the `parquet` crate is to encode text and integers too.
    uses_own_pages: bool,
    rows_in_page: usize,
    /// For each column, its first leaf, and the encoder for it if it is of [`ColumnKind::Other`].
    leaves: Vec<(ColumnDescPtr, LibraryEncoder)>,
}

impl FileEncoder {
    /// An encoder for a dataset's files, whose footers say how their rows are sorted.
    pub(super) fn for_dataset(definition: &DatasetDefinition, settings: &Settings) -> Result<Self> {
        let schema = Arc::new(definition.layout.file_schema(&definition.schema));
        let order = definition.layout.sort_columns(&schema)?;
        Self::new(schema, &order, definition.compression, settings)
    }

    /// `order` has the indexes of the columns by which the rows will be sorted.
    pub(super) fn new(
        schema: SchemaRef,
        order: &[usize],
        compression: Compression,
        settings: &Settings,
    ) -> Result<Self> {
        // A filter can skip few pages of rows that are in no order, and large pages compress
        // better.
        let rows_in_page = match order {
            [] => ROWS_IN_GROUP,
            _ => ROWS_IN_SORTED_PAGE,
        };
        let mut properties = WriterProperties::builder()
            .set_data_page_row_count_limit(rows_in_page)
            .set_sorting_columns(sorting_columns(&schema, order)?)
            .build();
        // A scan takes its types from this embedded schema. Field ids are left out, as the scan
        // would cast a column whose metadata differs from the table's.
        add_encoded_arrow_schema_to_metadata(&without_ids(&schema), &mut properties);
        let properties = Arc::new(properties);
        let convert = |schema: &Schema| {
            annotations::write(&ArrowSchemaConverter::new().convert(schema)?, schema)
        };
        let leaves = schema.fields().iter().map(|field| {
            let alone = Arc::new(Schema::new([Arc::clone(field)]));
            let parquet = convert(&with_nested_ids(&alone))?;
            let root = parquet.root_schema_ptr();
            let library = LibraryEncoder::new(alone, root, Arc::clone(&properties))?;
            Ok((parquet.column(0), library))
        });
        Ok(Self {
            leaves: leaves.collect::<Result<_>>()?,
            root: convert(&with_nested_ids(&schema))?.root_schema_ptr(),
            schema,
            properties,
            compression,
            uses_own_pages: settings.page_encoder,
            rows_in_page,
        })
    }

    pub(super) fn start_file(&self) -> Result<SerializedFileWriter<Vec<u8>>> {
        let (root, properties) = (Arc::clone(&self.root), Arc::clone(&self.properties));
        Ok(SerializedFileWriter::new(Vec::new(), root, properties)?)
    }

    /// Encodes `rows` rows, taking one column at a time.
    pub(super) fn encode(
        &self,
        rows: usize,
        columns: impl IntoIterator<Item = ColumnValues>,
    ) -> Result<EncodedRowGroup> {
        let mut chunks = Vec::with_capacity(self.leaves.len());
        let encoders = self.schema.fields().iter().zip(&self.leaves);
        for ((field, (leaf, library)), mut column) in encoders.zip(columns) {
            if !self.uses_own_pages {
                column = ColumnValues::Other(column.into_arrays(field.data_type())?);
            }
            match column {
                ColumnValues::Bytes(values) => chunks.push(self.own_chunk(values, leaf)?),
                ColumnValues::Integers(values) => chunks.push(self.own_chunk(values, leaf)?),
                ColumnValues::Other(arrays) => {
                    chunks.extend(library.encode(&arrays, rows, self.compression)?)
                }
            }
        }
        Ok(EncodedRowGroup { chunks, rows })
    }

    fn own_chunk<P: Present>(
        &self,
        values: NonNullValues<P>,
        leaf: &ColumnDescPtr,
    ) -> Result<Chunk> {
        let encode = |page: &mut Vec<u8>| {
            chunk::encode(values, leaf, self.rows_in_page, self.compression, page)
        };
        let chunk = PAGE.with_borrow_mut(encode);
        chunk.map_err(|error| {
            Error::from(error).reworded(|why| format!("the column {}: {why}", leaf.name()))
        })
    }
}
