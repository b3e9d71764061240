//! Tells what kind of source a spec names.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::export::Export;
use super::folder::Folder;
use super::snapshot::Snapshot;
use super::{S3, Source, SourceSpec};
use crate::error::hinted;
use crate::terraform::backend::Backend;
use crate::time::Time;

#[derive(Clone, Copy)]
pub struct Network {
    pub concurrency: usize,
    /// How long a request may go without progress.
    pub timeout: Duration,
}

impl Default for Network {
    fn default() -> Self {
        Self { concurrency: 16, timeout: Duration::from_secs(10) }
    }
}

/// `taken` dates a snapshot.
pub fn open(spec: &SourceSpec, network: Network, taken: Option<Time>) -> Result<Box<dyn Source>> {
    if spec.is_s3() {
        return Ok(Box::new(S3::open(spec, network)?));
    } else if spec.url == "-" {
        return Ok(Box::new(Snapshot::from_stdin(spec, taken)?));
    } else if let Some((scheme, _)) = spec.url.split_once("://").filter(|(scheme, _)| *scheme != "file") {
        let hint = "for other backends, take snapshots: `terraform state pull | tfhist ingest - --as NAME`";
        return Err(hinted(format!("{scheme}:// sources are not supported"), hint));
    }
    let path = Path::new(spec.url.strip_prefix("file://").unwrap_or(&spec.url));
    let path = path.canonicalize().map_err(|error| {
        hinted(
            format!("cannot read {}: {error}", path.display()),
            "a source is s3://BUCKET[/KEY], a folder, a file or -",
        )
    })?;
    let at = |path: &Path| SourceSpec { url: path.display().to_string(), ..spec.clone() };
    let listing_folder =
        path.parent().filter(|folder| path.ends_with("versions.json") && folder.join("objects").is_dir());
    if let Some(folder) = listing_folder.or(path.join("versions.json").is_file().then_some(&path)) {
        return Ok(Box::new(Export::new(at(folder))));
    } else if !path.is_dir() {
        return Ok(Box::new(Snapshot::from_file(&at(&path), taken)?));
    }
    let pointer = path.join(std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into())).join("terraform.tfstate");
    let is_configuration =
        |file: &PathBuf| file.extension().is_some_and(|extension| extension == "tf" || extension == "tofu");
    let backend = match std::fs::read(&pointer) {
        Ok(bytes) => Some(Backend::parse(&bytes).with_context(|| format!("cannot read {}", pointer.display()))?),
        Err(_) if path.read_dir()?.flatten().any(|entry| is_configuration(&entry.path())) => None,
        Err(_) => return Ok(Box::new(Folder::open(at(&path))?)),
    };
    let local_file = backend.as_ref().and_then(|backend| backend.setting("path"));
    let local_file = path.join(local_file.as_deref().unwrap_or("terraform.tfstate"));
    match backend {
        Some(backend) if backend.kind == "s3" => Ok(Box::new(S3::for_backend(&backend, spec, network)?)),
        Some(backend) if backend.kind != "local" => Err(hinted(
            format!(
                "{} uses the {} backend, and only the s3 backend's history can be read",
                path.display(),
                backend.kind
            ),
            "take a snapshot after each run: `terraform state pull | tfhist ingest - --as NAME`",
        )),
        _ if local_file.is_file() => Ok(Box::new(Snapshot::from_file(&at(&local_file), taken)?)),
        _ => Err(hinted(
            format!("{} is a Terraform directory that has not been initialised", path.display()),
            "run `terraform init` there first",
        )),
    }
}

/// Every file below `folder`, in name order. Hidden files and links to folders are left out.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            match entry.file_type()? {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_file() || entry.path().is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files.sort();
    Ok(files)
}
