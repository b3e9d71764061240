//! Azure Blob Storage, through its REST API. The only requests made are List Blobs and Get Blob.

mod backend;
mod container;
mod credentials;
mod entra;
mod history;
mod page;
mod settings;

pub use backend::SCHEME;
