//! The certificate authorities of `AWS_CA_BUNDLE` or a profile's `ca_bundle`, which the SDK does not read by itself.

use std::path::Path;

use anyhow::Result;
use aws_sdk_s3::config::SharedHttpClient;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};

use crate::net::CaBundle;

pub fn ca_bundle(path: &Path) -> Result<CaBundle> {
    let hint = "AWS_CA_BUNDLE, `ca_bundle` in the config or the AWS profile, and the backend's custom_ca_bundle name a PEM \
                file of certificates";
    CaBundle::read(path, hint)
}

/// The SDK's usual client, which trusts the bundle too.
pub fn client_trusting(bundle: &CaBundle) -> Result<SharedHttpClient> {
    let trusted = TrustStore::default().with_pem_certificate(bundle.pem.clone());
    let context = TlsContext::builder().with_trust_store(trusted).build()?;
    Ok(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut builder = Connector::builder().proxy_config(ProxyConfig::from_env());
        builder.set_connector_settings(settings.cloned());
        builder.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        builder.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).tls_context(context.clone()).build()
    }))
}
