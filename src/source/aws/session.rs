//! One caller of AWS: its region, its certificates and its credentials, found as the AWS CLI finds them.
//!
//! Credentials can take minutes, while a person types a code or signs in. So no request fetches them, and no request's
//! timeout covers them. Call [`Session::credentials`] before each request. A client then signs with whatever that gave last.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_sts::config::IdentityCache;
use tokio::runtime::Runtime;

use super::authorities::{ca_bundle, client_trusting};
use super::faults::{credentials_fault, no_credentials};
use super::kept::Kept;
use super::profile::Profiles;
use super::role::IamRole;
use crate::net::{CaBundle, Network};
use crate::source::spec::{SourceSpec, variable};

pub fn is_aws_endpoint(endpoint: &str) -> bool {
    endpoint.contains(".amazonaws.com") || endpoint.contains(".api.aws")
}

pub struct Session {
    /// What a service's client is built from. It makes one attempt at a request, and needs a `Guard`.
    pub config: SdkConfig,
    pub runtime: Runtime,
    source: SharedCredentialsProvider,
    kept: Mutex<Kept>,
    latest: Latest,
}

impl Session {
    /// `keys` are those in a backend's settings. Nothing is fetched yet, and no program is run.
    pub fn open(spec: &SourceSpec, keys: Option<Credentials>, network: Network) -> Result<Self> {
        // The other half of the cores hash and parse what arrives.
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
        let profiles = runtime.block_on(Profiles::load(spec.profile.as_deref()));
        let bundle_path = spec.ca_bundle.clone().or(variable("AWS_CA_BUNDLE").map(PathBuf::from));
        let ca_bundle = bundle_path.or(profiles.ca_bundle()).as_deref().map(ca_bundle).transpose()?;
        let config = runtime.block_on(load_config(spec, keys, &profiles, ca_bundle.as_ref(), network))?;
        let source = match &spec.role_arn {
            Some(arn) => SharedCredentialsProvider::new(IamRole::new(arn, spec, &config, network)?),
            None => config.credentials_provider().expect("the loader falls back on the default chain"),
        };
        let latest = Latest::default();
        // The wait for the headers includes making the connection. A `Guard` watches the body.
        let timeouts = TimeoutConfig::builder().connect_timeout(network.timeout).read_timeout(2 * network.timeout);
        // The SDK's own retries end at the headers, and so would miss a download that breaks.
        let config = config
            .into_builder()
            .credentials_provider(SharedCredentialsProvider::new(latest.clone()))
            .timeout_config(timeouts.build())
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        Ok(Self { config, runtime, source, kept: Mutex::default(), latest })
    }

    pub fn region(&self) -> String {
        self.config.region().map(ToString::to_string).unwrap_or_default()
    }

    /// Waits for credentials as long as they take. The error is a sentence with a next step.
    pub fn credentials(&self) -> Result<Credentials, String> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).get_or_fetch(|| {
            let found = self.runtime.block_on(self.source.provide_credentials());
            let found = found.map_err(|error| credentials_fault(&error).unwrap_or_else(|| no_credentials(&error)))?;
            *self.latest.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(found.clone());
            Ok(found)
        })
    }
}

/// Gives the SDK's clients the credentials that their session fetched last.
#[derive(Clone, Debug, Default)]
struct Latest(Arc<Mutex<Option<Credentials>>>);

impl ProvideCredentials for Latest {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let latest = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        future::ProvideCredentials::ready(latest.ok_or_else(CredentialsError::not_loaded_no_source))
    }
}

/// The config with which credentials are fetched, and the spec's role is assumed.
async fn load_config(
    spec: &SourceSpec,
    keys: Option<Credentials>,
    profiles: &Profiles,
    ca_bundle: Option<&CaBundle>,
    network: Network,
) -> Result<SdkConfig> {
    // The SDK's own chain of regions ends by asking the instance metadata service.
    let in_environment = || variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION"));
    let region = spec.region.clone().or_else(in_environment).or(profiles.region());
    let region = Region::new(region.unwrap_or("us-east-1".into()));
    let timeouts = TimeoutConfig::builder().connect_timeout(network.timeout).read_timeout(network.timeout).build();
    let mut loader = aws_config::defaults(BehaviorVersion::v2026_12_14())
        .region(region.clone())
        .timeout_config(timeouts.clone())
        .identity_cache(IdentityCache::no_cache());
    let mut settings = ProviderConfig::default().with_region(Some(region)).with_timeout_config(timeouts);
    if let Some(bundle) = ca_bundle {
        let client = client_trusting(bundle)?;
        loader = loader.http_client(client.clone());
        settings = settings.with_http_client(client);
    }

    // An S3-compatible server answers STS requests too; an AWS endpoint for one service does not.
    let own_server = spec.endpoint.as_ref().filter(|endpoint| !is_aws_endpoint(endpoint));
    if let Some(endpoint) = own_server {
        loader = loader.endpoint_url(endpoint);
    }
    // The SDK refuses to combine these two settings with an endpoint. Terraform lets the endpoint win.
    let has_endpoint =
        own_server.is_some() || variable("AWS_ENDPOINT_URL_STS").or(variable("AWS_ENDPOINT_URL")).is_some();
    if let Some(use_fips) = if has_endpoint { Some(false) } else { spec.use_fips_endpoint } {
        loader = loader.use_fips(use_fips);
        settings = settings.with_use_fips(Some(use_fips));
    }
    if let Some(use_dual_stack) = if has_endpoint { Some(false) } else { spec.use_dualstack_endpoint } {
        loader = loader.use_dual_stack(use_dual_stack);
        settings = settings.with_use_dual_stack(Some(use_dual_stack));
    }

    if let Some(name) = &spec.profile {
        // As with the AWS CLI, a profile asked for by name outranks keys in the environment.
        loader = loader.profile_name(name).credentials_provider(profiles.provider(&settings));
    } else if profiles.process().is_some() {
        let chain = CredentialsProviderChain::first_try("Environment", EnvironmentVariableCredentialsProvider::new());
        loader = loader.credentials_provider(chain.or_else("Profile", profiles.provider(&settings)));
    }
    if let Some(keys) = keys {
        loader = loader.credentials_provider(keys);
    }
    Ok(loader.load().await)
}
