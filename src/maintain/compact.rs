//! Rewriting the small files that appends leave in each directory as one.

use crate::dataset::{Change, DataFile, Dataset, Missing, Operation, Removal};
use crate::error::{Error, Result};
use crate::monitor::Phase;
use crate::session::Engine;
use crate::write::{WriteExec, receipts};

pub(crate) struct Merged {
    pub(crate) rows: u64,
    pub(crate) files_before: u64,
    pub(crate) files_after: u64,
}

/// None if there is nothing to merge.
pub(crate) async fn compact(dataset: &Dataset, engine: &Engine) -> Result<Option<Merged>> {
    let monitor = &engine.monitor;
    monitor.begin(Phase::Plan, None);
    let base = dataset.base(Missing::Fail, monitor).await?;
    let snapshot = dataset.snapshot_at(base.ok_or_else(|| dataset.absent())?)?;
    let small = worth_merging(snapshot.files().await?, snapshot.definition.max_file_size);
    if small.is_empty() {
        return Ok(None);
    }
    let rows = small.iter().map(|file| file.rows).sum();
    let state = engine.context.state();
    let scan = snapshot
        .matching(&state, &small, &[])?
        .plan(&state, None, None)?;

    let staging = dataset.stage(Some(&snapshot.entry)).await?;
    let write = async {
        monitor.begin(Phase::Read, Some(rows));
        let writer = WriteExec::new(scan, snapshot.definition.clone(), staging.directory.clone());
        let files = receipts(engine.execute(std::sync::Arc::new(writer))?).await?;
        match files.iter().map(|file| file.rows).sum::<u64>() {
            found if found == rows => Ok(files),
            found => Err(Error::failed(format!(
                "{dataset}: its small files hold {found} rows, and are listed with {rows}; see \
                 `urlake verify {dataset}`"
            ))),
        }
    };
    let added = match monitor.cancellable(engine.tracking(write)).await {
        Ok(files) => files,
        Err(error) => {
            engine.stores.settle().await;
            let error = snapshot.explain(error).await;
            return Err(staging.give_up(error).await);
        }
    };
    let merged = Merged {
        rows,
        files_before: small.len() as u64,
        files_after: added.len() as u64,
    };
    let change = Change {
        added,
        removal: Removal::Files(small.into_iter().collect()),
        ..Change::new(Operation::Compact)
    };
    staging.commit(change, monitor).await?;
    Ok(Some(merged))
}

/// Files under half the largest size, in directories that have several.
fn worth_merging(mut files: Vec<DataFile>, max_file_size: u64) -> Vec<DataFile> {
    files.retain(|file| file.bytes < max_file_size / 2);
    files.sort();
    let directories = files.chunk_by(|a, b| (a.bucket, &a.values) == (b.bucket, &b.values));
    directories
        .filter(|files| files.len() > 1)
        .flatten()
        .cloned()
        .collect()
}
