//! Resolves a path or URL to the store that holds it, and keeps each store open for reuse.
//!
//! [`Stores`] gives out a [`Location`], through which the rest of urlake reads and writes. `local`,
//! `s3`, `azure`, `gcs` and `web` each serve one kind of store. `disk` and `page_cache` have what
//! only local files need, and `cloud` the others' shared HTTP code. `upload` writes a file of any
//! size, and `replaced` protects a job's inputs. `faulty` and `volatile` simulate failures for
//! tests.

mod azure;
mod cloud;
mod disk;
#[cfg(test)]
pub(crate) mod faulty;
mod gcs;
mod local;
mod location;
mod page_cache;
mod replaced;
mod s3;
mod upload;
#[cfg(test)]
pub(crate) mod volatile;
mod web;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use object_store::ObjectStore;
use object_store::path::Path;
use tokio::sync::watch;
use url::Url;

pub(crate) use local::collecting;
pub(crate) use location::{
    BackgroundGuard, Location, STANDARD_INPUT, STANDARD_INPUT_DIRECTORY, full_name, show,
};
pub(crate) use replaced::{OutputKind, OverwriteGuard};
pub(crate) use s3::{Access, Glue};
pub(crate) use upload::Upload;

use crate::error::{Error, Result};
use crate::runtime::lock;
use disk::{Disk, LocalDisk};
use local::LocalStore;

/// Requests that one step keeps in flight: enough to hide S3's latency, and few enough for
/// `ulimit -n 256`.
pub(crate) const REQUESTS_IN_FLIGHT: usize = 64;

/// The stores that a process has opened. A store's URL says all that is needed to open it again, so
/// it may travel in a plan. It holds no secret, except for one that a web URL came with.
#[derive(Debug)]
pub(crate) struct Stores {
    opened: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
    disk: Arc<dyn Disk>,
    background: watch::Sender<()>,
    is_cancelled: Arc<AtomicBool>,
    temp_dir: OnceLock<PathBuf>,
    pub(crate) replaced: OverwriteGuard,
}

impl Default for Stores {
    fn default() -> Self {
        Self {
            opened: Mutex::default(),
            disk: Arc::new(LocalDisk),
            background: watch::Sender::default(),
            is_cancelled: Arc::default(),
            temp_dir: OnceLock::new(),
            replaced: OverwriteGuard::default(),
        }
    }
}

impl Stores {
    pub(crate) fn locate(&self, text: &str, access: &Access) -> Result<Location> {
        let owned = |(url, path): (_, &str)| (url, path.to_owned());
        let scheme = text.split_once("://").filter(|(scheme, _)| {
            !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        let scheme = scheme.map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest));
        let (url, path) = match scheme.as_ref().map(|(name, rest)| (name.as_str(), *rest)) {
            None => (ObjectStoreUrl::local_filesystem(), disk::absolute(text)?),
            Some(("file", rest)) => (ObjectStoreUrl::local_filesystem(), disk::absolute(rest)?),
            Some(("s3" | "s3a" | "s3n", rest)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                (access.url(bucket)?, key.to_owned())
            }
            Some(("az" | "azure" | "abfs" | "abfss" | "wasb" | "wasbs", rest)) => {
                owned(azure::locate(rest, access)?)
            }
            Some(("gs" | "gcs", rest)) => owned(gcs::locate(rest, access)?),
            Some(("http" | "https", _)) => web::locate(text)?,
            Some((other, _)) => {
                return Err(Error::failed(format!(
                    "{other}:// is not supported; give a local path, or an s3://, az://, gs:// or \
                     https:// URL"
                )));
            }
        };
        let path = Path::parse(path).map_err(|error| match StoreKind::of(url.as_ref()) {
            // The rest of its URL may be a secret.
            StoreKind::Web => {
                Error::failed(format!("{}: {error}", web::name(url.as_ref()))).caused_by(error)
            }
            _ => Error::failed(format!("{text}: {error}")).caused_by(error),
        })?;
        self.at(url, path)
    }

    /// Sets the directory where downloads are kept. Calls after the first have no effect.
    pub(crate) fn set_temp_dir(&self, directory: PathBuf) {
        self.temp_dir.get_or_init(|| directory);
    }

    pub(crate) fn temp_dir(&self) -> PathBuf {
        let chosen = self.temp_dir.get().cloned();
        chosen.unwrap_or_else(std::env::temp_dir)
    }

    pub(crate) fn at(&self, url: ObjectStoreUrl, path: Path) -> Result<Location> {
        let store = self.open(url.as_ref())?;
        let disk = is_local(&url).then(|| Arc::clone(&self.disk));
        let background = self.background.clone();
        Ok(Location {
            store,
            url,
            path,
            disk,
            background,
        })
    }

    /// Waits for work that outlives a cancelled job: running encoders, and aborts of uploads.
    pub(crate) async fn settle(&self) {
        self.background.closed().await;
    }

    /// Completes when `stop` does, and from then on makes S3 requests give up their retries early.
    pub(crate) async fn cancel_on(&self, stop: impl Future<Output = ()>) {
        stop.await;
        self.is_cancelled.store(true, Relaxed);
    }

    fn open(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let mut opened = lock(&self.opened);
        if let Some(store) = opened.get(&key(url)) {
            return Ok(Arc::clone(store));
        }
        let store: Arc<dyn ObjectStore> = match StoreKind::of(url) {
            StoreKind::Disk => Arc::new(LocalStore::default()),
            StoreKind::S3 => Arc::new(s3::open(url, &self.is_cancelled)?),
            StoreKind::Azure => Arc::new(azure::open(url)?),
            StoreKind::Google => Arc::new(gcs::open(url)?),
            StoreKind::Web => Arc::new(web::open(url, self.temp_dir())?),
        };
        opened.insert(key(url), Arc::clone(&store));
        Ok(store)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum StoreKind {
    Disk,
    S3,
    Azure,
    Google,
    Web,
}

impl StoreKind {
    /// What follows a `+` in the scheme of a store's URL says how to sign in.
    fn of(url: &Url) -> Self {
        match url.scheme().split('+').next() {
            Some("file") => Self::Disk,
            Some("az") => Self::Azure,
            Some("gs") => Self::Google,
            Some("http" | "https") => Self::Web,
            _ => Self::S3,
        }
    }
}

pub(crate) fn is_local(url: &ObjectStoreUrl) -> bool {
    StoreKind::of(url.as_ref()) == StoreKind::Disk
}

fn key(url: &Url) -> String {
    url[..url::Position::BeforePath].to_owned()
}

impl ObjectStoreRegistry for Stores {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        let mut opened = lock(&self.opened);
        opened.insert(key(url), store)
    }

    fn get_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        Ok(self.open(url)?)
    }
}

/// Returns 24 random hex digits, to name a run or a file uniquely.
pub(crate) fn unique_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes[..12])
        .map_err(|error| Error::failed(format!("no random numbers: {error}")))?;
    Ok(format!("{:024x}", u128::from_le_bytes(bytes)))
}
