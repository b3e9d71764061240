//! The region and credentials with which any AWS service is called.

use std::env;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};

use super::SourceSpec;

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_aws_endpoint(endpoint: &str) -> bool {
    endpoint.contains(".amazonaws.com")
}

pub async fn aws_config(spec: &SourceSpec, credentials: Option<Credentials>) -> SdkConfig {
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
    if let Some(name) = &spec.profile {
        // As with the AWS CLI, a profile asked for by name outranks keys in the environment.
        // One that assumes a role needs a region to call STS in.
        let settings = ProviderConfig::default().with_region(region);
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
    let Some(role) = &spec.role_arn else { return config };
    let mut provider = AssumeRoleProvider::builder(role).session_name("tfhist").configure(&config);
    if let Some(id) = &spec.external_id {
        provider = provider.external_id(id);
    }
    config.into_builder().credentials_provider(SharedCredentialsProvider::new(provider.build().await)).build()
}

/// The innermost cause of an SDK's error, and whether it is about finding credentials.
pub fn cause_of(error: &dyn std::error::Error) -> (String, bool) {
    let mut causes: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    let is_about_credentials = causes
        .iter()
        .any(|cause| ["credential", "identity", "auth scheme"].iter().any(|word| cause.to_lowercase().contains(word)));
    (causes.pop().unwrap_or_default(), is_about_credentials)
}
