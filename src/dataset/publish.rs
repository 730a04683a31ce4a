//! Carrying out a committed entry. Anyone may repeat any of it, at any time.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;

use super::entry::Entry;
use super::listing::DataFile;
use super::log::Dataset;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::store::REQUESTS_IN_FLIGHT;

/// What to do about a committed file that is neither in staging nor in its place.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Missing {
    Fail,
    Tolerate,
}

impl Dataset {
    /// The entry that a writer builds on, finished first if need be.
    pub(crate) async fn base(&self, missing: Missing, monitor: &Monitor) -> Result<Option<Entry>> {
        let (newest, was_unfinished) = self.finish_newest(missing).await?;
        if let Some(entry) = newest.as_ref().filter(|_| was_unfinished) {
            monitor.warn(format!(
                "{self}: commit {} ({}) was cut short, or still being published; it is now finished",
                entry.number, entry.operation
            ));
        }
        Ok(newest)
    }

    /// The newest entry, and whether any of its publishing was still to do.
    pub(super) async fn finish_newest(&self, missing: Missing) -> Result<(Option<Entry>, bool)> {
        let head = self.head().await?;
        if head.newest == 0 {
            return Ok((None, false));
        }
        let entry = self.entry(head.newest).await?;
        let unpublished = head.done < head.newest;
        // Its staging goes last, so while that is there, deletes may be left to do.
        let unfinished = unpublished || self.writers().await?.contains(&entry.writer);
        if unpublished {
            self.publish(&entry, missing, &Monitor::default()).await?;
        } else if unfinished {
            self.clear_up(&entry).await?;
        }
        Ok((Some(entry), unfinished))
    }

    pub(super) async fn publish(
        &self,
        entry: &Entry,
        missing: Missing,
        monitor: &Monitor,
    ) -> Result<()> {
        // The claim must outlast a power cut before any file shows its effect.
        self.entry_file(entry.number)?.sync_file().await?;
        self.internal("log")?.sync_file().await?;

        let staging = self.staging_of(&entry.writer)?;
        let parts = entry.own_parts().into_iter().map(|part| {
            let source = staging.join(&part.name)?;
            Ok((source.path, self.part(part)?.path, 0))
        });
        let parts = parts.collect::<Result<_>>()?;
        self.move_all(entry, parts, Missing::Fail, monitor).await?;

        if let Some(definition) = &entry.definition {
            let added = self.listed(entry.added.as_slice(), |_, _| true).await?;
            let file_move = |file: &DataFile| {
                let target = self.root.join(&file.path(&definition.layout))?;
                Ok((staging.join(&file.name)?.path, target.path, file.rows))
            };
            let files = added.iter().map(file_move).collect::<Result<_>>()?;
            self.move_all(entry, files, missing, monitor).await?;
        }
        self.root.sync_tree().await?;
        self.mark_done(entry.number).await?;
        self.clear_up(entry).await?;

        // A slow copy may have brought back a file that a later commit has already deleted.
        for number in entry.number + 1..=self.head().await?.done {
            self.delete_removed(&self.entry(number).await?).await?;
        }
        Ok(())
    }

    async fn move_all(
        &self,
        entry: &Entry,
        moves: Vec<Move>,
        missing: Missing,
        monitor: &Monitor,
    ) -> Result<()> {
        let pairs = moves
            .iter()
            .map(|(source, target, _)| (source.clone(), target.clone()));
        let advance = |index: usize| monitor.advance(moves[index].2);
        let unmoved = self.root.promote_all(pairs.collect(), advance).await?;

        let checks = unmoved.into_iter().map(|index| {
            let target = self.root.with_path(moves[index].1.clone());
            async move { Result::<_>::Ok(target.head().await?.is_none().then_some(target)) }
        });
        let checks = stream::iter(checks.collect::<Vec<_>>());
        let checks = checks.buffer_unordered(REQUESTS_IN_FLIGHT);
        let lost: Vec<_> = checks.try_collect().await?;
        match lost.into_iter().flatten().next() {
            Some(file)
                if missing == Missing::Fail
                    && self.done_file(entry.number)?.head().await?.is_none() =>
            {
                Err(Error::failed(format!(
                    "{file} was committed, and is gone from staging; `urlake repair {self} \
                     --forget-missing` gives up its rows"
                )))
            }
            _ => Ok(()),
        }
    }

    async fn clear_up(&self, entry: &Entry) -> Result<()> {
        self.delete_removed(entry).await?;
        for writer in entry.abandoned.iter().chain([&entry.writer]) {
            self.staging_of(writer)?.remove_tree().await?;
        }
        Ok(())
    }

    async fn delete_removed(&self, entry: &Entry) -> Result<()> {
        let Some(removed) = &entry.removed else {
            return Ok(());
        };
        // They lie where the layout before this entry put them.
        let Some(before) = self.entry(entry.number - 1).await?.definition else {
            return Ok(());
        };
        let files = self.listed(std::slice::from_ref(removed), |_, _| true);
        let path = |file: &DataFile| Ok(self.root.join(&file.path(&before.layout))?.path);
        let paths = files.await?.iter().map(path).collect::<Result<_>>()?;
        self.root.delete_all(paths).await?;
        self.root.sync_tree().await
    }
}

/// From where, to where, and how many rows.
type Move = (Path, Path, u64);
