//! Reads a file only if it is still the version that was listed.
//!
//! Each read checks the file's size, and its ETag if there is one. So a file that is replaced or
//! removed during a job gives a clear error, and never a mix of old and new bytes.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore};

use crate::error::{Error, Result, causes};
use crate::store;

/// One version of a file in a store. Errors from reading it include its name.
#[derive(Clone, Debug)]
pub(crate) struct ListedFile {
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) url: ObjectStoreUrl,
    pub(crate) meta: ObjectMeta,
    /// The directory to which a later commit may have moved the file. There its name has no
    /// extension.
    retired: Option<Path>,
}

impl Display for ListedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&store::show(&self.url, &self.meta.location))
    }
}

impl ListedFile {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, url: ObjectStoreUrl, meta: ObjectMeta) -> Self {
        Self {
            store,
            url,
            meta,
            retired: None,
        }
    }

    pub(super) fn or_retired_to(self, retired: Option<Path>) -> Self {
        Self { retired, ..self }
    }

    pub(crate) fn fault(&self, why: impl Display) -> Error {
        Error::failed(format!("{self}: {why}"))
    }

    pub(crate) fn changed(&self) -> Error {
        self.fault("the file changed while the job was reading it; run the job again")
    }

    pub(crate) async fn open(&self, range: Range<u64>) -> Result<GetResult> {
        self.get(range, GetOptions::default()).await
    }

    async fn get(&self, range: Range<u64>, options: GetOptions) -> Result<GetResult> {
        let options = GetOptions {
            if_match: self.meta.e_tag.clone(),
            range: Some(range.into()),
            ..options
        };
        let mut found = self
            .store
            .get_opts(&self.meta.location, options.clone())
            .await;
        if let (Err(object_store::Error::NotFound { .. }), Some(retired)) = (&found, &self.retired)
        {
            let name = self.meta.location.filename().unwrap_or_default();
            let moved = retired.clone().join(name.trim_end_matches(".parquet"));
            found = self.store.get_opts(&moved, options).await;
        }
        match found {
            Ok(found) => self.check_size(&found.meta).map(|()| found),
            Err(error) => Err(self.explain(error).await),
        }
    }

    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        match self.get(range, store::collecting()).await?.bytes().await {
            Ok(bytes) => Ok(bytes),
            Err(error) => Err(self.explain(error).await),
        }
    }

    fn check_size(&self, found: &ObjectMeta) -> Result<()> {
        let (listed, found) = (self.meta.size, found.size);
        if listed == found {
            return Ok(());
        }
        Err(self.fault(format_args!(
            "the file was truncated or replaced: it has {found} bytes, and was listed with {listed}"
        )))
    }

    async fn explain(&self, error: object_store::Error) -> Error {
        match error {
            object_store::Error::Precondition { .. } => self.changed(),
            object_store::Error::NotFound { .. } => {
                self.fault("the file is missing: it was removed after it was listed, or this machine cannot see it").of_missing_file()
            }
            error => {
                // When a file has become shorter, a store reports only a bad range, so the size is
                // checked here.
                let head = GetOptions::default().with_head(true);
                if let Ok(found) = self.store.get_opts(&self.meta.location, head).await
                    && let Err(shorter) = self.check_size(&found.meta)
                {
                    return shorter;
                }
                let fault = self.fault(causes(&error).last().unwrap_or(&error));
fault.caused_by(error)
            }
        }
    }
}
