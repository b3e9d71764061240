//! Finds the working directories of Terragrunt units, in the caches that `terragrunt init` left.
//!
//! No configuration is evaluated, since that can run commands. A unit is a folder with a `terragrunt.hcl`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::spec::SourceSpec;
use super::working_directory::{has_configuration, pointer_in};
use crate::error::hinted;
use crate::sorting::Sorting;
use crate::text::{count, some_of, wildcard_match};

/// Two folders of hashes, and then the module's place in its repository.
const CACHE_DEPTH: usize = 8;
const INITIALISE: &str =
    "run `terragrunt run --all init` there, leave a unit out with --exclude, or ingest the bucket's prefix";

pub struct Tree {
    /// The spec that finds the same units again.
    pub spec: SourceSpec,
    pub units: Vec<TerragruntUnit>,
    /// Says which units could not be read.
    pub warning: Option<String>,
}

pub struct TerragruntUnit {
    pub folder: PathBuf,
    pub spec: SourceSpec,
}

/// `None` unless the spec names a unit, or a folder with units below it.
pub fn tree_of(spec: &SourceSpec) -> Result<Option<Tree>> {
    let Some(root) = Path::new(&spec.url).canonicalize().ok().filter(|root| root.is_dir()) else { return Ok(None) };
    let is_another_source =
        pointer_in(&root).is_file() || root.join("versions.json").is_file() || has_configuration(&root)?;
    if is_another_source && !is_unit(&root) {
        return Ok(None);
    }
    let folders = units_below(&root);
    if folders.is_empty() {
        return Ok(None);
    }
    let (mut units, mut uninitialised) = (Vec::new(), Vec::new());
    for folder in &folders {
        let name = folder.strip_prefix(&root)?.display().to_string();
        let fits = |patterns: &[String]| patterns.iter().any(|pattern| wildcard_match(pattern, &name));
        if fits(&spec.exclude) {
            continue;
        }
        // A pattern that does not fit the unit's path can still fit its state's key.
        let include = if fits(&spec.include) { Vec::new() } else { spec.include.clone() };
        // A file of the same name above other units is the one that they include.
        let is_parent = || folders.iter().any(|other| other != folder && other.starts_with(folder));
        match working_directory(folder) {
            Some(found) => {
                let mut own = SourceSpec { url: found.display().to_string(), include, ..spec.clone() };
                if !pointer_in(&found).is_file() {
                    // Every local state has the same key.
                    if !name.is_empty() {
                        own.name = Some(own.name.map_or(name.clone(), |prefix| format!("{prefix}/{name}")));
                    }
                    if !own.include.is_empty() {
                        continue;
                    }
                }
                units.push(TerragruntUnit { folder: folder.clone(), spec: own });
            }
            None if is_parent() || !include.is_empty() => {}
            None => uninitialised.push(name),
        }
    }
    if units.is_empty() {
        let cause = format!("{} has no Terragrunt unit that has been initialised with a backend", root.display());
        return Err(hinted(cause, INITIALISE));
    }
    let warning = (!uninitialised.is_empty()).then(|| {
        let (number, names) = (count(uninitialised.len(), "Terragrunt unit"), some_of(&uninitialised, 5));
        format!("did not read {number} in {} with no initialised backend ({names}); {INITIALISE}", root.display())
    });
    Ok(Some(Tree { spec: SourceSpec { url: root.display().to_string(), ..spec.clone() }, units, warning }))
}

pub(super) fn is_unit(folder: &Path) -> bool {
    ["terragrunt.hcl", "terragrunt.hcl.json"].iter().any(|name| folder.join(name).is_file())
}

/// Links are not followed. Of the hidden folders, only a generated stack has units.
pub(super) fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_hidden = name.as_encoded_bytes().starts_with(b".") && name != ".terragrunt-stack";
        if !is_hidden && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.push(entry.path());
        }
    }
    found
}

fn units_below(root: &Path) -> Vec<PathBuf> {
    let (mut units, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        folders.extend(subfolders(&folder));
        units.extend(is_unit(&folder).then_some(folder));
    }
    units.order();
    units
}

/// A cache keeps a folder for each source that the unit has had, so the one that was initialised last is taken.
pub(super) fn working_directory(unit: &Path) -> Option<PathBuf> {
    let (mut candidates, mut level) = (vec![unit.to_owned()], vec![unit.join(".terragrunt-cache")]);
    for _ in 0..CACHE_DEPTH {
        level = level.iter().flat_map(|folder| subfolders(folder)).collect();
        candidates.extend(level.iter().cloned());
    }
    let initialised = |folder: PathBuf| -> Option<(SystemTime, PathBuf)> {
        let file = pointer_in(&folder).metadata().or_else(|_| folder.join("terraform.tfstate").metadata());
        Some((file.ok()?.modified().ok()?, folder))
    };
    // A state file that was copied into the cache does not outrank a backend.
    let best = candidates
        .into_iter()
        .filter_map(initialised)
        .max_by_key(|(time, folder)| (pointer_in(folder).is_file(), *time));
    best.map(|(_, folder)| folder)
}
