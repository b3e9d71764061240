//! The settings of Terraform's `azurerm` backend that say where a state is.

use super::container::{CAPABILITIES, Container};
use super::settings::Cloud;
use crate::source::scheme::{BackendType, Location, Scheme};
use crate::source::spec::SourceSpec;
use crate::terraform::backend::{Backend, DEFAULT_WORKSPACE};

/// It follows the key at once, and is followed by the workspace's name.
const WORKSPACE_MARK: &str = "env:";

pub const SCHEME: Scheme = Scheme {
    prefix: "az://",
    capabilities: &CAPABILITIES,
    open: |spec, network, backend| Ok(Box::new(Container::open(spec, network, backend)?)),
    backend: Some(BackendType { name: "azurerm", locate, configure }),
};

fn locate(backend: &Backend, workspace: &str) -> Option<Location> {
    let root = format!("az://{}/{}/", backend.setting("storage_account_name")?, backend.setting("container_name")?);
    let mut key = backend.setting("key")?;
    if workspace != DEFAULT_WORKSPACE {
        key = format!("{key}{WORKSPACE_MARK}{workspace}");
    }
    Some(Location { root, key })
}

/// The backend's own `endpoint` is that of Resource Manager, which tfhist never calls.
fn configure(backend: &Backend, given: SourceSpec) -> SourceSpec {
    let in_cloud = backend.setting("environment").and_then(|name| Cloud::named(&name).endpoint(given.location().0));
    SourceSpec { endpoint: given.endpoint.or(in_cloud), workspace_key_prefix: Some(WORKSPACE_MARK.into()), ..given }
}
