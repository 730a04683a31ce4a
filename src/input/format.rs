//! Which format a table's files are in.

use futures::{StreamExt, TryStreamExt, stream};

use crate::error::{Error, Result};
use crate::scan::ListedFile;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Parquet,
    Delimited,
    JsonLines,
}

pub(super) const COMPRESSED_EXTENSIONS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

/// A file name's extensions in lower case, last first.
pub(super) fn extensions(file: &ListedFile) -> impl Iterator<Item = String> {
    let name = file.meta.location.filename().unwrap_or_default();
    let after_stem = name.split_once('.').map(|(_, rest)| rest.rsplit('.'));
    after_stem
        .into_iter()
        .flatten()
        .map(str::to_ascii_lowercase)
}

impl Format {
    pub(super) fn of_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "csv" | "tsv" | "tab" | "psv" => Some(Self::Delimited),
            "jsonl" | "ndjson" | "json" => Some(Self::JsonLines),
            _ => None,
        }
    }

    pub(super) fn of_name(file: &ListedFile) -> Option<Self> {
        let mut inner = extensions(file).filter(|last| !COMPRESSED_EXTENSIONS.contains(&&**last));
        Self::of_extension(&inner.next()?)
    }

    async fn of_file(file: &ListedFile) -> Result<Self> {
        if let Some(format) = Self::of_name(file) {
            return Ok(format);
        }
        let start = file.read(0..file.meta.size.min(4)).await?;
        Ok(match &start[..] {
            b"PAR1" => Self::Parquet,
            _ => Self::Delimited,
        })
    }

    /// The one format of all `files`, of which there is at least one.
    pub(super) async fn of_all(files: &[ListedFile], at_once: usize) -> Result<Self> {
        let formats = stream::iter(0..files.len()).map(|at| Self::of_file(&files[at]));
        let formats: Vec<_> = formats.buffered(at_once).try_collect().await?;
        let Some(other) = formats.iter().position(|format| *format != formats[0]) else {
            return Ok(formats[0]);
        };
        Err(Error::failed(format!(
            "{} is {} but {} is {}, and a table has one format; choose its files with a glob, or \
             set --table-option NAME.format",
            files[0],
            formats[0].name(),
            files[other],
            formats[other].name(),
        )))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Parquet => "Parquet",
            Self::Delimited => "delimited text",
            Self::JsonLines => "JSON lines",
        }
    }
}

/// Whether this is one of the empty, nameless files that stand for a directory or a finished job.
/// An empty file with a format's extension is what is left of one, and its reader judges it.
pub(super) fn is_marker(file: &ListedFile) -> bool {
    let is_compressed = || extensions(file).any(|last| COMPRESSED_EXTENSIONS.contains(&&*last));
    file.meta.size == 0 && Format::of_name(file).is_none() && !is_compressed()
}
