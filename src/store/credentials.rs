//! The AWS SDK's chain of credentials, kept until they are about to expire.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

const RENEW_BEFORE: Duration = Duration::from_secs(300);

pub(super) struct Credentials {
    chain: SharedCredentialsProvider,
    held: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

impl Credentials {
    pub(super) fn new(chain: SharedCredentialsProvider) -> Self {
        let held = Mutex::default();
        Self { chain, held }
    }
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut held = self.held.lock().await;
        if let Some((keys, expiry)) = held.as_ref()
            && expiry.is_none_or(|expiry| SystemTime::now() + RENEW_BEFORE < expiry)
        {
            return Ok(Arc::clone(keys));
        }
        let found = self.chain.provide_credentials().await.map_err(explain)?;
        let keys = Arc::new(AwsCredential {
            key_id: found.access_key_id().to_owned(),
            secret_key: found.secret_access_key().to_owned(),
            token: found.session_token().map(str::to_owned),
        });
        *held = Some((Arc::clone(&keys), found.expiry()));
        Ok(keys)
    }
}

fn explain(error: CredentialsError) -> object_store::Error {
    let message = if matches!(error, CredentialsError::CredentialsNotLoaded(_)) {
        "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or \
         AWS_PROFILE, or read a public bucket with --table-option NAME.anonymous=true"
            .to_owned()
    } else {
        let why = std::error::Error::source(&error).unwrap_or(&error);
        format!("the AWS credentials cannot be loaded: {why}; check the profile, or sign in again")
    };
    object_store::Error::Generic {
        store: "S3",
        source: message.into(),
    }
}
