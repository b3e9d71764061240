//! Checks the database against itself and its sources, and fetches the originals that it does not hold in the clear.

mod originals;
mod reveal;
mod verify;
mod verify_source;

pub use originals::Originals;
pub use reveal::Revealer;
pub use verify::{Verification, repair, verify};
pub use verify_source::verify_source;
