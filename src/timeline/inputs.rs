//! What timelines are made from.

use super::resource::Changes;
use crate::correlate::{Recorded, Runs};
use crate::terraform::{Address, Path, Value};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub recorded: Recorded<'a>,
    pub runs: &'a Runs,
    pub changes: &'a Changes,
    /// The addresses that have had an id.
    pub owners: &'a dyn Fn(&str) -> Vec<Address>,
    /// Masks a value as the state would have it masked at that address and path.
    pub mask: &'a dyn Fn(&Address, &Path, &mut Value),
}
