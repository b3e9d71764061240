//! Terraform and OpenTofu state forensics. The public interface is the command line; `docs/architecture.md` has the map.

mod delta;
mod diff;
mod error;
mod evidence;
mod files;
mod secrets;
mod source;
mod store;
mod terraform;
mod text;
mod time;

pub fn run() -> std::process::ExitCode {
    todo!()
}
