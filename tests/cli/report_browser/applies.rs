//! The table of applies, and its filters.

use crate::approvals::applies_of_each_kind;
use crate::report::report;
use crate::support::browser::{Browser, Chromium, DESKTOP, Driver, Firefox, PHONE};

const ROWS: &str = "tr[data-approval]";

#[test]
#[ignore = "needs Chromium, Firefox and unshare"]
fn the_applies_lead_the_report_and_can_be_filtered() {
    let sandbox = applies_of_each_kind();
    report(&sandbox, "html", "");
    use_filters(Browser::new(Chromium::start(&sandbox), &sandbox));
    use_filters(Browser::new(Firefox::start(&sandbox), &sandbox));
}

fn choose(browser: &mut Browser<impl Driver>, field: &str, value: &str) -> u64 {
    let control = format!("one('#apply-filters [name={field}]')");
    browser
        .value(&format!("{control}.value = '{value}', {control}.dispatchEvent(new Event('input', {{bubbles: true}}))"));
    browser.count(ROWS)
}

fn use_filters(mut browser: Browser<impl Driver>) {
    for width in [DESKTOP, PHONE] {
        browser.open(width);
        browser.expect("box('#applies').top < box('#findings').top");
        browser.expect("document.documentElement.scrollWidth <= innerWidth");
        assert_eq!(browser.count(ROWS), 5);
        assert_eq!(choose(&mut browser, "approval", "exceptions"), 4);
        assert!(!browser.text(ROWS).contains("alice"));
        assert_eq!(choose(&mut browser, "approval", "self-approved"), 1);
        assert!(browser.text("#apply-filters output").contains("1 of the 5"));
        browser.reload();
        assert!(browser.text(ROWS).contains("gina") && browser.count(ROWS) == 1);
        choose(&mut browser, "approval", "");
        assert_eq!(choose(&mut browser, "text", "FRANK"), 1);
        assert!(browser.follow(&format!("{ROWS} a[href^='#']"), 0).contains("serial 2"));
    }
}
