//! Finds the folders in which Terraform is run, and says which program runs there.

use std::path::{Path, PathBuf};

use super::spec::variable;
use super::terragrunt::{is_unit, subfolders, working_directory};
use super::working_directory::{has_configuration, is_configuration, pointer_in};
use crate::sorting::Sorting;
use crate::terraform::backend::DEFAULT_WORKSPACE;
use crate::text::named_enum;

/// A repository has its root modules nearer to the top than this. A home folder is not searched to its end.
const DEPTH: usize = 8;
const OF_OTHER_TOOLS: [&str; 3] = ["node_modules", "target", "vendor"];

named_enum!(Program { Terraform = "terraform", OpenTofu = "tofu", Terragrunt = "terragrunt" });

pub struct RootModule {
    pub folder: PathBuf,
    pub program: Program,
    pub workspace: String,
}

/// `folder` itself if Terraform is run there, and else the initialised ones below it, in name order.
pub fn root_modules(folder: &Path) -> Vec<RootModule> {
    candidates(folder).iter().filter_map(|folder| initialised(folder)).collect()
}

/// The folders that declare a backend, but whose state cannot be found before `init` is run there.
pub fn uninitialised_modules(folder: &Path) -> Vec<PathBuf> {
    let mut folders = candidates(folder);
    folders.retain(|folder| initialised(folder).is_none() && declares_backend(folder));
    folders
}

fn candidates(folder: &Path) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    if initialised(folder).is_some_and(|own| own.program != Program::Terragrunt) {
        return found;
    }
    let mut level = found.clone();
    for _ in 0..DEPTH {
        level = level.iter().flat_map(|folder| subfolders(folder)).collect();
        level.retain(|folder| !OF_OTHER_TOOLS.iter().any(|name| folder.ends_with(name)));
        found.extend(level.iter().cloned());
    }
    found.order();
    found
}

fn declares_backend(folder: &Path) -> bool {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut texts = files.filter(|file| is_configuration(file)).flat_map(std::fs::read_to_string);
    texts.any(|text| text.lines().any(|line| line.trim_start().starts_with("backend \"")))
}

fn initialised(folder: &Path) -> Option<RootModule> {
    let inner = if is_unit(folder) { working_directory(folder)? } else { folder.to_owned() };
    let has_local_state = inner.join("terraform.tfstate").is_file() && has_configuration(&inner).unwrap_or(false);
    if !pointer_in(&inner).is_file() && !has_local_state {
        return None;
    }
    let selected = std::fs::read_to_string(pointer_in(&inner).with_file_name("environment")).ok();
    let workspace =
        variable("TF_WORKSPACE").or(selected).map_or(DEFAULT_WORKSPACE.into(), |name| name.trim().to_owned());
    Some(RootModule { folder: folder.to_owned(), program: program_in(folder), workspace })
}

/// Each program installs providers from a registry of its own, and notes that in the lock file.
fn program_in(folder: &Path) -> Program {
    let providers = pointer_in(folder).with_file_name("providers");
    let lock_file = std::fs::read_to_string(folder.join(".terraform.lock.hcl")).unwrap_or_default();
    let mut files = folder.read_dir().into_iter().flatten().flatten();
    let has_tofu_file = files.any(|file| file.path().extension().is_some_and(|end| end == "tofu"));
    if is_unit(folder) {
        Program::Terragrunt
    } else if has_tofu_file || lock_file.contains("tofu init") {
        Program::OpenTofu
    } else if lock_file.contains("terraform init") {
        Program::Terraform
    } else if providers.join("registry.opentofu.org").is_dir()
        || (!is_installed(Program::Terraform) && is_installed(Program::OpenTofu))
    {
        Program::OpenTofu
    } else {
        Program::Terraform
    }
}

fn is_installed(program: Program) -> bool {
    let name = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(&name).is_file())
}
