//! `notify` and `status --metrics`, against receivers on the loopback interface.

use std::sync::{Arc, Mutex, MutexGuard};

use chrono::{TimeDelta, Utc};

use crate::support::http::{Request, Response, Server};
use crate::support::sandbox::Output;
use crate::support::story::Story;
use crate::support::tools::installed;
use crate::support::*;

const SECRET: &str = "whsec_cGxhbnRlZC1zaWduaW5nLXNlY3JldA==";
const TOKEN: &str = "planted-token-in-the-url";
const CONFIG: &str = "[[notify]]\nkind = 'webhook'\nurl_env = 'HOOK'\nsecret_env = 'HOOK_SECRET'\n\
    [[notify]]\nkind = 'slack'\nurl_env = 'SLACK'\n[[notify]]\nkind = 'teams'\nurl_env = 'TEAMS'\n";

#[derive(Clone, Copy, Default, PartialEq)]
enum Mood {
    #[default]
    Up,
    Down,
    /// It takes the message, and never finishes its answer.
    Hanging,
}

#[derive(Default)]
struct Inbox {
    mood: Mood,
    accepted: Vec<Request>,
    unanswered: Vec<Request>,
}

/// A job with a state of log groups, and one server that stands for all three receivers.
struct Job {
    story: Story,
    sandbox: Sandbox,
    inbox: Arc<Mutex<Inbox>>,
    _server: Server,
}

impl Job {
    fn with_groups(number: usize) -> Self {
        let addresses: Vec<String> = (0..number).map(|index| format!("aws_cloudwatch_log_group.g{index}")).collect();
        let group =
            |index| json!({"id": format!("/app/{index}"), "name": format!("/app/{index}"), "retention_in_days": 7});
        let groups =
            Vec::from_iter(addresses.iter().enumerate().map(|(index, address)| (address.as_str(), group(index))));
        let story = Story::since(Utc::now() - TimeDelta::days(30), false, &groups);
        let inbox = Arc::new(Mutex::new(Inbox::default()));
        let shared = inbox.clone();
        let server = Server::start(move |request| receive(&shared, request));
        let mut sandbox = Sandbox::new();
        for name in ["HOOK", "SLACK", "TEAMS"] {
            sandbox.set(name, &format!("{}/{name}/{TOKEN}", server.url()));
        }
        sandbox.set("HOOK_SECRET", SECRET).write("tfhist.toml", CONFIG);
        Self { story, sandbox, inbox, _server: server }
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap()
    }

    fn set_days(&mut self, person: &str, group: usize, days: u32) {
        let parameters = json!({"logGroupName": format!("/app/{group}"), "retentionInDays": days});
        self.story.bucket.wait(3600);
        self.story.console_as(person, "logs", "PutRetentionPolicy", parameters);
    }

    fn night(&self, flags: &str) -> Output {
        self.story.load_into(&self.sandbox, "story");
        self.sandbox.run(&format!("notify --quiet --timeout 1 {flags}"))
    }

    /// Each message that the webhook has accepted since this was last called. Each chat must have got as many.
    #[track_caller]
    fn take_messages(&self) -> Vec<Vec<String>> {
        let accepted = std::mem::take(&mut self.inbox().accepted);
        let to = |name: &'static str| accepted.iter().filter(move |request| request.path.starts_with(name));
        assert_eq!([to("SLACK").count(), to("TEAMS").count()], [to("HOOK").count(); 2]);
        let describe = |event: &Value| format!("{} {}", event.text("type"), event["finding"].text("caused_by"));
        to("HOOK").map(|request| body_of(request).list("events").iter().map(describe).collect()).collect()
    }
}

fn receive(inbox: &Mutex<Inbox>, request: &Request) -> Response {
    let mood = inbox.lock().unwrap().mood;
    match mood {
        Mood::Up => inbox.lock().unwrap().accepted.push(request.clone()),
        Mood::Down => return Response::new(404, TOKEN),
        Mood::Hanging => {
            inbox.lock().unwrap().unanswered.push(request.clone());
            wait_until("the sender is killed", || inbox.lock().unwrap().mood != Mood::Hanging);
        }
    }
    Response::new(200, "ok")
}

fn body_of(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

#[test]
fn in_a_week_each_event_arrives_and_none_is_repeated_once_accepted() {
    let mut job = Job::with_groups(4);
    // The first night reports what is open, and not what is long over.
    job.set_days("amir", 0, 30);
    job.set_days("amir", 0, 7);
    job.set_days("bea", 1, 30);
    assert!(job.night("--dry-run").success().stdout.contains("bea"));
    assert!(job.take_messages().is_empty());
    assert_eq!(job.night("").success().stdout, "");
    assert_eq!(job.take_messages(), [["opened bea"]]);

    job.night("").success();
    assert!(job.take_messages().is_empty());

    job.set_days("chen", 2, 30);
    job.inbox().mood = Mood::Down;
    let failed = job.night("").exits(3).says("the next `tfhist notify` sends it");
    assert!(!failed.to_string().contains(TOKEN), "{failed}");

    job.set_days("bea", 1, 7);
    job.inbox().mood = Mood::Up;
    job.night("").success();
    assert_eq!(job.take_messages(), [["opened chen", "resolved bea"]]);

    job.set_days("dana", 3, 30);
    job.story.load_into(&job.sandbox, "story");
    job.inbox().mood = Mood::Hanging;
    let mut sender = job.sandbox.spawn("notify");
    wait_until("the message is on its way", || !job.inbox().unanswered.is_empty());
    sender.kill().unwrap();
    sender.wait().unwrap();

    job.inbox().mood = Mood::Up;
    job.night("").success();
    let id = |request: &Request| request.header("webhook-id").unwrap().to_owned();
    let first_try = id(&job.inbox().unanswered[0]);
    assert_eq!(id(&job.inbox().accepted[0]), first_try, "a receiver can drop the repeat");
    assert_eq!(job.take_messages(), [["opened dana"]]);

    job.sandbox.write("tfhist.toml", format!("{CONFIG}[[severity]]\naddress = '*.g3'\nseverity = 'high'\n"));
    job.night("").success();
    job.night("").success();
    assert_eq!(job.take_messages(), [["raised dana"]]);
    job.sandbox.assert_database_hides(&[TOKEN, SECRET]);
}

#[test]
fn a_finding_that_has_only_lost_its_evidence_is_not_told_as_resolved() {
    let mut job = Job::with_groups(1);
    job.set_days("amir", 0, 30);
    job.night("").success();
    assert_eq!(job.take_messages(), [["opened amir"]]);
    job.sandbox.ok("evidence remove story/evidence/trail.json");
    job.sandbox.ok("notify");
    assert!(job.take_messages().is_empty());
}

#[test]
fn a_receiver_that_is_not_set_up_is_an_error_and_stops_no_other() {
    let mut job = Job::with_groups(1);
    job.set_days("amir", 0, 30);
    job.sandbox.unset("HOOK").set("SLACK", &format!("http://chat.example/{TOKEN}"));
    let failed = job.night("").exits(2).says("HOOK is not set").says("not https");
    assert!(!failed.to_string().contains(TOKEN), "{failed}");
    assert_eq!(job.inbox().accepted.len(), 1);
}

/// Sixty findings, whose authors' names would mention a channel and make links.
fn flood() -> Job {
    let mut job = Job::with_groups(60);
    for group in 0..60 {
        job.set_days(&format!("<!channel>[a](b)<at>all<\\at>www.evil.example&\"{group}"), group, 30);
    }
    job.night("").success();
    job
}

#[test]
fn many_findings_are_one_message_in_which_no_name_is_markup() {
    let job = flood();
    for request in job.inbox().accepted.iter().filter(|request| !request.path.starts_with("HOOK")) {
        let body = String::from_utf8_lossy(&request.body);
        assert!(body.contains("more findings") && body.len() < 28_000, "{body}");
        for markup in ["<!channel", "<at>", "www.evil.example", "mrkdwn", "\"TextBlock\""] {
            assert!(!body.contains(markup), "{markup} in {body}");
        }
    }
    assert_eq!(Vec::from_iter(job.take_messages().iter().map(Vec::len)), [60]);
}

#[test]
#[ignore = "needs promtool, and Python with slack-sdk, standardwebhooks and the schema of Adaptive Cards"]
fn the_bodies_and_the_metrics_pass_the_checks_of_their_makers() {
    let job = flood();
    let sandbox = &job.sandbox;
    for request in &job.inbox().accepted {
        let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"]
            .map(|name| (name.to_owned(), json!(request.header(name))));
        let message = json!({"headers": Value::from_iter(headers), "body": String::from_utf8_lossy(&request.body)});
        sandbox.write(&format!("{}.json", request.path.split('/').next().unwrap()), message.to_string());
    }
    let mut checker = sandbox.program(installed("python/bin/python"));
    checker
        .arg(fixture("../scripts/check_messages.py"))
        .arg(installed("adaptive-cards/adaptive_cards/schemas/schema-1.4.json"));
    checker.args(["SLACK.json", "TEAMS.json", "HOOK.json", SECRET]);
    Output::of("check_messages.py", checker.spawn().unwrap()).success();

    sandbox.ok("status --metrics tfhist.prom");
    let mut promtool = sandbox.program("/usr/bin/promtool");
    promtool.args(["check", "metrics"]).stdin(std::fs::File::open(sandbox.path("tfhist.prom")).unwrap());
    Output::of("promtool", promtool.spawn().unwrap()).success();
}

#[test]
fn the_metrics_count_open_findings_and_give_the_age_of_a_lock() {
    let mut job = Job::with_groups(1);
    job.set_days("amir", 0, 30);
    job.story.bucket.now = Utc::now() - TimeDelta::seconds(100);
    job.story.bucket.lock(KEY, "runner@ci", "OperationTypeApply");
    job.story.sandbox().ok("status --metrics tfhist.prom");
    let metrics = String::from_utf8(job.story.sandbox().read("tfhist.prom")).unwrap();
    for sample in [
        format!("tfhist_open_findings{{state=\"{KEY}\",severity=\"medium\"}} 1\n"),
        format!("tfhist_open_findings{{state=\"{KEY}\",severity=\"high\"}} 0\n"),
        format!("tfhist_last_ingest_age_seconds{{state=\"{KEY}\"}} "),
        format!("tfhist_lock_age_seconds{{state=\"{KEY}\"}} "),
    ] {
        assert!(metrics.contains(&sample), "{metrics}");
    }
}

#[test]
fn a_quiet_job_prints_only_what_fails_it() {
    let mut job = Job::with_groups(2);
    job.set_days("amir", 0, 30);
    job.set_days("bea", 1, 30);
    let sandbox = job.story.sandbox();
    assert_eq!(sandbox.ok("diagnose --quiet --fail-on high"), "");
    sandbox.write("tfhist.toml", "[[severity]]\naddress = '*.g1'\nseverity = 'high'\n");
    let failed = sandbox.run("diagnose --quiet --fail-on high").exits(1).says("bea");
    assert!(!failed.stdout.contains("amir"), "{failed}");
    let first_seen = sandbox.rows("SELECT first_seen FROM v1_findings");
    assert_eq!(first_seen.len(), 2);
    assert_eq!(job.story.sandbox().rows("SELECT first_seen FROM v1_findings"), first_seen);
}
