//! What a log plainly states of its job: the commit, the pipeline, and who started and approved it.
//!
//! A file can hold several jobs, and a job can check out several repositories. So a statement counts only if nothing in the
//! whole file contradicts it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::evidence::Provenance;

/// For each field, the variables and phrases that give it, the surest first.
const COMMITS: &str = "GITHUB_SHA|CI_COMMIT_SHA|BUILDKITE_COMMIT|CIRCLE_SHA1|BITBUCKET_COMMIT|BUILD_SOURCEVERSION|\
    CODEBUILD_RESOLVED_SOURCE_VERSION|GIT_COMMIT|Checking out Revision|Checking out";
/// A reused workspace prints this for the commit of its last job, too.
const HEAD: &str = "HEAD is now at";
/// On a push, actions/checkout prints the commit only as the answer to this command. Its older releases quote the format.
const HEAD_QUERIES: [&str; 2] = ["log -1 --format=%H", "log -1 --format='%H'"];
const HEAD_ANSWER: &str = "git log";
const PIPELINES: &str = "CI_PIPELINE_URL|BUILDKITE_BUILD_URL|CIRCLE_BUILD_URL|CODEBUILD_BUILD_URL|BUILD_URL";
const STARTERS: &str = "GITHUB_TRIGGERING_ACTOR|GITHUB_ACTOR|GITLAB_USER_LOGIN|BUILDKITE_BUILD_CREATOR_EMAIL|\
    CIRCLE_USERNAME|BUILD_REQUESTEDFOREMAIL|Started by user";
const APPROVERS: &str = "Approved by";
const PARTS_OF_GITHUB_URL: &str = "GITHUB_SERVER_URL|GITHUB_REPOSITORY|GITHUB_RUN_ID";

/// More different values than this only repeat that there is a contradiction.
const MAX_VALUES: usize = 4;
const MAX_VALUE_BYTES: usize = 300;
const FULL_COMMIT_DIGITS: usize = 40;

#[derive(Default)]
pub struct Statements {
    values: BTreeMap<String, BTreeSet<String>>,
    /// Whether git moved on after it had said where HEAD is.
    is_head_stale: bool,
    /// Whether the last line asked git where HEAD is.
    is_head_asked: bool,
    /// The person that such a job names only owns its schedule, or started another job.
    is_started_by_machine: bool,
}

impl Statements {
    pub fn read(&mut self, line: &str) {
        static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
            let names = [COMMITS, PIPELINES, STARTERS, APPROVERS, PARTS_OF_GITHUB_URL].join("|");
            let variables: Vec<&str> = names.split('|').filter(|name| !name.contains(' ')).collect();
            let forms = [
                format!(r#"(?:^|\s)({})(?:=|: )["']?([^\s"']+)"#, variables.join("|")),
                r"(?:^|\s)(Checking out Revision|Checking out|HEAD is now at) ([0-9a-f]{7,64})(?: |$)".to_owned(),
                // Jenkins prints these on lines of their own.
                r"^(Started by user|Approved by) (.+)$".to_owned(),
            ];
            Regex::new(&forms.join("|")).expect("a valid pattern")
        });
        static CHECKOUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("Switched to (?:a new |and reset )?branch|Reset branch '|Already on '|^Fast-forward$")
                .expect("a valid pattern")
        });
        static MACHINE: LazyLock<Regex> = LazyLock::new(|| {
            let variables = "GITHUB_EVENT_NAME|CI_PIPELINE_SOURCE|BUILDKITE_SOURCE|BUILD_REASON";
            let pattern =
                format!(r#"(?:{variables})(?:=|: )["']?[Ss]chedule|^Started by (?:timer|an SCM change|upstream)"#);
            Regex::new(&pattern).expect("a valid pattern")
        });
        self.is_head_stale |= self.values.contains_key(HEAD) && CHECKOUT.is_match(line);
        self.is_started_by_machine |= MACHINE.is_match(line);
        let answer = line.trim().trim_matches('\'');
        if self.is_head_asked && answer.len() >= FULL_COMMIT_DIGITS && is_commit(answer) {
            self.note(HEAD_ANSWER, answer);
        }
        self.is_head_asked = HEAD_QUERIES.iter().any(|query| line.trim_end().ends_with(query));
        for statement in STATEMENT.captures_iter(line) {
            let (_, [name, value]) = statement.extract();
            self.note(name, value);
        }
    }

    fn note(&mut self, name: &str, value: &str) {
        // It can be masked, or be a script's own text.
        if value.len() > MAX_VALUE_BYTES || value.contains(['*', '$', '{', '<', '`']) {
            return;
        }
        let values = self.values.entry(name.to_owned()).or_default();
        if values.len() < MAX_VALUES {
            values.insert(value.trim().to_owned());
        }
    }

    /// The value of the first of these names that the log has, unless it has several.
    fn only(&self, names: &str) -> Option<String> {
        let values = names.split('|').find_map(|name| self.values.get(name))?;
        values.first().filter(|_| values.len() == 1).cloned()
    }

    pub fn finish(self) -> Provenance {
        let parts: Option<Vec<String>> = PARTS_OF_GITHUB_URL.split('|').map(|name| self.only(name)).collect();
        let on_github = parts.map(|parts| format!("{}/{}/actions/runs/{}", parts[0], parts[1], parts[2]));
        let commit = if COMMITS.split('|').any(|name| self.values.contains_key(name)) {
            self.only(COMMITS)
        } else if self.values.contains_key(HEAD_ANSWER) {
            self.only(HEAD_ANSWER)
        } else {
            self.only(HEAD).filter(|_| !self.is_head_stale)
        };
        Provenance {
            pull_request: None,
            commit: commit.filter(|text| is_commit(text)),
            pipeline: self.only(PIPELINES).or(on_github).and_then(|url| Provenance::public_url(&url)),
            triggered_by: self
                .only(STARTERS)
                .filter(|name| !name.starts_with("unknown") && !self.is_started_by_machine),
            approved_by: self.only(APPROVERS),
        }
    }
}

fn is_commit(text: &str) -> bool {
    text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
