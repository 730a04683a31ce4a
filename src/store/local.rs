//! The store for local files. It is the library's, with a cheaper way to read bytes into memory.
//!
//! The library hands each read to another thread, twice, which for a bucket's small file takes
//! longer than the read. It also allocates the bytes there, and the allocator sets some 20 MiB
//! aside for each thread that does. Here the caller allocates, and reads what is in the page cache
//! itself.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::UNIX_EPOCH;
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::DateTime;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    Attributes, CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions,
    Result,
};
use tokio::runtime::Handle;

use super::page_cache;

/// Copying more than this from the page cache would keep the thread's other tasks waiting.
const MOST_BYTES_AT_ONCE: usize = 32 << 20;

/// An extension of a request's options. It says that the caller will collect all the bytes, and has
/// no use for an open file.
#[derive(Clone)]
struct Collected;

/// Returns the options for a read whose caller will collect all the bytes.
pub(crate) fn collecting() -> GetOptions {
    let mut options = GetOptions::new();
    options.extensions.insert(Collected);
    options
}

#[derive(Debug, Default)]
pub(super) struct LocalStore(LocalFileSystem);

impl LocalStore {
    async fn collect(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let mut found = match self.open_cached(location, &options) {
            Some(found) => found,
            None => self.0.get_opts(location, options).await?,
        };
        if let GetResultPayload::File(file, _) = found.payload {
            let bytes = read(file, found.range.clone()).await;
            let bytes = bytes.map_err(|error| object_store::Error::Generic {
                store: "LocalFileSystem",
                source: error.into(),
            });
            found.payload = GetResultPayload::Stream(stream::iter([bytes]).boxed());
        }
        Ok(found)
    }

    /// Opens a file without waiting for the disk. Returns None if that cannot be done, or if
    /// anything is amiss with the request, for which the library then finds the words.
    fn open_cached(&self, location: &Path, options: &GetOptions) -> Option<GetResult> {
        let path = self.0.path_to_filesystem(location).ok()?;
        let file = page_cache::open(&path)?;
        let found = file.metadata().ok().filter(|found| found.is_file())?;
        let since_epoch = found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        let (inode, micros, size) = (found.ino(), since_epoch.as_micros(), found.len());
        let seconds = since_epoch.as_secs().try_into().ok()?;
        let meta = ObjectMeta {
            location: location.clone(),
            last_modified: DateTime::from_timestamp(seconds, since_epoch.subsec_nanos())?,
            size,
            // This is the tag that the library's listings give.
            e_tag: Some(format!("{inode:x}-{micros:x}-{size:x}")),
            version: None,
        };
        options.check_preconditions(&meta).ok()?;
        let range = match &options.range {
            Some(range) => range.as_range(size).ok()?,
            None => 0..size,
        };
        Some(GetResult {
            payload: GetResultPayload::File(file, path),
            meta,
            range,
            attributes: Attributes::default(),
        })
    }
}

async fn read(file: File, range: Range<u64>) -> io::Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let at_once = bytes.len().min(MOST_BYTES_AT_ONCE);
    let done = page_cache::read(&file, &mut bytes[..at_once], range.start);
    if done == bytes.len() {
        // A task whose reads never wait must still let others run, and be cancelled.
        tokio::task::consume_budget().await;
        return Ok(bytes.into());
    }
    let rest = move || {
        file.read_exact_at(&mut bytes[done..], range.start + done as u64)?;
        Ok(bytes.into())
    };
    match Handle::try_current() {
        Ok(runtime) => runtime.spawn_blocking(rest).await?,
        Err(_) => rest(),
    }
}

impl fmt::Display for LocalStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for LocalStore {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        match options.extensions.get::<Collected>() {
            Some(_) => self.collect(location, options).await,
            None => self.0.get_opts(location, options).await,
        }
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(location, ranges).await
    }

    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.0.put_opts(location, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(location, options).await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.0.rename_opts(from, to, options).await
    }
}

#[cfg(test)]
mod tests {
    use object_store::ObjectStoreExt;

    use super::*;

    fn collected(range: Range<u64>, listed: &ObjectMeta) -> GetOptions {
        collecting()
            .with_range(Some(range))
            .with_if_match(listed.e_tag.clone())
    }

    #[tokio::test]
    async fn a_read_gives_what_the_library_gives() {
        let directory = tempfile::tempdir().unwrap();
        let path = Path::from_absolute_path(directory.path().join("a b%20#é")).unwrap();
        let store = LocalStore::default();
        store.put(&path, "0123456789".into()).await.unwrap();
        let listed = store.head(&path).await.unwrap();

        for (range, bytes) in [(0..10, "0123456789"), (3..5, "34"), (8..99, "89")] {
            let found = store.get_opts(&path, collected(range, &listed)).await;
            let found = found.unwrap();
            assert_eq!(found.meta, listed);
            assert_eq!(found.bytes().await.unwrap(), bytes);
        }
        let past_end = store.get_opts(&path, collected(10..11, &listed)).await;
        assert!(past_end.is_err());

        store.put(&path, "another one".into()).await.unwrap();
        let stale = store.get_opts(&path, collected(0..5, &listed)).await;
        assert!(matches!(
            stale,
            Err(object_store::Error::Precondition { .. })
        ));
    }
}
