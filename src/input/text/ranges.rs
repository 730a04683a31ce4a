//! Cuts large text files into byte ranges of whole rows, so that a cluster's tasks can share one.
//!
//! A cut is made only where a row is certain to begin. Files that are compressed or transcoded, and
//! JSON whose rows are not its lines, can be read only from their start, and stay whole.

use datafusion::catalog::Session;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{StreamExt, TryStreamExt, stream};

use super::blocks::{Beginning, Blocks};
use super::bytes::resumed;
use super::parse::TextSpec;
use super::start::FileStart;
use super::tokens::{CsvDialect, TextWindow};
use crate::error::Result;
use crate::input::limits::MAX_ROW_BYTES;
use crate::runtime::Settings;
use crate::scan::ListedFile;

/// The bytes in which the start of a row is first looked for.
const FIRST_LOOK: u64 = 64 << 10;
const CUTS_AT_ONCE: usize = 4;

/// Cuts `files` into about one range for each partition, where they are large enough for that.
pub(super) async fn cut(
    state: &dyn Session,
    url: &ObjectStoreUrl,
    spec: &TextSpec,
    files: Vec<PartitionedFile>,
) -> Result<Vec<PartitionedFile>> {
    let store = state.runtime_env().object_store(url)?;
    let total: u64 = files.iter().map(|file| file.object_meta.size).sum();
    let share = total / state.config().target_partitions().max(1) as u64;
    let least = Settings::of(state.config_options()).text_range_bytes;
    let wanted = share.max(least as u64).max(FIRST_LOOK);
    let mut pieces = Vec::with_capacity(files.len());
    for file in files {
        let size = file.object_meta.size;
        let listed = ListedFile::new(store.clone(), url.clone(), file.object_meta.clone());
        let cuts = cuts(&listed, spec, size / wanted).await?;
        if cuts.is_empty() {
            pieces.push(file);
            continue;
        }
        let (starts, ends) = ([0].iter().chain(&cuts), cuts.iter().chain([&size]));
        let range = |(&start, &end)| file.clone().with_range(start as i64, end as i64);
        pieces.extend(starts.zip(ends).map(range));
    }
    Ok(pieces)
}

/// Returns the offsets that cut `file` into at most `count` ranges, in order.
async fn cuts(file: &ListedFile, spec: &TextSpec, count: u64) -> Result<Vec<u64>> {
    if count < 2 {
        return Ok(Vec::new());
    }
    let stored = resumed(file, FileStart::fetch(file).await?);
    let (whole, spec) = (file.clone(), spec.clone());
    let begin = move || -> Result<_> {
        let mut blocks = Blocks::open(&whole, stored, &spec.options)?;
        Ok(match blocks.begin(spec.format, &spec.options)? {
            Beginning::Empty => None,
            _ => blocks.seekable_rest(),
        })
    };
    let Some((dialect, past_header)) = SpawnedTask::spawn_blocking(begin).await?? else {
        return Ok(Vec::new());
    };
    let size = file.meta.size;
    let offsets = (1..count).map(|nth| size / count * nth);
    let offsets = Vec::from_iter(offsets.filter(|&offset| offset > past_header));
    let found = stream::iter(offsets).map(|offset| row_start_after(file.clone(), dialect, offset));
    let found: Vec<_> = found.buffered(CUTS_AT_ONCE).try_collect().await?;
    let mut cuts = Vec::from_iter(found.into_iter().flatten());
    cuts.sort_unstable();
    cuts.dedup();
    Ok(cuts)
}

/// Finds where a row begins after `offset`. The file's last rows are left out, so that a row of
/// totals stays in the range that ends the file.
async fn row_start_after(
    file: ListedFile,
    dialect: CsvDialect,
    offset: u64,
) -> Result<Option<u64>> {
    let most = MAX_ROW_BYTES as u64 + FIRST_LOOK;
    let (size, mut length) = (file.meta.size, FIRST_LOOK);
    loop {
        let bytes = file.read(offset..size.min(offset + length)).await?;
        let is_whole = offset + length >= size;
        let text = TextWindow {
            bytes: &bytes,
            is_whole,
        };
        let has_more = |&start: &usize| {
            let is_filler = |byte: &u8| byte.is_ascii_whitespace() || *byte == dialect.delimiter;
            !bytes[start..].iter().all(is_filler)
        };
        match dialect.some_row_start(text).filter(has_more) {
            Some(start) => return Ok(Some(offset + start as u64)),
            None if is_whole || length == most => return Ok(None),
            None => length = most.min(length * 8),
        }
    }
}
