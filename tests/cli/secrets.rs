//! Planted secrets must reach no output and no byte of the database, and their look-alikes must stay visible.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::histories::WEB;
use crate::support::leaks::assert_hidden;
use crate::support::*;

/// Short, so that a table that shortens values would still show it.
const PLANT: &str = "Zq9x";

/// For each rule, an instance with secrets made by `secret`, and a look-alike that holds `visible`.
fn planted(round: u8) -> State {
    let secret = |number: u8| format!("{PLANT}{round}r{number:02}k7Lm");
    let pem = |label: &str, body: &str| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    let variables = json!([{"name": "DB_PASSWORD", "value": secret(1)}, {"name": "DB_HOST", "value": "visible"}]);
    let mut state = State::new();
    state.serial = round.into();
    for (address, attributes) in [
        ("example_marked.a", json!({"plain": secret(2), "other": "visible"})),
        ("aws_ssm_parameter.a", json!({"value": secret(3), "insecure_value": "visible"})),
        ("azurerm_key_vault_secret.a", json!({"value": secret(4), "name": "visible"})),
        ("google_sql_user.a", json!({"password": secret(5), "name": "visible"})),
        ("kubernetes_secret_v1.a", json!({"data": {"a": secret(6)}, "metadata": [{"name": "visible"}]})),
        (
            "helm_release.a",
            json!({"set_sensitive": [{"name": "a", "value": secret(7)}], "set": [{"name": "b", "value": "visible"}]}),
        ),
        ("vault_generic_secret.a", json!({"data_json": json!({"a": secret(8)}).to_string(), "path": "visible"})),
        ("github_actions_secret.a", json!({"plaintext_value": secret(9), "secret_name": "visible"})),
        ("random_password.a", json!({"result": secret(10), "override_special": "visible"})),
        ("example_named.a", json!({"admin_password": secret(11), "kms_key_id": "visible"})),
        ("example_pem.a", json!({"a": pem("RSA PRIVATE KEY", &secret(12)), "b": pem("CERTIFICATE", "visible")})),
        (
            "example_url.a",
            json!({"a": format!("postgres://app:{}@db/app", secret(13)), "b": "https://visible:5432/a@b"}),
        ),
        ("example_token.a", json!({"a": format!("ghp_{}", secret(14).repeat(3)), "b": "ghp_visible"})),
        ("example_json.a", json!({"settings": json!({"api_key": secret(15), "mode": "visible"}).to_string()})),
        (
            "aws_ecs_task_definition.a",
            json!({"container_definitions": json!([{"environment": variables}]).to_string()}),
        ),
        ("example_script.a", json!({"a": format!("export API_TOKEN={}", secret(16)), "b": "export TOKEN_URL=visible"})),
        ("example_base64.a", json!({"a": BASE64_STANDARD.encode(format!("password={}", secret(17))), "b": "visible"})),
        ("example_copy.a", json!({"a": format!("login {} now", secret(10)), "b": "login visible now"})),
    ] {
        state.put(address, attributes).set(address, "id", address);
    }
    state.mark("example_marked.a", "plain").instance("example_marked.a")["private"] = secret(18).into();
    state.output("marked", &secret(19), true).output("copy", &secret(3), false);
    state
}

fn two_rounds() -> Bucket {
    let mut bucket = Bucket::new();
    for round in [1, 2] {
        bucket.put(KEY, planted(round).bytes());
    }
    bucket
}

#[test]
fn no_rule_lets_a_secret_through() {
    let mut sandbox = Sandbox::new();
    sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY).set("RUST_LOG", "trace").set("RUST_BACKTRACE", "1");
    assert_hidden("ingest", sandbox.ingest(&two_rounds()).success().to_string().as_bytes(), &[PLANT]);
    let encoded = planted(2).instance("example_base64.a")["attributes"].text("a").to_owned();
    sandbox.assert_nothing_shows(&[PLANT, &encoded, SEAL_KEY]);
    assert_eq!(sandbox.json(&format!("search {PLANT}"))["matches"], json!([]));
}

#[test]
fn each_look_alike_stays_visible_and_each_rotation_shows() {
    let sandbox = Sandbox::with(&two_rounds());
    let diff = sandbox.json("diff");
    for resource in sandbox.json("show").list("resources") {
        assert!(resource["attributes"].to_string().contains("visible"), "{resource:#}");
        assert!(!diff.entry("changes", "address", resource.text("address")).list("sensitive_paths").is_empty());
    }
    assert_eq!(diff.entry("changes", "address", "random_password.a")["after"], masked());
    let content = String::from_utf8_lossy(&sandbox.database_content()).into_owned();
    assert!(content.contains("login visible now"), "the search does not see stored content");
}

#[test]
fn the_wal_of_a_running_ingest_holds_no_secret() {
    let sandbox = Sandbox::with(&crate::support::histories::growing(1).0);
    // An open connection keeps the WAL from being removed.
    let reader = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    reader.query_row("SELECT count(*) FROM v1_states", [], |_| Ok(())).unwrap();
    sandbox.pipe(planted(1).bytes(), "ingest - --as planted").success();
    assert!(!sandbox.read("tfhist.db-wal").is_empty());
    sandbox.assert_database_hides(&[PLANT]);
}

#[test]
fn what_becomes_known_later_is_scrubbed_with_a_warning() {
    let secrets = ["Zq9x-first-value", "Zq9x-second-value"];
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put("example_copy.a", json!({"id": "never-changes", "line": format!("use {}", secrets[0])}));
    for secret in secrets {
        bucket.write(KEY, state.put(WEB, json!({"id": "i-1", "seed": secret})));
    }
    let sandbox = Sandbox::with(&bucket);
    sandbox.pipe(failed_apply(secrets[1]), "evidence add -").success();
    sandbox.run("show aws_instance.web").says(secrets[1]);
    let head = sandbox.json("verify").text("journal_head").to_owned();

    bucket.write(KEY, state.mark(WEB, "seed"));
    sandbox.ingest(&bucket).success().says("older copies");
    sandbox.assert_nothing_shows(&[PLANT]);
    assert_eq!(sandbox.json("trace aws_instance.web seed").column("changes", "serial"), [1, 2]);
    sandbox.ok(&format!("verify --head {head}"));
}

fn failed_apply(quoted: &str) -> String {
    format!(
        "{WEB}: Modifying... [id=i-1]\n\nError: updating instance: the value {quoted} was rejected\n\n  with {WEB},\n  \
         on main.tf line 1, in resource \"aws_instance\" \"web\":\n"
    )
}

#[test]
fn evidence_is_masked_whichever_arrives_first() {
    let (stored, planned, logged) = ("Zq9x-stored-1", "Zq9x-planned-2", "Zq9x-logged-3");
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.apply(KEY, "runner@ci", state.put(WEB, json!({"id": "i-1", "seed": stored})).mark(WEB, "seed"));
    let change = json!({
        "actions": ["update"], "before": {"id": "i-1", "seed": stored}, "after": {"id": "i-1", "seed": planned, "copy": planned},
        "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {"seed": true},
    });
    let plan = json!({
        "format_version": "1.2", "timestamp": "2026-03-02T09:05:00Z", "planned_values": {}, "variables": {"seed": {"value": planned}},
        "resource_changes": [{"address": WEB, "mode": "managed", "type": "aws_instance", "name": "web", "change": change}],
    });
    let diagnostic = json!({"severity": "error", "summary": format!("bad {stored}"), "detail": format!("token={logged}"), "address": WEB});
    let hook = json!({"resource": {"addr": WEB}, "action": "update", "id_value": "i-1"});
    let json_log =
        [("version", Value::Null), ("apply_start", hook.clone()), ("apply_errored", hook), ("diagnostic", Value::Null)]
            .map(|(kind, hook)| {
                let line = json!({
                    "@level": "info", "@message": "", "@module": "terraform.ui", "@timestamp": "2026-03-02T09:06:00Z",
                    "type": kind, "hook": hook, "diagnostic": diagnostic,
                });
                format!("{line}\n")
            });
    let event = json!({
        "eventID": "1", "eventTime": "2026-03-02T09:07:00Z", "eventSource": "ec2.amazonaws.com", "eventName": "ModifyInstanceAttribute",
        "readOnly": false, "userIdentity": {"arn": "arn:aws:iam::111122223333:user/dana"},
        "requestParameters": {"instanceId": "i-1", "value": stored, "masterUserPassword": logged},
        "responseElements": {"credentials": {"sessionToken": logged}}, "errorCode": "Invalid", "errorMessage": format!("not {stored}"),
    });
    for steps in [["ingest bucket", "evidence add ci --at 2026-03-02T09:08:00Z"], ["evidence add ci", "ingest bucket"]]
    {
        let sandbox = Sandbox::new();
        bucket.export(&sandbox.path("bucket"));
        sandbox.write("ci/a-apply.log", failed_apply(&format!("{planned} or {stored}")));
        sandbox.write("ci/b-apply.jsonl", json_log.concat());
        sandbox.write("ci/cloudtrail.json", json!({"Records": [event]}).to_string());
        sandbox.write("ci/plan.json", plan.to_string());
        for step in steps {
            assert_hidden(step, sandbox.run(step).success().to_string().as_bytes(), &[PLANT]);
        }
        assert_eq!(sandbox.json("evidence list").list("evidence").len(), 4);
        sandbox.assert_nothing_shows(&[PLANT]);
    }
}

#[test]
fn error_messages_quote_no_content() {
    let secret = format!("{PLANT}-secret-value");
    for damaged in [
        format!(r#"{{"version": 4, "resources": "{secret}"}}"#),
        format!(
            r#"{{"version": 4, "resources": [{{"mode": "{secret}", "type": "a", "name": "b", "instances": [{{}}]}}]}}"#
        ),
        format!(r#"{{"version": "{secret}"}}"#),
        format!(r#"{{"version": 4, "password": {secret}}}"#),
        format!(r#"{{"format_version": "1.2", "planned_values": {{}}, "resource_changes": "{secret}"}}"#),
        format!("password={secret}\n{{\"version\": 4}}"),
    ] {
        let (mut bucket, sandbox) = (Bucket::new(), Sandbox::new());
        bucket.put(KEY, &damaged);
        let outputs = [
            sandbox.ingest(&bucket),
            sandbox.pipe(&damaged, "ingest - --as x").exits(2),
            sandbox.pipe(&damaged, "evidence add -"),
        ];
        for output in outputs {
            assert_hidden("a message", output.to_string().as_bytes(), &[PLANT]);
        }
        sandbox.assert_database_hides(&[PLANT]);
    }
}

#[test]
fn redact_applies_the_users_rules_to_stored_history() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let attributes =
        json!({"id": "i-1", "licence": "Zq9x-licence-1", "note": "see Zq9x-licence-1", "page_token": "visible-1"});
    bucket.write(KEY, state.put(WEB, attributes));
    let sandbox = Sandbox::with(&bucket);
    sandbox.write("tfhist.toml", "[secrets]\nmask = ['aws_instance.*.licence']\nreveal = ['page_token']");
    sandbox.run("redact").success().says("older copies");
    sandbox.assert_nothing_shows(&[PLANT]);

    // The rules belong to the database now, and outlive the config.
    std::fs::remove_file(sandbox.path("tfhist.toml")).unwrap();
    bucket.write(KEY, state.set(WEB, "licence", "Zq9x-licence-2").set(WEB, "page_token", "visible-2"));
    sandbox.ingest(&bucket).success();
    sandbox.assert_database_hides(&[PLANT]);
    assert_eq!(sandbox.json("show")["resources"][0]["attributes"]["page_token"], "visible-2");
}

#[test]
fn the_recordings_secrets_are_hidden_even_where_terraform_marks_none() {
    for name in ["healthy", "terraform-upgrade"] {
        let (recording, mut secrets) = (Recording::named(name), Vec::new());
        for body in recording.bucket.state_versions().filter_map(|version| version.body.as_ref()) {
            let state: Value = serde_json::from_slice(body).unwrap();
            for resource in state
                .list("resources")
                .iter()
                .filter(|resource| ["random_password", "random_bytes"].contains(&resource.text("type")))
            {
                let attributes = &resource["instances"][0]["attributes"];
                secrets.extend(
                    ["result", "bcrypt_hash", "base64", "hex"]
                        .iter()
                        .filter_map(|name| Some(attributes[name].as_str()?.to_owned())),
                );
            }
        }
        secrets.sort();
        secrets.dedup();
        assert!(secrets.len() >= 4);
        recording.with_evidence().assert_nothing_shows(&secrets);
    }
}

#[test]
fn a_calls_value_that_only_its_attribute_makes_secret_is_not_kept() {
    const FUNCTION: &str = "aws_lambda_function.api";
    let attributes = json!({"id": "api", "function_name": "api", "description": "old words", "timeout": 3});
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.write(KEY, state.put(FUNCTION, attributes).mark(FUNCTION, "description"));
    let event = |id: &str, function: &str, description: &str| {
        json!({
            "eventID": id, "eventTime": "2027-03-02T09:07:00Z", "eventSource": "lambda.amazonaws.com", "readOnly": false,
            "eventName": "UpdateFunctionConfiguration20150331v2", "userIdentity": {"arn": "arn:aws:iam::111122223333:user/dana"},
            "requestParameters": {"functionName": function, "description": description, "timeout": 9},
        })
    };
    let records =
        [event("1", "api", "Zq9x"), event("2", "api", "Zq9xk7Lm2Qp9"), event("3", "other", "has Zq9xk7Lm2Qp9")];
    for steps in [["ingest bucket", "evidence add trail.json"], ["evidence add trail.json", "ingest bucket"]] {
        let sandbox = Sandbox::new();
        bucket.export(&sandbox.path("bucket"));
        sandbox.write("trail.json", json!({"Records": records}).to_string());
        for step in steps {
            sandbox.ok(step);
        }
        sandbox.assert_nothing_shows(&[PLANT]);
        sandbox.run("search has").success().says("has (sensitive)");
        sandbox.run("diagnose --all").says("dana");
    }
}

/// As a writer leaves it that is killed after it has learned of a secret, and before it has masked that.
fn with_masking_unfinished(secret: &str) -> Sandbox {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.write(KEY, state.put(WEB, json!({"id": "i-1", "seed": secret})));
    bucket.write(KEY, state.set(WEB, "seed", format!("{secret}-2")));
    let sandbox = Sandbox::with(&bucket);
    sandbox.pipe(failed_apply(secret), "evidence add -").success();
    let database = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    let learn =
        format!("INSERT INTO secret_marks SELECT id, '{WEB}', 'seed' FROM states; UPDATE states SET scrub_upto = 99");
    database.execute_batch(&learn).unwrap();
    sandbox
}

#[test]
fn no_reader_shows_what_a_killed_writer_had_not_masked_yet() {
    let sandbox = with_masking_unfinished("Zq9x-first-value");
    let (stored, head) = (sandbox.read("tfhist.db"), sandbox.json("verify").text("journal_head").to_owned());
    for line in ["sql 'SELECT attributes(content_id) FROM v1_resources'", "sql 'SELECT * FROM v1_changes'"] {
        let output = sandbox.run(&format!("{line} --format json")).success().says("seed").says("`tfhist redact`");
        assert_hidden(line, output.stdout.as_bytes(), &[PLANT]);
    }
    for line in ["search first", "trace aws_instance.web", "diagnose --all", "report -o - --all"] {
        assert_hidden(line, sandbox.ok(&format!("{line} --format json")).as_bytes(), &[PLANT]);
    }
    assert_eq!(sandbox.json("backup copy.db").text("journal_head"), head);
    assert_eq!(sandbox.read("tfhist.db"), stored, "reading changed the file");

    let copy = Sandbox::new();
    copy.write("tfhist.db", sandbox.read("copy.db"));
    copy.assert_database_hides(&[PLANT]);
    copy.ok(&format!("verify --head {head}"));
}

#[test]
fn a_mask_rule_holds_for_readers_before_redact_has_applied_it() {
    let mut bucket = Bucket::new();
    bucket.write(KEY, State::new().put(WEB, json!({"id": "i-1", "licence": "Zq9x-licence"})));
    let sandbox = Sandbox::with(&bucket);
    sandbox.write("tfhist.toml", "[secrets]\nmask = ['licence']");
    for line in ["search licence", "show aws_instance.web", "sql 'SELECT attributes(content_id) FROM v1_resources'"] {
        assert_hidden(line, sandbox.run(line).success().says("`tfhist redact`").stdout.as_bytes(), &[PLANT]);
    }
}

#[test]
fn an_older_database_gets_todays_rules_at_its_next_write() {
    let sandbox = Sandbox::with_database("format-2.db");
    let database = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    // Format 2 stored a `for_each` key as it was.
    let plant = "UPDATE objects SET address = address || '[\"https://chat.example.com/hooks/Zq9xk7Lm2Qp9Xw4z\"]'
                 WHERE id = (SELECT min(id) FROM objects WHERE address GLOB 'aws_*' AND address NOT GLOB '*]')";
    assert_eq!(database.execute(plant, []).unwrap(), 1);
    drop(database);
    sandbox.pipe(State::new().bytes(), "ingest - --as another").success().says("older copies");
    sandbox.assert_database_hides(&[PLANT]);
    sandbox.ok("verify");
}
