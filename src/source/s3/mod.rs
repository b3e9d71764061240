//! Amazon S3 and servers like it, and exports of their buckets.

mod address;
mod backend;
mod bucket;
mod client;
mod download;
mod etags;
mod export;
mod listing;
mod page;
mod receiving;

pub use backend::{SCHEME, has_keys_of_another_server};
pub use bucket::S3;
pub use export::BucketExport;
