//! Resources that move between states, objects that two states manage, and outputs that other states read.

use crate::support::*;

const NETWORK: &str = "network/terraform.tfstate";
const APP: &str = "app/terraform.tfstate";
const DNS: &str = "dns/terraform.tfstate";
const DAY: i64 = 86_400;
const ARN: &str = "arn:aws:ec2:us-east-1:111122223333:security-group/sg-0a1b2c3d";

fn state(lineage: &str) -> State {
    let mut state = State::new();
    state.lineage = lineage.into();
    state.put(&format!("terraform_data.{lineage}"), json!({"id": lineage}));
    state
}

fn group(port: u16) -> Value {
    json!({"id": "sg-0a1b2c3d", "arn": ARN, "description": "web", "port": port})
}

fn state_rm(bucket: &mut Bucket, key: &str, state: &mut State, address: &str) -> String {
    bucket.lock(key, "lee@laptop", "state-rm");
    let id = bucket.write(key, state.remove(address));
    bucket.unlock(key);
    bucket.wait(60);
    id
}

/// The network state creates a group and changes its port. Returns that second version too.
fn with_group() -> (Bucket, State, State, String) {
    let (mut bucket, mut network, mut app) = (Bucket::new(), state("network"), state("app"));
    bucket.apply(APP, "runner@ci", &mut app);
    bucket.apply(NETWORK, "runner@ci", network.put("aws_security_group.web", group(80)));
    let changed = bucket.apply(NETWORK, "ana@laptop", network.set("aws_security_group.web", "port", 443));
    (bucket, network, app, changed)
}

fn twice(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let found = sandbox.json(&format!("diagnose --all {flags}"));
    found.list("findings").iter().filter(|finding| finding["kind"] == "managed-twice").cloned().collect()
}

#[test]
fn trace_and_blame_follow_a_resource_to_another_state_in_either_order() {
    for (imports_first, new_address) in
        [(true, "aws_security_group.web"), (false, "module.app.aws_security_group.this")]
    {
        let (mut bucket, mut network, mut app, changed) = with_group();
        if !imports_first {
            state_rm(&mut bucket, NETWORK, &mut network, "aws_security_group.web");
        }
        bucket.apply(APP, "lee@laptop", app.put(new_address, group(443)));
        if imports_first {
            state_rm(&mut bucket, NETWORK, &mut network, "aws_security_group.web");
        }
        let last = bucket.apply(APP, "runner@ci", app.set(new_address, "description", "portal"));
        let sandbox = Sandbox::with(&bucket);

        for subject in ["aws_security_group.web", new_address, "sg-0a1b2c3d", ARN] {
            let trace = sandbox.json(&format!("trace {subject} description"));
            assert_eq!(trace.column("changes", "version_id").last().unwrap(), &last, "{subject}");
            assert_eq!(trace["changes"][0]["state"], NETWORK, "{subject}");
            let [handover] = trace.list("handovers") else { panic!("{trace:#}") };
            assert_eq!([&handover["left"]["state"], &handover["arrived"]["state"]], [NETWORK, APP]);
        }
        let shown = sandbox.run(&format!("trace {new_address} port")).says("moved here from network").says("443");
        assert!(!shown.stdout.contains("Removed from the state"), "{shown}");
        let blame = sandbox.json(&format!("blame {new_address}"));
        let port = blame.entry("attributes", "attribute", "port");
        assert_eq!([&port["version_id"], &port["actor"], &port["version_state"]], [&*changed, "ana@laptop", NETWORK]);
        assert_eq!(blame.entry("attributes", "attribute", "description")["version_id"], last);
        assert_eq!(twice(&sandbox, ""), [] as [Value; 0]);
    }
}

#[test]
fn a_moved_resource_shows_each_call_once_in_the_state_that_had_it() {
    let sandbox = Recording::named("platform-split").with_evidence();
    let trace = sandbox.json("trace 'module.monitoring.aws_cloudwatch_log_group.this[\"api\"]'");
    let arrived = trace["handovers"][0]["arrived"].text("time");
    let calls: Vec<&Value> = trace.list("events").iter().filter(|event| event["type"] == "cloudtrail").collect();
    assert!(calls.iter().any(|call| call.text("time") > arrived) && calls[0].text("time") < arrived);
    for call in calls {
        assert_eq!(call.text("state").starts_with("platform/"), call.text("time") < arrived, "{call}");
    }
}

#[test]
fn an_object_that_was_made_again_under_its_name_did_not_move() {
    let role = |unique: &str| json!({"id": "deploy", "name": "deploy", "arn": "arn:aws:iam::1:role/deploy", "unique_id": unique});
    let (mut bucket, mut network, mut app) = (Bucket::new(), state("network"), state("app"));
    bucket.apply(NETWORK, "ana@laptop", network.put("aws_iam_role.deploy", role("AROA1")));
    bucket.apply(NETWORK, "ana@laptop", network.remove("aws_iam_role.deploy"));
    bucket.apply(APP, "lee@laptop", app.put("aws_iam_role.deploy", role("AROA2")));
    let sandbox = Sandbox::with(&bucket);
    sandbox.run("trace aws_iam_role.deploy").exits(2).says("2 states have held");
    let blame = sandbox.json("blame aws_iam_role.deploy --state app");
    assert_eq!(blame.entry("attributes", "attribute", "name")["actor"], "lee@laptop");
}

#[test]
fn an_object_in_two_states_is_one_finding_that_both_show_until_one_lets_go() {
    let (mut bucket, mut network, mut app, _) = with_group();
    bucket.apply(APP, "lee@laptop", app.put("aws_security_group.shared", group(443)));
    let sandbox = Sandbox::with(&bucket);
    let [finding] = &twice(&sandbox, "")[..] else { panic!("{}", sandbox.run("diagnose --all")) };
    assert_eq!([&finding["state"], &finding["confidence"], &finding["status"]], [APP, "likely", "open"]);
    assert_eq!(finding["caused_by"], Value::Null);
    for flags in ["--state network", "--state app", "aws_security_group.web", finding.text("id")] {
        assert_eq!(twice(&sandbox, flags), std::slice::from_ref(finding), "{flags}");
    }
    sandbox.run("diagnose --fail-on high --state network").exits(1).says(ARN);

    bucket.wait(30 * DAY);
    state_rm(&mut bucket, NETWORK, &mut network, "aws_security_group.web");
    sandbox.ingest(&bucket).success();
    let ended = &twice(&sandbox, "")[0];
    assert_eq!([&ended["id"], &ended["status"]], [&finding["id"], &json!("resolved")]);
}

#[test]
fn an_overlap_that_has_just_begun_is_only_possible_and_is_still_named() {
    let (mut bucket, mut network, mut app) = (Bucket::new(), state("network"), state("app"));
    bucket.now = chrono::Utc::now() - chrono::Duration::minutes(30);
    bucket.apply(NETWORK, "runner@ci", network.put("aws_security_group.web", group(80)));
    bucket.apply(APP, "lee@laptop", app.put("aws_security_group.web", group(80)));
    let sandbox = Sandbox::with(&bucket);
    assert_eq!(twice(&sandbox, "")[0]["confidence"], "possible");
    sandbox.run("diagnose --fail-on low").success().says("may be managed by two states at once");
}

#[test]
fn a_shared_name_a_data_source_and_a_copied_state_are_not_managed_twice() {
    let (mut bucket, mut network, mut app, _) = with_group();
    let role = |account: u8| json!({"id": "deploy", "arn": format!("arn:aws:iam::{account}:role/deploy")});
    network.put("aws_iam_role.deploy", role(1)).put("aws_route53_record.www", json!({"id": "Z1_www_A"}));
    app.put("aws_iam_role.deploy", role(2)).put("aws_route53_record.www", json!({"id": "Z1_www_A"}));
    bucket.apply(NETWORK, "runner@ci", &mut network);
    bucket.apply(APP, "runner@ci", app.put("data.aws_security_group.web", group(443)));
    bucket.apply("moved/terraform.tfstate", "lee@laptop", &mut network);
    bucket.apply("moved/terraform.tfstate", "lee@laptop", network.set("aws_security_group.web", "port", 8443));
    assert_eq!(twice(&Sandbox::with(&bucket), ""), [] as [Value; 0]);
}

fn reading(key: &str, outputs: Value) -> Value {
    let dynamic = |value: Value| json!({"value": value, "type": ["map", "string"]});
    json!({"backend": "s3", "config": dynamic(json!({"bucket": "states", "key": key})), "outputs": dynamic(outputs)})
}

/// The network's output reaches the app, whose own output reaches DNS. Returns the versions that changed it in each.
fn chain() -> (Bucket, [String; 3]) {
    let (mut bucket, mut network, mut app, mut dns) = (Bucket::new(), state("network"), state("app"), state("dns"));
    let mut changed = [const { String::new() }; 3];
    for (who, host) in [("runner@ci", "db-old.internal"), ("ana@laptop", "db-new.internal")] {
        changed[0] = bucket.apply(NETWORK, who, network.output("host", host, false).output("region", "eu", false));
        app.put("data.terraform_remote_state.network", reading(NETWORK, json!({"host": host, "region": "eu"})));
        app.put(
            "aws_ssm_parameter.db",
            json!({"id": "/db", "insecure_value": format!("postgres://{host}/app"), "tier": "eu"}),
        );
        changed[1] = bucket.apply(APP, "runner@ci", app.output("database", host, false));
        dns.put("data.terraform_remote_state.app", reading(APP, json!({"database": host})));
        changed[2] =
            bucket.apply(DNS, "runner@ci", dns.put("aws_route53_record.db", json!({"id": "Z1_db", "records": [host]})));
    }
    (bucket, changed)
}

#[test]
fn a_value_leads_through_each_state_to_the_version_that_set_the_output() {
    let (bucket, [network, app, dns]) = chain();
    let sandbox = Sandbox::with(&bucket);
    let expected = [(APP, &*app, "runner@ci"), (NETWORK, &*network, "ana@laptop")];
    let trace = sandbox.json("trace aws_route53_record.db records");
    let (blame, diff) = (sandbox.json("blame aws_route53_record.db"), sandbox.json(&format!("diff {dns}")));
    let records = |answer: &Value, list| answer.entry(list, "attribute", "records").clone();
    for row in [trace["changes"][1].clone(), records(&blame, "attributes"), records(&diff, "changes")] {
        let links =
            row.list("came_from").iter().map(|link| (link.text("state"), link.text("version_id"), link.text("actor")));
        assert_eq!(links.collect::<Vec<_>>(), expected, "{row:#}");
    }
    sandbox.run("trace aws_route53_record.db records").says("records probably came from output.database of app");
    let parameter = sandbox.json("blame aws_ssm_parameter.db");
    assert_eq!(parameter.entry("attributes", "attribute", "insecure_value")["came_from"][0]["version_id"], network);
    assert_eq!(parameter.entry("attributes", "attribute", "tier")["came_from"], json!([]));
}

#[test]
fn the_version_that_changed_an_output_lists_who_reads_it() {
    let (mut bucket, [network, app, _]) = chain();
    let mut later = state("network");
    later.serial = 2;
    let unread =
        bucket.apply(NETWORK, "ana@laptop", later.output("host", "db-3.internal", false).output("region", "eu", false));
    let sandbox = Sandbox::with(&bucket);
    let diff = sandbox.json(&format!("diff {network}"));
    let [reader] = diff.list("readers") else { panic!("{diff:#}") };
    assert_eq!([&reader["reader_state"], &reader["read_in_version_id"]], [APP, &*app]);
    assert_eq!(reader["used_by"], json!(["aws_ssm_parameter.db", "output.database"]));
    sandbox
        .run(&format!("diff {unread}"))
        .says("app/terraform.tfstate reads output.host. None of its versions has this value.");
    sandbox.run("log --state network").says("outputs only").says("Its outputs are read by app/terraform.tfstate.");
}

#[test]
fn an_output_of_a_state_that_is_not_ingested_says_so() {
    let sandbox = Sandbox::new();
    chain().0.export(&sandbox.path("bucket"));
    sandbox.ok("ingest bucket --include 'dns/*'");
    sandbox.run("trace aws_route53_record.db records").says("Ingest s3://states/app/terraform.tfstate to follow it.");
}

#[test]
fn a_namesake_in_another_environment_was_not_moved_there() {
    let namespace = "kubernetes_namespace.monitoring";
    for (owner, shares_addresses, handovers) in [("ops", false, 1), ("web", false, 0), ("ops", true, 0)] {
        let (mut bucket, mut dev, mut prod) = (Bucket::new(), state("dev"), state("prod"));
        for (state, id) in [(&mut dev, "vpc-1"), (&mut prod, "vpc-2")].into_iter().filter(|_| shares_addresses) {
            state.put("aws_vpc.main", json!({"id": id})).put("aws_subnet.main", json!({"id": format!("sub-{id}")}));
        }
        bucket.apply(APP, "runner@ci", &mut prod);
        bucket.apply(NETWORK, "runner@ci", dev.put(namespace, json!({"id": "monitoring", "owner": "ops"})));
        state_rm(&mut bucket, NETWORK, &mut dev, namespace);
        bucket.apply(APP, "runner@ci", prod.put(namespace, json!({"id": "monitoring", "owner": owner})));
        let sandbox = Sandbox::with(&bucket);
        assert_eq!(sandbox.json(&format!("trace {namespace} --state app")).list("handovers").len(), handovers);
        assert_eq!(sandbox.json("diagnose --all").list("findings").len(), 1 - handovers);
    }
}
