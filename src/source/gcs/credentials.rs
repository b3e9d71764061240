//! Finds Google credentials in the order of the `gcs` backend.

use std::path::{Path, PathBuf};

use anyhow::Result;
use url::Url;

use super::key_file::{EVERYTHING, KeyFile, READ_ONLY, impersonate};
use crate::error::hinted;
use crate::source::http::{Http, Request, encoded, is_loopback, is_private, web_address};
use crate::source::listing::ReadError;
use crate::source::network::Network;
use crate::source::spec::{SourceSpec, variable};
use crate::source::token::{Token, TokenCache, secret_file};
use crate::terraform::Value;
use crate::terraform::backend::{Backend, path_from};

const HOW_TO_LOG_IN: &str =
    "run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_CREDENTIALS";

enum Identity {
    Token(Token),
    File(KeyFile),
    /// The service account of the machine, from the metadata server on this host.
    Machine(String),
    /// An emulator needs none.
    Nobody,
}

pub struct Credentials {
    identity: Identity,
    /// Where the identity was found, for messages.
    origin: String,
    /// The service account to act as, after those that delegate to it.
    impersonated: Vec<String>,
    http: Http,
    token: TokenCache,
}

impl Credentials {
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
        let makes_token = matches!(identity, Identity::File(_) | Identity::Machine(_)) || !impersonated.is_empty();
        if makes_token && !is_private(server) {
            return Err(hinted(
                format!("the endpoint is not https, so the Google credentials ({origin}) are not sent there"),
                "use https, or set GOOGLE_OAUTH_ACCESS_TOKEN to a dummy for an emulator",
            ));
        }
        Ok(Self {
            identity,
            origin,
            impersonated,
            http: Http::new("Google's token server", network),
            token: TokenCache::default(),
        })
    }

    pub fn origin(&self) -> String {
        match self.impersonated.last() {
            Some(account) => format!("acting as {account}"),
            None => self.origin.clone(),
        }
    }

    pub fn authorise(&self, request: Request) -> Result<Request, ReadError> {
        if matches!(self.identity, Identity::Nobody) {
            return Ok(request);
        }
        Ok(request.with_bearer(&self.token.get(|| self.fetch())?.text))
    }

    fn fetch(&self) -> Result<Token, ReadError> {
        let Some((target, delegates)) = self.impersonated.split_last() else { return self.own_token(READ_ONLY) };
        let name = |account: &String| format!("projects/-/serviceAccounts/{account}");
        let url = format!(
            "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{}:generateAccessToken",
            encoded(target)
        );
        let delegates: Vec<String> = delegates.iter().map(name).collect();
        impersonate(&self.http, &self.own_token(EVERYTHING)?, &url, &delegates, READ_ONLY)
    }

    fn own_token(&self, scope: &str) -> Result<Token, ReadError> {
        let none_found = || ReadError::Fatal(format!("there are no Google credentials; {HOW_TO_LOG_IN}"));
        match &self.identity {
            Identity::Token(token) => Ok(token.clone()),
            Identity::File(file) => file
                .token(&self.http, scope)
                .map_err(|error| ReadError::Fatal(format!("cannot get a Google token ({}): {error}", self.origin))),
            Identity::Machine(host) => machine_token(host).ok_or_else(none_found),
            Identity::Nobody => Err(none_found()),
        }
    }
}

fn identity(spec: &SourceSpec, backend: Option<&Backend>, server: &Url) -> Result<(Identity, String)> {
    let first_of = |setting: &str, variables: &[&str]| {
        let in_backend = backend.and_then(|backend| backend.setting(setting));
        let in_backend = in_backend.map(|value| (value, format!("from the backend's {setting}")));
        in_backend.or_else(|| variables.iter().find_map(|name| Some((variable(name)?, format!("from {name}")))))
    };
    if let Some((token, origin)) = first_of("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        return Ok((Identity::Token(Token::new(&token)), origin));
    }
    let variables = ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
    let of_gcloud = || {
        let path = gcloud_folder()?.join("application_default_credentials.json");
        path.is_file().then(|| (path.display().to_string(), "from gcloud's application default credentials".to_owned()))
    };
    if let Some((setting, origin)) = first_of("credentials", &variables).or_else(of_gcloud) {
        let file = read_key_file(&setting, spec.base_folder())
            .map_err(|cause| hinted(format!("cannot use the Google credentials {origin}: {cause}"), HOW_TO_LOG_IN))?;
        return Ok((Identity::File(file), origin));
    }
    let is_emulator = is_loopback(server) || !is_private(server);
    Ok(match variable("GCE_METADATA_HOST") {
        None if is_emulator => (Identity::Nobody, "there are none".into()),
        host => {
            (Identity::Machine(host.unwrap_or("169.254.169.254".into())), "of this machine's service account".into())
        }
    })
}

/// The setting is JSON or the path of a file. No error quotes it, since broken JSON would be taken for a path.
fn read_key_file(setting: &str, folder: &Path) -> Result<KeyFile, String> {
    let text = match setting.trim_start().starts_with('{') {
        true => setting.to_owned().into(),
        false => secret_file(&path_from(folder, setting))
            .map_err(|error| format!("it is neither JSON nor a file that can be read ({})", error.kind()))?,
    };
    let json: Value = serde_json::from_str(&text).map_err(|error| crate::terraform::json_fault(&error))?;
    KeyFile::of(&json)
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
    let network = Network { concurrency: 1, timeout: std::time::Duration::from_secs(3) };
    Token::of(&Http::new("the metadata server", network).send(&request).ok()?.json())
}
