//! Values that try to be markup, a formula or a terminal command stay text in a report.

use crate::report::{FORMATS, csv_rows, report};
use crate::support::histories::WEB;
use crate::support::*;

const HOSTILE: &str = "=1+1 </script><script>alert(1)</script> \"><img src=x> a|b `c` \u{1b}[2J \u{202e}";

/// With the text as a state's name, an actor, an address, an attribute, a value and an acknowledgement.
pub fn hostile() -> Sandbox {
    let (mut bucket, mut state, key) = (Bucket::new(), State::new(), "<script>|`x`/terraform.tfstate");
    state.put(WEB, json!({"id": "i-1", "note": "calm", "tags": {"Name": "web"}}));
    bucket.apply(key, HOSTILE, state.put(&format!("aws_vpc.main[{}]", json!(HOSTILE)), json!({"id": "vpc-1"})));
    bucket.apply(key, HOSTILE, state.set(WEB, "note", HOSTILE).set(WEB, "tags", json!({HOSTILE: "web"})));
    bucket.delete(key);
    let sandbox = Sandbox::with(&bucket);
    let id = sandbox.json("diagnose").entry("findings", "kind", "state-deleted").text("id").to_owned();
    sandbox.ok(&format!("ack {id} --by '{HOSTILE}' --note '{HOSTILE}'"));
    sandbox
}

#[test]
fn nothing_can_steer_a_terminal_or_reorder_text() {
    let sandbox = hostile();
    let tables = ["log", "diagnose --all", "diff 2", "trace aws_instance.web", "blame aws_instance.web --at 2"];
    let reports = FORMATS.map(|extension| report(&sandbox, extension, ""));
    for text in tables.map(|query| sandbox.ok(&format!("{query} --color never"))).iter().chain(&reports) {
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text:?}");
        assert!(text.contains("u001b") && text.contains("u202e"), "{text}");
    }
}

#[test]
fn html_gains_no_element() {
    let html = report(&hostile(), "html", "");
    assert_eq!((html.matches("<script").count(), html.matches("</script").count()), (1, 1));
    assert!(!html.contains("<img") && html.contains("&lt;script&gt;alert(1)&lt;/script&gt; &quot;&gt;&lt;img"));
}

#[test]
fn markdown_gains_no_tag_cell_or_code() {
    let markdown = report(&hostile(), "md", "");
    assert!(!markdown.contains('<') && !markdown.contains("a|b") && markdown.contains(r"a\|b \`c\`"), "{markdown}");
    let tables: Vec<_> = markdown.split("\n\n").filter(|block| block.starts_with('|')).collect();
    assert!(tables.len() >= 4);
    for table in tables {
        let bars: Vec<_> = table.lines().map(|row| row.replace(r"\|", "").matches('|').count()).collect();
        assert!(bars.iter().all(|number| *number == bars[0]), "{table}");
    }
}

#[test]
fn csv_gains_no_formula_and_json_loses_nothing() {
    let sandbox = hostile();
    let rows = csv_rows(&report(&sandbox, "csv", ""));
    assert!(rows.iter().flat_map(|row| row.values()).all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
    assert!(rows.iter().any(|row| row["after"].starts_with("'=1+1") && row["actor"].starts_with("'=1+1")));
    assert!(sandbox.json("report -o -").column("changes", "after").contains(&json!(HOSTILE)));
}
