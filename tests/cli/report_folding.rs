//! HTML and Markdown fold a big report and say so. JSON and CSV never do.

use crate::report::{csv_rows, report};
use crate::support::histories::{WEB, grow};
use crate::support::*;

#[track_caller]
pub fn assert_links_lead_somewhere(html: &str) {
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
    assert!(html.contains("Not listed: 121 more versions") && html.contains("Not listed: 21 more versions"));
    assert!(markdown.contains("Not listed: 291 more versions"), "{markdown}");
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
    for words in ["105 findings need attention", "Not listed: 85 more timelines", "Not listed: 5 more findings"] {
        assert!(html.contains(words), "{words}");
    }
    assert_links_lead_somewhere(&html);
    assert!(markdown.contains("Not listed: 90 more findings") && markdown.contains("Not listed: 85 more states"));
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
        assert!(text.contains(&format!("Not listed: {resources} more resources")) && text.contains("tfhist diff "));
    }
    for extension in ["csv", "json"] {
        let text = report(&sandbox, extension, "");
        assert!(text.contains(&huge) && text.contains("i-59") && text.contains("field_39"));
    }
}

/// Its second version changes 61 resources, and the last of them by address is the one that it deletes.
pub fn wide_deletion() -> Sandbox {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put("aws_vpc.main", json!({"id": "vpc-1"}));
    for size in [1, 2] {
        for number in 0..60 {
            state.put(&format!("{WEB}[{number}]"), json!({"id": format!("i-{number}"), "size": size}));
        }
        if size == 2 {
            state.remove("aws_vpc.main");
        }
        bucket.apply(KEY, "runner@ci", &mut state);
    }
    Sandbox::with(&bucket)
}

#[test]
fn a_deleted_resource_is_left_out_last() {
    let markdown = report(&wide_deletion(), "md", "");
    assert!(markdown.contains("- `-` aws_vpc.main"), "{markdown}");
    assert!(markdown.contains("Not listed: 46 more resources, none of them deleted or replaced."), "{markdown}");
}

#[test]
fn an_old_version_with_a_deletion_is_left_out_last() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put("aws_eip.old", json!({"id": "eip-1"}));
    for size in 1..=40 {
        if size == 3 {
            state.remove("aws_eip.old");
        }
        bucket.apply(KEY, "runner@ci", state.put(WEB, json!({"id": "i-1", "size": size})));
    }
    let markdown = report(&Sandbox::with(&bucket), "md", "");
    assert!(markdown.contains("- `-` aws_eip.old") && markdown.contains("size: 39 -&gt; 40"), "{markdown}");
    assert!(!markdown.contains("size: 3 -&gt; 4"), "{markdown}");
}
