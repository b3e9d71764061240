//! AWS KMS's Decrypt. It is one signed POST, which is not worth the time that the service's SDK takes to build.

use std::time::SystemTime;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use url::Url;
use zeroize::Zeroizing;

use super::outage::Outage;
use crate::error::one_line;
use crate::source::aws::{Session, explicit_deny};
use crate::source::http::{Answer, Http, Request, web_address};
use crate::source::listing::ReadError;
use crate::source::network::Network;
use crate::source::s3::has_keys_of_another_server;
use crate::source::spec::{SourceSpec, variable};

pub struct Kms {
    http: Http,
    url: Url,
    region: String,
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
        let region = session.region();
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            anyhow::bail!("the region for KMS is not a region's name; set TFHIST_KMS_REGION");
        }
        let endpoint = ["AWS_ENDPOINT_URL_KMS", "AWS_ENDPOINT_URL"].into_iter().find_map(variable);
        let url = web_address(&endpoint.unwrap_or_else(|| usual_endpoint(&session)), "the endpoint of KMS")?;
        let http = Http::trusting("KMS", network, session.ca_bundle.as_ref());
        Ok(Self { http, url, region, session, outage: Outage::default() })
    }

    pub fn decrypt(&self, blob: &[u8], context: &[(String, String)]) -> Result<Zeroizing<Vec<u8>>, ReadError> {
        let mut body = json!({"CiphertextBlob": BASE64_STANDARD.encode(blob)});
        for (name, value) in context {
            body["EncryptionContext"][name] = json!(value);
        }
        let attempt = || {
            let request = Request::post(self.url.clone(), "application/x-amz-json-1.1", body.to_string());
            let answer = self.http.send(&self.signed(request.with("x-amz-target", "TrentService.Decrypt"))?)?;
            let key = answer.json().text_of("Plaintext").and_then(|key| BASE64_STANDARD.decode(key).ok());
            key.map(Zeroizing::new).ok_or_else(|| self.refusal(&answer))
        };
        self.outage.unless_known(|| self.http.with_retries(attempt))
    }

    fn signed(&self, mut request: Request) -> Result<Request, ReadError> {
        let identity = self.session.credentials().map_err(ReadError::Fatal)?.into();
        let headers = || -> anyhow::Result<Vec<(String, String)>> {
            let parameters = SigningParams::builder().identity(&identity).region(&self.region).name("kms");
            let parameters = parameters.time(SystemTime::now()).settings(SigningSettings::default()).build()?;
            let own = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let signable = SignableRequest::new("POST", request.url.as_str(), own, SignableBody::Bytes(&request.body))?;
            let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
            Ok(instructions.headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
        };
        let headers =
            headers().map_err(|_| ReadError::Fatal("the AWS credentials cannot sign a request; check them".into()))?;
        request.headers.extend(headers);
        Ok(request)
    }

    fn refusal(&self, answer: &Answer) -> ReadError {
        let (json, region) = (answer.json(), &self.region);
        let code = json.text_of("__type").unwrap_or_default().rsplit('#').next().unwrap_or_default();
        let message = json.text_of("message").or(json.text_of("Message")).unwrap_or_default();
        if let Some(advice) = explicit_deny(message, "kms:Decrypt on the key") {
            return ReadError::Denied(format!("access denied: {advice}"));
        }
        match code {
            "ThrottlingException" => ReadError::Throttled {
                cause: "KMS is throttling requests; try again later".into(),
                retry_after: answer.retry_after(),
            },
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
            _ => {
                ReadError::Denied(format!("KMS answered {} and gave no key; check AWS_ENDPOINT_URL_KMS", answer.status))
            }
        }
    }
}

fn usual_endpoint(session: &Session) -> String {
    let region = session.region();
    let service = if session.config.use_fips() == Some(true) { "kms-fips" } else { "kms" };
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    format!("https://{service}.{region}.{domain}")
}
