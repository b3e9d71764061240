//! Terraform and OpenTofu state forensics. The public interface is the command line; `docs/architecture.md` has the map.

mod audit;
mod calls;
mod cli;
mod correlate;
mod delta;
mod diagnose;
mod diff;
mod error;
mod evidence;
mod fetch;
mod files;
mod history;
mod ingest;
mod net;
mod progress;
mod query;
mod recover;
mod render;
mod secrets;
mod sentence;
mod sieve;
mod signals;
mod sorting;
mod source;
mod spans;
mod store;
mod terraform;
mod text;
mod time;
mod time_zone;
mod timeline;
mod tolerances;
mod words;

pub use cli::run;
