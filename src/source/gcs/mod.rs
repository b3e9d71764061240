//! Google Cloud Storage, through its JSON API. The only requests made are to list objects and to download one.

mod backend;
mod bucket;
mod credentials;
mod generations;
mod key_file;

pub use backend::SCHEME;
