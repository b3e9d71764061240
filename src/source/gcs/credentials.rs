//! Finds Google credentials in the order of the `gcs` backend.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::key_file::{EVERYTHING, KeyFile, READ_ONLY, impersonate};
use crate::error::hinted;
use crate::net::{Http, Network, Request, is_loopback, is_private, web_address};
use crate::source::endpoint::{TokenAudience, Withheld, names_server};
use crate::source::listing::ReadError;
use crate::source::spec::{NamedBy, SourceSpec, variable};
use crate::source::token::{Token, TokenCache, secret_file};
use crate::terraform::backend::{Backend, path_from};

pub const GOOGLE: TokenAudience = TokenAudience {
    domains: &["googleapis.com"],
    variables: &["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"],
};
const HOW_TO_LOG_IN: &str =
    "run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_CREDENTIALS";

enum GoogleIdentity {
    Token(Token),
    File(KeyFile),
    /// The service account of the machine, from the metadata server on this host.
    Machine(String),
    /// An emulator needs none.
    Nobody,
}

pub struct GoogleCredentials {
    identity: GoogleIdentity,
    /// Where the identity was found, for messages.
    origin: String,
    /// The service account to act as, after those that delegate to it.
    impersonated: Vec<String>,
    /// Such a server is asked with no credentials, which is enough for an emulator.
    pub withheld: Option<Withheld>,
    timeout: Duration,
    token: TokenCache,
}

impl GoogleCredentials {
    pub fn find(spec: &SourceSpec, backend: Option<&Backend>, server: &Url, network: Network) -> Result<Self> {
        let (identity, origin) = identity(spec, backend, server)?;
        let target = spec.impersonate_service_account.clone().or_else(|| {
            ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"]
                .into_iter()
                .find_map(variable)
        });
        let mut impersonated = Vec::new();
        if let Some(target) = target {
            impersonated.extend(
                backend.iter().flat_map(|backend| backend.list_setting("impersonate_service_account_delegates")),
            );
            impersonated.push(target);
        }
        let mut withheld = None;
        if !matches!(identity, GoogleIdentity::Nobody) && !is_backends_own(backend, server) {
            withheld = GOOGLE.admit(server, spec.endpoint_named_by).err();
        }
        Ok(Self { identity, origin, impersonated, withheld, timeout: network.timeout, token: TokenCache::default() })
    }

    pub fn origin(&self) -> String {
        match self.impersonated.last() {
            Some(account) => format!("acting as {account}"),
            None => self.origin.clone(),
        }
    }

    pub fn authorise(&self, request: Request) -> Result<Request, ReadError> {
        if matches!(self.identity, GoogleIdentity::Nobody) || self.withheld.is_some() {
            return Ok(request);
        }
        Ok(request.with_bearer(&self.token.get(|| self.fetch())?.text))
    }

    fn fetch(&self) -> Result<Token, ReadError> {
        let Some((target, delegates)) = self.impersonated.split_last() else { return self.own_token(READ_ONLY) };
        impersonate(&self.own_token(EVERYTHING)?, target, delegates, self.timeout)
            .map_err(|fault| ReadError::Fatal(format!("cannot act as the service account {target}: {fault}")))
    }

    fn own_token(&self, scope: &str) -> Result<Token, ReadError> {
        let none_found = || ReadError::Fatal(format!("there are no Google credentials; {HOW_TO_LOG_IN}"));
        match &self.identity {
            GoogleIdentity::Token(token) => Ok(token.clone()),
            GoogleIdentity::File(file) => file
                .token(scope, self.timeout)
                .map_err(|error| ReadError::Fatal(format!("cannot get a Google token ({}): {error}", self.origin))),
            GoogleIdentity::Machine(host) => machine_token(host).ok_or_else(none_found),
            GoogleIdentity::Nobody => Err(none_found()),
        }
    }
}

/// A backend that holds a token and names a server gives away nothing but its own.
fn is_backends_own(backend: Option<&Backend>, server: &Url) -> bool {
    let setting = |name| backend.and_then(|backend| backend.setting(name));
    let is_its_server = setting("storage_custom_endpoint").is_some_and(|endpoint| names_server(&endpoint, server));
    is_its_server && setting("access_token").is_some() && is_private(server)
}

fn identity(spec: &SourceSpec, backend: Option<&Backend>, server: &Url) -> Result<(GoogleIdentity, String)> {
    let first_of = |setting: &str, variables: &[&str]| {
        let in_backend = backend.and_then(|backend| backend.setting(setting));
        let in_backend = in_backend.map(|value| (value, format!("from the backend's {setting}")));
        in_backend.or_else(|| variables.iter().find_map(|name| Some((variable(name)?, format!("from {name}")))))
    };
    if let Some((token, origin)) = first_of("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        return Ok((GoogleIdentity::Token(Token::new(&token)), origin));
    }
    let variables = ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
    let of_gcloud = || {
        let path = gcloud_folder()?.join("application_default_credentials.json");
        path.is_file().then(|| (path.display().to_string(), "from gcloud's application default credentials".to_owned()))
    };
    if let Some((setting, origin)) = first_of("credentials", &variables).or_else(of_gcloud) {
        let file = read_key_file(&setting, spec.base_folder())
            .map_err(|cause| hinted(format!("cannot use the Google credentials {origin}: {cause}"), HOW_TO_LOG_IN))?;
        // Such credentials can name any file on this machine as their token, and any server to send it to.
        if backend.is_some_and(|backend| backend.setting("credentials").is_some()) {
            for server in &file.servers {
                GOOGLE.admit(server, NamedBy::File)?;
            }
        }
        return Ok((GoogleIdentity::File(file), origin));
    }
    let is_emulator = is_loopback(server) || !is_private(server);
    Ok(match variable("GCE_METADATA_HOST") {
        None if is_emulator => (GoogleIdentity::Nobody, "there are none".into()),
        host => (
            GoogleIdentity::Machine(host.unwrap_or("169.254.169.254".into())),
            "of this machine's service account".into(),
        ),
    })
}

/// The setting is JSON or the path of a file. No error quotes it, since broken JSON would be taken for a path.
fn read_key_file(setting: &str, folder: &Path) -> Result<KeyFile, String> {
    let text = match setting.trim_start().starts_with('{') {
        true => setting.to_owned().into(),
        false => secret_file(&path_from(folder, setting))
            .map_err(|error| format!("it is neither JSON nor a file that can be read ({})", error.kind()))?,
    };
    KeyFile::of(serde_json::from_str(&text).map_err(|error| crate::terraform::json_fault(&error))?)
}

fn gcloud_folder() -> Option<PathBuf> {
    let usual = || match variable("APPDATA").filter(|_| cfg!(windows)) {
        Some(folder) => Some(Path::new(&folder).join("gcloud")),
        None => Some(std::env::home_dir()?.join(".config/gcloud")),
    };
    variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual)
}

/// Outside Google Cloud nothing answers, so there is one attempt and a short wait.
fn machine_token(host: &str) -> Option<Token> {
    let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
    let request = Request::get(web_address(&url, "GCE_METADATA_HOST").ok()?).with("metadata-flavor", "Google");
    let network = Network { concurrency: 1, timeout: Duration::from_secs(3) };
    Token::of(&Http::new("the metadata server", network).send(&request).ok()?.json())
}
