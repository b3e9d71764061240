//! Assumes a role. The SDK's own provider cannot set a source identity, which a trust policy can require.

use std::time::SystemTime;

use anyhow::Result;
use aws_config::SdkConfig;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use aws_sdk_sts::config::Credentials;
use aws_sdk_sts::error::ProvideErrorMetadata;
use aws_sdk_sts::operation::assume_role::builders::AssumeRoleFluentBuilder;
use aws_sdk_sts::types::Tag;

use super::faults::{HintedFault, cause_of, credentials_fault, sts_refusal};
use crate::net::{Guard, Network};
use crate::source::spec::SourceSpec;

#[derive(Debug)]
pub struct IamRole {
    arn: String,
    request: AssumeRoleFluentBuilder,
}

impl IamRole {
    pub fn new(arn: &str, spec: &SourceSpec, caller: &SdkConfig, network: Network) -> Result<Self> {
        let config = aws_sdk_sts::config::Builder::from(caller).interceptor(Guard::new("STS", network.timeout));
        let mut request = aws_sdk_sts::Client::from_conf(config.build())
            .assume_role()
            .role_arn(arn)
            .role_session_name(spec.session_name.as_deref().unwrap_or("tfhist"))
            .set_external_id(spec.external_id.clone())
            .set_source_identity(spec.source_identity.clone());
        for (key, value) in &spec.session_tags {
            request = request.tags(Tag::builder().key(key).value(value).build()?);
        }
        for key in &spec.transitive_tag_keys {
            request = request.transitive_tag_keys(key);
        }
        Ok(Self { arn: arn.to_owned(), request })
    }

    async fn assume(&self) -> Result<Credentials, String> {
        let answer = self.request.clone().send().await.map_err(|error| match error.code() {
            Some(_) => format!("cannot assume the role {}: {}", self.arn, sts_refusal(error.meta())),
            None => credentials_fault(&error).unwrap_or_else(|| {
                format!("cannot reach STS to assume the role {} ({}); check the network", self.arn, cause_of(&error))
            }),
        })?;
        let keys = answer.credentials.ok_or("STS's answer has no credentials; check the endpoint")?;
        let expiry = SystemTime::try_from(keys.expiration).ok();
        Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, Some(keys.session_token), expiry, "role"))
    }
}

impl ProvideCredentials for IamRole {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.assume().await.map_err(|sentence| CredentialsError::provider_error(HintedFault(sentence)))
        })
    }
}
