//! Asks services for the evidence that the database lacks: CloudTrail for calls, and CI systems for logs.
//!
//! Each keeps a note of the times that it has covered, asks only for the rest, and stops at a budget of requests. What stops
//! a fetch is part of its result, so that a diagnosis can go on without that evidence.

mod ci;
mod cloudtrail;
mod job;
mod private_folder;
mod refresh;

pub use ci::{Halt, Repository, fetch_logs};
pub use cloudtrail::{TrailRequest, fetch_events};
pub use job::{DEFAULT_BUDGET, FetchJob};
pub use refresh::{Refresh, check_plan_options};
