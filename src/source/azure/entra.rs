//! Gets a Microsoft Entra token for Azure Storage, with the identities that the `azurerm` backend knows.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;
use url::Url;
use zeroize::Zeroizing;

use super::settings::{Cloud, Settings};
use crate::error::hinted;
use crate::net::{Http, Network, Request, encoded, private_address, web_address};
use crate::source::endpoint::TokenAudience;
use crate::source::listing::ReadError;
use crate::source::spec::{NamedBy, variable};
use crate::source::token::{Token, TokenCache, post_form, refusal_code, secret_file};
use crate::terraform::Value;

const RESOURCE: &str = "https://storage.azure.com";
/// The servers that may be given a CI job's token, in exchange for an OIDC token.
const ISSUERS: TokenAudience = TokenAudience {
    domains: &["actions.githubusercontent.com"],
    variables: &["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"],
};
const OTHER_WAYS: &str = "set ARM_ACCESS_KEY, ARM_SAS_TOKEN, or ARM_TENANT_ID, ARM_CLIENT_ID and ARM_CLIENT_SECRET";

/// How an application proves who it is.
enum ClientProof {
    Secret(Zeroizing<String>),
    OidcToken(Zeroizing<String>),
    /// The file is replaced as its token expires.
    OidcFile(PathBuf),
    /// GitHub Actions issues a token when asked.
    OidcRequest {
        url: String,
        bearer: Zeroizing<String>,
    },
    /// So does Azure DevOps, for a service connection.
    PipelineRequest {
        url: String,
        bearer: Zeroizing<String>,
        connection: String,
    },
}

enum EntraIdentity {
    Application { server: Url, client_id: String, proof: ClientProof },
    Managed { server: Url },
    Cli { tenant: Option<String> },
}

pub struct Entra {
    identity: EntraIdentity,
    http: Http,
    token: TokenCache,
}

impl Entra {
    pub fn find(settings: &Settings, storage: &Url, network: Network) -> Result<Self> {
        let identity = identity(settings, Cloud::of_host(storage.host_str().unwrap_or_default()))?;
        Ok(Self { identity, http: Http::new("Microsoft Entra", network), token: TokenCache::default() })
    }

    pub fn token(&self) -> Result<Token, ReadError> {
        self.token.get(|| match &self.identity {
            EntraIdentity::Application { server, client_id, proof } => self.of_application(server, client_id, proof),
            EntraIdentity::Managed { server } => self.of_machine(server),
            EntraIdentity::Cli { tenant } => of_cli(tenant.as_deref()),
        })
    }

    fn of_application(&self, server: &Url, client_id: &str, proof: &ClientProof) -> Result<Token, ReadError> {
        let (scope, secret) = (format!("{RESOURCE}/.default"), self.secret_of(proof)?);
        let mut fields = vec![("grant_type", "client_credentials"), ("client_id", client_id), ("scope", &scope)];
        let to_check = if let ClientProof::Secret(_) = proof {
            fields.push(("client_secret", &secret));
            "that the client secret has not expired"
        } else {
            fields.push(("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"));
            fields.push(("client_assertion", &secret));
            "that a federated credential of the application fits this job"
        };
        let answer = post_form(&self.http, server.as_str(), &fields)?;
        let json = answer.json();
        Token::of(&json).ok_or_else(|| {
            let number = json.items_of("error_codes").first().and_then(|code| code.scalar_text()?.parse::<u32>().ok());
            let code = number.map_or_else(|| refusal_code(&answer), |number| format!("AADSTS{number}"));
            ReadError::Fatal(format!(
                "Microsoft Entra gave no token ({code}); check the tenant id, the client id, and {to_check}"
            ))
        })
    }

    fn secret_of(&self, proof: &ClientProof) -> Result<Zeroizing<String>, ReadError> {
        match proof {
            ClientProof::Secret(secret) | ClientProof::OidcToken(secret) => Ok(secret.clone()),
            ClientProof::OidcFile(path) => secret_file(path)
                .map_err(|error| ReadError::Fatal(format!("cannot read the OIDC token {}: {error}", path.display()))),
            ClientProof::OidcRequest { url, bearer } => {
                let mut url = private_address(url, "the OIDC request URL")?;
                url.query_pairs_mut().append_pair("audience", "api://AzureADTokenExchange");
                let hint = "in GitHub Actions, give the job the permission `id-token: write`";
                self.of_ci_system(Request::get(url).with_bearer(bearer), "value", hint)
            }
            ClientProof::PipelineRequest { url, bearer, connection } => {
                let mut url = private_address(url, "the OIDC request URL")?;
                for (name, value) in [("api-version", "7.1"), ("serviceConnectionId", connection)] {
                    if !url.query_pairs().any(|(given, _)| given == name) {
                        url.query_pairs_mut().append_pair(name, value);
                    }
                }
                let hint = "in Azure DevOps, check the service connection's id, and give the step SYSTEM_ACCESSTOKEN";
                self.of_ci_system(Request::post(url, "application/json", "").with_bearer(bearer), "oidcToken", hint)
            }
        }
    }

    /// `field` is where the answer has the token.
    fn of_ci_system(&self, request: Request, field: &str, hint: &str) -> Result<Zeroizing<String>, ReadError> {
        let answer = self.http.send_with_retries(&request)?;
        let token = answer.json().text_of(field).map(|token| Zeroizing::new(token.to_owned()));
        token.ok_or_else(|| {
            ReadError::Fatal(format!("the CI system gave no OIDC token (status {}); {hint}", answer.status))
        })
    }

    fn of_machine(&self, server: &Url) -> Result<Token, ReadError> {
        let request = Request::get(server.clone()).with("metadata", "true");
        let answer = self.http.send_with_retries(&request)?;
        Token::of(&answer.json()).ok_or_else(|| {
            let hint = "assign one to this machine, and set ARM_CLIENT_ID if it has several";
            ReadError::Fatal(format!("there is no token for a managed identity ({}); {hint}", refusal_code(&answer)))
        })
    }
}

fn identity(settings: &Settings, cloud: Cloud) -> Result<EntraIdentity> {
    let is_aks = settings.switch("use_aks_workload_identity") == Some(true);
    let of_aks = |name: &str| variable(name).filter(|_| is_aks);
    let tenant = settings.text("tenant_id").or_else(|| of_aks("AZURE_TENANT_ID"));
    let client_id = text_or_file(settings, "client_id")?.or_else(|| of_aks("AZURE_CLIENT_ID"));
    let mut proof = text_or_file(settings, "client_secret")?.map(|secret| ClientProof::Secret(secret.into()));
    if proof.is_none() && (is_aks || settings.switch("use_oidc") == Some(true)) {
        proof = oidc_proof(settings, of_aks("AZURE_FEDERATED_TOKEN_FILE"));
    }
    if let Some(ClientProof::OidcRequest { url, .. } | ClientProof::PipelineRequest { url, .. }) = &proof
        && settings.in_backend("oidc_request_url").is_some()
        && settings.in_backend("oidc_request_token").is_none()
    {
        ISSUERS.admit(&web_address(url, "the backend's oidc_request_url")?, NamedBy::File)?;
    }
    if let Some(proof) = proof {
        let (tenant, client_id) = tenant.zip(client_id).ok_or_else(|| {
            hinted(
                "there is a secret or an OIDC token for Azure, but no tenant or no client",
                "set ARM_TENANT_ID and ARM_CLIENT_ID",
            )
        })?;
        let authority = variable("AZURE_AUTHORITY_HOST").unwrap_or(cloud.authority.into());
        let server = format!("{}/{}/oauth2/v2.0/token", authority.trim_end_matches('/'), encoded(&tenant));
        return Ok(EntraIdentity::Application {
            server: web_address(&server, "AZURE_AUTHORITY_HOST")?,
            client_id,
            proof,
        });
    }
    if settings.text("client_certificate").or(settings.text("client_certificate_path")).is_some() {
        return Err(hinted(
            "tfhist cannot sign in to Azure with a client certificate",
            "run `az login --service-principal --certificate FILE`, and ingest az://ACCOUNT/CONTAINER/KEY without \
             the ARM_CLIENT_CERTIFICATE variables",
        ));
    }
    if settings.switch("use_msi") == Some(true) {
        let server =
            settings.text("msi_endpoint").unwrap_or("http://169.254.169.254/metadata/identity/oauth2/token".into());
        let mut server = web_address(&server, "ARM_MSI_ENDPOINT")?;
        server.query_pairs_mut().extend_pairs([("api-version", "2018-02-01"), ("resource", RESOURCE)]);
        server.query_pairs_mut().extend_pairs(client_id.map(|id| ("client_id", id)));
        return Ok(EntraIdentity::Managed { server });
    }
    if settings.switch("use_cli") == Some(false) {
        return Err(hinted("there are no Azure credentials, and use_cli is off", OTHER_WAYS));
    }
    Ok(EntraIdentity::Cli { tenant })
}

fn text_or_file(settings: &Settings, name: &str) -> Result<Option<String>> {
    if let Some(text) = settings.text(name) {
        return Ok(Some(text));
    }
    let Some(path) = settings.path(&format!("{name}_file_path")) else { return Ok(None) };
    let cannot_read =
        |error| hinted(format!("cannot read {}: {error}", path.display()), format!("check {name}_file_path"));
    Ok(Some(secret_file(&path).map_err(cannot_read)?.to_string()))
}

fn oidc_proof(settings: &Settings, aks_file: Option<String>) -> Option<ClientProof> {
    if let Some(token) = settings.text("oidc_token") {
        return Some(ClientProof::OidcToken(token.into()));
    }
    if let Some(path) = settings.path("oidc_token_file_path").or(aks_file.map(PathBuf::from)) {
        return Some(ClientProof::OidcFile(path));
    }
    let connection = settings.text("ado_pipeline_service_connection_id");
    if let Some(connection) = connection.or_else(|| variable("ARM_OIDC_AZURE_SERVICE_CONNECTION_ID")) {
        let url = settings.text("oidc_request_url").or_else(|| variable("SYSTEM_OIDCREQUESTURI"))?;
        let bearer = settings.text("oidc_request_token").or_else(|| variable("SYSTEM_ACCESSTOKEN"))?;
        return Some(ClientProof::PipelineRequest { url, bearer: bearer.into(), connection });
    }
    let url = settings.text("oidc_request_url").or_else(|| variable("ACTIONS_ID_TOKEN_REQUEST_URL"))?;
    let bearer = settings.text("oidc_request_token").or_else(|| variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))?;
    Some(ClientProof::OidcRequest { url, bearer: bearer.into() })
}

fn of_cli(tenant: Option<&str>) -> Result<Token, ReadError> {
    let mut command = Command::new(if cfg!(windows) { "az.cmd" } else { "az" });
    command.args(["account", "get-access-token", "--resource", RESOURCE, "--output", "json"]);
    command.args(tenant.map(|tenant| format!("--tenant={tenant}")));
    let output = command.stdin(Stdio::null()).output().map_err(|_| {
        ReadError::Fatal(format!("there are no Azure credentials, and the Azure CLI is not installed; {OTHER_WAYS}"))
    })?;
    let json: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let token = json.text_of("accessToken").map(Token::new);
    token.ok_or_else(|| ReadError::Fatal(format!("the Azure CLI gave no token; run `az login`, or {OTHER_WAYS}")))
}
