//! Ending what killed runs left half done.

use crate::dataset::{Change, DataFile, Dataset, Entry, Missing, Operation, Removal};
use crate::error::Result;
use crate::monitor::Monitor;

pub(crate) struct Repairs {
    /// Runs whose staging was removed.
    pub(crate) abandoned: u64,
    /// The path and the rows of each missing file that is no longer listed.
    pub(crate) forgotten: Vec<(String, u64)>,
}

pub(crate) async fn repair(
    dataset: &Dataset,
    missing: Missing,
    monitor: &Monitor,
) -> Result<Repairs> {
    let base = dataset.base(missing, monitor).await?;
    let abandoned = dataset.writers().await?;
    let gone = match &base {
        None if abandoned.is_empty() => return Err(dataset.absent()),
        Some(base) if missing == Missing::Tolerate => missing_files(dataset, base).await?,
        _ => Vec::new(),
    };
    let repairs = Repairs {
        abandoned: abandoned.len() as u64,
        forgotten: gone
            .iter()
            .map(|(path, file)| (path.clone(), file.rows))
            .collect(),
    };
    if !abandoned.is_empty() || !gone.is_empty() {
        let change = Change {
            removal: Removal::Files(gone.into_iter().map(|(_, file)| file).collect()),
            abandoned,
            ..Change::new(Operation::Repair)
        };
        dataset
            .stage(base.as_ref())
            .await?
            .commit(change, monitor)
            .await?;
    }
    Ok(repairs)
}

async fn missing_files(dataset: &Dataset, entry: &Entry) -> Result<Vec<(String, DataFile)>> {
    let Some(definition) = &entry.definition else {
        return Ok(Vec::new());
    };
    let stored = dataset.stored_files().await?;
    let files = dataset.files(entry).await?.into_iter();
    let files = files.map(|file| (file.path(&definition.layout), file));
    Ok(files
        .filter(|(path, _)| !stored.contains_key(path))
        .collect())
}
