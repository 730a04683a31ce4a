//! An S3 bucket, configured from the places where the AWS CLI looks.

use std::sync::Arc;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_types::service_config::ServiceConfigKey;
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientConfigKey, ClientOptions, RetryConfig};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::credentials::Credentials;
use super::http::Connector;
use crate::error::{Error, Result};

const ANONYMOUS_SCHEME: &str = "s3+anonymous";

/// One request may copy a file of 4 GiB.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);

/// Whose credentials open a bucket, where they are not the default ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    pub(crate) profile: Option<String>,
    pub(crate) anonymous: bool,
}

impl Access {
    pub(super) fn url(&self, bucket: &str) -> Result<ObjectStoreUrl> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        if bucket.is_empty() || !bucket.bytes().all(allowed) {
            // The text is not repeated: it may be `key:secret@bucket`.
            return Err(Error::failed(
                "an s3:// URL must begin with a bucket's name: letters, digits, dots and hyphens",
            ));
        }
        let scheme = if self.anonymous {
            ANONYMOUS_SCHEME
        } else {
            "s3"
        };
        let profile = self.profile.as_deref().unwrap_or_default();
        let profile = utf8_percent_encode(profile, NON_ALPHANUMERIC);
        let url = format!("{scheme}://{profile}@{bucket}");
        Ok(ObjectStoreUrl::parse(url)?)
    }
}

pub(super) fn open(url: &Url) -> Result<AmazonS3> {
    let bucket = url.host_str().unwrap_or_default();
    let misconfigured =
        |why: &dyn std::fmt::Display| Error::failed(format!("s3://{bucket}: {why}"));
    let profile = percent_decode_str(url.username()).decode_utf8_lossy();
    let profile = Some(profile.as_ref()).filter(|name| !name.is_empty());

    // DataFusion asks for stores without `await`. Loading reads only local files, and has a thread
    // of its own so that it cannot wait on the task that is waiting for it.
    let load = || futures::executor::block_on(load_config(profile));
    let config = std::thread::scope(|scope| scope.spawn(load).join())
        .map_err(|_| misconfigured(&"the AWS configuration cannot be loaded"))?;

    let endpoint = endpoint(&config);
    let mut builder = AmazonS3Builder::from_env();
    let endpoint = endpoint.or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
    let mut client = ClientOptions::new().with_timeout(REQUEST_TIMEOUT);
    if let Some(endpoint) = endpoint {
        let parsed = Url::parse(&endpoint).ok();
        let Some(parsed) = parsed.filter(|url| ["http", "https"].contains(&url.scheme())) else {
            return Err(misconfigured(
                &"AWS_ENDPOINT_URL must be a URL that begins with https:// or http://",
            ));
        };
        client = client.with_allow_http(parsed.scheme() == "http");
        builder = builder.with_endpoint(endpoint.trim_end_matches('/'));
    }
    if let Ok(timeout) = std::env::var("AWS_TIMEOUT") {
        client = client.with_config(ClientConfigKey::Timeout, timeout);
    }
    if let Some(bundle) = std::env::var_os("AWS_CA_BUNDLE") {
        let unreadable =
            |why: &dyn std::fmt::Display| misconfigured(&format!("AWS_CA_BUNDLE: {why}"));
        let pem = std::fs::read(bundle).map_err(|error| unreadable(&error))?;
        let roots = Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(&error))?;
        client = roots
            .into_iter()
            .fold(client, ClientOptions::with_root_certificate);
    }
    if let Some(region) = config.region() {
        builder = builder.with_region(region.as_ref());
    }
    if url.scheme() == ANONYMOUS_SCHEME {
        builder = builder.with_skip_signature(true);
    }
    let provider = config.credentials_provider();
    let provider = provider.ok_or_else(|| misconfigured(&"no source of AWS credentials"))?;
    builder
        .with_bucket_name(bucket)
        .with_credentials(Arc::new(Credentials::new(provider)))
        .with_client_options(client)
        .with_retry(RetryConfig {
            retry_timeout: 2 * REQUEST_TIMEOUT,
            ..RetryConfig::default()
        })
        .with_http_connector(Connector)
        .build()
        .map_err(|error| misconfigured(&error))
}

async fn load_config(profile: Option<&str>) -> SdkConfig {
    let http = aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https();
    let context = ProviderConfig::without_region().with_http_client(http.clone());
    let from_file = ProfileFileRegionProvider::builder().configure(&context);
    let from_variables = EnvironmentVariableRegionProvider::new();
    let region = match profile {
        Some(name) => RegionProviderChain::first_try(from_file.profile_name(name).build())
            .or_else(from_variables),
        None => RegionProviderChain::first_try(from_variables).or_else(from_file.build()),
    };
    let region = region.or_else("us-east-1").region().await;
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http)
        .region(region.clone());
    if let Some(name) = profile {
        // As with the CLI's --profile, a profile asked for by name beats keys in the environment.
        let keys = ProfileFileCredentialsProvider::builder()
            .configure(&context.with_region(region))
            .profile_name(name);
        loader = loader.profile_name(name).credentials_provider(keys.build());
    }
    loader.load().await
}

fn endpoint(config: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder()
        .service_id("S3")
        .env("AWS_ENDPOINT_URL")
        .profile("endpoint_url");
    let for_s3 = config.service_config().zip(key.build().ok());
    for_s3
        .and_then(|(services, key)| services.load_config(key))
        .or_else(|| config.endpoint_url().map(str::to_owned))
}
