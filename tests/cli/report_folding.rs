//! HTML and Markdown fold a big report and say so. JSON and CSV never do.

use crate::report::{csv_rows, report};
use crate::support::histories::{WEB, grow};
use crate::support::*;

#[track_caller]
fn assert_links_lead_somewhere(html: &str) {
    for rest in html.split(" href=\"#").skip(1) {
        let target = rest.split('"').next().unwrap();
        assert_eq!(html.matches(&format!(" id=\"{target}\"")).count(), 1, "#{target}");
    }
}

#[test]
fn a_long_history_keeps_the_newest_versions_and_those_that_a_finding_cites() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let mut ids = Vec::new();
    for size in 1..=320 {
        ids.push(bucket.apply(KEY, "runner@ci", state.put(WEB, json!({"id": "i-1", "size": size}))));
        if size == 3 {
            bucket.delete(KEY);
        }
    }
    let sandbox = Sandbox::with(&bucket);
    let (html, markdown) = (report(&sandbox, "html", ""), report(&sandbox, "md", ""));
    assert!(html.contains("Folded: 121 more versions") && html.contains("Folded: 21 more versions"));
    assert!(markdown.contains("Folded: 291 more versions"), "{markdown}");
    for text in [&html, &markdown] {
        assert!(text.contains("size: 2 -&gt; 3") && text.contains("size: 319 -&gt; 320"));
        assert!(!text.contains("size: 9 -&gt; 10") && !text.contains(&ids[9]));
        assert!(text.contains("tfhist report -o report.json"));
    }
    assert_links_lead_somewhere(&html);
    assert_eq!(sandbox.json("report -o -").list("versions").len(), 321);
    assert_eq!(csv_rows(&report(&sandbox, "csv", "")).iter().filter(|row| row["type"] == "version").count(), 321);
}

#[test]
fn many_states_and_findings_are_folded_but_all_counted() {
    let mut bucket = Bucket::new();
    for number in 0..105 {
        let key = format!("team-{number}/terraform.tfstate");
        grow(&mut bucket, &key, 1);
        bucket.delete(&key);
    }
    let sandbox = Sandbox::with(&bucket);
    let (html, markdown) = (report(&sandbox, "html", ""), report(&sandbox, "md", ""));
    for words in ["105 findings need attention", "Folded: 85 more timelines", "Folded: 5 more findings"] {
        assert!(html.contains(words), "{words}");
    }
    assert_links_lead_somewhere(&html);
    assert!(markdown.contains("Folded: 90 more findings") && markdown.contains("Folded: 85 more states"));
    assert_eq!(sandbox.json("report -o -").list("findings").len(), 105);
}

#[test]
fn a_wide_change_and_a_huge_value_are_folded() {
    let (mut bucket, mut state, huge) = (Bucket::new(), State::new(), "x".repeat(200_000));
    for number in 0..60 {
        state.put(&format!("{WEB}[{number}]"), json!({"id": format!("i-{number}")}));
    }
    for (value, note) in [(1, "short"), (2, huge.as_str())] {
        for number in 0..40 {
            state.set("aws_instance.web[0]", &format!("field_{number}"), value);
        }
        bucket.apply(KEY, "runner@ci", state.set("aws_instance.web[1]", "note", note));
    }
    let sandbox = Sandbox::with(&bucket);
    for (extension, resources, lines) in [("html", 10, 10), ("md", 45, 28)] {
        let text = report(&sandbox, extension, "");
        assert!(text.len() < 60_000 && text.contains(&format!("{lines} more lines")), "{text}");
        assert!(text.contains(&format!("Folded: {resources} more resources")) && text.contains("tfhist diff "));
    }
    for extension in ["csv", "json"] {
        let text = report(&sandbox, extension, "");
        assert!(text.contains(&huge) && text.contains("i-59") && text.contains("field_39"));
    }
}
