//! Fetches remote files before their turn. A partition opens one file at a time, so without this
//! each small file would cost it a round trip.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use object_store::ObjectStore;
use object_store::path::Path;

use super::ListedFile;
use crate::error::Result;
use crate::runtime::lock;
use crate::store::{REQUESTS_IN_FLIGHT, is_local};

/// Up to this size, all of a file arrives sooner than a second request would.
const WHOLE_FILE_BYTES: u64 = 1 << 20;
const MOST_WAITING_BYTES: u64 = 32 << 20;

/// A function from a file's size to the byte range that its reader asks for first.
pub(crate) type FirstRange = fn(u64) -> Range<u64>;

/// A running fetch of a file's first range, or of the whole file if it is small.
pub(crate) type Prefetch = SpawnedTask<Result<Bytes>>;

/// The read-ahead queue that all partitions of one scan share. The reference is weak, so the
/// fetched bytes are freed when the last partition ends.
#[derive(Clone, Default)]
pub(crate) struct SharedQueue(Arc<Mutex<Weak<Mutex<Queue>>>>);

/// One partition's handle on the queue. It is empty for local files, which are not read ahead.
#[derive(Debug)]
pub(crate) struct ReadAhead(Option<Arc<Mutex<Queue>>>);

#[derive(Debug)]
struct Queue {
    /// The scan's files, in the order in which DataFusion opens them.
    files: Vec<(ListedFile, FetchState)>,
    places: HashMap<RangeKey, usize>,
    first_range: FirstRange,
    opened: usize,
    waiting: usize,
    waiting_bytes: u64,
}

#[derive(Debug)]
enum FetchState {
    Untouched,
    Waiting(Prefetch, u64),
    Opened,
}

type RangeKey = (Path, u64);

fn range_key(file: &PartitionedFile) -> RangeKey {
    (file.path().clone(), file.range().0)
}

impl SharedQueue {
    pub(crate) fn join(
        &self,
        store: &Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        first_range: FirstRange,
        retired: Option<&Path>,
    ) -> ReadAhead {
        if is_local(&config.object_store_url) {
            return ReadAhead(None);
        }
        let mut shared = lock(&self.0);
        let queue = shared.upgrade();
        let queue = queue.unwrap_or_else(|| {
            Arc::new(Mutex::new(Queue::new(store, config, first_range, retired)))
        });
        *shared = Arc::downgrade(&queue);
        ReadAhead(Some(queue))
    }
}

impl ReadAhead {
    /// Starts fetching the files that follow `file`, and returns the fetch of `file` itself if one
    /// was started.
    pub(crate) fn open(&self, file: &PartitionedFile) -> Option<Prefetch> {
        let mut queue = lock(self.0.as_ref()?);
        let place = *queue.places.get(&range_key(file))?;
        let early = queue.take(place);
        queue.fetch_from(place + 1);
        early
    }
}

impl Queue {
    fn new(
        store: &Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        first_range: FirstRange,
        retired: Option<&Path>,
    ) -> Self {
        let files = config.file_groups.iter().flat_map(FileGroup::iter);
        let mut files: Vec<_> = files.cloned().collect();
        if !config.preserve_order {
            files = config.file_source.reorder_files(files);
        }
        let untouched = |file: PartitionedFile| {
            let listed = ListedFile::new(
                Arc::clone(store),
                config.object_store_url.clone(),
                file.object_meta,
            );
            (
                listed.or_retired_to(retired.cloned()),
                FetchState::Untouched,
            )
        };
        Self {
            places: files.iter().map(range_key).zip(0..).collect(),
            files: files.into_iter().map(untouched).collect(),
            first_range,
            opened: 0,
            waiting: 0,
            waiting_bytes: 0,
        }
    }

    fn take(&mut self, place: usize) -> Option<Prefetch> {
        self.opened += 1;
        let state = std::mem::replace(&mut self.files[place].1, FetchState::Opened);
        let FetchState::Waiting(early, bytes) = state else {
            return None;
        };
        self.waiting -= 1;
        self.waiting_bytes -= bytes;
        Some(early)
    }

    /// Starts fetching the files from `place` on. How far ahead it goes grows with the number of
    /// files opened, so that a query with a LIMIT fetches little.
    fn fetch_from(&mut self, place: usize) {
        let reach = (4 * (self.opened - 1)).min(REQUESTS_IN_FLIGHT);
        for (file, state) in self.files[place..].iter_mut().take(reach) {
            if self.waiting == REQUESTS_IN_FLIGHT || self.waiting_bytes >= MOST_WAITING_BYTES {
                return;
            }
            if matches!(state, FetchState::Untouched) {
                let range = match file.meta.size {
                    size @ ..=WHOLE_FILE_BYTES => 0..size,
                    size => (self.first_range)(size),
                };
                let (file, bytes) = (file.clone(), range.end - range.start);
                let early = SpawnedTask::spawn(async move { file.read(range).await });
                *state = FetchState::Waiting(early, bytes);
                self.waiting += 1;
                self.waiting_bytes += bytes;
            }
        }
    }
}
