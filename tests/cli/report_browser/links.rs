//! What a reader sees after a link, and after Back.

use super::estate;
use crate::report::report;
use crate::support::browser::{Browser, Chromium, DESKTOP, Driver, Firefox, SMALL_PHONE};
use crate::support::*;

#[test]
#[ignore = "needs Chromium and unshare"]
fn links_and_back_work_in_chromium() {
    let sandbox = estate();
    use_links(Browser::new(Chromium::start(&sandbox), &sandbox), &sandbox);
}

#[test]
#[ignore = "needs Firefox and unshare"]
fn links_and_back_work_in_firefox() {
    let sandbox = estate();
    use_links(Browser::new(Firefox::start(&sandbox), &sandbox), &sandbox);
}

fn use_links(mut browser: Browser<impl Driver>, sandbox: &Sandbox) {
    for width in [DESKTOP, SMALL_PHONE] {
        browser.open(width);
        back_returns_to_the_readers_place(&mut browser);
        browser.open(width);
        a_link_used_twice_keeps_both_places(&mut browser);
        browser.open(width);
        a_link_shows_the_whole_entry(&mut browser);
    }
    report(sandbox, "html", "--since 2099-01-01");
    browser.open(SMALL_PHONE);
    back_works_with_no_list_of_changes(&mut browser);
}

/// Returns the position at which the page comes to rest. It uses the wheel, since Firefox can undo a script's scroll that
/// comes right after a link.
fn scroll(browser: &mut Browser<impl Driver>, pixels: i64) -> Value {
    let start = browser.value("scrollY");
    browser.driver.turn_wheel(pixels);
    browser.expect(&format!("Math.abs(scrollY - {start}) > 20 && history.state?.scroll == scrollY"));
    browser.value("scrollY")
}

/// Follows a link by keyboard, and returns an expression that is true when the reader is back at it.
fn leave_by(browser: &mut Browser<impl Driver>, link: &str) -> String {
    browser.value(&format!("{link}.focus({{preventScroll: true}})"));
    let position = browser.value("scrollY");
    browser.driver.press_enter();
    browser.expect(&format!("location.hash == {link}.hash && scrollY != {position}"));
    format!("Math.abs(scrollY - {position}) < 2 && document.activeElement == {link}")
}

fn back_returns_to_the_readers_place(browser: &mut Browser<impl Driver>) {
    browser.follow("nav a[href='#findings']", 0);
    scroll(browser, 300);
    browser.scroll_to(".steps a[href]", 6);
    let is_at_link = leave_by(browser, "shown('.steps a[href]')[6]");
    let further = scroll(browser, 300);

    browser.back();
    browser.expect(&is_at_link);
    browser.forward();
    browser.expect(&format!("Math.abs(scrollY - {further}) < 2 && document.activeElement == document.body"));
    browser.back();
    browser.expect(&is_at_link);
    browser.reload();
    browser.expect(&is_at_link);
    browser.back();
    browser.expect("scrollY == 0 && document.activeElement.hash == '#findings'");
}

fn a_link_used_twice_keeps_both_places(browser: &mut Browser<impl Driver>) {
    browser.scroll_to(".entry", 5);
    leave_by(browser, "one('.to-top a')");
    scroll(browser, 2000);
    let is_at_second_place = leave_by(browser, "one('.to-top a')");
    browser.value("history.back()");
    browser.expect(&is_at_second_place);
}

fn back_works_with_no_list_of_changes(browser: &mut Browser<impl Driver>) {
    browser.expect("!one('#filters')");
    browser.follow("nav a[href='#completeness']", 0);
    scroll(browser, -60);
    let is_at_link = leave_by(browser, "one('.to-top a')");
    browser.back();
    browser.expect(&is_at_link);
}

/// The version that recorded dana's change also changed a log group.
fn a_link_shows_the_whole_entry(browser: &mut Browser<impl Driver>) {
    let link = ".unrecorded .quiet a";
    let hash = browser.value(&format!("shown('{link}')[0].hash"));
    let in_finding = format!(".steps a[href={hash}]");
    browser.filter("text", "log_group");
    let entry = browser.text(hash.as_str().unwrap());
    assert!(entry.contains("aws_cloudwatch_log_group.www") && !entry.contains("vpc_zone_identifier"), "{entry}");

    assert!(browser.follow(&in_finding, 0).contains("vpc_zone_identifier"));
    browser.back();
    browser.expect("one('#filters [name=text]').value == 'log_group'");

    // Filters that hide nothing of the entry stay.
    browser.filter("text", "www/terraform.tfstate");
    browser.follow(&in_finding, 0);
    browser.expect("one('#filters [name=text]').value == 'www/terraform.tfstate'");
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn a_last_good_link_shows_the_value() {
    let sandbox = estate();
    let mut browser = Browser::new(Chromium::start(&sandbox), &sandbox);
    browser.open(DESKTOP);
    let mut entries = Vec::new();
    let links = browser.value("shown('.steps a[href]').map((link) => link.closest('li').firstChild.textContent)");
    for (index, label) in links.as_array().unwrap().iter().enumerate() {
        if label != "last good" {
            continue;
        }
        // This filter hides the values, but not each of their entries.
        browser.filter("kind", "update");
        browser.follow(".steps a[href]", index);
        let finding = format!("shown('.steps a[href]')[{index}].closest('.finding').id");
        browser.expect(&format!("shown(':target .last-good a').some((link) => link.hash == '#' + {finding})"));
        entries.push(browser.text(":target .held p"));
    }
    for value in [
        "aws_eks_cluster.main\nversion = \"1.25\"",
        "aws_eks_cluster.main\nversion = \"1.26\"",
        "aws_autoscaling_group.www\nvpc_zone_identifier = [\"subnet-d053ff724bfb0ace3\"]",
    ] {
        assert!(entries.iter().any(|entry| entry == value), "{value} in {entries:#?}");
    }
    assert!(entries.iter().any(|entry| entry.contains("\nid = \"")), "a lost resource has its id: {entries:#?}");
    browser.driver.assert_quiet();
}
