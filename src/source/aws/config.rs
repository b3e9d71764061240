//! Finds the region and the credentials, as the AWS CLI does.

use anyhow::Result;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};

use super::authorities::{ca_bundle, client_trusting};
use super::role::Role;
use crate::source::spec::SourceSpec;

pub fn is_aws_endpoint(endpoint: &str) -> bool {
    endpoint.contains(".amazonaws.com")
}

pub async fn aws_config(spec: &SourceSpec, credentials: Option<Credentials>) -> Result<SdkConfig> {
    // The SDK's own chain ends by asking the instance metadata service.
    let profile =
        spec.profile.iter().fold(ProfileFileRegionProvider::builder(), |builder, name| builder.profile_name(name));
    let region = RegionProviderChain::first_try(spec.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(profile.build())
        .or_else("us-east-1")
        .region()
        .await;
    let mut loader = aws_config::defaults(BehaviorVersion::v2026_12_14()).region(region.clone());
    let mut settings = ProviderConfig::default().with_region(region);
    if let Some(bundle) = ca_bundle(spec)? {
        let client = client_trusting(bundle)?;
        loader = loader.http_client(client.clone());
        settings = settings.with_http_client(client);
    }
    if let Some(name) = &spec.profile {
        // As with the AWS CLI, a profile asked for by name outranks keys in the environment.
        let provider = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(name).build();
        loader = loader.profile_name(name).credentials_provider(provider);
    }
    if let Some(credentials) = credentials {
        loader = loader.credentials_provider(credentials);
    }
    // An S3-compatible server answers STS requests too; an AWS endpoint for one service does not.
    if let Some(endpoint) = spec.endpoint.as_ref().filter(|endpoint| !is_aws_endpoint(endpoint)) {
        loader = loader.endpoint_url(endpoint);
    }
    let config = loader.load().await;
    let Some(arn) = &spec.role_arn else { return Ok(config) };
    let role = Role::new(arn, spec, &config)?;
    Ok(config.into_builder().credentials_provider(SharedCredentialsProvider::new(role)).build())
}
