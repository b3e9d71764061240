//! The little that differs from one browser to another.

use crate::support::Value;

pub const HEIGHT: u32 = 800;

pub trait Driver {
    /// Sets the width of the page, with a height of about [`HEIGHT`].
    fn resize(&mut self, width: u32);

    /// Returns when the page has loaded.
    fn navigate(&mut self, url: &str);

    /// Runs the body of a function. It can fail while the page is changing.
    fn run(&mut self, body: &str) -> Result<Value, String>;

    fn click(&mut self, x: i64, y: i64);

    /// Scrolls down by about this many pixels, or up if it is negative.
    fn turn_wheel(&mut self, pixels: i64);

    fn press_shift_tab(&mut self);

    fn press_enter(&mut self);
}
