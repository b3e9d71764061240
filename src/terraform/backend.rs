//! The backend pointer that `terraform init` leaves in `.terraform/terraform.tfstate`.

use std::path::{Path, PathBuf};

use super::reader::json_object;
use super::{Unreadable, Value};

pub const DEFAULT_WORKSPACE: &str = "default";

pub struct Backend {
    pub kind: String,
    /// Can hold credentials, so it is never stored or printed.
    config: Value,
}

impl Backend {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let pointer: Value = serde_json::from_slice(&json_object(bytes)?)?;
        let backend = pointer.get("backend").or(pointer.get("state_store")).unwrap_or(&Value::Null);
        let kind = backend.text_of("type").unwrap_or("local").to_owned();
        Ok(Self { kind, config: backend.get("config").cloned().unwrap_or_default() })
    }

    /// The backend that a `terraform_remote_state` reads.
    pub fn of_data_source(attributes: &Value) -> Option<Self> {
        Some(Self { kind: attributes.text_of("backend")?.to_owned(), config: attributes.get("config")?.clone() })
    }

    /// A setting as given, where the empty string can differ from unset.
    pub fn raw_setting(&self, name: &str) -> Option<&str> {
        self.config.text_of(name)
    }

    pub fn setting(&self, name: &str) -> Option<String> {
        self.raw_setting(name).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        match self.config.get(name)? {
            Value::Bool(is_on) => Some(*is_on),
            _ => None,
        }
    }

    pub fn list_setting(&self, name: &str) -> Vec<String> {
        self.config.items_of(name).iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// A setting that names a file, which Terraform finds from the working directory or the home folder.
    pub fn path_setting(&self, name: &str, folder: &Path) -> Option<PathBuf> {
        self.setting(name).map(|path| path_from(folder, &path))
    }

    /// A setting that Terraform 1.6 moved into a block, under either spelling.
    pub fn nested_value(&self, block: &str, name: &str, old_name: &str) -> Value {
        let block = self.config.get(block).map(|block| block.items().first().unwrap_or(block));
        let nested = block.and_then(|block| block.get(name)).filter(|value| !value.is_unset());
        nested.or(self.config.get(old_name)).cloned().unwrap_or_default()
    }

    pub fn nested_setting(&self, block: &str, name: &str, old_name: &str) -> Option<String> {
        self.nested_value(block, name, old_name).as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }
}

pub fn path_from(folder: &Path, path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((below, home)) => home.join(below),
        None => folder.join(path),
    }
}
