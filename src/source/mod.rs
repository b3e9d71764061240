//! Where versions come from: S3, a bucket export, a folder, a file or standard input.
//!
//! Every kind is a [`Source`], which lists keys with their versions in storage order and reads one version's bytes.
//! Only `aws.rs` and `s3*.rs` know the AWS SDK or async, and nothing here writes to a source.

mod aws;
mod export;
mod folder;
mod listing;
mod open;
mod prefetch;
mod s3;
mod s3_client;
mod s3_download;
mod s3_page;
mod snapshot;
mod spec;

pub use aws::{aws_config, cause_of, is_aws_endpoint, variable};
pub use listing::{Listed, ListedVersion, Listing, ReadError, Scope, Source, TimeBasis};
pub use open::{Network, files_below, open};
pub use prefetch::{Prefetched, prefetch};
pub use s3::S3;
pub use spec::SourceSpec;
