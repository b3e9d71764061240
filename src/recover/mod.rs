//! Turns a finding, or a version and addresses, into something that can be reviewed and run. Nothing here writes to a source.
//!
//! A [`Goal`] says what is to come back, after `survey.rs` and `fate.rs` have found where each object is now. `put_back.rs` and `restore.rs`
//! work out what a state file changes, and say so in the same sentences wherever it is offered or written. `ways.rs` lists the
//! ways back, and `import_blocks.rs` and `state_file.rs` write the two kinds of file. A wrong value has its ways in `values/`.

mod accidents;
mod destruction;
mod fate;
mod freshness;
mod goal;
mod hcl;
mod import_blocks;
mod object_calls;
mod put_back;
mod raw_state;
mod restore;
mod sentences;
mod state_file;
mod survey;
mod values;
mod way;
mod ways;

pub use goal::{Choice, Goal};
pub use import_blocks::{HEADING, import_blocks};
pub use state_file::state_file;
pub use way::{Way, Ways};
pub use ways::ways;
