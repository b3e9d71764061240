//! Turns a finding, or a version and addresses, into something that can be reviewed and run. Nothing here writes to a source.
//!
//! A [`Goal`] says what is to come back. `ways.rs` lists how, and `import_blocks.rs` and `state_file.rs` write the two kinds
//! of file.

mod freshness;
mod goal;
mod import_blocks;
mod raw_state;
mod state_file;
mod value_ways;
mod way;
mod ways;

pub use goal::Goal;
pub use import_blocks::{HEADING, import_blocks};
pub use state_file::state_file;
pub use way::Way;
pub use ways::ways;
