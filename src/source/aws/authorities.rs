//! The certificate authorities of `AWS_CA_BUNDLE`, which the SDK does not read by itself.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use aws_sdk_s3::config::SharedHttpClient;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::error::hinted;
use crate::source::spec::{SourceSpec, variable};
use crate::text::decoded;

pub struct Authorities {
    pub pem: Vec<u8>,
}

impl Authorities {
    /// The SDK panics on a bundle that it cannot parse, so each certificate is checked here.
    pub fn of(spec: &SourceSpec) -> Result<Option<Self>> {
        let Some(path) = spec.ca_bundle.clone().or_else(|| variable("AWS_CA_BUNDLE").map(PathBuf::from)) else {
            return Ok(None);
        };
        let fault = |cause: String| {
            let hint = "AWS_CA_BUNDLE, `ca_bundle` and the backend's custom_ca_bundle name a PEM file of certificates";
            hinted(format!("cannot use the CA bundle {}: {cause}", path.display()), hint)
        };
        let mut pem = Vec::new();
        let read = std::fs::File::open(&path).and_then(|file| decoded(file).read_to_end(&mut pem));
        read.map_err(|error| fault(error.to_string()))?;
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(&pem) {
            if !certificate.is_ok_and(|certificate| roots.add(certificate).is_ok()) {
                return Err(fault(format!("its certificate number {} is damaged", roots.len() + 1)));
            }
        }
        if roots.is_empty() {
            return Err(fault("it holds no certificate in PEM form".into()));
        }
        Ok(Some(Self { pem }))
    }

    /// The SDK's usual client, which trusts these beside the system's.
    pub fn into_client(self) -> Result<SharedHttpClient> {
        let trusted = TrustStore::default().with_pem_certificate(self.pem);
        let context = TlsContext::builder().with_trust_store(trusted).build()?;
        Ok(Builder::new().build_with_connector_fn(move |settings, components| {
            let mut builder = Connector::builder().proxy_config(ProxyConfig::from_env());
            builder.set_connector_settings(settings.cloned());
            builder.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
            builder.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).tls_context(context.clone()).build()
        }))
    }
}
