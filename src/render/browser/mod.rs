//! `browse`: the terminal's own answers as pages, which a reader moves between by key.
//!
//! `page.rs` asks a view's question and lays the answer out as its command would, with the links that the layout notes.
//! `navigation.rs` has what each key does, and `draw.rs` draws a frame. Nothing here touches the terminal itself.

mod draw;
mod navigation;
mod page;

pub use navigation::{Browser, Library, Reaction};
pub use page::Sheet;
