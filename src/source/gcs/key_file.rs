//! Google's credential files, each kind of which is exchanged for an access token in its own way.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use zeroize::Zeroizing;

use crate::source::http::{Answer, Http, Request, private_address, web_address};
use crate::source::listing::ReadError;
use crate::source::token::{Token, form_request, post_form, refusal_code, secret_file};
use crate::terraform::Value;
use crate::time::{SECOND, Time};

pub const READ_ONLY: &str = "https://www.googleapis.com/auth/devstorage.read_only";
/// A token that may call the IAM Credentials API needs this scope.
pub const EVERYTHING: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_SERVER: &str = "https://oauth2.googleapis.com/token";
const LOG_IN_AGAIN: &str = "run `gcloud auth application-default login` again";

pub enum KeyFile {
    ServiceAccount {
        email: String,
        key: RsaKeyPair,
        server: String,
    },
    /// What `gcloud auth application-default login` writes.
    User {
        client_id: String,
        client_secret: String,
        refresh_token: String,
        server: String,
    },
    /// What it writes for a person who signs in through workforce identity federation.
    WorkforceUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
        server: String,
    },
    /// Workload identity federation, as in CI.
    External {
        audience: String,
        token_type: String,
        source: Value,
        server: String,
    },
    Impersonating {
        caller: Box<Self>,
        url: String,
        delegates: Vec<String>,
    },
}

impl KeyFile {
    pub fn of(json: &Value) -> Result<Self, String> {
        let field = |name: &str| json.text_of(name).map(str::to_owned).ok_or_else(|| format!("it has no {name}"));
        let server = field("token_uri").unwrap_or(TOKEN_SERVER.into());
        let own = match field("type")?.as_str() {
            "service_account" => {
                let key = rsa_key(&field("private_key")?).ok_or("its private_key is not an RSA key in PEM form")?;
                Self::ServiceAccount { email: field("client_email")?, key, server }
            }
            "authorized_user" => Self::User {
                client_id: field("client_id")?,
                client_secret: field("client_secret")?,
                refresh_token: field("refresh_token")?,
                server,
            },
            "external_account_authorized_user" => Self::WorkforceUser {
                client_id: field("client_id")?,
                client_secret: field("client_secret")?,
                refresh_token: field("refresh_token")?,
                server: field("token_url")?,
            },
            "external_account" => {
                let source = json.get("credential_source").cloned().unwrap_or_default();
                if source.get("executable").or(source.get("environment_id")).is_some() {
                    return Err(
                        "it gets its token from a program or from AWS, and only a file or a URL is supported".into()
                    );
                }
                let (audience, token_type) = (field("audience")?, field("subject_token_type")?);
                Self::External { audience, token_type, source, server: field("token_url")? }
            }
            "impersonated_service_account" => Self::of(json.get("source_credentials").unwrap_or(&Value::Null))?,
            _ => return Err("its type is not service_account, authorized_user or external_account".into()),
        };
        let Ok(url) = field("service_account_impersonation_url") else { return Ok(own) };
        let delegates = json.items_of("delegates").iter().filter_map(Value::as_str).map(str::to_owned).collect();
        Ok(Self::Impersonating { caller: Box::new(own), url, delegates })
    }

    pub fn token(&self, http: &Http, scope: &str) -> Result<Token, ReadError> {
        let exchange =
            |server: &str, fields: &[(&str, &str)], hint: &str| token_in(&post_form(http, server, fields)?, hint);
        match self {
            Self::ServiceAccount { email, key, server } => {
                let now = Time::now().0 / SECOND;
                let claims = json!({"iss": email, "scope": scope, "aud": server, "iat": now, "exp": now + 3600});
                let assertion = signed(&claims, key)?;
                let fields = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
                exchange(server, &fields, "check that the key has not been deleted or disabled, and the clock")
            }
            Self::User { client_id, client_secret, refresh_token, server } => {
                let fields = [
                    ("grant_type", "refresh_token"),
                    ("client_id", client_id),
                    ("client_secret", client_secret),
                    ("refresh_token", refresh_token),
                ];
                exchange(server, &fields, LOG_IN_AGAIN)
            }
            Self::WorkforceUser { client_id, client_secret, refresh_token, server } => {
                let request =
                    form_request(server, &[("grant_type", "refresh_token"), ("refresh_token", refresh_token)])?;
                let client = BASE64_STANDARD.encode(format!("{client_id}:{client_secret}"));
                token_in(
                    &http.send_with_retries(&request.with("authorization", format!("Basic {client}")))?,
                    LOG_IN_AGAIN,
                )
            }
            Self::External { audience, token_type, source, server } => {
                let subject = subject_token(http, source)?;
                let fields = [
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                    ("audience", audience),
                    ("scope", EVERYTHING),
                    ("subject_token_type", token_type),
                    ("subject_token", &subject),
                ];
                exchange(server, &fields, "check the workload identity provider and its attribute condition")
            }
            Self::Impersonating { caller, url, delegates } => {
                impersonate(http, &caller.token(http, EVERYTHING)?, url, delegates, scope)
            }
        }
    }
}

fn token_in(answer: &Answer, hint: &str) -> Result<Token, ReadError> {
    let refused = || ReadError::Fatal(format!("Google refused them ({}); {hint}", refusal_code(answer)));
    Token::of(&answer.json()).ok_or_else(refused)
}

fn rsa_key(pem: &str) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs8(key) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        key => RsaKeyPair::from_der(key.secret_der()).ok(),
    }
}

/// A JSON Web Token.
fn signed(claims: &serde_json::Value, key: &RsaKeyPair) -> Result<String, ReadError> {
    let header = json!({"alg": "RS256", "typ": "JWT"});
    let message = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
        .map_err(|_| ReadError::Fatal("its private key cannot sign; download a new key".into()))?;
    Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

/// The token that another identity provider, such as a CI system, has issued.
fn subject_token(http: &Http, source: &Value) -> Result<Zeroizing<String>, ReadError> {
    let fault = |cause: String| ReadError::Fatal(format!("{cause}; create the credential file again, in this job"));
    let text = if let Some(path) = source.text_of("file") {
        secret_file(path.as_ref()).map_err(|error| fault(format!("cannot read the token file {path}: {error}")))?
    } else {
        let mut request =
            Request::get(web_address(source.text_of("url").unwrap_or_default(), "its credential_source")?);
        for (name, value) in source.get("headers").into_iter().flat_map(Value::entries) {
            request = request.with(name, value.as_str().unwrap_or_default());
        }
        let answer = http.send_with_retries(&request)?;
        if !answer.is_success() {
            return Err(fault(format!("its identity provider answered {}", answer.status)));
        }
        Zeroizing::new(String::from_utf8_lossy(&answer.body).trim().to_owned())
    };
    let Some(field) = source.get("format").and_then(|format| format.text_of("subject_token_field_name")) else {
        return Ok(text);
    };
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    let token = json.text_of(field).ok_or_else(|| fault(format!("its identity provider gave no {field}")))?;
    Ok(Zeroizing::new(token.to_owned()))
}

/// `url` is that of a service account's generateAccessToken method.
pub fn impersonate(
    http: &Http,
    caller: &Token,
    url: &str,
    delegates: &[String],
    scope: &str,
) -> Result<Token, ReadError> {
    let url = private_address(url, "the impersonation URL")?;
    let body = json!({"delegates": delegates, "scope": [scope]}).to_string();
    let request = Request::post(url, "application/json", body).with_bearer(&caller.text);
    let answer = http.send_with_retries(&request)?;
    answer.json().text_of("accessToken").map(Token::new).ok_or_else(|| {
        ReadError::Fatal(format!(
            "the service account cannot be impersonated (status {}); the caller needs \
             roles/iam.serviceAccountTokenCreator on it",
            answer.status
        ))
    })
}
