//! `tfhist.toml`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::diagnose::IgnoreRule;
use crate::error::hinted;
use crate::secrets::Rules;
use crate::source::SourceSpec;
use crate::text::decoded;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub db: Option<PathBuf>,
    #[serde(rename = "source")]
    pub sources: Vec<SourceSpec>,
    pub secrets: Option<Rules>,
    pub ignore: Vec<IgnoreRule>,
}

impl Config {
    /// Paths in the file are relative to it, so that a scheduled job need not care where it starts.
    pub fn read(path: &Path) -> Result<Self> {
        let fault = |cause: String, hint: &str| hinted(format!("cannot read {}: {cause}", path.display()), hint);
        let text = File::open(path).and_then(|file| std::io::read_to_string(decoded(file)));
        let text = text.map_err(|error| fault(error.to_string(), "check --config, and save the file as UTF-8"))?;
        // The parser's own message quotes the line, which may hold a credential that has no place there.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .map_or(0, |span| text.as_bytes()[..span.start].iter().filter(|byte| **byte == b'\n').count());
            fault(
                format!("line {}: {}", line + 1, error.message()),
                "it takes db, [secrets], and [[source]] and [[ignore]] in double brackets; see docs/reference.md",
            )
        })?;
        if let Some(rule) = config.ignore.iter().find(|rule| rule.matches_everything() || rule.reason.trim().is_empty())
        {
            let hint = "give it a reason, and at least one of state, address, attribute and kind";
            return Err(fault(format!("the [[ignore]] rule with reason {:?} is incomplete", rule.reason), hint));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        config.db = config.db.map(|db| folder.join(db));
        for source in config.sources.iter_mut().filter(|source| !source.url.contains("://") && source.url != "-") {
            source.url = folder.join(&source.url).display().to_string();
        }
        Ok(config)
    }
}
