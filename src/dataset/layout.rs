//! Which directory a row belongs in, and in what order.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use serde::{Deserialize, Serialize};

use super::columns::Columns;
use crate::error::{Error, Result};
use crate::scan::hive::{NULL_DIRECTORY, escape, unescape};
use crate::url::{HashMethod, hash_domain};

pub(crate) const MAX_BUCKETS: u32 = 1_000_000;

/// The longest name that common file systems hold, and MinIO with them.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) partition_by: Vec<String>,
    pub(crate) hash: Option<Hashing>,
    pub(crate) sort_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hashing {
    pub(crate) column: String,
    pub(crate) buckets: u32,
    pub(crate) method: HashMethod,
}

impl Hashing {
    pub(crate) fn bucket_column(&self) -> String {
        format!("{}_partition", self.column)
    }

    pub(crate) fn bucket(&self, key: Option<&str>) -> u32 {
        key.and_then(|key| hash_domain(key, self.buckets, self.method))
            .unwrap_or(0)
    }
}

impl Layout {
    pub(crate) fn is_flat(&self) -> bool {
        *self == Self::default()
    }

    /// The columns that order a file's rows.
    pub(crate) fn order(&self) -> impl Iterator<Item = &String> {
        let key = self.hash.iter().map(|hash| &hash.column);
        let names = key.chain(&self.sort_by);
        names.filter(|name| !self.partition_by.contains(name))
    }

    pub(crate) fn file_schema(&self, columns: &Columns) -> Schema {
        let fields = columns.schema().fields().iter();
        let kept = fields.filter(|field| !self.partition_by.contains(field.name()));
        Schema::new(kept.cloned().collect::<Vec<_>>())
    }

    pub(crate) fn value_fields(&self, columns: &Columns) -> Result<Vec<FieldRef>> {
        let field = |name: &String| columns.field(name).cloned();
        self.partition_by.iter().map(field).collect()
    }

    /// The value directories' columns, and then the bucket's.
    pub(crate) fn directory_fields(&self, columns: &Columns) -> Result<Vec<FieldRef>> {
        let bucket = |hash: &Hashing| Field::new(hash.bucket_column(), DataType::Int64, false);
        let mut fields = self.value_fields(columns)?;
        fields.extend(self.hash.as_ref().map(bucket).map(Arc::new));
        Ok(fields)
    }

    /// The typed values that `directories` stand for, one array a column.
    pub(crate) fn values(&self, columns: &Columns, directories: &[&str]) -> Result<Vec<ArrayRef>> {
        let fields = self.value_fields(columns)?;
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
    pub(crate) fn check(&self, columns: &Columns) -> Result<()> {
        let refuse = |message: String| Err(Error::failed(message));
        for (level, field) in self.value_fields(columns)?.iter().enumerate() {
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
            directory_name(&hash.bucket_column(), Some(&hash.buckets.to_string()))?;
        }
        if self.file_schema(columns).fields().is_empty() {
            return refuse("no column is left for the files; select one more".to_owned());
        }
        Ok(())
    }
}

pub(super) fn parse_values(texts: &StringArray, data_type: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(texts, data_type, &strict)?)
}

/// `column=value`, escaped, unless no reader could get the value back from it.
pub(crate) fn directory_name(column: &str, value: Option<&str>) -> Result<String> {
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

/// The flags that give this layout.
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
        f.write_str(&flags.join(" "))
    }
}
