//! Defines [`Location`], a path in a store, and the file operations on it. They hide the
//! differences between a disk and an object store, and their errors name the file as the user knows
//! it.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::Error::{AlreadyExists, Precondition};
use object_store::path::Path;
use object_store::{CopyMode, CopyOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use tokio::sync::watch;
use url::Url;

use super::disk::Disk;
use super::{REQUESTS_IN_FLIGHT, StoreKind, azure, collecting, web};
use crate::error::{Error, Result, causes};

/// Few renames run at once, since a file system renames across directories under one lock.
const RENAMES_IN_FLIGHT: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) url: ObjectStoreUrl,
    pub(crate) path: Path,
    pub(super) disk: Option<Arc<dyn Disk>>,
    pub(super) background: watch::Sender<()>,
}

/// A guard that makes [`super::Stores::settle`] wait until it is dropped.
pub(crate) type BackgroundGuard = watch::Receiver<()>;

/// The name of the file in which standard input is saved. The next constant is the prefix of its
/// directory's name.
pub(crate) const STANDARD_INPUT: &str = "standard input";
pub(crate) const STANDARD_INPUT_DIRECTORY: &str = "urlake-stdin-";

/// The name by which a user knows `path`: a URL, or a path from the working directory.
pub(crate) fn show(url: &ObjectStoreUrl, path: &Path) -> String {
    if path.filename() == Some(STANDARD_INPUT) && path.as_ref().contains(STANDARD_INPUT_DIRECTORY) {
        return STANDARD_INPUT.to_owned();
    }
    let full = full_name(url, path);
    let here = std::env::current_dir().unwrap_or_default();
    match std::path::Path::new(&full).strip_prefix(&here) {
        Ok(rest) if here.parent().is_some() && !rest.as_os_str().is_empty() => {
            rest.display().to_string()
        }
        _ => full,
    }
}

/// A name for `path` that does not depend on the working directory or on credentials.
pub(crate) fn full_name(url: &ObjectStoreUrl, path: &Path) -> String {
    let url: &Url = url.as_ref();
    let bucket = url.host_str().unwrap_or_default();
    match StoreKind::of(url) {
        StoreKind::Disk => format!("/{path}"),
        StoreKind::S3 => format!("s3://{bucket}/{path}"),
        StoreKind::Google => format!("gs://{bucket}/{path}"),
        StoreKind::Azure => format!("{}/{path}", azure::name(url)),
        StoreKind::Web => format!("{}/{path}", web::name(url)),
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.show(&self.path))
    }
}

impl Location {
    pub(crate) fn show(&self, path: &Path) -> String {
        show(&self.url, path)
    }

    pub(crate) fn full_name(&self, path: &Path) -> String {
        full_name(&self.url, path)
    }

    pub(crate) fn fault(&self, path: &Path, error: object_store::Error) -> Error {
        let fault = Error::failed(format!("{}: {}", self.show(path), cause(&error)));
        match error {
            object_store::Error::NotFound { .. } => fault.of_missing_file().caused_by(error),
            _ => fault.caused_by(error),
        }
    }

    pub(crate) fn is_same_place(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|place| place.clone().without_links());
        one.full_name(&one.path) == other.full_name(&other.path)
    }

    /// The place that this one leads to, if there are symbolic links on its way.
    pub(crate) fn without_links(self) -> Self {
        let real = self
            .is_local()
            .then(|| self.on_disk().canonicalize().ok())
            .flatten();
        match real.and_then(|real| Path::parse(real.to_str()?).ok()) {
            Some(path) => self.with_path(path),
            None => self,
        }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.disk.is_some()
    }

    pub(super) fn kind(&self) -> StoreKind {
        StoreKind::of(self.url.as_ref())
    }

    /// Whether this is on a web server, whose files can be read but not listed or written.
    pub(crate) fn is_on_web(&self) -> bool {
        self.kind() == StoreKind::Web
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.is_on_web() {
            true => Err(Error::failed(format!("{self}: {}", web::ONLY_READ))),
            false => Ok(()),
        }
    }

    /// The place `relative` below this one. Its names are taken as they are, and `..` is refused.
    pub(crate) fn join(&self, relative: &str) -> Result<Self> {
        let path = Path::parse(format!("{}/{relative}", self.path))
            .map_err(|error| Error::failed(format!("{self}: {error}")).caused_by(error))?;
        Ok(self.with_path(path))
    }

    pub(crate) fn with_path(&self, path: Path) -> Self {
        Self {
            path,
            ..self.clone()
        }
    }

    /// Returns the part of `path` below this location.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a str {
        let rest = path.as_ref().strip_prefix(self.path.as_ref());
        rest.unwrap_or(path.as_ref()).trim_start_matches('/')
    }

    pub(crate) fn busy(&self) -> BackgroundGuard {
        self.background.subscribe()
    }

    pub(super) fn named<T>(&self, result: object_store::Result<T>) -> Result<T> {
        result.map_err(|error| self.fault(&self.path, error))
    }

    fn if_present<T>(&self, result: object_store::Result<T>) -> Result<Option<T>> {
        match result {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => self.named(other).map(Some),
        }
    }

    pub(crate) async fn read(&self) -> Result<Option<Bytes>> {
        let read = async {
            self.store
                .get_opts(&self.path, collecting())
                .await?
                .bytes()
                .await
        };
        self.if_present(read.await)
    }

    pub(crate) async fn head(&self) -> Result<Option<ObjectMeta>> {
        self.if_present(self.store.head(&self.path).await)
    }

    /// Whether a file has this very name. A policy that grants `DIR/*` does not let `DIR` itself be
    /// looked at, so a denial counts as no.
    pub(crate) async fn is_file(&self) -> Result<bool> {
        if self.path.as_ref().is_empty() {
            return Ok(false);
        }
        match self.store.head(&self.path).await {
            Err(object_store::Error::PermissionDenied { .. }) => Ok(false),
            other => Ok(self.if_present(other)?.is_some()),
        }
    }

    /// Drops the empty objects that stand for folders, such as `events.parquet/`. A listing takes
    /// the slash off their names, so no object has the name that is listed.
    pub(crate) async fn without_folder_markers(
        &self,
        mut files: Vec<ObjectMeta>,
    ) -> Result<Vec<ObjectMeta>> {
        if self.is_local() || files.iter().all(|file| file.size > 0) {
            return Ok(files);
        }
        let above = |file: &ObjectMeta| std::iter::successors(file.location.parent(), Path::parent);
        let mut folders: HashSet<Path> = files.iter().flat_map(above).collect();
        let doubtful = files
            .iter()
            .filter(|file| file.size == 0 && !folders.contains(&file.location));
        let doubtful: Vec<_> = doubtful
            .map(|file| self.with_path(file.location.clone()))
            .collect();
        let markers = stream::iter(doubtful).map(|file| async move {
            Result::<_>::Ok((!file.is_file().await?).then_some(file.path))
        });
        let markers: Vec<_> = markers
            .buffer_unordered(REQUESTS_IN_FLIGHT)
            .try_collect()
            .await?;
        folders.extend(markers.into_iter().flatten());
        files.retain(|file| file.size > 0 || !folders.contains(&file.location));
        Ok(files)
    }

    /// Every file below this place.
    pub(crate) fn list(&self) -> impl futures::Stream<Item = Result<ObjectMeta>> + Send + '_ {
        let files = self.store.list(Some(&self.path));
        files.map(|file| self.named(file))
    }

    /// The names of the files and directories right below this place.
    pub(crate) async fn children(&self) -> Result<Vec<String>> {
        let found = self.named(self.store.list_with_delimiter(Some(&self.path)).await)?;
        let files = found.objects.iter().map(|file| &file.location);
        let names = files.chain(&found.common_prefixes);
        let names = names.map(|path| self.relative(path).to_owned());
        Ok(names.filter(|name| !name.is_empty()).collect())
    }

    pub(crate) async fn put(&self, bytes: impl Into<Bytes>) -> Result<()> {
        self.named(self.store.put(&self.path, bytes.into().into()).await)
            .map(drop)
    }

    /// Creates the file, or returns false if it exists. On a disk the bytes are first made durable
    /// at `scratch`, so that a power cut cannot leave the name without them.
    pub(crate) async fn put_if_absent(&self, bytes: Bytes, scratch: &Self) -> Result<bool> {
        let result = if self.is_local() {
            scratch.put(bytes).await?;
            scratch.sync_file().await?;
            let linked = self.store.copy_if_not_exists(&scratch.path, &self.path);
            linked.await
        } else {
            let mode = PutMode::Create.into();
            let put = self.store.put_opts(&self.path, bytes.into(), mode);
            put.await.map(drop)
        };
        match result {
            Err(AlreadyExists { .. } | Precondition { .. }) => Ok(false),
            other => self.named(other).map(|()| true),
        }
    }

    /// Copies the file, by a hard link on a disk and within the server elsewhere. Returns false if
    /// the file does not exist.
    pub(crate) async fn copy_to(&self, target: &Self) -> Result<bool> {
        let copied = self.copy(&self.path, &target.path, CopyMode::Overwrite);
        Ok(self.if_present(copied.await)?.is_some())
    }

    /// Returns when the copy is whole, so that its source may be deleted.
    pub(super) async fn copy(
        &self,
        from: &Path,
        to: &Path,
        mode: CopyMode,
    ) -> object_store::Result<()> {
        // object_store 0.13 has the two modes the wrong way round for Google Cloud. The tests
        // against a stand-in server will fail when it is mended.
        let mode = match (self.kind(), mode) {
            (StoreKind::Google, CopyMode::Overwrite) => CopyMode::Create,
            (StoreKind::Google, CopyMode::Create) => CopyMode::Overwrite,
            _ => mode,
        };
        let options = CopyOptions::new().with_mode(mode);
        self.store.copy_opts(from, to, options).await?;
        if self.kind() != StoreKind::Azure {
            return Ok(());
        }
        // Azure may answer a copy before it is done, and `cloud` holds this back until it is.
        match self.store.head(to).await {
            // A later commit has already removed the file.
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Moves each source to its target, calls `moved` with the index of each, and returns the
    /// indices whose source does not exist. In an object store the sources are only copied, since
    /// deleting them in bulk later costs a thousandth of the requests.
    pub(crate) async fn promote_all(
        &self,
        moves: Vec<(Path, Path)>,
        moved: impl Fn(usize),
    ) -> Result<Vec<usize>> {
        let promote = |(index, (source, target)): (usize, (Path, Path))| async move {
            let result = if self.is_local() {
                self.store.rename(&source, &target).await
            } else {
                self.copy(&source, &target, CopyMode::Overwrite).await
            };
            let found = self.with_path(target).if_present(result)?.is_some();
            Result::<_>::Ok((index, found))
        };
        let in_flight = if self.is_local() {
            RENAMES_IN_FLIGHT
        } else {
            REQUESTS_IN_FLIGHT
        };
        let results = stream::iter(moves.into_iter().enumerate()).map(promote);
        let mut results = results.buffer_unordered(in_flight);
        let mut absent = Vec::new();
        while let Some((index, found)) = results.try_next().await? {
            moved(index);
            if !found {
                absent.push(index);
            }
        }
        Ok(absent)
    }

    /// Deletes files below this place, and on a disk the directories that this leaves empty.
    pub(crate) async fn delete_all(&self, files: Vec<Path>) -> Result<()> {
        let paths = stream::iter(files.clone()).map(Ok).boxed();
        let mut deleted = self.store.delete_stream(paths);
        while let Some(result) = deleted.next().await {
            self.if_present(result)?;
        }
        let root = self.on_disk();
        self.with_disk(move |_, _| {
            for file in &files {
                let file = PathBuf::from(format!("/{file}"));
                let parents = file.ancestors().skip(1);
                for parent in parents.take_while(|parent| *parent != root) {
                    if std::fs::remove_dir(parent).is_err() {
                        break;
                    }
                }
            }
            Ok(())
        })
        .await
    }

    /// Deletes all below this place.
    pub(crate) async fn remove_tree(&self) -> Result<()> {
        if self.is_local() {
            return self.with_disk(|disk, path| disk.remove_tree(path)).await;
        }
        let files = self.list().map_ok(|file| file.location).try_collect();
        self.delete_all(files.await?).await
    }

    pub(crate) fn is_absent_from_disk(&self) -> bool {
        self.is_local() && !self.on_disk().exists()
    }

    /// Removes this directory from a disk if it is empty. S3 has none to remove.
    pub(crate) fn remove_if_empty(&self) {
        if self.is_local() {
            let _not_empty = std::fs::remove_dir(self.on_disk());
        }
    }

    pub(crate) async fn sync_tree(&self) -> Result<()> {
        self.with_disk(|disk, path| disk.sync_tree(path)).await
    }

    pub(crate) async fn sync_file(&self) -> Result<()> {
        self.with_disk(|disk, path| disk.sync_file(path)).await
    }

    pub(crate) fn on_disk(&self) -> PathBuf {
        PathBuf::from(format!("/{}", self.path))
    }

    async fn with_disk(
        &self,
        call: impl FnOnce(&dyn Disk, &std::path::Path) -> io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let Some(disk) = self.disk.clone() else {
            return Ok(());
        };
        let path = self.on_disk();
        tokio::task::spawn_blocking(move || call(disk.as_ref(), &path))
            .await?
            .map_err(|error| {
                let fault = Error::failed(format!("{self}: {error}"));
                match error.kind() {
                    io::ErrorKind::NotFound => fault.of_missing_file().caused_by(error),
                    _ => fault.caused_by(error),
                }
            })
    }
}

/// The innermost cause: the layers around it only repeat the path and the request.
fn cause(error: &object_store::Error) -> String {
    let text = causes(error).last().unwrap_or(error).to_string();
    match text.split_once("non-2xx status code: ") {
        Some((_, answer)) => answer.trim_end_matches([':', ' ']).to_owned(),
        _ => text,
    }
}
