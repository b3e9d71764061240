//! The region, credentials and certificates with which any AWS service is called.

mod authorities;
mod config;
mod faults;
mod role;

pub use authorities::ca_bundle;
pub use config::{aws_config, is_aws_endpoint};
pub use faults::{cause_of, credentials_fault};
