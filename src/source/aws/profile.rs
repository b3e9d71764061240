//! What tfhist reads of the AWS CLI's profiles, where the SDK ignores a setting or falls short.

use std::path::{Path, PathBuf};

use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};

use super::process::CredentialProcess;
use crate::terraform::backend::path_from;

/// The SDK prefers each of these to a `credential_process` in the same profile.
const OTHER_SOURCES: [&str; 6] =
    ["role_arn", "credential_source", "web_identity_token_file", "sso_session", "sso_start_url", "login_session"];
const OWN_SOURCE: &str = "tfhist-process";

/// All the profiles, of which one is selected.
pub struct Profiles(ProfileSet);

impl Profiles {
    /// A damaged file counts as empty here. The SDK reports it if it needs credentials from there.
    pub async fn load(selected: Option<&str>) -> Self {
        let selected = selected.map(|name| name.to_owned().into());
        let files = EnvConfigFiles::default();
        let loaded = aws_config::profile::load(&Default::default(), &Default::default(), &files, selected).await;
        Self(loaded.unwrap_or_default())
    }

    pub fn region(&self) -> Option<String> {
        self.chain().into_iter().find_map(|name| self.setting(name, "region")).map(str::to_owned)
    }

    pub fn ca_bundle(&self) -> Option<PathBuf> {
        self.0.get("ca_bundle").map(|path| path_from(Path::new(""), path))
    }

    /// The program that the selected profile gets its first credentials from, before it assumes any roles.
    pub fn process(&self) -> Option<CredentialProcess> {
        let chain = self.chain();
        let profile = *chain.iter().find(|name| self.setting(name, "role_arn").is_none())?;
        if OTHER_SOURCES.iter().any(|source| self.setting(profile, source).is_some()) {
            return None;
        }
        let command_line = self.setting(profile, "credential_process")?.to_owned();
        Some(CredentialProcess { profile: profile.to_owned(), command_line })
    }

    /// The SDK's provider for the selected profile, with our way of running a `credential_process` in place of its own.
    pub fn provider(&self, settings: &ProviderConfig) -> ProfileFileCredentialsProvider {
        let builder = ProfileFileCredentialsProvider::builder().configure(settings);
        let builder = builder.profile_name(self.0.selected_profile());
        let Some(process) = self.process() else { return builder.build() };
        let addition = format!("[{}]\ncredential_source = {OWN_SOURCE}\n", process.profile);
        let files = EnvConfigFiles::builder()
            .include_default_config_file(true)
            .include_default_credentials_file(true)
            .with_contents(EnvConfigFileKind::Credentials, addition);
        builder.profile_files(files.build()).with_custom_provider(OWN_SOURCE, process).build()
    }

    /// The selected profile, its `source_profile`, and so on.
    fn chain(&self) -> Vec<&str> {
        let mut chain = Vec::new();
        let mut next = Some(self.0.selected_profile());
        while let Some(name) = next.filter(|name| !chain.contains(name)) {
            chain.push(name);
            next = self.setting(name, "source_profile");
        }
        chain
    }

    fn setting(&self, profile: &str, name: &str) -> Option<&str> {
        self.0.get_profile(profile)?.get(name)
    }
}
