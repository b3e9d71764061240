//! The backend pointer that `terraform init` leaves in `.terraform/terraform.tfstate`.

use super::reader::json_object;
use super::{Unreadable, Value};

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

    /// A setting as given, where the empty string can differ from unset.
    pub fn raw_setting(&self, name: &str) -> Option<&str> {
        self.config.text_of(name)
    }

    pub fn setting(&self, name: &str) -> Option<String> {
        self.raw_setting(name).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// A setting that Terraform 1.6 moved into a block, under either spelling.
    pub fn nested_setting(&self, block: &str, name: &str, old_name: &str) -> Option<String> {
        let block = self.config.get(block).map(|block| block.items().first().unwrap_or(block));
        let nested = block.and_then(|block| block.text_of(name)).filter(|text| !text.is_empty());
        nested.map(str::to_owned).or_else(|| self.setting(old_name))
    }
}
