//! Describes how a dataset arranges its rows: partition columns, hash buckets and sort order.
//!
//! It also converts between partition values and directory names, and refuses the layouts and
//! values that other engines would misread.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use serde::{Deserialize, Serialize};

use super::columns::StoredSchema;
use super::defaults::is_default;
use super::hashing::Hashing;
use crate::error::{Error, Result};
use crate::scan::hive::{NULL_DIRECTORY, escape, unescape};

/// The longest name that common file systems hold, and MinIO with them.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) partition_by: Vec<String>,
    pub(crate) hash: Option<Hashing>,
    pub(crate) sort_by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) table_format: TableFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TableFormat {
    #[default]
    Hive,
    Iceberg,
}

impl fmt::Display for TableFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Layout {
    pub(crate) fn is_flat(&self) -> bool {
        !self.has_directories() && self.sort_by.is_empty()
    }

    pub(crate) fn has_directories(&self) -> bool {
        !self.partition_by.is_empty() || self.hash.is_some()
    }

    pub(crate) fn is_iceberg(&self) -> bool {
        self.table_format == TableFormat::Iceberg
    }

    /// Whether a column is left out of the files. Iceberg asks for every column in them.
    pub(crate) fn is_only_in_directories(&self, column: &String) -> bool {
        !self.is_iceberg() && self.partition_by.contains(column)
    }

    /// The columns that order a file's rows.
    pub(crate) fn order(&self) -> impl Iterator<Item = &String> {
        let key = self.hash.iter().map(|hash| &hash.column);
        let names = key.chain(&self.sort_by);
        names.filter(|name| !self.partition_by.contains(name))
    }

    /// The indexes of the [`Self::order`] columns in `file_schema`.
    pub(crate) fn sort_columns(&self, file_schema: &Schema) -> Result<Vec<usize>> {
        self.order()
            .map(|name| Ok(file_schema.index_of(name)?))
            .collect()
    }

    pub(crate) fn file_schema(&self, columns: &StoredSchema) -> Schema {
        let fields = columns.schema().fields().iter();
        let kept = fields.filter(|field| !self.is_only_in_directories(field.name()));
        Schema::new(kept.cloned().collect::<Vec<_>>())
    }

    pub(crate) fn partition_columns(&self, columns: &StoredSchema) -> Result<Vec<FieldRef>> {
        let field = |name: &String| columns.field(name).cloned();
        self.partition_by.iter().map(field).collect()
    }

    /// The columns that are stored only in directory names: the partition columns, then the bucket.
    pub(crate) fn directory_fields(&self, columns: &StoredSchema) -> Result<Vec<FieldRef>> {
        if self.is_iceberg() {
            return Ok(Vec::new());
        }
        let bucket = |hash: &Hashing| Field::new(hash.bucket_column(), DataType::Int64, false);
        let mut fields = self.partition_columns(columns)?;
        fields.extend(self.hash.as_ref().map(bucket).map(Arc::new));
        Ok(fields)
    }

    /// Parses the partition values out of `directories`, and returns one array for each partition
    /// column.
    pub(crate) fn values(
        &self,
        columns: &StoredSchema,
        directories: &[&str],
    ) -> Result<Vec<ArrayRef>> {
        let fields = self.partition_columns(columns)?;
        let column = |(level, field): (usize, &FieldRef)| {
            let texts = directories.iter().map(|directory| {
                let (_, value) = directory.split('/').nth(level)?.split_once('=')?;
                (value != NULL_DIRECTORY).then(|| unescape(value))
            });
            parse_values(&texts.collect(), field.data_type())
        };
        fields.iter().enumerate().map(column).collect()
    }

    /// Refuses columns that cannot have this layout.
    pub(crate) fn check(&self, columns: &StoredSchema) -> Result<()> {
        let refuse = |message: String| Err(Error::failed(message));
        for (level, field) in self.partition_columns(columns)?.iter().enumerate() {
            let (name, kind) = (field.name(), field.data_type());
            let named = matches!(kind, DataType::Utf8 | DataType::Date32 | DataType::Boolean);
            if !named && !kind.is_integer() {
                return refuse(format!(
                    "--partition-by {name}: a directory holds text, an integer, a date or a \
                     boolean, and this is {kind}; cast it, as in CAST({name} AS DATE)"
                ));
            }
            if self.partition_by[..level].contains(name) {
                return refuse(format!("--partition-by names {name} twice"));
            }
        }
        for field in self.directory_fields(columns)? {
            if field.name().is_empty() || field.name().starts_with(['_', '.']) {
                return refuse(format!(
                    "other engines would skip the directories of {:?}, whose names begin with _ \
                     or a dot; rename the column with AS",
                    field.name()
                ));
            }
        }
        if let Some(hash) = &self.hash {
            let (name, kind) = (&hash.column, columns.field(&hash.column)?.data_type());
            if *kind != DataType::Utf8 && !kind.is_integer() {
                return refuse(format!(
                    "--hash-by {name}: the key is text or an integer, and this is {kind}; cast it"
                ));
            }
            if self.partition_by.contains(name) {
                return refuse(format!(
                    "--hash-by {name}: the key stays in the files, so --partition-by cannot name it"
                ));
            }
            let bucket = hash.partition_field();
            if self.is_iceberg() && columns.field(&bucket).is_ok() {
                return refuse(format!(
                    "--hash-by {name}: {bucket} is Iceberg's name for the bucket, so no column can \
                     have it; rename that with AS"
                ));
            }
            self.directory_name(&hash.bucket_column(), Some(&hash.buckets.to_string()))?;
        }
        if self.file_schema(columns).fields().is_empty() {
            return refuse("no column is left for the files; select one more".to_owned());
        }
        Ok(())
    }

    /// Returns the escaped directory name `column=value`. Fails if readers could not get the value
    /// back from it. An Iceberg table keeps the name only in the log, so there any value will do.
    pub(crate) fn directory_name(&self, column: &str, value: Option<&str>) -> Result<String> {
        if !self.is_iceberg() {
            return hive_directory_name(column, value);
        }
        let escaped = match value {
            None => NULL_DIRECTORY.into(),
            Some(NULL_DIRECTORY) => NULL_DIRECTORY.replacen('_', "%5F", 1).into(),
            Some(text) => escape(text),
        };
        Ok(format!("{}={escaped}", escape(column)))
    }
}

pub(super) fn parse_values(texts: &StringArray, data_type: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(texts, data_type, &strict)?)
}

fn hive_directory_name(column: &str, value: Option<&str>) -> Result<String> {
    let refuse = |what: String| {
        Err(Error::failed(format!(
            "the directory column {column} holds {what}"
        )))
    };
    let escaped = match value {
        None => NULL_DIRECTORY.into(),
        Some(text @ ("" | NULL_DIRECTORY)) => {
            return refuse(format!(
                "'{text}', which other engines would read as NULL; replace it, as with \
                 nullif({column}, '{text}')"
            ));
        }
        Some(text) => escape(text),
    };
    let name = format!("{}={escaped}", escape(column));
    if name.len() > MAX_NAME_BYTES {
        let start: String = escaped.chars().take(40).collect();
        return refuse(format!(
            "'{start}…', too long for a directory's name of at most {MAX_NAME_BYTES} bytes; \
             shorten it, or use --hash-by"
        ));
    }
    Ok(name)
}

/// Shows the layout as the flags that give it.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut flags = Vec::new();
        if !self.partition_by.is_empty() {
            flags.push(format!("--partition-by {}", self.partition_by.join(",")));
        }
        if let Some(hash) = &self.hash {
            flags.push(format!(
                "--hash-by {} --buckets {} --hash-method {}",
                hash.column, hash.buckets, hash.method
            ));
        }
        if !self.sort_by.is_empty() {
            flags.push(format!("--sort-by {}", self.sort_by.join(",")));
        }
        if flags.is_empty() {
            flags.push("no partitions".to_owned());
        }
        if self.is_iceberg() {
            flags.push(format!("--table-format {}", self.table_format));
        }
        f.write_str(&flags.join(" "))
    }
}
