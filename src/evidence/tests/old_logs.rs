//! The layouts of Terraform 0.11 to 0.14.

use super::{outline, pieces};
use crate::terraform::testing::{address, json, path};

#[test]
fn a_plan_and_a_list_of_errors_of_0_11() {
    let log = r#"aws_db.main.0: Refreshing state... (ID: orders)

An execution plan has been generated and is shown below.
  + create
  ~ update in-place

Terraform will perform the following actions:

  ~ module.db.aws_db.main[0]
      engine_version: "5.6" => "5.7"
      password:       <sensitive> => <sensitive> (attribute changed)
      rule.1234.port: "" => "22"
      tags.%:         "0" => "1"
      tags.Team:      "" => "core"

-/+ aws_instance.web (new resource required)
      id:             "i-1" => <computed> (forces new resource)

  + aws_eip.nat
      vpc:            "true"

Plan: 2 to add, 1 to change, 1 to destroy.

module.db.aws_db.main[0]: Modifying... (ID: orders)
  engine_version: "5.6" => "5.7"
aws_eip.nat: Creating...
aws_eip.nat: Creation complete after 1m2s (ID: eip-1)

Error: Error applying plan:

1 error(s) occurred:

* module.db.aws_db.main[0]: 1 error(s) occurred:

* aws_db.main.0: no capacity
	status code: 400

Terraform does not automatically rollback in the face of errors.
"#;
    let expected = "apply failed; to update module.db.aws_db.main[0]; to replace aws_instance.web; to create aws_eip.nat; \
        update module.db.aws_db.main[0] errored; create aws_eip.nat done; error at module.db.aws_db.main[0]: no capacity";
    assert_eq!(outline(log), [expected]);
    let run = &pieces(log)[0];
    assert_eq!(run.planned[0].before, json(r#"{"engine_version": "5.6", "tags": {}}"#));
    assert_eq!(run.planned[0].after, json(r#"{"engine_version": "5.7", "tags": {"Team": "core"}}"#));
    assert_eq!(run.planned[0].hidden, [path("password"), path("rule")]);
    assert!(run.refreshed(&address("aws_db.main[0]")));
    assert_eq!((run.steps[1].id.as_str(), run.duration_of_steps), (Some("eip-1"), 62_000));
}

#[test]
fn an_error_that_names_only_a_block_goes_to_the_step_that_it_can_mean() {
    let start = |index: usize| format!("module.a.db.main[{index}]: Modifying... [id=db-{index}]\n");
    let error = |text: &str| {
        format!("\nError: {text}\n\n  on main.tf line 7, in resource \"db\" \"main\":\n   7: resource\n\n")
    };
    let results = |log: &[String]| -> Vec<&str> {
        pieces(log.concat())[0].steps.iter().map(|step| step.result.as_str()).collect()
    };
    assert_eq!(results(&[start(0), error("full")]), ["errored"]);
    assert_eq!(results(&[start(0), start(1), error("db-1 is full")]), ["unfinished", "errored"]);
    assert_eq!(results(&[start(0), start(1), error("full"), error("full")]), ["errored", "errored"]);
    assert_eq!(results(&[start(0), start(1), error("full")]), ["unfinished", "unfinished"]);
}
