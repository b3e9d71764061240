//! Links between states that read each other's outputs through `terraform_remote_state`.
//!
//! A state records the outputs that it read, and not which attributes used them. So `matching.rs` infers that from the
//! values. `upstream.rs` follows a value back to the version that set the output, and `readers.rs` goes the other way.

mod links;
mod matching;
mod readers;
mod upstream;

pub use links::{Links, current_locations, located_producer};
pub use readers::Reader;
pub use upstream::Upstream;
