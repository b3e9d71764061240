//! Tells a commit that takes a state out of git from one that loses it.
//!
//! People commit a state by mistake, or outgrow git as its home. They then delete the file, and ignore it or add a backend.
//! They often need two commits for that, so the commit after the deletion counts too.

use std::io::read_to_string;
use std::path::{Component, Path};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::commits::Commit;
use super::renames::is_backup;
use super::repository::{CommitFile, GitRepository};
use crate::source::listing::Untracking;
use crate::text::decoded;

/// `None` unless the commit deletes or empties the file, and the repository shows that the state lives on.
pub fn untracking_by(repository: &GitRepository, commit: &Commit) -> Result<Option<Untracking>> {
    let is_wiped = commit.blob.as_ref().is_none_or(|blob| blob.size == 0);
    if !is_wiped || !repository.has(&format!("{}^", commit.id))? {
        return Ok(None);
    }
    let folder = working_directory(Path::new(&commit.path));
    let had_configuration = !configuration_in(folder, &repository.files_of(&format!("{}^", commit.id))?).is_empty();
    let later = repository.text(&["rev-list", "--ancestry-path", "--topo-order", &format!("{}..HEAD", commit.id)])?;
    for id in std::iter::once(commit.id.as_str()).chain(later.lines().last()) {
        let files = repository.files_of(id)?;
        if let Some(copy) = copy_among(&files, commit) {
            return Ok(Some(Untracking::Moved(copy.path.clone())));
        }
        let configuration = configuration_in(folder, &files);
        for file in configuration.iter().copied().chain(included_by_terragrunt(&configuration, &files)) {
            let file = target_of_link(repository, file, &files)?.unwrap_or(file);
            if names_a_backend(&text_of(repository, file)?) {
                return Ok(Some(Untracking::Backend));
            }
        }
        // An old rule says nothing of a stack that is deleted as a whole.
        let is_stack_gone = had_configuration && configuration.is_empty();
        if commit.blob.is_none() && !is_stack_gone && is_ignored(repository, &files, &commit.path)? {
            return Ok(Some(Untracking::Ignored));
        }
    }
    Ok(None)
}

/// A workspace's state is `terraform.tfstate.d/NAME/terraform.tfstate`.
fn working_directory(state: &Path) -> &Path {
    let workspaces = state.ancestors().find(|folder| folder.ends_with("terraform.tfstate.d"));
    workspaces.unwrap_or(state).parent().unwrap_or(Path::new(""))
}

fn configuration_in<'a>(folder: &Path, files: &'a [CommitFile]) -> Vec<&'a CommitFile> {
    let is_configuration =
        |file: &&CommitFile| [".tf", ".tofu", ".tf.json", "terragrunt.hcl"].iter().any(|end| file.path.ends_with(end));
    files.iter().filter(is_configuration).filter(|file| Path::new(&file.path).parent() == Some(folder)).collect()
}

/// A Terragrunt unit usually has its `remote_state` in a file of a folder above it.
fn included_by_terragrunt<'a>(configuration: &[&CommitFile], files: &'a [CommitFile]) -> Vec<&'a CommitFile> {
    let Some(unit) = configuration.iter().find(|file| file.path.ends_with("terragrunt.hcl")) else { return Vec::new() };
    let is_above =
        |file: &&CommitFile| Path::new(&file.path).parent().is_some_and(|own| Path::new(&unit.path).starts_with(own));
    files.iter().filter(|file| file.path.ends_with(".hcl")).filter(is_above).collect()
}

/// The content of a symbolic link is the path of its target.
fn target_of_link<'a>(
    repository: &GitRepository,
    link: &CommitFile,
    files: &'a [CommitFile],
) -> Result<Option<&'a CommitFile>> {
    let mut target = Path::new(&link.path).parent().unwrap_or(Path::new("")).to_owned();
    for part in Path::new(&text_of(repository, link)?).components() {
        match part {
            Component::ParentDir => drop(target.pop()),
            Component::Normal(name) => target.push(name),
            _ => {}
        }
    }
    Ok(files.iter().find(|file| Path::new(&file.path) == target))
}

/// Another file with the very bytes that the commit removed.
fn copy_among<'a>(files: &'a [CommitFile], commit: &Commit) -> Option<&'a CommitFile> {
    let removed = commit.base().filter(|blob| blob.size > 0)?;
    files.iter().find(|file| file.blob == removed.id && file.path != commit.path && !is_backup(&file.path))
}

/// Empty if the clone lacks it.
fn text_of(repository: &GitRepository, file: &CommitFile) -> Result<String> {
    let content = repository.content(&file.blob)?.unwrap_or_default();
    Ok(read_to_string(decoded(&content[..])).unwrap_or_else(|_| String::from_utf8_lossy(&content).into_owned()))
}

/// Whether it keeps the state anywhere but in a local file.
fn names_a_backend(configuration: &str) -> bool {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\\n]|\\.)*")|(?s:/\*.*?\*/)|(?:#|//).*"#).expect("a valid pattern"));
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let in_hcl = r#"\bbackend\s+"?(\w+)"?\s*\{|\b(cloud|remote_state)\s*\{"#;
        let in_json = r#""backend"\s*:[\s\[]*\{\s*"(\w+)""#;
        Regex::new(&format!("{in_hcl}|{in_json}")).expect("a valid pattern")
    });
    // Strings are matched only so that a `/*` in an ARN begins no comment.
    let code = COMMENT.replace_all(configuration, "$1");
    BLOCK.captures_iter(&code).any(|block| block.extract::<1>().1 != ["local"])
}

/// Git applies its rules only to a work tree, so the commit's `.gitignore` files are laid out in an empty repository.
fn is_ignored(repository: &GitRepository, files: &[CommitFile], path: &str) -> Result<bool> {
    if !Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git")) {
        return Ok(false);
    }
    let scratch = tempfile::tempdir()?;
    for folder in Path::new(path).ancestors().skip(1) {
        let Some(file) = files.iter().find(|file| Path::new(&file.path) == folder.join(".gitignore")) else { continue };
        std::fs::create_dir_all(scratch.path().join(folder))?;
        std::fs::write(scratch.path().join(&file.path), text_of(repository, file)?)?;
    }
    let empty = GitRepository { root: scratch.path().to_owned() };
    empty.text(&["init", "--quiet", "--template="])?;
    let question =
        ["--no-literal-pathspecs", "-c", "core.excludesFile=", "check-ignore", "--no-index", "--quiet", "--"];
    Ok(empty.attempt(&[&question[..], &[&format!("./{path}")]].concat(), b"")?.status.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backend_counts_unless_it_is_local_or_in_a_comment() {
        for (configuration, expected) in [
            ("terraform {\n  backend \"s3\" {\n  }\n}", true),
            ("terraform { backend gcs {} }", true),
            ("terraform {\n  cloud {\n  }\n}", true),
            (r#"{"terraform": {"backend": {"azurerm": {}}}}"#, true),
            ("a = \"arn:aws:s3:::b/*\"\nterraform {\n  backend \"s3\" {}\n}\n/* note */", true),
            ("terraform {\n  backend \"local\" {}\n}", false),
            ("terraform {\n  # backend \"s3\" {}\n  /*\n  backend \"s3\" {}\n  */\n}", false),
            ("data \"terraform_remote_state\" \"net\" {\n  backend = \"s3\"\n}", false),
            ("resource \"google_compute_backend_service\" \"web\" {\n  backend {\n  }\n}", false),
        ] {
            assert_eq!(names_a_backend(configuration), expected, "{configuration}");
        }
    }
}
