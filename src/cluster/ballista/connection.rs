//! Connects a client or an executor to the scheduler, and checks that both have the same version of
//! urlake and the same suffix list.

use std::time::Duration;

use ballista_core::config::BALLISTA_JOB_NAME;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{ExecuteQueryParams, KeyValuePair};
use datafusion::prelude::SessionConfig;
use tonic::service::interceptor::{InterceptedService, Interceptor};
use tonic::transport::{Channel, Endpoint};
use url::Url;

use super::MESSAGE_BYTES;
use super::message::unseal;
use crate::error::{Error, Result, causes};
use crate::url::{EMBEDDED_LIST_DATE, embedded_list_digest};
use crate::write::SHUFFLE_FORMAT;

/// How long connecting is retried, in case the scheduler or an executor is still starting.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) const NO_EXECUTORS: &str =
    "it has no executors; start one with `urlake executor --scheduler URL`";

/// Describes this build's version, shuffle and suffix list. All processes of a cluster must agree
/// on it, or rows could be misread, or one key get two buckets. It travels as Ballista's job name.
pub(super) fn identity() -> String {
    let (version, digest) = (env!("CARGO_PKG_VERSION"), embedded_list_digest());
    format!(
        "urlake {version} with the suffix list of {EMBEDDED_LIST_DATE} ({digest:.12}) and shuffle \
         format {SHUFFLE_FORMAT}"
    )
}

/// Refuses a caller whose identity differs from `own`. `role` names this process in the message.
pub(super) fn check_identity(role: &str, own: &str, asker: &SessionConfig) -> Result<()> {
    match asker.ballista_config().settings().get(BALLISTA_JOB_NAME) {
        Some(theirs) if theirs == own => Ok(()),
        theirs => Err(Error::failed(format!(
            "the {role} is {own}, and this is {}; install the same version everywhere",
            theirs.map_or("another program", String::as_str)
        ))),
    }
}

/// Puts Ballista's version on each call, without which its scheduler refuses.
pub(super) struct Stamp;

impl Interceptor for Stamp {
    fn call(
        &mut self,
        mut request: tonic::Request<()>,
    ) -> Result<tonic::Request<()>, tonic::Status> {
        ballista_core::version::insert_version_header(request.metadata_mut());
        Ok(request)
    }
}

pub(super) struct Scheduler {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) calls: SchedulerGrpcClient<InterceptedService<Channel, Stamp>>,
}

impl Scheduler {
    pub(super) async fn connect(url: &str, needs_executors: bool) -> Result<Self> {
        let wrong = || Error::usage("a scheduler's URL is http://HOST:PORT");
        let parsed = Url::parse(url)
            .ok()
            .filter(|url| url.scheme() == "http")
            .ok_or_else(wrong)?;
        let (host, port) = parsed
            .host_str()
            .zip(parsed.port_or_known_default())
            .ok_or_else(wrong)?;
        let endpoint = Endpoint::new(format!("http://{host}:{port}")).map_err(|_| wrong())?;
        let calls = SchedulerGrpcClient::with_interceptor(
            endpoint.timeout(REQUEST_TIMEOUT).connect_lazy(),
            Stamp,
        )
        .max_encoding_message_size(MESSAGE_BYTES as usize)
        .max_decoding_message_size(MESSAGE_BYTES as usize);
        let mut scheduler = Self {
            host: host.to_owned(),
            port,
            calls,
        };

        let mut obstacle =
            scheduler.fault("it does not answer; check that `urlake scheduler` runs there");
        let greet = async {
            loop {
                let Err(status) = scheduler.greet().await else {
                    return Ok(());
                };
                obstacle = scheduler.refusal(&status);
                match unseal(status.message()).map(|why| why.to_string() == NO_EXECUTORS) {
                    Some(true) if !needs_executors => return Ok(()),
                    Some(false) => return Err(obstacle.clone()),
                    _ => tokio::time::sleep(RETRY).await,
                }
            }
        };
        let greeted = tokio::time::timeout(PATIENCE, greet).await;
        greeted.unwrap_or(Err(obstacle)).map(|()| scheduler)
    }

    /// Checks the scheduler by sending it an empty plan, as Ballista has no handshake. Before it
    /// rejects the plan, the scheduler checks the caller's identity and that it has executors.
    async fn greet(&mut self) -> Result<(), tonic::Status> {
        let name = KeyValuePair {
            key: BALLISTA_JOB_NAME.to_owned(),
            value: Some(identity()),
        };
        let nothing = ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(Vec::new())),
            settings: vec![name],
            ..ExecuteQueryParams::default()
        };
        self.calls.execute_query(nothing).await.map(drop)
    }

    pub(super) fn fault(&self, why: impl std::fmt::Display) -> Error {
        Error::failed(format!(
            "the cluster at http://{}:{}: {why}",
            self.host, self.port
        ))
    }

    pub(super) fn refusal(&self, status: &tonic::Status) -> Error {
        let cause = causes(status).skip(1).last();
        match (unseal(status.message()), cause) {
            (Some(own), _) => self.fault(own),
            (None, Some(cause)) => self.fault(format_args!(
                "its scheduler cannot be reached: {cause}; check that `urlake scheduler` runs there"
            )),
            (None, None) => self.fault(format_args!("{}: {}", status.code(), status.message())),
        }
    }
}
