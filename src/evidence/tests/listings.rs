//! The values that a human plan lists for one resource.

use super::{outline, pieces, stored};
use crate::evidence::Shown;
use crate::terraform::testing::{json, path};

pub const EVERY_NOTATION: &str = r#"  # module.app["a b"].service.web must be replaced
  # (moved from service.web)
-/+ resource "service" "web" {
      ~ arn      = "arn:1" -> (known after apply)
      ~ arrow    = "a -> b" -> "c -> d" # forces replacement
      + count    = 2
      - enabled  = true -> null
      ~ key      = (sensitive value)
      ~ output   = {
          - size = 1
        } -> (known after apply)
      ~ policy   = jsonencode(
          ~ {
              ~ Version = "1" -> "2"
            }
        )
      ~ script   = <<-EOT
          - }
          + Apply complete!
        EOT
      ~ tags     = {
          + "acme.io/tier" = "1"
            "Team"         = "core"
        }
      ~ zones    = [
          - "a",
          + "b",
            # (1 unchanged element hidden)
        ]
        # (3 unchanged attributes hidden)

      ~ env {
            name  = "DB_PASSWORD"
          ~ value = "old-horse-1" -> "new-horse-2"
        }
      - rule {
          - port = 80 -> null
        }
      ~ vault {
          # At least one attribute in this block is (or was) sensitive,
          # so its contents will not be displayed.
        }
    }
"#;

#[test]
fn every_notation_gives_values_or_says_that_it_cannot() {
    let run = &pieces(EVERY_NOTATION.replace("DB_PASSWORD", "MOTTO"))[0];
    let delta = &run.planned[0];
    let before = r#"{"arrow":"a -> b","count":null,"enabled":true,"tags":{"Team":"core"},"zones":["a"],
        "env":[{"name":"MOTTO","value":"old-horse-1"}],"rule":[{"port":80}],"vault":[{}]}"#;
    let after = r#"{"arrow":"c -> d","count":2,"enabled":null,"tags":{"Team":"core","acme.io/tier":"1"},"zones":["b"],
        "env":[{"name":"MOTTO","value":"new-horse-2"}],"rule":[],"vault":[{}]}"#;
    assert_eq!((delta.shown, &delta.before, &delta.after), (Shown::Changes, &json(before), &json(after)));
    assert_eq!(delta.unknown, ["arn", "output"].map(path));
    assert_eq!(delta.hidden, ["key", "policy", "script", "vault[0]"].map(path));
    assert!(!run.applied);
}

#[test]
fn an_unchanged_name_shows_the_value_beside_it_to_be_secret() {
    let stored = stored(&pieces(EVERY_NOTATION)[0]);
    assert!(stored.contains("DB_PASSWORD") && !stored.contains("horse"), "{stored}");
}

#[test]
fn drift_is_kept_apart_from_the_plan() {
    let log = r#"Note: Objects have changed outside of Terraform
  # web.a has been deleted
  - resource "web" "a" {
      - id = "i-1" -> null
    }
  # web.b has changed
  ~ resource "web" "b" {
      ~ size = 1 -> 2
    }
Terraform used the selected providers to generate the following execution
  # web.a will be created
  + resource "web" "a" {
    }
  # web.c has moved to web.d
    resource "web" "d" {
    }
Plan: 1 to import, 1 to add, 0 to change, 0 to destroy.
"#;
    assert_eq!(outline(log), ["plan succeeded; drift delete web.a; drift update web.b; to create web.a"]);
    assert_eq!(pieces(log.replace('\n', "\n\n"))[0].drift[1].after, json(r#"{"size":2}"#));
}
