//! The body of a lock, from a `.tflock` object or an Azure blob's metadata: who took the lock, on their own word, and for what.

use serde::Deserialize;

use super::operation::Operation;
use super::reader::json_object;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LockInfo {
    /// What `terraform force-unlock` takes.
    pub id: Option<String>,
    pub who: Option<String>,
    pub operation: Option<Operation>,
    pub terraform_version: Option<String>,
    /// By the client's clock, which its logs and plans share.
    pub created: Option<Time>,
}

impl LockInfo {
    /// A body that cannot be read names nobody.
    pub fn parse(bytes: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        struct LockJson {
            #[serde(rename = "ID")]
            id: String,
            who: String,
            operation: String,
            version: String,
            created: String,
        }
        let body: LockJson =
            json_object(bytes).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let operation = match body.operation.strip_prefix("OperationType") {
            // Commands that run outside a backend operation, such as `import`, leave the type unset.
            Some("Invalid") => "other".to_owned(),
            Some(operation) => operation.to_lowercase(),
            None => body.operation,
        };
        let known = |text: String| (!text.is_empty()).then_some(text);
        let created = Time::parse(&body.created);
        let operation = known(operation).map(|name| Operation::named(&name));
        Self { id: known(body.id), who: known(body.who), operation, terraform_version: known(body.version), created }
    }
}
