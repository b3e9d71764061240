//! Where versions come from: S3, Cloud Storage, Azure, git, a bucket export, a folder, a file or standard input.
//!
//! Every kind is a [`Source`], which lists keys with their versions in storage order, reads one version's bytes, and
//! declares its [`Capabilities`]. A backend's folder exports its `Scheme`, which `open.rs` lists. Only `aws/`, `s3/` and
//! `keyring/kms.rs` know the AWS SDK or async, and nothing here writes to a source.

mod aws;
mod azure;
mod capabilities;
mod endpoint;
mod folder;
mod gcs;
mod git;
mod keyring;
mod listing;
mod open;
mod prefetch;
mod root_modules;
mod s3;
mod scheme;
mod snapshot;
mod spec;
mod terragrunt;
mod token;
mod working_directory;

pub use crate::net::Network;
pub use aws::{Session, cause_of, explicit_deny, is_aws_endpoint};
pub use capabilities::Recognition;
pub use keyring::Keyring;
pub use listing::{
    Claim, Keeping, Listed, ListedLock, ListedVersion, ListingScope, ReadError, Source, TimeBasis, Untracking,
};
pub use open::{capabilities_of, locate, open, relative_to};
pub use prefetch::{Prefetched, prefetch};
pub use root_modules::{Program, RootModule, root_modules, uninitialised_modules};
pub use s3::{S3, has_keys_of_another_server};
pub use scheme::Location;
pub use spec::{NamedBy, SourceSpec, variable};
pub use terragrunt::{Tree, tree_of};
