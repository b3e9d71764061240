//! The values that a human plan lists for one resource.

use super::{outline, pieces, stored};
use crate::evidence::Shown;
use crate::terraform::Value;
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
        "policy":{"Version":"1"},"script":"}\n",
        "env":[{"name":"MOTTO","value":"old-horse-1"}],"rule":[{"port":80}],"vault":[{}]}"#;
    let after = r#"{"arrow":"c -> d","count":2,"enabled":null,"tags":{"Team":"core","acme.io/tier":"1"},"zones":["b"],
        "policy":{"Version":"2"},"script":"Apply complete!\n",
        "env":[{"name":"MOTTO","value":"new-horse-2"}],"rule":[],"vault":[{}]}"#;
    assert_eq!((delta.shown, &delta.before, &delta.after), (Shown::Changes, &json(before), &json(after)));
    assert_eq!(delta.unknown, ["arn", "output"].map(path));
    assert_eq!(delta.hidden, ["key", "vault[0]"].map(path));
    assert_eq!((&delta.encoded, &delta.elided), (&vec![path("policy")], &vec![(path("zones"), 1)]));
    assert!(!run.applied);
}

/// The values before and after in a listing with these lines.
fn sides(lines: &str) -> [Value; 2] {
    let log = format!("  # web.a will be updated in-place\n  ~ resource \"web\" \"a\" {{{lines}\n    }}\n");
    let delta = pieces(log).remove(0).planned.remove(0);
    [delta.before, delta.after]
}

#[test]
fn a_heredoc_keeps_the_dashes_and_blank_lines_of_its_own_text() {
    let lines = "
      ~ values = <<-EOT
            ports:
            - 80
          - - 443
          +   - 8443

            EOT in the text
        EOT";
    let texts = ["ports:\n- 80\n- 443\n\nEOT in the text\n", "ports:\n- 80\n  - 8443\n\nEOT in the text\n"];
    assert_eq!(sides(lines).map(|side| side.text_of("values").unwrap().to_owned()), texts);
}

#[test]
fn a_value_can_change_its_type_inside_a_document() {
    let lines = r#"
      ~ policy = jsonencode(
          ~ {
              ~ Action   = "s3:Get" -> [
                  + "s3:Get",
                  + "s3:Put",
                ]
              ~ Resource = [
                  - "a",
                ] -> "*"
              - Sid      = "old"
            } # forces replacement
        )
      - gone   = jsonencode({}) -> null"#;
    let before = r#"{"policy":{"Action":"s3:Get","Resource":["a"],"Sid":"old"},"gone":"{}"}"#;
    let after = r#"{"policy":{"Action":["s3:Get","s3:Put"],"Resource":"*"},"gone":null}"#;
    assert_eq!(sides(lines), [json(before), json(after)]);
}

#[test]
fn a_creation_keeps_only_the_strings_that_can_name_it() {
    let log = r#"  # web.a will be created
  + resource "web" "a" {
      + id   = (known after apply)
      + name = "shop"
      + size = 2
    }"#;
    assert_eq!(pieces(log)[0].planned[0].after, json(r#"{"name":"shop"}"#));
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
