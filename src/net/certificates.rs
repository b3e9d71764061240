//! A file of private certificate authorities, which are trusted beside the system's.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts};

use crate::error::hinted;
use crate::text::decoded;

pub struct CaBundle {
    pub pem: Vec<u8>,
    certificates: Vec<CertificateDer<'static>>,
}

impl CaBundle {
    /// `hint` says which settings name the file. The AWS SDK panics on a certificate that it cannot parse, so each is checked.
    pub fn read(path: &Path, hint: &'static str) -> Result<Self> {
        let fault = |cause: String| hinted(format!("cannot use the CA bundle {}: {cause}", path.display()), hint);
        let mut pem = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| decoded(file).read_to_end(&mut pem));
        read.map_err(|error| fault(error.to_string()))?;
        let mut certificates = Vec::new();
        for parsed in CertificateDer::pem_slice_iter(&pem) {
            match parsed {
                Ok(certificate) if is_usable(&certificate) => certificates.push(certificate),
                _ => return Err(fault(format!("its certificate number {} is damaged", certificates.len() + 1))),
            }
        }
        if certificates.is_empty() {
            return Err(fault("it holds no certificate in PEM form".into()));
        }
        Ok(Self { pem, certificates })
    }

    pub fn with_system_roots(&self) -> RootCerts {
        let system = rustls_native_certs::load_native_certs().certs;
        let all = system.iter().chain(&self.certificates);
        let roots: Vec<_> = all.map(|der| Certificate::from_der(der).to_owned()).collect();
        RootCerts::new_with_certs(&roots)
    }
}

fn is_usable(certificate: &CertificateDer) -> bool {
    RootCertStore::empty().add(certificate.clone()).is_ok()
}
