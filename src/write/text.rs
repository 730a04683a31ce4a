//! Rows as text, for standard output and for plain files.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_schema;

use crate::error::{Error, Result};

/// A table must be measured before it is drawn, so a long result is drawn as several.
const ROWS_IN_TABLE: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum TextFormat {
    /// Aligned columns
    Table,
    /// Comma-separated values under a header
    Csv,
    /// One object a line
    Json,
}

pub(crate) struct TextWriter {
    format: TextFormat,
    schema: SchemaRef,
    begun: bool,
    undrawn: Vec<RecordBatch>,
}

impl TextWriter {
    pub(crate) fn new(format: TextFormat, schema: SchemaRef) -> Self {
        Self {
            format,
            schema,
            begun: false,
            undrawn: Vec::new(),
        }
    }

    /// The text that can go out now.
    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match self.format {
            TextFormat::Csv => self.csv(batch),
            TextFormat::Json => {
                let builder = WriterBuilder::new().with_explicit_nulls(true);
                let mut writer = builder.build::<_, LineDelimited>(Vec::new());
                writer.write(batch)?;
                writer.finish()?;
                Ok(writer.into_inner())
            }
            TextFormat::Table => {
                self.undrawn.push(batch.clone());
                let rows: usize = self.undrawn.iter().map(RecordBatch::num_rows).sum();
                if rows < ROWS_IN_TABLE {
                    return Ok(Vec::new());
                }
                self.draw()
            }
        }
    }

    /// The rest of the text.
    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        match self.format {
            TextFormat::Csv => self.csv(&RecordBatch::new_empty(self.schema.clone())),
            TextFormat::Table if !self.begun || !self.undrawn.is_empty() => self.draw(),
            _ => Ok(Vec::new()),
        }
    }

    fn draw(&mut self) -> Result<Vec<u8>> {
        self.begun = true;
        let batches = std::mem::take(&mut self.undrawn);
        let table = pretty_format_batches_with_schema(self.schema.clone(), &batches)?;
        Ok(format!("{table}\n").into_bytes())
    }

    /// Arrow's own CSV writer refuses lists and structs.
    fn csv(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let unwritable = |error: csv::Error| Error::failed(error.to_string());
        let mut writer = csv::Writer::from_writer(Vec::new());
        if !std::mem::replace(&mut self.begun, true) {
            let names = self.schema.fields().iter().map(|field| field.name());
            writer.write_record(names).map_err(unwritable)?;
        }
        let options = FormatOptions::default();
        let columns = batch.columns().iter();
        let columns = columns.map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let mut field = String::new();
        for row in 0..batch.num_rows() {
            for column in &columns {
                field.clear();
                column.value(row).write(&mut field)?;
                writer.write_field(&field).map_err(unwritable)?;
            }
            writer.write_record(None::<&[u8]>).map_err(unwritable)?;
        }
        writer
            .into_inner()
            .map_err(|error| Error::failed(error.to_string()))
    }
}
