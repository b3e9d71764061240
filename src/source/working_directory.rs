//! A Terraform working directory, known by the backend pointer that `init` left in it. Nothing in it is executed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::terraform::backend::Backend;

pub fn pointer_in(folder: &Path) -> PathBuf {
    folder.join(std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into())).join("terraform.tfstate")
}

/// `None` if it has not been initialised, or has no backend block.
pub fn backend_of(folder: &Path) -> Result<Option<Backend>> {
    let pointer = pointer_in(folder);
    let Ok(bytes) = std::fs::read(&pointer) else { return Ok(None) };
    Ok(Some(Backend::parse(&bytes).with_context(|| format!("cannot read {}", pointer.display()))?))
}

pub fn has_configuration(folder: &Path) -> Result<bool> {
    Ok(folder.read_dir()?.flatten().any(|entry| is_configuration(&entry.path())))
}

pub(super) fn is_configuration(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "tf" || end == "tofu")
}
