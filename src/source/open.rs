//! Tells what kind of source a spec names.

use std::path::Path;

use anyhow::Result;

use super::capabilities::Capabilities;
use super::folder::Folder;
use super::listing::Source;
use super::s3::{self, BucketExport};
use super::scheme::{BackendType, Location, Scheme};
use super::snapshot::Snapshot;
use super::spec::SourceSpec;
use super::working_directory::{backend_of, has_configuration};
use super::{azure, gcs, git};
use crate::error::hinted;
use crate::net::Network;
use crate::sentence::text;
use crate::terraform::backend::{Backend, DEFAULT_WORKSPACE};
use crate::time::Time;

const SCHEMES: [&Scheme; 4] = [&s3::SCHEME, &gcs::SCHEME, &azure::SCHEME, &git::SCHEME];
const FORMS: &str = "a source is s3://BUCKET[/KEY], gs://BUCKET[/PREFIX], az://ACCOUNT/CONTAINER[/KEY], git:PATH, \
                     a folder, a file or -";

fn scheme_of(url: &str) -> Option<&'static Scheme> {
    SCHEMES.into_iter().find(|scheme| url.starts_with(scheme.prefix))
}

fn type_of(backend: &Backend) -> Option<&'static BackendType> {
    SCHEMES.into_iter().filter_map(|scheme| scheme.backend.as_ref()).find(|known| known.name == backend.kind)
}

/// Those of the source that a stored URL names, without opening it.
pub fn capabilities_of(url: &str) -> &'static Capabilities {
    scheme_of(url).map_or(&Capabilities::FILES, |scheme| scheme.capabilities)
}

/// The URL, with any path in it taken from `folder`.
pub fn relative_to(folder: &Path, url: &str) -> String {
    if url == "-" || url.contains("://") {
        return url.to_owned();
    }
    let prefix = scheme_of(url).map_or("", |scheme| scheme.prefix);
    format!("{prefix}{}", folder.join(&url[prefix.len()..]).display())
}

/// Where a backend keeps a workspace's state, if that is a source that can be read.
pub fn locate(backend: &Backend, workspace: &str) -> Option<Location> {
    (type_of(backend)?.locate)(backend, workspace)
}

/// `taken` dates a snapshot.
pub fn open(spec: &SourceSpec, network: Network, taken: Option<Time>) -> Result<Box<dyn Source>> {
    if let Some(scheme) = scheme_of(&spec.url) {
        // The directory may be gone by now, or lead somewhere else.
        let backend = spec.working_directory.as_ref().and_then(|folder| backend_of(folder).ok()?);
        let leads_here = |backend: &Backend| locate(backend, DEFAULT_WORKSPACE).is_some_and(|at| at.url() == spec.url);
        return (scheme.open)(spec, network, backend.filter(leads_here).as_ref());
    } else if spec.url == "-" {
        return Ok(Box::new(Snapshot::from_stdin(spec, taken)?));
    } else if let Some((scheme, _)) = spec.url.split_once("://").filter(|(scheme, _)| *scheme != "file") {
        let hint = text!(
            "{FORMS}. For other backends, take snapshots: `terraform state pull | tfhist ingest - --as NAME`",
            FORMS
        );
        return Err(hinted(format!("{scheme}:// sources are not supported"), hint));
    }
    let path = Path::new(spec.url.strip_prefix("file://").unwrap_or(&spec.url));
    let path =
        path.canonicalize().map_err(|error| hinted(format!("cannot read {}: {error}", path.display()), FORMS))?;
    let at = |path: &Path| SourceSpec { url: path.display().to_string(), ..spec.clone() };
    let listing_folder =
        path.parent().filter(|folder| path.ends_with("versions.json") && folder.join("objects").is_dir());
    if let Some(folder) = listing_folder.or(path.join("versions.json").is_file().then_some(&path)) {
        return Ok(Box::new(BucketExport::new(at(folder))));
    } else if !path.is_dir() {
        return Ok(Box::new(Snapshot::from_file(&at(&path), taken)?));
    }
    let local_file = match backend_of(&path)? {
        Some(backend) if backend.kind != "local" => {
            return open(&spec_of_backend(&backend, &path, spec)?, network, taken);
        }
        Some(backend) => backend.setting("path"),
        None if has_configuration(&path)? => None,
        None => return Ok(Box::new(Folder::open(at(&path))?)),
    };
    let local_file = path.join(local_file.as_deref().unwrap_or("terraform.tfstate"));
    if !local_file.is_file() {
        let cause = format!("{} is a Terraform directory that has not been initialised", path.display());
        return Err(hinted(cause, "run `terraform init` there first"));
    }
    Ok(Box::new(Snapshot::from_file(&at(&local_file), taken)?))
}

/// The source of a working directory's backend, with every workspace.
fn spec_of_backend(backend: &Backend, folder: &Path, given: &SourceSpec) -> Result<SourceSpec> {
    let Some(known) = type_of(backend) else {
        let (folder, kind) = (folder.display(), &backend.kind);
        return Err(hinted(
            format!("{folder} uses the {kind} backend, and only the history of s3, gcs and azurerm can be read"),
            "take a snapshot after each run: `terraform state pull | tfhist ingest - --as NAME`",
        ));
    };
    let location = (known.locate)(backend, DEFAULT_WORKSPACE).ok_or_else(|| {
        let cause = format!("the backend of {} does not say where its state is", folder.display());
        hinted(cause, "run `terraform init` there again")
    })?;
    let spec = SourceSpec { url: location.url(), working_directory: Some(folder.to_owned()), ..given.clone() };
    Ok((known.configure)(backend, spec))
}
