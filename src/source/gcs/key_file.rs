//! Gets tokens through Google's own library: for a credential file, and for a service account that is impersonated.
//!
//! The library's errors quote files and answers, so none of them is shown. It also sends a secret to any address that a
//! file gives, so the addresses are checked here first.

use std::error::Error;
use std::time::Duration;

use google_cloud_auth::build_errors::Error as BuildError;
use google_cloud_auth::credentials::service_account::AccessSpecifier;
use google_cloud_auth::credentials::{
    AccessTokenCredentials, CacheableResource, CredentialsProvider, EntityTag, external_account,
    external_account_authorized_user, impersonated, service_account, user_account,
};
use google_cloud_auth::errors::CredentialsError;
use serde_json::Value;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{Extensions, HeaderMap, HeaderValue};
use url::Url;

use crate::net::{NetFault, Retry, private_address, web_address, with_retries};
use crate::source::spec::variable;
use crate::source::token::Token;

pub const READ_ONLY: &str = "https://www.googleapis.com/auth/devstorage.read_only";
/// A token that may call the IAM Credentials API needs this scope.
pub const EVERYTHING: &str = "https://www.googleapis.com/auth/cloud-platform";
const IMPERSONATION_URL: &str = "service_account_impersonation_url";
/// The parts of a refusal that can be repeated.
const REFUSALS: [&str; 7] = [
    "invalid_grant",
    "invalid_client",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "PERMISSION_DENIED",
];

#[derive(Clone, Copy)]
enum KeyFileKind {
    ServiceAccount,
    /// What `gcloud auth application-default login` writes.
    User,
    /// What it writes for a person who signs in through workforce identity federation.
    WorkforceUser,
    /// Workload identity federation, as in CI.
    External,
    Impersonating,
}

pub struct KeyFile {
    kind: KeyFileKind,
    json: Value,
    /// The addresses to which it sends a secret.
    pub servers: Vec<Url>,
}

impl KeyFile {
    pub fn of(json: Value) -> Result<Self, String> {
        let kind = match json["type"].as_str() {
            Some("service_account") => KeyFileKind::ServiceAccount,
            Some("authorized_user") => KeyFileKind::User,
            Some("external_account_authorized_user") => KeyFileKind::WorkforceUser,
            Some("external_account") => KeyFileKind::External,
            Some("impersonated_service_account") => KeyFileKind::Impersonating,
            _ => return Err("its type is not service_account, authorized_user or external_account".into()),
        };
        let mut servers = Vec::new();
        for part in [&json, &json["source_credentials"]] {
            for field in ["token_uri", "token_url", IMPERSONATION_URL] {
                if let Some(address) = part[field].as_str() {
                    servers.push(safe_address(address, field)?);
                }
            }
            check_token_source(&part["credential_source"])?;
        }
        Ok(Self { kind, json, servers })
    }

    pub fn token(&self, scope: &str, timeout: Duration) -> Result<Token, NetFault> {
        let hint = match self.kind {
            KeyFileKind::ServiceAccount => "download a new key",
            KeyFileKind::User | KeyFileKind::WorkforceUser => "run `gcloud auth application-default login` again",
            KeyFileKind::External => {
                "create the credential file again in this job, and check the workload identity provider"
            }
            KeyFileKind::Impersonating => "sign in again, and check that you have roles/iam.serviceAccountTokenCreator",
        };
        sign_in(|| self.credentials(scope), hint, timeout)
    }

    fn credentials(&self, scope: &str) -> Result<AccessTokenCredentials, BuildError> {
        let json = self.json.clone();
        match self.kind {
            KeyFileKind::ServiceAccount => service_account::Builder::new(json)
                .with_access_specifier(AccessSpecifier::from_scopes([scope]))
                .build_access_token_credentials(),
            KeyFileKind::User => user_account::Builder::new(json).build_access_token_credentials(),
            KeyFileKind::WorkforceUser => {
                external_account_authorized_user::Builder::new(json).build_access_token_credentials()
            }
            KeyFileKind::External => {
                // Only a service account's token is narrowed, and not the federated one.
                let scope = if json[IMPERSONATION_URL].is_string() { scope } else { EVERYTHING };
                external_account::Builder::new(json).with_scopes([scope]).build_access_token_credentials()
            }
            KeyFileKind::Impersonating => {
                impersonated::Builder::new(json).with_scopes([scope]).build_access_token_credentials()
            }
        }
    }
}

/// The library sends a request for this machine to a proxy too, and without HTTPS the proxy could read it.
fn safe_address(address: &str, field: &str) -> Result<Url, String> {
    let url = private_address(address, &format!("its {field}")).map_err(|fault| fault.cause)?;
    let setting = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
    let has_proxy = setting("HTTP_PROXY").or(setting("ALL_PROXY")).is_some();
    let exempt_hosts = setting("NO_PROXY").unwrap_or_default();
    let is_exempt = exempt_hosts.split(',').any(|host| host.trim() == "*" || Some(host.trim()) == url.host_str());
    if url.scheme() == "http" && has_proxy && !is_exempt {
        return Err(format!("its {field} is not https, and is not in NO_PROXY"));
    }
    Ok(url)
}

/// Where a federated identity gets the token that it exchanges.
fn check_token_source(source: &Value) -> Result<(), String> {
    if source.get("executable").or(source.get("environment_id")).is_some() {
        return Err("it gets its token from a program or from AWS, and only a file or a URL is supported".into());
    }
    let Some(address) = source["url"].as_str() else { return Ok(()) };
    // Azure's metadata service has no HTTPS, and wants this header, which is no secret.
    let mut headers = source["headers"].as_object().into_iter().flat_map(|headers| headers.keys());
    if headers.all(|name| name.eq_ignore_ascii_case("metadata")) {
        return web_address(address, "its credential_source").map(drop).map_err(|fault| fault.cause);
    }
    safe_address(address, "credential_source").map(drop)
}

/// A read-only token of the service account `target`. `delegates` are the accounts between the caller and it.
pub fn impersonate(caller: &Token, target: &str, delegates: &[String], timeout: Duration) -> Result<Token, NetFault> {
    let mut header = HeaderValue::from_str(&format!("Bearer {}", caller.text.trim()))
        .map_err(|_| NetFault::lasting("the Google token has characters that cannot be sent", "copy it again"))?;
    header.set_sensitive(true);
    let credentials = || {
        impersonated::Builder::from_source_credentials(KnownHeader(header.clone()).into())
            .with_universe_domain("googleapis.com")
            .with_target_principal(crate::net::encoded(target))
            .with_delegates(delegates.iter().map(|account| format!("projects/-/serviceAccounts/{account}")))
            .with_scopes([READ_ONLY])
            .build_access_token_credentials()
    };
    sign_in(credentials, "the caller needs roles/iam.serviceAccountTokenCreator on the service account", timeout)
}

/// The `Authorization` header of an identity that has a token already.
#[derive(Debug)]
struct KnownHeader(HeaderValue);

impl CredentialsProvider for KnownHeader {
    async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let data = HeaderMap::from_iter([(AUTHORIZATION, self.0.clone())]);
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
    }
}

/// The library remembers a failure, so each attempt builds its credentials anew. `hint` is for a refusal.
fn sign_in(
    build: impl Fn() -> Result<AccessTokenCredentials, BuildError>,
    hint: &'static str,
    timeout: Duration,
) -> Result<Token, NetFault> {
    // This fails only if it has been done before.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| NetFault::lasting(format!("cannot sign in ({error})"), "try again"))?;
    let attempt = async || {
        let credentials = build().map_err(|_| NetFault::lasting("a field of theirs is missing or damaged", hint))?;
        match tokio::time::timeout(2 * timeout, credentials.access_token()).await {
            Ok(Ok(token)) => Ok(Token::new(&token.token)),
            Ok(Err(error)) => Err(fault(&error, hint)),
            Err(_) => Err(NetFault::stalled("Google's token server")),
        }
    };
    with_retries(timeout, || runtime.block_on(attempt()))
}

fn fault(error: &CredentialsError, hint: &'static str) -> NetFault {
    let chain = std::iter::successors(Some(error as &(dyn Error + 'static)), |error| (*error).source());
    let text: String = chain.map(ToString::to_string).collect();
    if text.contains("429 Too Many Requests") || text.contains("503 Service Unavailable") {
        let cause = "Google's token server is throttling requests".into();
        return NetFault { cause, hint: "try again later", retry: Retry::Throttled(None) };
    }
    if error.is_transient() {
        return NetFault::passing("the token server failed, or cannot be reached", "check the network and any proxy");
    }
    match REFUSALS.into_iter().find(|code| text.contains(code)) {
        Some(code) => NetFault::lasting(format!("Google refused them ({code})"), hint),
        None => NetFault::lasting("they gave no token", hint),
    }
}
