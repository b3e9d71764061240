//! Runs, steps and errors in human logs, as CI systems and wrappers pass them on.

use proptest::prelude::*;

use super::listings::EVERY_NOTATION;
use super::{outline, pieces, stored};
use crate::evidence::{Outcome, Piece, StepResult};
use crate::terraform::testing::{address, check, fuzz, json, mutated_text};
use crate::time::Time;

pub const PLAN: &str = r#"db.main: Refreshing state... [id=orders]

Terraform used the selected providers to generate the following execution
plan. Resource actions are indicated with the following symbols:
  ~ update in-place

Terraform will perform the following actions:

  # db.main will be updated in-place
  ~ resource "db" "main" {
        id      = "orders"
      ~ version = "14" -> "15"
        # (9 unchanged attributes hidden)
    }

Plan: 0 to add, 1 to change, 0 to destroy.
"#;
pub const STARTED: &str =
    "db.main: Modifying... [id=orders]\ndb.main: Still modifying... [id=ord..., 00m10s elapsed]\n";
pub const ENDED: &str = "db.main: Modifications complete after 12s [id=orders]

Apply complete! Resources: 0 added, 1 changed, 0 destroyed.

Outputs:

endpoint = \"orders.example\"
";
pub const ERROR: &str = r#"╷
│ Error: updating database: no capacity
│ 
│   with db.main,
│   on main.tf line 3, in resource "db" "main":
│    3: resource "db" "main" {
│ 
│ Try another zone.
╵
"#;
const PLANNED: &str = "plan succeeded; to update db.main";
pub const APPLIED: &str = "apply succeeded; to update db.main; update db.main done";
pub const FAILED: &str =
    "apply failed; to update db.main; update db.main errored; error at db.main: updating database: no capacity";

pub fn prefixed(prefix: &str, log: &str) -> String {
    log.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

pub fn without_boxes(log: &str) -> String {
    log.replace("│ ", "").replace(['╷', '╵'], "")
}

#[test]
fn an_error_keeps_its_line_and_detail_but_not_its_source() {
    let failure = &pieces([PLAN, STARTED, ERROR].concat())[0].failures[0];
    assert_eq!(failure.message, "updating database: no capacity\nTry another zone.");
    assert_eq!(failure.line, Some(20));
}

#[test]
fn ci_timestamps_date_a_run() {
    let log = prefixed("2026-03-02T14:00:00Z ", PLAN) + &prefixed("2026-03-02T14:05:00Z ", &[STARTED, ENDED].concat());
    let run = &pieces(log + "2026-03-02T15:00:00Z Cleaning up\n")[0];
    assert_eq!((run.started, run.ended), (Time::parse("2026-03-02 14:00"), Time::parse("2026-03-02 14:05")));
    assert!(run.mentions.contains_key(&address("output.endpoint")));
}

#[test]
fn one_log_can_hold_several_runs() {
    let log = [PLAN, PLAN, STARTED, ERROR, PLAN, STARTED, ENDED, PLAN, "Saved the plan to: tfplan\n", STARTED, ENDED];
    assert_eq!(outline(log.concat()), [PLANNED, FAILED, APPLIED, PLANNED, "apply succeeded; update db.main done"]);
}

#[test]
fn a_warning_that_quotes_an_error_is_no_failure() {
    let warning = "╷\n│ Warning: Check failed\n│ \n│   on main.tf line 9:\n│ \n│ Error: the site is down\n╵\n";
    let ended = ENDED.replace("Apply complete", &format!("{warning}\nApply complete"));
    for log in [[PLAN, STARTED, &ended].concat(), [PLAN, warning, STARTED, ENDED].concat()] {
        assert_eq!(outline(&log), [APPLIED]);
        assert_eq!(outline(without_boxes(&log)), [APPLIED]);
    }
}

#[test]
fn masked_brackets_are_told_by_their_columns() {
    let original = pieces(EVERY_NOTATION).remove(0).planned.remove(0);
    for brackets in [&['{', '}'][..], &['{', '}', '[', ']']] {
        let mask = |line: &str| {
            if line.contains("# ") || line.ends_with("- }") { line.to_owned() } else { line.replace(brackets, "***") }
        };
        let masked: Vec<String> = EVERY_NOTATION.lines().map(mask).collect();
        let read = pieces(masked.join("\n")).remove(0).planned.remove(0);
        for attribute in ["tags", "zones", "policy", "env", "arrow"] {
            assert_eq!(read.after.get(attribute), original.after.get(attribute), "{attribute} {brackets:?}");
        }
    }
}

#[test]
fn an_excerpt_from_markdown_is_read() {
    let listing = "~ resource \"db_x\" \"main\" {\n~ version = \"14\" -> \"15\"\n}\n";
    for heading in [
        "db_x.main will be updated in-place",
        "## db_x.main will be updated in-place",
        "**db_x.main** will be updated in-place",
    ] {
        assert_eq!(pieces(format!("{heading}\n\n{listing}"))[0].planned[0].after, json(r#"{"version":"15"}"#));
    }
    assert!(outline("db_x.main will be destroyed next week, so take a copy\n- db_x.main\n").is_empty());
}

#[test]
fn what_cannot_be_read_is_counted() {
    let masked_address = [PLAN, "module.***.db.main: Modifying... [id=x]\n", STARTED, ENDED].concat();
    let run = &pieces(masked_address)[0];
    assert_eq!((run.unread.lines, run.unread.first, run.outcome), (1, Some(17), Outcome::CutShort));
    assert_eq!(pieces(PLAN.replace("    }\n", ""))[0].unread.first, Some(9));
    assert_eq!(pieces([PLAN, STARTED, ERROR].concat())[0].unread.lines, 0);
}

#[test]
fn what_a_log_states_of_its_job_counts_unless_it_is_contradicted() {
    let stated = |lines: &str| pieces([lines, PLAN].concat()).remove(0).provenance;
    let github = "HEAD is now at 1111111 tools\nGITHUB_SHA=cecf8a214c GITHUB_ACTOR=dependabot[bot] GITHUB_RUN_ID=9\n\
        GITHUB_SERVER_URL=https://git.example\n  GITHUB_REPOSITORY: acme/infra\n";
    assert_eq!(stated(github).in_words().unwrap(), "commit cecf8a21, started by dependabot[bot]");
    assert_eq!(stated(github).pipeline.unwrap(), "https://git.example/acme/infra/actions/runs/9");
    let jenkins = "Started by user Dana Ruiz\nChecking out Revision 0a1b2c3d4e (main)\nApproved by Lee\n";
    assert_eq!(stated(jenkins).in_words().unwrap(), "commit 0a1b2c3d, started by Dana Ruiz, approved by Lee");
    assert!(stated("GITHUB_ACTOR=dana\nGITHUB_ACTOR=lee\nGITHUB_SHA=***\nBUILD_URL=javascript:x\n").is_empty());
    let in_a_value = PLAN
        .replace("        # (9", "        script = <<-EOT\n            GITHUB_ACTOR=lee\n        EOT\n        # (9");
    assert!(pieces(in_a_value)[0].provenance.is_empty());
}

#[test]
fn a_log_that_is_cut_short_claims_no_more_than_it_shows() {
    assert_eq!(outline([PLAN, STARTED].concat()), ["apply cut-short; to update db.main; update db.main unfinished"]);
    assert_eq!(outline(ENDED), ["apply succeeded; update db.main done"]);
    let mid_listing = &pieces(PLAN.split_once("        # (9").unwrap().0)[0];
    assert_eq!(mid_listing.outcome, Outcome::CutShort);
    assert!(mid_listing.planned[0].after.is_empty());
}

#[test]
fn another_tools_error_does_not_fail_a_run() {
    assert_eq!(outline([PLAN, "Error: lint found 2 problems\n"].concat()), [PLANNED]);
    assert_eq!(outline([PLAN, STARTED, ENDED, "Error: smoke test failed\n"].concat()), [APPLIED]);
    assert!(outline("Error: cannot find module 'left-pad'\n").is_empty());
}

#[test]
fn an_error_outside_any_step_fails_the_run() {
    let refused = format!("{PLAN}Error: Instance cannot be destroyed\n\n  on main.tf line 3:\n");
    assert_eq!(outline(refused), ["plan failed; to update db.main; error: Instance cannot be destroyed"]);
    assert_eq!(
        outline("Error: Error acquiring the state lock\n"),
        ["plan failed; error: Error acquiring the state lock"]
    );
    assert_eq!(outline("╷\n│ Error: Invalid reference\n╵\n"), ["plan failed; error: Invalid reference"]);
}

#[test]
fn an_inconsistent_result_names_its_resource_in_prose() {
    let error = "╷\n│ Error: Provider produced inconsistent result after apply\n│ \n│ When applying changes to\n│ db.main, provider";
    assert_eq!(pieces([STARTED, error].concat())[0].steps[0].result, StepResult::Errored);
}

#[test]
fn a_plan_that_changes_only_outputs_is_whole() {
    let log = "db.main: Refreshing state... [id=orders]\n\nChanges to Outputs:\n  + port = 5432\n\n\
        You can apply this plan to save these new output values to the Terraform\n";
    assert_eq!(outline(log), ["plan succeeded"]);
}

#[test]
fn a_deposed_objects_ending_omits_its_key() {
    let log = "web.a[\"x: y\"] (deposed object 0a1b2c3d): Destroying... [id=i-1]\nweb.a[\"x: y\"]: Destruction complete after 1s\n";
    assert_eq!(outline(log), ["apply cut-short; delete web.a[\"x: y\"] (deposed object 0a1b2c3d) done"]);
}

#[test]
fn an_error_without_an_address_explains_the_only_unfinished_deletion() {
    let (deleting, error) = ("web.a (deposed object 0a1b2c3d): Destroying...\n", "╷\n│ Error: denied\n╵\n");
    let run = &pieces([deleting, error].concat())[0];
    assert_eq!((run.steps[0].result, run.failure_of(&address("web.a")).is_some()), (StepResult::Errored, true));
    assert_eq!(pieces([deleting, STARTED, error].concat())[0].failures[0].address, None);
    let located = error.replace('╵', "│   on main.tf line 9:\n╵");
    assert_eq!(pieces([deleting, &located].concat())[0].failures[0].address, None);
}

#[test]
fn an_errors_wrapped_detail_is_not_another_error() {
    let log = without_boxes(&[PLAN, STARTED, ERROR].concat()).replace("zone.", "zone. Output:\nError: full");
    assert_eq!(outline(&log), [FAILED]);
    assert_eq!(outline(log + "Error: quota reached\n"), [format!("{FAILED}; error: quota reached")]);
}

#[test]
fn quoted_text_is_not_taken_for_terraforms_own() {
    let log = r#"  # data.script.boot will be read during apply
 <= data "script" "boot" {
      + note = "look for web.a: Creating... in the log"
      + text = <<-EOT
            Error: no disk
            web.b: Creating...
        EOT
    }
Plan: 1 to add, 0 to change, 0 to destroy.
job.nested: Creating...
job.nested (local-exec): web.c: Creating...
"#;
    assert_eq!(outline(log), ["apply cut-short; create job.nested unfinished"]);
}

#[test]
fn a_secret_in_a_listing_is_masked_in_an_error_too() {
    let log =
        [&PLAN.replace(r#"version = "14" -> "15""#, r#"password = "old-horse-1" -> "new-horse-2""#), STARTED, ERROR];
    let stored = stored(&pieces(log.concat().replace("no capacity", "new-horse-2 is too weak"))[0]);
    assert!(!stored.contains("horse") && stored.contains("(sensitive) is too weak"), "{stored}");
}

fn damaged_logs() -> impl Strategy<Value = String> {
    const TOKENS: &[&str] = &[
        "\n",
        "\r",
        "\t",
        " ",
        "\"",
        "\\",
        "é",
        "│",
        "╵",
        "{",
        "}",
        "[",
        "]",
        "(",
        ")",
        " -> ",
        " = ",
        "~ ",
        "- ",
        "EOT",
        "a {\n",
        "[\n",
        "\x1b[",
        "Error: ",
        ": Creating...",
        "[id=",
        "[unit] ",
        "2026-03-02T14:00:00Z ",
        "\"@message\"",
    ];
    let parts = mutated_text(&[PLAN, STARTED, ENDED, ERROR, EVERY_NOTATION], TOKENS);
    proptest::collection::vec(parts, 1..4).prop_map(|parts| parts.concat())
}

fn assert_runs_are_sound(log: String) {
    for run in pieces(&log) {
        let lines = run.steps.iter().map(|step| step.line).chain(run.failures.iter().map(|failure| failure.line));
        assert!(lines.chain([run.line]).all(|line| line.is_some_and(|line| line <= log.lines().count())));
        assert!(run.steps.iter().all(|step| run.applied && run.mentions.contains_key(&step.address)));
        assert!(run.failures.is_empty() || run.outcome == Outcome::Failed);
        assert!(run.planned.iter().chain(&run.drift).all(|delta| run.mentions.contains_key(&delta.address)));
        let stored = stored(&run);
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Piece>(&stored).unwrap()).unwrap(), stored);
    }
}

#[test]
fn damaged_logs_give_sound_runs() {
    check(damaged_logs(), assert_runs_are_sound);
}

#[test]
#[ignore = "fuzzes for TFHIST_FUZZ_SECONDS"]
fn fuzz_human_logs() {
    fuzz("human logs", damaged_logs(), assert_runs_are_sound);
}
