//! Nothing collides or is cut off, even on a small phone.

use super::estate;
use crate::report::report;
use crate::support::browser::{Browser, Chromium, DESKTOP, Driver, Firefox, PHONE, SMALL_PHONE};
use crate::support::histories::WEB;
use crate::support::*;

/// Each of these expressions lists what is wrong.
const LABELS_THAT_TOUCH: &str = "shown('.axis').flatMap((axis) => {
    const labels = [...axis.querySelectorAll('text')];
    const touch = (a, b) => b.left - a.right < 3 && Math.abs(a.top - b.top) < 11;
    const touchesNext = (label, index) =>
        labels.slice(index + 1).some((next) => touch(label.getBoundingClientRect(), next.getBoundingClientRect()));
    return labels.filter(touchesNext).map((label) => label.textContent);
})";

/// A copy of a menu with no limit to its width shows how much room it needs.
const CLIPPED_MENUS: &str = "shown('select').filter((menu) => {
    const copy = menu.parentNode.appendChild(menu.cloneNode(true));
    Object.assign(copy.style, {position: 'absolute', maxWidth: 'none'});
    const needed = copy.offsetWidth;
    copy.remove();
    return menu.offsetWidth < needed;
}).map((menu) => menu.name)";

const TEXT_OUTSIDE_ITS_ROW: &str = "shown('nav, .index a, .steps li, .facts, .entry, .lane > span, tr, #filters')
    .filter((row) => row.scrollWidth > row.clientWidth + 1).map((row) => row.innerText)";

/// Times on an axis of under a minute have seconds, and those on an axis of years have the year.
fn history_with_pauses_of(seconds: i64) -> Bucket {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    for size in 0..6 {
        bucket.write(KEY, state.put(WEB, json!({"id": "i-1", "size": size})));
        bucket.wait(seconds);
    }
    bucket
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn it_fits_a_small_phone_in_chromium() {
    let sandbox = estate();
    check_reports(Browser::new(Chromium::start(&sandbox), &sandbox), &sandbox);
}

#[test]
#[ignore = "needs Firefox and unshare"]
fn it_fits_a_small_phone_in_firefox() {
    let sandbox = estate();
    check_reports(Browser::new(Firefox::start(&sandbox), &sandbox), &sandbox);
}

fn check_reports(mut browser: Browser<impl Driver>, sandbox: &Sandbox) {
    // A time with an offset is the longest.
    report(sandbox, "html", "--tz Asia/Kolkata");
    assert_fits(&mut browser);
    for seconds in [0, 100 * 24 * 3600] {
        sandbox.write("report.html", report(&Sandbox::with(&history_with_pauses_of(seconds)), "html", ""));
        assert_fits(&mut browser);
        browser.expect("shown('.axis text').filter((label) => label.textContent.length == 8).length >= 4");
    }
}

fn assert_fits(browser: &mut Browser<impl Driver>) {
    for width in [SMALL_PHONE, PHONE, DESKTOP] {
        browser.open(width);
        browser.value("document.querySelectorAll('details').forEach((zoom) => zoom.open = true)");
        let faults = [LABELS_THAT_TOUCH, CLIPPED_MENUS, TEXT_OUTSIDE_ITS_ROW].map(|list| browser.value(list));
        assert_eq!(json!(faults), json!([[], [], []]), "at {width} pixels");
        browser.expect("document.documentElement.scrollWidth <= innerWidth");
    }
}
