//! A sandbox's `report.html` in a real browser, used as a reader would use it.

mod chromium;
mod driver;
mod firefox;
mod process;

use std::time::{Duration, Instant};

pub use chromium::Chromium;
pub use driver::Driver;
pub use firefox::Firefox;
use process::PATIENCE;

use super::{Sandbox, Value, json};

pub const DESKTOP: u32 = 1200;
pub const PHONE: u32 = 360;
pub const SMALL_PHONE: u32 = 320;

/// What every expression can use.
const HELPERS: &str = "const one = (selector) => document.querySelector(selector);
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.getBoundingClientRect().height);
    const box = (selector) => shown(selector)[0].getBoundingClientRect();";

pub struct Browser<D> {
    pub driver: D,
    report: String,
    other_page: String,
}

impl<D: Driver> Browser<D> {
    pub fn new(driver: D, sandbox: &Sandbox) -> Self {
        sandbox.write("other.html", "<!doctype html><title>Another page</title>");
        let url = |name| format!("file://{}", sandbox.path(name).display());
        Self { driver, report: url("report.html"), other_page: url("other.html") }
    }

    /// Opens the report as a new page, with no filters.
    pub fn open(&mut self, width: u32) {
        if self.value("location.protocol") == "file:" {
            self.leave();
        }
        self.driver.resize(width);
        self.driver.navigate(&self.report);
        self.expect(&format!("innerWidth == {width}"));
    }

    pub fn leave(&mut self) {
        self.driver.navigate(&self.other_page);
    }

    #[track_caller]
    pub fn back(&mut self) {
        self.go(-1);
    }

    #[track_caller]
    pub fn forward(&mut self) {
        self.go(1);
    }

    #[track_caller]
    fn go(&mut self, steps: i32) {
        let url = self.value("location.href");
        self.start(&format!("history.go({steps})"));
        self.expect(&format!("location.href != {url} && document.readyState == 'complete'"));
        self.wait_for_a_frame();
    }

    #[track_caller]
    pub fn reload(&mut self) {
        self.start("document.body.id = 'old', location.reload()");
        self.expect("document.body.id != 'old' && document.readyState == 'complete'");
        self.wait_for_a_frame();
    }

    /// The page returns to its saved place in the next frame. On a busy machine that can come after a test has scrolled
    /// elsewhere, which no reader can do before the frame is drawn.
    #[track_caller]
    fn wait_for_a_frame(&mut self) {
        let drawn = "document.documentElement.dataset.drawn";
        self.value(&format!("{drawn} = 'no', void window.requestAnimationFrame(() => {drawn} = 'yes')"));
        self.expect(&format!("{drawn} == 'yes'"));
    }

    /// For what ends the page, and with it the script that would wait.
    fn start(&mut self, expression: &str) {
        self.value(&format!("void window.setTimeout(() => {{ {expression} }})"));
    }

    #[track_caller]
    pub fn value(&mut self, expression: &str) -> Value {
        self.try_value(expression).unwrap()
    }

    fn try_value(&mut self, expression: &str) -> Result<Value, String> {
        self.driver.run(&format!("{HELPERS} return {expression};"))
    }

    /// Waits for the expression to be true, since a browser scrolls and navigates in its own time.
    #[track_caller]
    pub fn expect(&mut self, expression: &str) {
        let deadline = Instant::now() + PATIENCE / 3;
        loop {
            let answer = self.try_value(expression);
            if answer == Ok(json!(true)) {
                return;
            }
            assert!(Instant::now() < deadline, "{expression} gives {answer:?}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// How many of these elements are not hidden.
    #[track_caller]
    pub fn count(&mut self, selector: &str) -> u64 {
        self.value(&format!("shown({}).length", json!(selector))).as_u64().unwrap()
    }

    /// Of those elements that are not hidden.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.value(&format!("shown({}).map((it) => it.innerText).join('\\n')", json!(selector)));
        text.as_str().unwrap().to_owned()
    }

    /// Returns how many entries the list of changes then shows.
    #[track_caller]
    pub fn filter(&mut self, field: &str, value: &str) -> u64 {
        let (control, value) = (format!("one('#filters [name={field}]')"), json!(value));
        self.value(&format!(
            "{control}.value = {value}, {control}.dispatchEvent(new Event('input', {{bubbles: true}}))"
        ));
        assert_eq!(self.value(&format!("{control}.value")), value, "the control does not offer it");
        self.count(".entry")
    }

    #[track_caller]
    pub fn scroll_to(&mut self, selector: &str, index: usize) {
        self.value(&format!("shown({})[{index}].scrollIntoView({{block: 'center'}})", json!(selector)));
    }

    /// With the mouse, so that whatever covers the element gets the click.
    #[track_caller]
    pub fn click(&mut self, selector: &str, index: usize) {
        let place = self.value(&format!("shown({})[{index}].getBoundingClientRect().toJSON()", json!(selector)));
        let middle = |from: &str, to: &str| (place[from].as_f64().unwrap() + place[to].as_f64().unwrap()) / 2.0;
        self.driver.click(middle("left", "right") as i64, middle("top", "bottom") as i64);
    }

    /// Clicks a link, checks that its own target comes into view with nothing over it, and returns the target's text.
    #[track_caller]
    pub fn follow(&mut self, selector: &str, index: usize) -> String {
        let hash = self.value(&format!("shown({})[{index}].closest('a').getAttribute('href')", json!(selector)));
        self.scroll_to(selector, index);
        self.click(selector, index);
        self.expect(&format!("location.hash == {hash}"));
        self.expect_uncovered("one(':target')");
        self.text(":target")
    }

    /// `element` is an expression.
    #[track_caller]
    pub fn expect_uncovered(&mut self, element: &str) {
        let corner = format!("{element}.getClientRects()[0]");
        self.expect(&format!("{element}.contains(document.elementFromPoint({corner}.left + 4, {corner}.top + 4))"));
    }
}
