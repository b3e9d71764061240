//! The HTML report in Chromium and Firefox, at the widths of a desktop and of a phone.
//!
//! This file tests the filters of the changes, and `applies` those of the applies. `links` tests where links and Back lead, and `layout` what fits a small phone.

mod applies;
mod layout;
mod links;

use crate::report::report;
use crate::report_folding::wide_deletion;
use crate::report_text::hostile;
use crate::support::browser::{Browser, Chromium, DESKTOP, Driver, Firefox, PHONE};
use crate::support::histories::WEB;
use crate::support::*;

const LEE: &str = "by lee@lee-laptop";

type Check<'a, D> = &'a dyn Fn(&mut Browser<D>);

/// Several states, with a gap, unknown writers, a deletion, failed runs and a change in the console.
fn estate() -> Sandbox {
    let sandbox = Recording::named("state-surgery").with_evidence();
    for name in ["asg-console-change", "eks-failed-upgrade"] {
        let folder = fixture("incidents").join(name);
        sandbox.ok(&format!("ingest '{}'", folder.join("bucket").display()));
        sandbox.ok(&format!("evidence add '{}'", folder.join("evidence").display()));
    }
    report(&sandbox, "html", "");
    sandbox
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn the_filters_and_links_work_in_chromium() {
    let sandbox = estate();
    use_filters_and_links(Browser::new(Chromium::start(&sandbox), &sandbox), &sandbox);
}

#[test]
#[ignore = "needs Firefox and unshare"]
fn the_filters_and_links_work_in_firefox() {
    let sandbox = estate();
    use_filters_and_links(Browser::new(Firefox::start(&sandbox), &sandbox), &sandbox);
}

fn use_filters_and_links<D: Driver>(mut browser: Browser<D>, sandbox: &Sandbox) {
    let json = sandbox.json("report -o -");
    for width in [DESKTOP, PHONE] {
        let checks: [Check<D>; 7] = [
            &filters_come_back_with_the_page,
            &filters_come_back_after_a_link,
            &a_new_filter_stays_in_the_list,
            &|browser| filters_say_what_they_show(browser, &json),
            &|browser| unknown_writers_are_counted(browser, &json),
            &the_bar_covers_no_focused_link,
            &each_mark_opens_its_own_target,
        ];
        for check in checks {
            browser.open(width);
            check(&mut browser);
        }
        browser.expect("document.documentElement.scrollWidth <= innerWidth");
    }
}

/// Returns the list's text.
fn choose_lees_deletions(browser: &mut Browser<impl Driver>) -> String {
    browser.filter("actor", LEE);
    assert_eq!(browser.filter("kind", "delete"), 2);
    browser.text(".entry")
}

#[track_caller]
fn assert_lees_deletions(browser: &mut Browser<impl Driver>, list: &str) {
    browser.expect(&format!("one('[name=actor]').value == '{LEE}' && one('[name=kind]').value == 'delete'"));
    assert_eq!(browser.text(".entry"), list);
}

fn filters_come_back_with_the_page(browser: &mut Browser<impl Driver>) {
    let list = choose_lees_deletions(browser);
    browser.leave();
    browser.back();
    assert_lees_deletions(browser, &list);
    browser.reload();
    assert_lees_deletions(browser, &list);
}

fn filters_come_back_after_a_link(browser: &mut Browser<impl Driver>) {
    let list = choose_lees_deletions(browser);
    let id = browser.text(".entry header code")[..8].to_owned();
    assert!(browser.follow(".entry .links a", 0).contains(&id), "an entry links to its digest");
    browser.back();
    assert_lees_deletions(browser, &list);
    browser.expect_uncovered("shown('.entry .links a')[0]");

    // This link leads to an entry that the filters hide.
    assert!(browser.follow("#failed-runs a", 0).contains("runner@ci-01"));
    assert_eq!(browser.value("one('[name=kind]').value"), "");
    browser.back();
    assert_lees_deletions(browser, &list);
    browser.expect_uncovered("shown('#failed-runs a')[0]");
}

fn a_new_filter_stays_in_the_list(browser: &mut Browser<impl Driver>) {
    browser.scroll_to(".entry", 30);
    browser.expect("box('#filters').top == 0");
    choose_lees_deletions(browser);
    browser.expect("Math.abs(box('#filters').top) < 2");
    browser.expect_uncovered("shown('.entry')[0]");

    browser.click("[name=clear]", 0);
    browser.expect("!one('.entry[hidden]') && one('[name=actor]').value == ''");
    browser.scroll_to(".entry", 30);
    assert_eq!(browser.filter("text", "no such thing"), 0);
    browser.expect_uncovered("one('#no-match')");

    browser.click(".to-top a", 0);
    browser.expect_uncovered("one('h1')");
}

fn filters_say_what_they_show(browser: &mut Browser<impl Driver>, json: &Value) {
    let versions = json.list("versions");
    assert_eq!(browser.filter("text", versions[3].text("version_id")), 1);
    assert_eq!(
        browser.text("#filters output"),
        format!("Showing 1 of {} versions and 0 of 2 other changes.", versions.len())
    );
    assert_eq!(browser.count("#no-match"), 0);
    assert_eq!(browser.filter("text", "platform/eks LOG_GROUP retention"), 2);
    browser.filter("text", "");

    browser.filter("kind", "delete");
    assert!(browser.text(".entry").contains("The whole state (deleted while it tracked 18 resources)"));
    browser.filter("kind", "");

    assert_eq!(browser.filter("actor", "by dana.okafor"), 1, "only CloudTrail knows her");
    assert!(browser.text(".entry").contains("vpc_zone_identifier"));
}

fn unknown_writers_are_counted(browser: &mut Browser<impl Driver>, json: &Value) {
    let unknown = json["coverage"]["versions_without_actor"].as_u64().unwrap();
    let doubts = format!("{unknown} versions with an unknown writer and 1 version after a gap");
    assert_eq!(browser.value("one('tr[data-doubt=no-writer] .number').textContent"), unknown.to_string());
    assert_eq!(browser.filter("actor", "unknown"), unknown + 1);
    assert!(browser.text("#doubts").contains(&doubts));

    let own = browser.filter("actor", LEE);
    assert!(browser.text("#doubts").contains(&doubts));
    browser.scroll_to("[name=doubtful]", 0);
    browser.click("[name=doubtful]", 0);
    browser.expect(&format!("shown('.entry').length == {}", own + unknown + 1));
}

fn the_bar_covers_no_focused_link(browser: &mut Browser<impl Driver>) {
    // The link before the focused one is put in the window, but under the bar.
    let links = "shown('.entry a')";
    browser.value(&format!("{links}[21].focus(), scrollBy(0, {links}[20].getBoundingClientRect().top - 20)"));
    browser.driver.press_shift_tab();
    browser.expect(&format!("document.activeElement == {links}[20]"));
    browser.expect_uncovered("document.activeElement");
}

fn each_mark_opens_its_own_target(browser: &mut Browser<impl Driver>) {
    let marks = ".timeline > .lane .mark rect";
    let is_on_top = "(mark) => {
        mark.scrollIntoView({block: 'center'});
        const {left, right, top} = mark.getBoundingClientRect();
        return [left + 2, right - 2].every((x) => mark.closest('a').contains(document.elementFromPoint(x, top + 13)));
    }";
    assert!(browser.count(marks) > 20);
    browser.expect(&format!("shown('{marks}').every({is_on_top})"));

    assert!(browser.follow(".mark.version[href^='#group'] rect", 0).contains(" versions from "));
    let last = browser.count(":target a") as usize - 1;
    let member = browser.text(":target li:last-child");
    let serial = member.rsplit(", ").next().unwrap();
    assert!(browser.follow(":target a", last).contains(&format!("{serial}\n")), "{member}");

    let axes = "shown('.timeline > .axis').map((axis) => axis.innerHTML)";
    browser.expect(&format!("{axes}.length > 2 && new Set({axes}).size == 1"));
    browser.expect("shown('.lane small').every((label) => label.scrollWidth <= label.clientWidth)");
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn the_delete_filter_shows_replacements_and_says_so() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put(WEB, json!({"id": "i-1", "size": 1})).put("aws_vpc.main", json!({"id": "vpc-1"}));
    bucket.apply(KEY, "runner@ci", &mut state);
    bucket.apply(KEY, "runner@ci", state.set(WEB, "size", 2));
    bucket.apply(KEY, "runner@ci", state.set(WEB, "id", "i-2"));
    bucket.apply(KEY, "runner@ci", state.remove("aws_vpc.main"));
    let sandbox = Sandbox::with(&bucket);
    report(&sandbox, "html", "");
    let mut browser = Browser::new(Chromium::start(&sandbox), &sandbox);
    browser.open(DESKTOP);
    assert_eq!(browser.filter("kind", "delete"), 2);
    assert_eq!(browser.text(".instance > p:first-child"), "- aws_vpc.main\n-/+ aws_instance.web (replaced)");
    assert_eq!(browser.value("one('[name=kind]').selectedOptions[0].text"), "delete or replace");
    assert_eq!(browser.filter("kind", "replace"), 1);
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn a_search_says_what_it_did_not_look_at() {
    let sandbox = wide_deletion();
    report(&sandbox, "html", "");
    let mut browser = Browser::new(Chromium::start(&sandbox), &sandbox);
    browser.open(DESKTOP);
    assert_eq!(browser.count("#unsearched"), 0);
    assert_eq!(browser.filter("kind", "delete"), 1);
    assert_eq!(browser.text(".instance"), "- aws_vpc.main\n\nIt had id = \"vpc-1\".");
    browser.filter("kind", "");
    assert_eq!(browser.filter("text", "web[59]"), 0);
    assert!(browser.text("#unsearched").contains("Not searched: 22 more resources, none of them deleted"));
    assert!(browser.follow("#unsearched a", 0).contains("tfhist diff "));
    browser.driver.assert_quiet();
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn it_reads_on_a_phone_with_scripts_off() {
    let sandbox = Recording::named("state-surgery").with_evidence();
    report(&sandbox, "html", "");
    let mut browser = Browser::new(Chromium::start(&sandbox).without_scripts(), &sandbox);
    browser.open(PHONE);
    assert_eq!(browser.count(".entry") as usize, sandbox.json("log").list("versions").len());
    assert_eq!(browser.count("#filters"), 0);
    browser.expect("document.documentElement.scrollWidth <= innerWidth");
    assert!(browser.follow("a.lane", 0).contains("An apply did not finish"));
    assert!(browser.follow(".mark.run[href^='#group'] rect", 0).contains(" runs from "));
    assert!(browser.follow(":target a", 0).contains("It wrote "));
    assert!(!browser.text("main").contains('`'));
    browser.driver.assert_quiet();
}

#[test]
#[ignore = "needs Chromium and unshare"]
fn hostile_values_are_shown_as_text() {
    let sandbox = hostile();
    report(&sandbox, "html", "");
    let mut browser = Browser::new(Chromium::start(&sandbox), &sandbox);
    browser.open(DESKTOP);
    assert!(browser.text("main").contains("<script>alert(1)</script>"));
    let actor = browser.value("one('[name=actor]').options[1].value");
    assert_eq!(browser.filter("actor", actor.as_str().unwrap()), 2);
    browser.driver.assert_quiet();
}
