//! `investigate` and `evidence fetch cloudtrail`, against a stand-in for LookupEvents.

use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use crate::support::bucket::timestamp;
use crate::support::cloudtrail::{CloudTrail, Lookup};
use crate::support::sandbox::Output;
use crate::support::story::Story;
use crate::support::*;

const ACCOUNT: &str = "123456789012";
const QUEUE: &str = "aws_sqs_queue.jobs";
const URL: &str = "https://sqs.us-east-1.amazonaws.com/123456789012/jobs";

/// Some days ago dana changed a queue in the console, and a plan saw it. The state also has a topic in another region.
fn story(days_ago: i64) -> Story {
    let queue = json!({"id": URL, "arn": format!("arn:aws:sqs:us-east-1:{ACCOUNT}:jobs"), "delay_seconds": 0});
    let topic = json!({"id": "alerts", "arn": format!("arn:aws:sns:eu-west-1:{ACCOUNT}:alerts")});
    let mut story =
        Story::since(Utc::now() - TimeDelta::days(days_ago), true, &[(QUEUE, queue), ("aws_sns_topic.alerts", topic)]);
    story.console("sqs", "SetQueueAttributes", json!({"queueUrl": URL, "attributes": {"DelaySeconds": "30"}}));
    story.plan(&[(QUEUE, json!({"delay_seconds": 30}), json!({"delay_seconds": 0}))]);
    story
}

/// The story's bucket and plans, with its records only on the server.
fn laid_out(mut story: Story) -> (Sandbox, CloudTrail) {
    let (mut sandbox, server) = (Sandbox::new(), CloudTrail::serve(ACCOUNT, std::mem::take(&mut story.records)));
    story.load_into(&sandbox, "story");
    server.connect(&mut sandbox);
    (sandbox, server)
}

/// Writes to other resources, one each `seconds` from `first` on.
fn noise(first: DateTime<Utc>, seconds: i64, number: i64) -> Vec<Value> {
    let record = |index| {
        json!({
            "eventID": format!("noise-{index}"), "eventTime": timestamp(first + TimeDelta::seconds(index * seconds)), "eventName": "CreateLogStream",
            "eventSource": "logs.amazonaws.com", "awsRegion": "us-east-1", "recipientAccountId": ACCOUNT, "userIdentity": {"arn": "app"},
        })
    };
    (0..number).map(record).collect()
}

fn gaps(diagnosis: &Value) -> Vec<String> {
    let gaps = diagnosis["coverage"].list("cloudtrail_gaps").iter();
    let mut gaps: Vec<String> = gaps.map(|gap| format!("{} {}", gap.text("region"), gap.text("reason"))).collect();
    gaps.dedup();
    gaps
}

fn are_all_recent(lookups: &[Lookup]) -> bool {
    !lookups.is_empty() && lookups.iter().all(|lookup| lookup.start > Utc::now().timestamp() - 20 * 60)
}

#[test]
fn the_open_question_is_asked_first_each_region_is_covered_and_nothing_is_fetched_twice() {
    let (sandbox, server) = laid_out(story(3));
    server.account().throttled = vec![1];
    let found = sandbox.json("investigate story/bucket");
    assert_eq!((found.column("findings", "caused_by"), gaps(&found)), (vec![json!("dana")], vec![]));
    let lookups = server.take_lookups();
    assert!(
        lookups[0].end - lookups[0].start < 3600 && lookups.iter().any(|lookup| lookup.region == "eu-west-1"),
        "{lookups:?}"
    );
    assert!(lookups.windows(3).all(|three| three[2].at - three[0].at >= Duration::from_secs(1)), "{lookups:?}");

    server.account().throttled.clear();
    assert_eq!(sandbox.json("investigate")["findings"], found["findings"]);
    assert!(are_all_recent(&server.take_lookups()));
    sandbox.ok("verify");
    sandbox.ok("evidence remove 'cloudtrail:*'");
    assert_eq!(sandbox.json("evidence fetch cloudtrail")["added"], 1);
}

#[test]
fn an_event_that_arrives_late_is_found_and_stored_once() {
    let (sandbox, server) = laid_out(story(1));
    let recent = noise(Utc::now() - TimeDelta::minutes(5), 1, 2);
    for record in recent {
        server.account().records.push(record);
        sandbox.ok("evidence fetch cloudtrail --since 1h --region us-east-1");
    }
    assert_eq!(sandbox.json("diagnose")["coverage"]["cloudtrail_events"], 2);
}

#[test]
fn an_answer_that_is_not_cloudtrails_covers_nothing() {
    let (sandbox, server) = laid_out(story(3));
    for page in ["", r#"{"status": "ok"}"#, "<html>Blocked</html>"] {
        server.account().wrong_page = Some(page);
        sandbox.run("evidence fetch cloudtrail --budget 2 --timeout 5").exits(3).says("answer");
    }
    server.account().wrong_page = None;
    assert_eq!(sandbox.json("evidence fetch cloudtrail")["added"], 1);
}

#[test]
fn a_clock_that_is_ahead_of_cloudtrails_hides_no_later_event() {
    let (sandbox, server) = laid_out(story(1));
    let fetch = "evidence fetch cloudtrail --since 5h --region us-east-1";
    server.account().lag = TimeDelta::hours(2);
    sandbox.ok(fetch);
    server.account().records.extend(noise(Utc::now() - TimeDelta::minutes(119), 1, 1));
    assert_eq!(sandbox.json(fetch)["added"], 1);
}

#[test]
fn the_callers_region_gives_the_partition_of_a_stack_with_no_arn() {
    let policy = json!({"id": "app:read", "role": "app", "name": "read", "policy": "{}"});
    let story = Story::since(Utc::now() - TimeDelta::days(3), true, &[("aws_iam_role_policy.read", policy)]);
    let (mut sandbox, server) = (Sandbox::with(&story.bucket), CloudTrail::serve(ACCOUNT, Vec::new()));
    server.connect(&mut sandbox);
    sandbox.set("AWS_REGION", "us-gov-east-1").ok("evidence fetch cloudtrail");
    assert_eq!(server.take_lookups()[0].region, "us-gov-west-1");
    assert!(gaps(&sandbox.json("diagnose")).is_empty());
}

#[test]
fn in_a_busy_account_the_budget_is_a_gap_the_name_finds_the_call_and_the_next_run_goes_on() {
    let story = story(3);
    let call: DateTime<Utc> = story.records[0].text("eventTime").parse().unwrap();
    let (sandbox, server) = laid_out(story);
    server.account().records.extend(noise(call + TimeDelta::seconds(1), 1, 300));
    let found = sandbox.json("investigate story/bucket --budget 5");
    assert_eq!(found.column("findings", "caused_by"), ["dana"]);
    assert_eq!(gaps(&found), ["eu-west-1 budget", "us-east-1 budget"]);
    let lookups = server.take_lookups();
    assert!(lookups.len() == 5 && lookups.iter().any(|lookup| lookup.attribute == "ResourceName"), "{lookups:?}");

    sandbox.run("evidence fetch cloudtrail --budget 1").exits(3).says("budget of 1 request");
    let found = sandbox.json("investigate story/bucket");
    assert_eq!((gaps(&found), &found["coverage"]["cloudtrail_events"]), (vec![], &json!(301)));
}

#[test]
fn a_look_up_by_name_goes_on_past_the_reads_of_a_refresh_and_from_run_to_run() {
    let story = story(3);
    let call: DateTime<Utc> = story.records[0].text("eventTime").parse().unwrap();
    let (sandbox, server) = laid_out(story);
    let mut reads = noise(call + TimeDelta::seconds(1), 1, 30);
    for (number, read) in reads.iter_mut().enumerate() {
        (read["eventID"], read["eventName"]) = (json!(format!("read-{number}")), json!("GetQueueAttributes"));
        (read["readOnly"], read["requestParameters"]) = (json!(true), json!({"queueUrl": URL}));
    }
    server.account().records.extend([reads, noise(call + TimeDelta::seconds(1), 1, 300)].concat());
    server.account().page_size = 10;
    let callers = || sandbox.json("investigate story/bucket --budget 6").column("findings", "caused_by");
    assert_eq!(callers(), [Value::Null]);
    assert_eq!(callers(), ["dana"]);
}

#[test]
fn a_stack_of_global_types_with_no_arn_asks_the_global_region() {
    let policy = json!({"id": "app:read", "role": "app", "name": "read", "policy": "{}"});
    let mut story = Story::since(Utc::now() - TimeDelta::days(3), true, &[("aws_iam_role_policy.read", policy)]);
    story.console("iam", "DeleteRolePolicy", json!({"roleName": "app", "policyName": "read"}));
    let (mut sandbox, server) = laid_out(story);
    sandbox.set("AWS_REGION", "eu-west-1").ok("evidence fetch cloudtrail --region eu-west-1");
    assert_eq!(gaps(&sandbox.json("diagnose")), ["us-east-1 not-fetched"]);
    server.take_lookups();

    let found = sandbox.json("investigate story/bucket");
    assert_eq!((found.column("findings", "caused_by"), gaps(&found)), (vec![json!("dana")], vec![]));
    assert!(server.take_lookups().iter().all(|lookup| lookup.region == "us-east-1"));
}

#[test]
fn terraforms_own_calls_are_fetched_too() {
    let mut story = story(3);
    let request = json!({"queueUrl": URL, "attributes": {"DelaySeconds": "5"}});
    story.call_in_next_run("sqs", "SetQueueAttributes", request, None);
    story.unlogged(|state| _ = state.set(QUEUE, "delay_seconds", 5));
    let (sandbox, _server) = laid_out(story);
    assert_eq!(sandbox.json("evidence fetch cloudtrail")["added"], 2);
    assert_eq!(sandbox.json("investigate story/bucket --db new.db")["coverage"]["cloudtrail_events"], 2);
}

#[test]
fn what_stops_a_look_up_is_a_gap_with_its_remedy_and_the_diagnosis_goes_on() {
    let (mut sandbox, server) = laid_out(story(3));
    server.account().id = Some("999999999999".into());
    let found = sandbox.json("investigate story/bucket");
    assert_eq!(gaps(&found), ["eu-west-1 other-account", "us-east-1 other-account"]);
    assert!(found.column("findings", "caused_by") == [Value::Null] && server.take_lookups().is_empty());
    sandbox.run("evidence fetch cloudtrail").exits(2).says("The credentials are for account 999999999999");

    server.account().id = Some(ACCOUNT.into());
    server.account().denied_regions = vec!["eu-west-1".into()];
    assert_eq!(gaps(&sandbox.json("investigate story/bucket")), ["eu-west-1 denied"]);
    sandbox.set("COLUMNS", "900").run("diagnose --all").success().says("Allow cloudtrail:LookupEvents");
    server.account().denial = "not authorized with an explicit deny in a service control policy".into();
    sandbox.run("investigate story/bucket").success().says("a service control policy explicitly denies");

    drop(server);
    assert_eq!(gaps(&sandbox.json("investigate story/bucket"))[0], "eu-west-1 failed");
}

#[test]
fn more_than_90_days_back_is_a_gap() {
    let (sandbox, server) = laid_out(story(100));
    assert_eq!(gaps(&sandbox.json("investigate story/bucket")), ["eu-west-1 too-old", "us-east-1 too-old"]);
    assert!(server.take_lookups().iter().all(|lookup| lookup.start > Utc::now().timestamp() - 91 * 86_400));
}

#[test]
fn without_sts_the_events_say_whose_they_are_and_silence_covers_nothing() {
    let (sandbox, server) = laid_out(story(3));
    let records = std::mem::take(&mut server.account().records);
    server.account().id = None;
    assert_eq!(
        gaps(&sandbox.json("investigate story/bucket")),
        ["eu-west-1 unknown-account", "us-east-1 unknown-account"]
    );
    server.account().records = records;
    assert!(gaps(&sandbox.json("investigate story/bucket")).is_empty());
    server.take_lookups();
    sandbox.ok("investigate story/bucket");
    assert!(are_all_recent(&server.take_lookups()));
}

#[test]
fn the_first_argument_is_a_source_or_an_address() {
    let (sandbox, _server) = laid_out(story(3));
    for arguments in
        [format!("{QUEUE} delay_seconds"), format!("story/bucket {QUEUE} delay_seconds"), "story/bucket".into()]
    {
        sandbox.run(&format!("investigate {arguments} --no-cloudtrail --fail-on low")).exits(1);
    }
    sandbox.run("investigate aws_sns_topic.alerts --no-cloudtrail --fail-on low").success();
    Sandbox::new().run("investigate").exits(2).says("no Terraform configuration");
}

#[test]
fn a_bare_ingest_reads_the_configs_evidence() {
    let (sandbox, _server) = laid_out(story(3));
    let config = "db = 'new.db'\n[[source]]\nurl = 'story/bucket'\n[[evidence]]\nurl = 'story/evidence'\n[[evidence]]\nurl = 'cloudtrail:'\n";
    sandbox.write("tfhist.toml", config);
    assert_eq!(sandbox.json("ingest").column("evidence", "added"), [1, 1]);
    assert_eq!(sandbox.json("diagnose").column("findings", "confidence"), ["confirmed"]);
    let again = sandbox.run("ingest --quiet").success();
    assert_eq!(again.stdout + &again.stderr, "");
    sandbox.write("tfhist.toml", config.replace("story/evidence", "gone"));
    sandbox.run("ingest").exits(3).says("gone");
}

/// Moves every date in the history by whole days, so that it ends within the 90 days that a look-up reaches.
fn brought_near(history: &Path) -> (Bucket, Vec<Value>) {
    let mut bucket = Bucket::from_export(&history.join("bucket"));
    let shift =
        TimeDelta::days((Utc::now() - bucket.objects.iter().map(|object| object.time).max().unwrap()).num_days() - 1);
    bucket.objects.iter_mut().for_each(|object| object.time += shift);
    let trail: Value = serde_json::from_slice(&std::fs::read(history.join("cloudtrail.json")).unwrap()).unwrap();
    let mut records = trail.list("Records").to_vec();
    // The event history has no data events.
    records.retain(|record| record["eventCategory"] != "Data");
    for record in &mut records {
        record["eventTime"] = timestamp(record.text("eventTime").parse::<DateTime<Utc>>().unwrap() + shift).into();
    }
    (bucket, records)
}

/// A look-up covers the time after the last record too, so only it can say that a stuck run has made no call.
fn comparable(diagnosis: &Value) -> Vec<Value> {
    let mut findings = diagnosis.list("findings").to_vec();
    for finding in &mut findings {
        finding["first_seen"].take();
        if finding["kind"] == "stale-lock" {
            finding["summary"].take();
        }
    }
    findings
}

#[test]
#[ignore = "needs ../shared/random-histories"]
fn a_random_history_has_the_same_findings_from_look_ups_as_from_a_file() {
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/random-histories/histories.tar.xz");
    for name in ["./1", "./2", "./3"] {
        let mut sandbox = Sandbox::new();
        let mut tar = sandbox.program("tar");
        Output::of("tar", tar.env("PATH", "/usr/bin:/bin").arg("-xf").arg(&archive).arg(name).spawn().unwrap())
            .success();
        let (bucket, records) = brought_near(&sandbox.path(name));
        bucket.export(&sandbox.path("near"));
        sandbox.write("trail.json", json!({"Records": records}).to_string());
        sandbox.ok("ingest near --db file.db");
        sandbox.ok("evidence add trail.json --db file.db");
        let expected = sandbox.ok("diagnose --all --db file.db --format json").replace("--db file.db ", "");
        let expected: Value = serde_json::from_str(&expected).unwrap();
        assert!(expected.list("findings").len() > 3);

        let server = CloudTrail::serve(records[0].text("recipientAccountId"), records.clone());
        server.account().page_size = 20;
        server.account().throttled = vec![2, 5];
        server.connect(&mut sandbox);
        assert_eq!(comparable(&sandbox.json("investigate near --all")), comparable(&expected), "{name}");
        assert!(server.take_lookups().len() > 5);
        assert_eq!(comparable(&sandbox.json("investigate near --all")), comparable(&expected), "{name}");
        assert!(are_all_recent(&server.take_lookups()));
    }
}
