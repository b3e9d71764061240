//! `tfhist.toml`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::diagnose::FindingRule;
use crate::error::{hinted, one_line};
use crate::fetch::Repository;
use crate::query::{Receiver, TeamRules};
use crate::secrets::Rules;
use crate::source::{SourceSpec, relative_to};
use crate::text::decoded;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub db: Option<PathBuf>,
    #[serde(rename = "source")]
    pub sources: Vec<SourceSpec>,
    pub evidence: Vec<EvidenceSource>,
    pub secrets: Option<Rules>,
    pub ignore: Vec<FindingRule>,
    pub severity: Vec<FindingRule>,
    pub notify: Vec<Receiver>,
}

/// An `[[evidence]]` entry.
#[derive(Deserialize)]
#[serde(try_from = "SourceSpec")]
pub enum EvidenceSource {
    /// A file, a folder or an S3 prefix.
    Files(SourceSpec),
    CloudTrail(SourceSpec),
    Ci(Repository),
}

impl TryFrom<SourceSpec> for EvidenceSource {
    type Error = String;

    fn try_from(spec: SourceSpec) -> Result<Self, String> {
        match Repository::parse(&spec.url) {
            Some(_) if spec.endpoint.is_some() => {
                Err("a config file cannot say where a token goes; set GITHUB_API_URL or CI_API_V4_URL instead of endpoint".into())
            }
            Some(repository) => repository.map(Self::Ci).map_err(|error| one_line(&error)),
            None if matches!(spec.url.as_str(), "cloudtrail:" | "cloudtrail") => Ok(Self::CloudTrail(spec)),
            None if spec.url == "-" || spec.url.starts_with("cloudtrail:") || (spec.url.contains("://") && !spec.url.starts_with("s3://")) => {
                Err("the url of [[evidence]] is a path, s3://BUCKET/PREFIX, cloudtrail:, github:OWNER/REPO or gitlab:PROJECT".into())
            }
            None => Ok(Self::Files(spec)),
        }
    }
}

impl Config {
    pub fn rules(&self) -> TeamRules<'_> {
        TeamRules { ignore: &self.ignore, severity: &self.severity }
    }

    /// The credentials of the `cloudtrail:` entries.
    pub fn trail_accesses(&self) -> Vec<SourceSpec> {
        let mut accesses = Vec::new();
        for source in &self.evidence {
            if let EvidenceSource::CloudTrail(access) = source {
                accesses.push(access.clone());
            }
        }
        accesses
    }

    /// Paths in the file are relative to it, so that a scheduled job need not care where it starts.
    pub fn read(path: &Path) -> Result<Self> {
        let fault =
            |cause: String, hint: &'static str| hinted(format!("cannot read {}: {cause}", path.display()), hint);
        let text = File::open(path).and_then(|file| std::io::read_to_string(decoded(file)));
        let text = text.map_err(|error| fault(error.to_string(), "check --config, and save the file as UTF-8"))?;
        // The parser's own message quotes the line, which may hold a credential that has no place there.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .map_or(0, |span| text.as_bytes()[..span.start].iter().filter(|byte| **byte == b'\n').count());
            fault(
                format!("line {}: {}", line + 1, error.message()),
                "it takes db, [secrets], and [[source]], [[evidence]], [[ignore]], [[severity]] and [[notify]] in double brackets; see docs/reference.md",
            )
        })?;
        if let Some(rule) = config.ignore.iter().find(|rule| rule.matches_everything() || rule.reason.trim().is_empty())
        {
            let hint = "give it a reason, and at least one of state, address, attribute and kind";
            return Err(fault(format!("the [[ignore]] rule with reason {:?} is incomplete", rule.reason), hint));
        }
        if config.ignore.iter().any(|rule| rule.severity.is_some()) {
            return Err(fault(
                "an [[ignore]] rule has a severity".into(),
                "take it out, or make the rule a [[severity]]",
            ));
        }
        if config.severity.iter().any(|rule| rule.matches_everything() || rule.severity.is_none()) {
            let hint = "give it a severity, and at least one of state, address, attribute and kind";
            return Err(fault("a [[severity]] rule is incomplete".into(), hint));
        }
        let is_name =
            |name: &String| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !config.notify.iter().all(|receiver| is_name(&receiver.url_env) && receiver.secret_env.iter().all(is_name)) {
            let hint = "put the URL or the secret into an environment variable, and give only that variable's name";
            return Err(fault("url_env or secret_env of [[notify]] is not the name of a variable".into(), hint));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        config.db = config.db.map(|db| folder.join(db));
        for spec in &mut config.sources {
            spec.url = relative_to(folder, &spec.url);
            resolve_paths(spec, folder)?;
        }
        for source in &mut config.evidence {
            match source {
                EvidenceSource::Files(spec) => {
                    spec.url = relative_to(folder, &spec.url);
                    resolve_paths(spec, folder)?;
                }
                EvidenceSource::CloudTrail(spec) => resolve_paths(spec, folder)?,
                EvidenceSource::Ci(_) => {}
            }
        }
        Ok(config)
    }
}

/// They are made absolute, because the spec is stored and later used from anywhere.
fn resolve_paths(spec: &mut SourceSpec, folder: &Path) -> std::io::Result<()> {
    for path in [&mut spec.working_directory, &mut spec.ca_bundle].into_iter().flatten() {
        *path = std::path::absolute(folder.join(&path))?;
    }
    Ok(())
}
