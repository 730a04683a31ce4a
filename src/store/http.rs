//! What urlake changes in the answers of S3 before `object_store` sees them.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Service(inner)))
    }
}

#[derive(Debug)]
struct Service(HttpClient);

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // Every request that urlake makes is safe to repeat, and this kind is always retried.
        let retried = |error| HttpError::new(HttpErrorKind::Request, error);
        let response = self.0.execute(request).await.map_err(retried)?;
        let status = response.status().as_u16();
        if status < 400 && status != 301 {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let body = body.bytes().await.map_err(retried)?;
        let region = head.headers.get("x-amz-bucket-region");
        let region = region.and_then(|value| value.to_str().ok());
        let words = explain(status, &String::from_utf8_lossy(&body), region);
        if status == 301 {
            // The body of a redirect would be thrown away.
            head.status = 400.try_into().unwrap_or(head.status);
        }
        Ok(HttpResponse::from_parts(head, words.into()))
    }
}

/// Only the code is kept of a refusal that concerns credentials: the rest of its body repeats the
/// key and the session token.
fn explain(status: u16, body: &str, region: Option<&str>) -> String {
    let element = |name: &str| {
        let (_, rest) = body.split_once(&format!("<{name}>"))?;
        rest.split('<').next()
    };
    let code = element("Code");
    let advice = match (code, status) {
        (Some("ExpiredToken" | "TokenRefreshRequired" | "InvalidToken" | "InvalidTokenId"), _) => {
            "the AWS credentials have expired or their token is wrong; renew them, as with \
             `aws sso login`, or use a role, which renews itself"
                .to_owned()
        }
        (Some("InvalidAccessKeyId" | "SignatureDoesNotMatch"), _) => {
            "the access key or its secret is wrong; check AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY, or the profile"
                .to_owned()
        }
        (Some("AuthorizationHeaderMalformed" | "IllegalLocationConstraintException"), _)
        | (_, 301) => match region.or_else(|| element("Region")) {
            Some(region) => {
                format!("the bucket is in the region {region}; set AWS_REGION={region}")
            }
            None => "the bucket is in another region; set AWS_REGION to it".to_owned(),
        },
        (Some("NoSuchBucket"), _) => "the bucket does not exist; check its name".to_owned(),
        (Some("AccessDenied") | None, 403) => {
            "access is denied; check the access key, and that it may do s3:ListBucket and \
             s3:GetObject here and, to write, s3:PutObject and s3:DeleteObject"
                .to_owned()
        }
        (None, 400) => "check that the credentials have not expired, and AWS_REGION".to_owned(),
        _ => element("Message").unwrap_or_default().to_owned(),
    };
    match code {
        Some(code) => format!("{code}: {advice}"),
        None => advice,
    }
}
