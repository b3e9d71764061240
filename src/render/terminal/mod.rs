//! Answers on a terminal. `screen.rs` wraps lines and `tables.rs` draws tables; each other file shows one kind of answer.

mod changes;
mod diff;
mod evidence;
mod findings;
mod links;
mod log;
mod resources;
mod screen;
mod search;
mod tables;
mod trace;
mod ways;

pub use findings::Fullness;
pub use links::{Link, Spot, View};
pub use log::LogView;
pub use screen::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Screen, YELLOW};
pub use trace::TraceView;
