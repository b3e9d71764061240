//! AWS KMS's Decrypt.

use std::time::Duration;

use aws_sdk_kms::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_kms::operation::decrypt::DecryptError;
use aws_sdk_kms::primitives::Blob;
use aws_sdk_kms::{Client, config};
use zeroize::Zeroizing;

use super::outage::Outage;
use crate::error::one_line;
use crate::net::{Guard, Network, broken_transfer, retry_after_of, with_retries};
use crate::source::aws::{Session, cause_of, explicit_deny};
use crate::source::listing::ReadError;
use crate::source::s3::has_keys_of_another_server;
use crate::source::spec::{SourceSpec, variable};

pub struct Kms {
    client: Client,
    timeout: Duration,
    session: Session,
    outage: Outage,
}

impl Kms {
    /// One for each caller to try. OpenTofu's key provider does not assume the backend's role, which may be for the bucket alone.
    pub fn for_callers(source: &SourceSpec, network: Network) -> Result<Vec<Self>, ReadError> {
        let mut caller = SourceSpec { region: source.region.clone(), ..source.aws_caller() };
        if source.kms_profile.is_some() || has_keys_of_another_server(source) {
            caller = SourceSpec {
                profile: source.kms_profile.clone(),
                ca_bundle: caller.ca_bundle,
                ..SourceSpec::default()
            };
        }
        caller.region = source.kms_region.clone().or_else(|| variable("TFHIST_KMS_REGION")).or(caller.region);
        let mut callers = vec![caller.clone(), SourceSpec { role_arn: None, ..caller }];
        callers.dedup();
        let connect = |caller| Self::connect(caller, network).map_err(|error| ReadError::Fatal(one_line(&error)));
        callers.iter().map(connect).collect()
    }

    fn connect(caller: &SourceSpec, network: Network) -> anyhow::Result<Self> {
        let session = Session::open(caller, None, network)?;
        if !session.region().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            anyhow::bail!("the region for KMS is not a region's name; set TFHIST_KMS_REGION");
        }
        let mut config = config::Builder::from(&session.config).interceptor(Guard::new("KMS", network.timeout));
        if let Some(endpoint) = ["AWS_ENDPOINT_URL_KMS", "AWS_ENDPOINT_URL"].into_iter().find_map(variable) {
            config = config.endpoint_url(endpoint).use_fips(false).use_dual_stack(false);
        }
        let client = Client::from_conf(config.build());
        Ok(Self { client, timeout: network.timeout, session, outage: Outage::default() })
    }

    pub fn decrypt(&self, blob: &[u8], context: &[(String, String)]) -> Result<Zeroizing<Vec<u8>>, ReadError> {
        let mut request = self.client.decrypt().ciphertext_blob(Blob::new(blob));
        for (name, value) in context {
            request = request.encryption_context(name, value);
        }
        let attempt = || {
            self.session.credentials().map_err(ReadError::Fatal)?;
            let answer = self.session.runtime.block_on(request.clone().send());
            let key = answer.map_err(|error| self.refusal(&error))?.plaintext.ok_or_else(|| no_key(200))?;
            Ok(Zeroizing::new(key.into_inner()))
        };
        self.outage.unless_known(|| with_retries(self.timeout, attempt))
    }

    fn refusal(&self, error: &SdkError<DecryptError>) -> ReadError {
        if let Some(broken) = broken_transfer("KMS", error) {
            return broken.into();
        }
        let Some(response) = error.raw_response() else {
            let cause = cause_of(error);
            return ReadError::Failed(format!("cannot reach KMS ({cause}); check the network and the endpoint"));
        };
        let (status, region) = (response.status().as_u16(), self.session.region());
        let (code, message) = (error.code().unwrap_or_default(), error.message().unwrap_or_default());
        if code == "ThrottlingException" || matches!(status, 429 | 503) {
            let cause = "KMS is throttling requests; try again later".into();
            return ReadError::Throttled { cause, retry_after: retry_after_of(response) };
        }
        if let Some(advice) = explicit_deny(message, "kms:Decrypt on the key") {
            return ReadError::Denied(format!("access denied: {advice}"));
        }
        match code {
            // KMS also says this of a key in another region.
            "AccessDeniedException" => ReadError::Denied(format!(
                "access denied: it needs kms:Decrypt on the key. Give other credentials with `kms_profile` in the \
                 config or, if the key is not in {region}, set TFHIST_KMS_REGION"
            )),
            "InvalidCiphertextException" | "IncorrectKeyException" | "NotFoundException" => ReadError::Denied(format!(
                "KMS in {region} has no key for it ({code}); set TFHIST_KMS_REGION to the key's region"
            )),
            "DisabledException" | "KMSInvalidStateException" => {
                ReadError::Denied(format!("its key cannot be used ({code}); enable the key, or cancel its deletion"))
            }
            "ExpiredTokenException" | "UnrecognizedClientException" | "InvalidSignatureException" => {
                ReadError::Fatal(format!("KMS rejected the AWS credentials ({code}); renew them, and check the clock"))
            }
            _ => no_key(status),
        }
    }
}

fn no_key(status: u16) -> ReadError {
    let cause = format!("KMS answered {status} and gave no key; check AWS_ENDPOINT_URL_KMS and any proxy");
    if matches!(status, 200 | 408 | 500..) { ReadError::Failed(cause) } else { ReadError::Denied(cause) }
}
