//! A repository on GitHub or GitLab, the server that has it, and the token for that server.
//!
//! Only the environment can name a server. A git remote or a config file comes with a checkout, and must not be able to send a
//! token anywhere.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use url::Url;

use crate::error::hinted;
use crate::source::variable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forge {
    GitHub,
    GitLab,
}

pub(super) struct Facts {
    pub name: &'static str,
    scheme: &'static str,
    public_host: &'static str,
    public_api: &'static str,
    pub api_variable: &'static str,
    pub token_variables: &'static [&'static str],
    /// What a token must be allowed.
    pub permission: &'static str,
    /// What every request to its API carries, beside the token.
    pub headers: &'static [(&'static str, &'static str)],
}

impl Forge {
    pub(super) fn facts(self) -> Facts {
        match self {
            Self::GitHub => Facts {
                name: "GitHub",
                scheme: "github",
                public_host: "github.com",
                public_api: "https://api.github.com",
                api_variable: "GITHUB_API_URL",
                token_variables: &["GH_TOKEN", "GITHUB_TOKEN"],
                permission: "read access to Actions",
                // Later versions drop a pull request's `merge_commit_sha`.
                headers: &[("X-GitHub-Api-Version", "2022-11-28")],
            },
            Self::GitLab => Facts {
                name: "GitLab",
                scheme: "gitlab",
                public_host: "gitlab.com",
                public_api: "https://gitlab.com/api/v4",
                api_variable: "CI_API_V4_URL",
                token_variables: &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"],
                permission: "the read_api scope",
                headers: &[],
            },
        }
    }

    pub(super) fn api(self) -> Result<Url> {
        let facts = self.facts();
        let url = Url::parse(&variable(facts.api_variable).unwrap_or(facts.public_api.into())).ok();
        url.filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        })
        .ok_or_else(|| {
            let hint =
                format!("give it in the form {}, and the token in {}", facts.public_api, facts.token_variables[0]);
            hinted(format!("{} is not the plain URL of a server", facts.api_variable), hint)
        })
    }

    /// Whether a git remote on this host has its API where the environment says, or is on the public service.
    fn is_at(self, host: &str) -> bool {
        let is_its_api =
            |api: Url| api.host_str().is_some_and(|own| own == host || own.strip_prefix("api.") == Some(host));
        host.trim_start_matches("ssh.") == self.facts().public_host || self.api().is_ok_and(is_its_api)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    pub(super) kind: Forge,
    /// `OWNER/REPO`, or a GitLab project's path or number.
    pub(super) path: String,
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.facts().scheme, self.path)
    }
}

impl Repository {
    /// Reads `github:OWNER/REPO` or `gitlab:PROJECT`. `None` if it is something else.
    pub fn parse(url: &str) -> Option<Result<Self>> {
        let (scheme, path) = url.split_once(':')?;
        let kind = [Forge::GitHub, Forge::GitLab].into_iter().find(|kind| kind.facts().scheme == scheme)?;
        Some(Self::new(kind, path).ok_or_else(|| match kind {
            Forge::GitHub => {
                hinted("that is not the name of a GitHub repository", "write it as OWNER/REPO, such as acme/infra")
            }
            Forge::GitLab => hinted(
                "that is not the name of a GitLab project",
                "give its path, such as acme/platform/infra, or its number",
            ),
        }))
    }

    fn new(kind: Forge, path: &str) -> Option<Self> {
        let path = path.trim_matches('/').trim_end_matches(".git");
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let fits = path.split('/').all(is_name) && (kind == Forge::GitLab || path.split('/').count() == 2);
        fits.then(|| Self { kind, path: path.to_owned() })
    }

    /// The repository that a folder was cloned from, by its remote `origin` or else its first.
    pub fn of_checkout(folder: &Path) -> Option<Self> {
        let output = Command::new("git").arg("-C").arg(folder).args(["remote", "--verbose"]).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let remote = text.lines().find(|line| line.starts_with("origin\t")).or(text.lines().next())?;
        Self::of_remote(remote.split_whitespace().nth(1)?)
    }

    fn of_remote(remote: &str) -> Option<Self> {
        // git also takes `USER@HOST:PATH`.
        let url =
            if remote.contains("://") { remote.to_owned() } else { format!("ssh://{}", remote.replacen(':', "/", 1)) };
        let url = Url::parse(&url).ok()?;
        let host = url.host_str()?.to_lowercase();
        Self::new([Forge::GitHub, Forge::GitLab].into_iter().find(|kind| kind.is_at(&host))?, url.path())
    }

    pub(super) fn token(&self) -> Option<String> {
        self.kind.facts().token_variables.iter().find_map(|name| variable(name)).map(|token| token.trim().to_owned())
    }

    /// The variable to set, if no token is there.
    pub fn missing_token(&self) -> Option<&'static str> {
        self.token().is_none().then(|| self.kind.facts().token_variables[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_a_repository_only_on_a_server_that_the_token_is_for() {
        for (remote, expected) in [
            ("git@github.com:acme/infra.git", Some("github:acme/infra")),
            ("https://user:token@github.com/acme/infra", Some("github:acme/infra")),
            ("ssh://git@ssh.github.com:443/acme/infra.git", Some("github:acme/infra")),
            ("https://gitlab.com/acme/platform/infra.git", Some("gitlab:acme/platform/infra")),
            ("https://github.com.example/acme/infra", None),
            ("git@git.example:acme/infra.git", None),
            ("/srv/git/infra", None),
        ] {
            assert_eq!(Repository::of_remote(remote).map(|found| found.to_string()).as_deref(), expected, "{remote}");
        }
        assert!(Repository::parse("github:acme/../infra?x").unwrap().is_err());
    }
}
