//! Runs a profile's `credential_process`, which may ask for an MFA code or wait for a browser.
//!
//! The SDK would capture the program's standard error, where its prompt is, and would run it again for each client.

use std::collections::BTreeMap;
use std::fmt;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use chrono::DateTime;
use zeroize::Zeroizing;

use super::faults::HintedFault;
use super::kept::Kept;
use crate::progress::without_bar;
use crate::terraform::Value;

/// By command line. The lock is held while a program runs, so two prompts never share the terminal.
static ANSWERS: Mutex<BTreeMap<String, Kept>> = Mutex::new(BTreeMap::new());

pub struct CredentialProcess {
    pub profile: String,
    /// It can hold a secret, so it is never printed.
    pub command_line: String,
}

impl CredentialProcess {
    fn run(&self) -> Result<Credentials, String> {
        let fault = |cause: &str| {
            let profile = &self.profile;
            format!("the credential_process of the profile {profile} {cause}; run its command yourself to see why")
        };
        let output =
            without_bar(|| in_shell(&self.command_line).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output());
        let output = output.map_err(|error| fault(&format!("cannot be started ({error})")))?;
        if !output.status.success() {
            return Err(fault(&format!("failed ({})", output.status)));
        }
        credentials_in(&Zeroizing::new(output.stdout))
            .ok_or_else(|| fault("did not print credentials in AWS's JSON form"))
    }
}

#[cfg(not(windows))]
fn in_shell(command_line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", command_line]);
    command
}

#[cfg(windows)]
fn in_shell(command_line: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd.exe");
    command.arg("/C").raw_arg(format!("\"{command_line}\""));
    command
}

fn credentials_in(json: &[u8]) -> Option<Credentials> {
    let answer: Value = serde_json::from_slice(json).ok()?;
    let field = |name: &str| {
        let (_, value) = answer.entries().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        value.as_str().filter(|text| !text.is_empty())
    };
    let expiry = field("Expiration").map(DateTime::parse_from_rfc3339).transpose().ok()?;
    let token = field("SessionToken").map(str::to_owned);
    Some(Credentials::new(field("AccessKeyId")?, field("SecretAccessKey")?, token, expiry.map(Into::into), "process"))
}

impl ProvideCredentials for CredentialProcess {
    /// It blocks the thread, which is that of a [`Session`](super::Session) with nothing else to do.
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = answers.entry(self.command_line.clone()).or_default().get_or_fetch(|| self.run());
        future::ProvideCredentials::ready(answer.map_err(|why| CredentialsError::provider_error(HintedFault(why))))
    }
}

impl fmt::Debug for CredentialProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the credential_process of {}", self.profile)
    }
}
