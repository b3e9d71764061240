//! A state file in git. The `git` program reads the repository, by commands that run no hook, filter or pager.

mod blobs;
mod commits;
mod renames;
mod repository;
mod state_file;
mod untracking;

pub use state_file::SCHEME;
