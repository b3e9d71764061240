//! What the tests are built from.
//!
//! A [`State`] is edited and written into a [`Bucket`], which a [`Sandbox`] ingests as a bucket export or from the
//! loopback [`ObjectStore`]. A [`Recording`] is a bucket that real Terraform wrote.

pub mod answers;
pub mod browser;
pub mod bucket;
pub mod ci;
pub mod cloud;
pub mod cloudtrail;
pub mod gitea;
pub mod histories;
pub mod http;
pub mod json;
pub mod leaks;
pub mod moto;
pub mod namespace;
pub mod object_store;
pub mod queue_logs;
pub mod recording;
pub mod reference;
pub mod sandbox;
pub mod state;
pub mod story;
pub mod tools;

pub use bucket::Bucket;
pub use json::Json;
pub use object_store::ObjectStore;
pub use recording::Recording;
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use state::State;

/// The key of the state, in tests that have only one.
pub const KEY: &str = "prod/terraform.tfstate";
pub const SEAL_KEY: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

pub fn fixture(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// A secret, as JSON output shows it.
pub fn masked() -> Value {
    json!({"sensitive": true})
}

/// For what another process does in its own time.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while !is_so() {
        assert!(std::time::Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
