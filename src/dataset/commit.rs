//! Claiming the next number in the log. The claim is the commit.

use super::change::Change;
use super::entry::Entry;
use super::publish::Missing;
use super::staging::Staging;
use crate::error::{Error, Result};
use crate::monitor::{Monitor, Phase};

/// Tries at one number while the store says that it is taken and shows nothing there.
const CLAIM_TRIES: u32 = 8;

const ABANDONED: &str = "it took this run for abandoned, and removed its files";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Committed(u64),
    /// Another writer has committed the same run id.
    Repeated,
}

enum Claim {
    Won(Box<Entry>),
    Repeated,
    /// The store failed in such a way that the entry may be there, or may yet arrive.
    Unknown(Error),
}

impl Staging {
    /// Commits and publishes `change`.
    pub(crate) async fn commit(mut self, change: Change, monitor: &Monitor) -> Result<Outcome> {
        monitor.begin(Phase::Commit, None);
        let dataset = self.dataset.clone();
        match self.claim_next(change, monitor).await {
            Ok(Claim::Won(entry)) => {
                monitor.begin(Phase::Publish, Some(entry.rows_added));
                let published = dataset.publish(&entry, Missing::Fail, monitor).await;
                published.map_err(|error| {
                    Error::failed(format!(
                        "{error}. The commit stands, but is not fully published; \
                         `urlake repair {dataset}` or the next write finishes it"
                    ))
                })?;
                Ok(Outcome::Committed(entry.number))
            }
            Ok(Claim::Repeated) => {
                self.discard().await;
                Ok(Outcome::Repeated)
            }
            Ok(Claim::Unknown(error)) => Err(Error::failed(format!(
                "{error}. The commit may stand; run `urlake repair {dataset}` and see `urlake \
                 inspect`, or retry with the same --run-id"
            ))),
            Err(error) => Err(self.give_up(error).await),
        }
    }

    /// Discards the staging of a run that has failed with `error`, and returns the error to report.
    /// Whatever goes wrong once `repair` has removed the staging, that is the cause.
    pub(crate) async fn give_up(self, error: Error) -> Error {
        let mut cause = error;
        let newest = self.dataset.head().await.map_or(0, |head| head.newest);
        for number in self.base.as_ref().map_or(0, |base| base.number) + 1..=newest {
            let entry = self.dataset.entry(number).await;
            if entry.is_ok_and(|entry| entry.abandoned.contains(&self.writer)) {
                cause = self.conflict(number, ABANDONED);
            }
        }
        self.discard().await;
        cause
    }

    fn conflict(&self, number: u64, why: &str) -> Error {
        Error::conflict(format!(
            "{}: another writer's commit {number} conflicts with this run: {why}. Nothing \
             changed, and a retry is safe",
            self.dataset
        ))
    }

    async fn claim_next(&mut self, mut change: Change, monitor: &Monitor) -> Result<Claim> {
        let dataset = self.dataset.clone();
        change.abandoned.extend(self.dead_writers().await?);
        let mut checked = self.base.as_ref().map_or(0, |base| base.number);
        // The slow sync of the data comes before the look at the log, to keep the race short.
        monitor.cancellable(self.directory.sync_tree()).await?;
        loop {
            let (newest, _) = dataset.finish_newest(Missing::Fail).await?;
            if let Some(newest) = newest.as_ref().filter(|newest| newest.number > checked) {
                let mut abandoned_by = None;
                for number in checked + 1..=newest.number {
                    let entry = dataset.entry(number).await?;
                    if entry.run_id.is_some() && entry.run_id == change.run_id {
                        return Ok(Claim::Repeated);
                    }
                    if entry.abandoned.contains(&self.writer) {
                        abandoned_by = Some(number);
                    }
                }
                if let Some(number) = abandoned_by {
                    return Err(self.conflict(number, ABANDONED));
                }
                if let Some(why) = change
                    .conflict(&dataset, self.base.as_ref(), newest)
                    .await?
                {
                    return Err(self.conflict(newest.number, &why));
                }
                checked = newest.number;
            }
            let entry = change.entry_after(newest.as_ref(), self).await?;
            for part in entry.own_parts() {
                self.directory.join(&part.name)?.sync_file().await?;
            }
            monitor.check_cancelled()?;
            if let Some(claim) = self.claim(entry).await? {
                return Ok(claim);
            }
        }
    }

    /// None if another writer has the number. A refusal may be the answer to our own retried
    /// request, so the entry's random id decides whose it is.
    async fn claim(&self, entry: Entry) -> Result<Option<Claim>> {
        let file = self.dataset.entry_file(entry.number)?;
        let bytes = serde_json::to_vec_pretty(&entry)
            .map_err(|error| Error::failed(format!("{file}: {error}")))?;
        let scratch = self.scratch()?;
        for attempt in 0..CLAIM_TRIES {
            let put = file.put_if_absent(bytes.clone().into(), &scratch).await;
            if matches!(put, Ok(true)) {
                return Ok(Some(Claim::Won(entry.into())));
            }
            match (self.dataset.entry_if_any(entry.number).await, put) {
                (Ok(Some(there)), _) if there.writer == self.writer => {
                    return Ok(Some(Claim::Won(entry.into())));
                }
                (Ok(Some(_)), _) => return Ok(None),
                // A call to a disk, unlike a request, cannot take effect after it has returned.
                (Ok(None), Err(error)) if file.is_local() => return Err(error),
                (_, Err(error)) | (Err(error), _) => return Ok(Some(Claim::Unknown(error))),
                (Ok(None), Ok(_)) => {
                    tokio::time::sleep(std::time::Duration::from_millis(20 << attempt)).await;
                }
            }
        }
        let busy = format!("{file}: the store says that this is taken, and shows nothing there");
        Ok(Some(Claim::Unknown(Error::failed(busy))))
    }
}
