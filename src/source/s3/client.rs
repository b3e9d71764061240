//! Builds the S3 client, and says in plain words why a request failed.

use aws_sdk_s3::config::ResponseChecksumValidation;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::{Client, config};

use super::address::addressed;
use crate::net::{broken_transfer, retry_after_of};
use crate::source::aws::{Session, cause_of, explicit_deny};
use crate::source::listing::ReadError;
use crate::source::spec::{SourceSpec, variable};

pub fn endpoint_in_environment() -> Option<String> {
    ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_S3_ENDPOINT"].into_iter().find_map(variable)
}

pub fn connect(spec: &SourceSpec, session: &Session) -> Client {
    let endpoint = spec.endpoint.clone().or_else(endpoint_in_environment).or(spec.default_endpoint.clone());
    let builder =
        config::Builder::from(&session.config).response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    Client::from_conf(addressed(builder, spec, endpoint.as_deref().or(session.config.endpoint_url())).build())
}

/// Why one attempt failed.
pub enum S3Setback {
    /// The bucket is in this region, or in one that the response does not name.
    Elsewhere(Option<String>),
    UnknownHost,
    /// The object is encrypted with a customer's key, or is not and one was sent.
    CustomerKey,
    Other(ReadError),
}

/// `permission` is the IAM action that the request needs.
pub fn fault<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: &SdkError<E, HttpResponse>,
    permission: &str,
) -> S3Setback {
    if let Some(broken) = broken_transfer("S3", error) {
        return S3Setback::Other(broken.into());
    }
    let Some(response) = error.raw_response() else {
        let cause = cause_of(error);
        if cause.contains("failed to lookup address") || cause.contains("No such host") {
            return S3Setback::UnknownHost;
        }
        return S3Setback::Other(if cause.contains("certificate") {
            ReadError::Fatal(format!(
                "S3's certificate is not trusted ({cause}); set AWS_CA_BUNDLE to its authority's PEM file"
            ))
        } else {
            ReadError::Failed(format!("cannot reach S3 ({cause}); check the network and the endpoint"))
        });
    };
    let (status, code, message) =
        (response.status().as_u16(), error.code().unwrap_or_default(), error.message().unwrap_or_default());
    // A denial quotes the role, bucket and key, which may well be called `kms` or `encrypted`.
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| message.to_lowercase().contains(phrase));
    let denied = |permission: &str| {
        let advice = explicit_deny(message, permission).unwrap_or(format!("it needs {permission}"));
        ReadError::Denied(format!("access denied: {advice}"))
    };
    let answered = format!("S3 answered {}; try again later", format!("{status} {code}").trim_end());
    let retry_after = retry_after_of(response);
    S3Setback::Other(match (status, code) {
        (301 | 307, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
            return S3Setback::Elsewhere(response.headers().get("x-amz-bucket-region").map(str::to_owned));
        }
        (_, "ExpiredToken" | "TokenRefreshRequired" | "ExpiredTokenException") => ReadError::Fatal(format!(
            "the AWS credentials have expired ({code}); renew them, for example with `aws login` or `aws sso login`"
        )),
        (
            _,
            "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "InvalidTokenId" | "RequestTimeTooSkewed",
        ) => {
            ReadError::Fatal(format!("S3 rejected the credentials ({code}); check the keys or profile, and the clock"))
        }
        (_, "NoSuchBucket" | "InvalidBucketName") => {
            ReadError::Fatal("the bucket does not exist; check its name and the endpoint".into())
        }
        (429 | 503, _) | (_, "SlowDown" | "KMS.ThrottlingException") => {
            ReadError::Throttled { cause: format!("{answered}, or with a lower --concurrency"), retry_after }
        }
        (_, "InvalidObjectState") => ReadError::Archived,
        // The SDK makes up the code `NotFound` for an empty body.
        (404 | 405 | 412, "" | "NotFound") => ReadError::not_from("S3", status),
        (404 | 405 | 412, _) => ReadError::Missing,
        (400 | 403, _) if code.starts_with("KMS.") && !code.contains("AccessDenied") => {
            ReadError::Denied(format!("its KMS key cannot be used ({code}); enable or restore the key"))
        }
        (400 | 403, _) if code.starts_with("KMS.AccessDenied") || mentions(&["kms:decrypt", ":kms:"]) => {
            denied("kms:Decrypt on the object's KMS key")
        }
        (400 | 403, _) if mentions(&["side encryption", "encryption parameters"]) => return S3Setback::CustomerKey,
        (401 | 403, _) => denied(permission),
        (501, _) => ReadError::Fatal(
            "the server does not implement versioning; use `terraform state pull | tfhist ingest - --as NAME`".into(),
        ),
        (200, _) => ReadError::Failed("S3's answer was malformed or cut short; try again".into()),
        (500.., _) if retry_after.is_some() => ReadError::Throttled { cause: answered, retry_after },
        _ => ReadError::Failed(answered),
    })
}
