//! JSON and binary plans.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{outline, pieces, redactor, stored};
use crate::evidence::{EvidenceReader, FileContent};
use crate::secrets::Knowledge;
use crate::terraform::testing::{address, json, path};

const PLAN: &str = r#"{"format_version":"1.2","variables":{"seed":{"value":"planted-one"}},
  "resource_drift":[{"address":"module.m[0].db.a","change":{"actions":["update"],"before":{"size":1},"after":{"size":2}}}],
  "resource_changes":[
    {"address":"module.m[0].db.a","change":{"actions":["create","delete"],"before":{"id":"a","motto":"planted-two"},
      "after":{"note":"x planted-one"},"after_unknown":{"id":true,"ips":[false,true]},"before_sensitive":{"motto":true}}},
    {"address":"db.new","previous_address":"db.old","change":{"actions":["no-op"],"before":{"id":"b"}}},
    {"address":"db.c","deposed":"0a1b2c3d","change":{"actions":["delete"],"before":{"id":"c"}}},
    {"address":"data.db.d","change":{"actions":["read"]}}],
  "configuration":{"root_module":{"variables":{"seed":{"sensitive":true}},"module_calls":{"m":{"module":{"resources":[
    {"address":"db.a","expressions":{"note":{},"size":{"constant_value":null}}}]}}}}}}"#;
const OUTLINE: &str = "plan succeeded; drift update module.m[0].db.a; to replace module.m[0].db.a; to delete db.c (deposed object 0a1b2c3d)";

#[test]
fn a_plan_gives_drift_unknown_values_and_what_is_configured() {
    assert_eq!(outline(PLAN), [OUTLINE]);
    let plan = &pieces(PLAN)[0];
    assert_eq!(plan.drift[0].after, json(r#"{"size":2}"#));
    assert_eq!(plan.drift[0].configured, Some(vec!["note".to_owned()]));
    assert_eq!(plan.planned[0].unknown, ["id", "ips[1]"].map(path));
}

#[test]
fn a_moved_resource_is_known_by_its_old_address_too() {
    assert_eq!(pieces(PLAN)[0].mentions[&address("db.old")].id, "b".into());
}

#[test]
fn marked_values_and_copies_of_sensitive_variables_are_masked() {
    let stored = stored(&pieces(PLAN)[0]);
    assert!(!stored.contains("planted"), "{stored}");
}

#[test]
fn a_plan_is_found_in_the_middle_of_a_log() {
    let log = format!("$ terraform show -json tfplan\n2026-03-02T14:00:00Z {}\ndone\n", PLAN.replace('\n', ""));
    assert_eq!(outline(log), [OUTLINE]);
}

#[test]
fn a_binary_plan_gives_its_base_and_the_drift_between_its_states() {
    let state = |header: &str, instances: &str| {
        format!(
            r#"{{"version":4,{header},"resources":[{{"mode":"managed","type":"db","name":"a","instances":[{instances}]}}]}}"#
        )
    };
    let unchanged = r#"{"index_key":2,"attributes":{"copy":"planted-one","password":"planted-one"}}"#;
    let sized = |size| format!(r#"{{"index_key":0,"attributes":{{"size":{size}}}}},{unchanged}"#);
    let refreshed = state(r#""serial":7,"lineage":"l""#, &sized(2));
    let stored = state(r#""serial":0,"lineage":"""#, &(sized(1) + r#",{"index_key":1}"#));
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in [("tfplan", ""), ("tfstate", &refreshed), ("tfstate-prev", &stored)] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let bytes = zip.finish().unwrap().into_inner();
    assert_eq!(outline(&bytes), ["plan succeeded; drift update db.a[0]; drift delete db.a[1]"]);
    assert_eq!(pieces(bytes)[0].base, Some((7, "l".to_owned())));
}

#[test]
fn a_plan_reads_the_same_after_others_that_spelled_out_the_same_resources() {
    let with_secret = PLAN.replace(r#""before":{"id":"b"}"#, r#""before":{"id":"b","password":"planted-three"}"#);
    let mut reader = EvidenceReader::new(redactor(Knowledge::default()));
    for plan in [PLAN, &with_secret, PLAN, &with_secret] {
        let Ok(FileContent::Pieces(again)) = reader.read(plan.as_bytes(), |_| Ok(())) else { panic!("no plan") };
        assert_eq!(again, pieces(plan));
    }
}

#[test]
fn each_plan_is_read_with_its_own_configuration() {
    let changed = PLAN.replace(r#""note":{}"#, r#""motto":{}"#);
    let log = [PLAN, &changed, &changed, PLAN].map(|plan| plan.replace('\n', "")).join("\n");
    let plans = pieces(format!("$ terraform show -json tfplan\n{log}\n"));
    let configured: Vec<String> =
        plans.iter().map(|plan| plan.drift[0].configured.as_ref().unwrap().concat()).collect();
    assert_eq!(configured, ["note", "motto", "motto", "note"]);
}

#[test]
fn a_fault_in_the_structure_is_given_no_false_place() {
    let plan = PLAN.replace(r#""address":"db.a","#, "");
    let error = EvidenceReader::new(redactor(Knowledge::default())).read(plan.as_bytes(), |_| Ok(())).err().unwrap();
    assert!(format!("{error:#}").ends_with("a field is missing or has the wrong type"), "{error:#}");
}
