//! The `azurerm` backend's settings for access, each of which can also be an `ARM_` variable.

use std::path::{Path, PathBuf};

use crate::source::endpoint::TokenAudience;
use crate::source::spec::variable;
use crate::terraform::backend::{Backend, path_from};

/// The last domain is that of the accounts in Azure DNS zones.
pub const STORAGE: TokenAudience = TokenAudience {
    domains: &[Cloud::PUBLIC.storage, Cloud::GOVERNMENT.storage, Cloud::CHINA.storage, "blob.storage.azure.net"],
    variables: &[],
};

pub struct Settings<'a> {
    pub backend: Option<&'a Backend>,
    pub folder: &'a Path,
}

impl Settings<'_> {
    pub fn text(&self, name: &str) -> Option<String> {
        self.in_backend(name).or_else(|| variable(&format!("ARM_{}", name.to_uppercase())))
    }

    pub fn in_backend(&self, name: &str) -> Option<String> {
        self.backend?.setting(name)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|path| path_from(self.folder, &path))
    }

    /// `None` if it is not set.
    pub fn switch(&self, name: &str) -> Option<bool> {
        let in_backend = self.backend.and_then(|backend| backend.switch(name));
        in_backend.or_else(|| self.text(name).map(|text| matches!(&*text.to_lowercase(), "true" | "t" | "1")))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Cloud {
    storage: &'static str,
    pub authority: &'static str,
}

impl Cloud {
    const PUBLIC: Self = Self { storage: "blob.core.windows.net", authority: "https://login.microsoftonline.com" };
    const GOVERNMENT: Self =
        Self { storage: "blob.core.usgovcloudapi.net", authority: "https://login.microsoftonline.us" };
    const CHINA: Self = Self { storage: "blob.core.chinacloudapi.cn", authority: "https://login.chinacloudapi.cn" };

    pub fn named(environment: &str) -> Self {
        match &*environment.to_lowercase() {
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => Self::GOVERNMENT,
            "china" => Self::CHINA,
            _ => Self::PUBLIC,
        }
    }

    /// `None` for a private cloud, whose host names only its Resource Manager knows.
    pub fn of_metadata_host(host: &str) -> Option<Self> {
        match host.trim_start_matches("https://").trim_end_matches('/') {
            "management.azure.com" => Some(Self::PUBLIC),
            "management.usgovcloudapi.net" => Some(Self::GOVERNMENT),
            "management.chinacloudapi.cn" => Some(Self::CHINA),
            _ => None,
        }
    }

    pub fn of_host(host: &str) -> Self {
        [Self::GOVERNMENT, Self::CHINA].into_iter().find(|cloud| host.ends_with(cloud.storage)).unwrap_or(Self::PUBLIC)
    }

    pub fn usual_endpoint(account: &str) -> String {
        format!("https://{account}.{}", Self::PUBLIC.storage)
    }

    /// `None` in the public cloud, which needs no endpoint to be named.
    pub fn endpoint(self, account: &str) -> Option<String> {
        (self != Self::PUBLIC).then(|| format!("https://{account}.{}", self.storage))
    }
}
