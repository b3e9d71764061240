//! What correlation and the timelines ask of an audit log.

use crate::evidence::Event;
use crate::spans::TimeSpan;
use crate::terraform::{Fingerprint, Instance};
use crate::time::Window;

/// An audit log of API calls, as one state sees it. Each lookup gives them oldest first.
pub trait CallLog {
    fn naming(&self, names: &[Fingerprint]) -> Vec<Event>;
    fn by_terraform_during(&self, windows: &[Window]) -> Vec<Event>;
    /// Whether it has every write of that time, in each account and region of the state.
    fn is_complete_for(&self, span: TimeSpan) -> bool;
    /// Whether another known state holds this object too.
    fn is_held_elsewhere(&self, held: &Instance) -> bool;
    /// Whether another known state, in a version of that time, changed a resource that the call is about. `kinds` are
    /// the types that count, if not all do.
    fn is_recorded_elsewhere(&self, call: &Event, during: TimeSpan, kinds: Option<&[String]>) -> bool;
}
