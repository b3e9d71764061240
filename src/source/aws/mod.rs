//! The region, credentials and certificates with which any AWS service is called.

mod authorities;
mod faults;
mod kept;
mod process;
mod profile;
mod role;
mod session;

pub use faults::{cause_of, explicit_deny};
pub use session::{Session, is_aws_endpoint};
