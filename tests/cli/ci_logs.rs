//! Logs from CI systems, and the commit and people that come with them.

use chrono::{TimeDelta, Utc};

use crate::support::ci::{Ci, Job, TOKEN, commit_of};
use crate::support::gitea::{Gitea, USER};
use crate::support::http::Response;
use crate::support::queue_logs::{QUEUE, failure, success};
use crate::support::sandbox::Output;
use crate::support::story::Story;
use crate::support::tools::{Minio, installed};
use crate::support::*;

/// Ten days ago, with no locks: dana's apply worked, and sam's failed. Before them is a job whose log has expired, and
/// after them one with no Terraform in it.
fn history() -> (Sandbox, Vec<Job>) {
    let mut story =
        Story::since(Utc::now() - TimeDelta::days(10), false, &[(QUEUE, json!({"id": "jobs", "delay": 0}))]);
    let mut jobs = vec![Job { log: None, ..Job::new(story.bucket.now - TimeDelta::minutes(1), "ana", "") }];
    for (actor, log, delay) in [("dana", success(0, 5), 5), ("sam", failure(5, 9), 9)] {
        jobs.push(Job::new(story.bucket.now, actor, &log));
        story.unlogged(|state| _ = state.set(QUEUE, "delay", delay));
    }
    jobs.push(Job::new(story.bucket.now, "ana", "2026-03-02T14:00:00.0000000Z npm test\n"));
    (Sandbox::with(&story.bucket), jobs)
}

fn connected(jobs: impl FnOnce(Vec<Job>) -> Vec<Job>) -> (Sandbox, Ci) {
    let (mut sandbox, usual) = history();
    let ci = Ci::serve(jobs(usual));
    ci.connect(&mut sandbox);
    (sandbox, ci)
}

fn clone_from(sandbox: &Sandbox, remote: &str) {
    for arguments in [&["init", "--quiet"][..], &["remote", "add", "origin", remote]] {
        Output::of("git", sandbox.program("git").env("PATH", "/usr/bin:/bin").args(arguments).spawn().unwrap())
            .success();
    }
}

#[test]
fn a_jobs_people_and_commit_name_the_writer_everywhere() {
    for (service, approvers) in [("github", ["kim", "lee"]), ("gitlab", ["kim", "kim"])] {
        let (sandbox, _ci) = connected(|jobs| jobs);
        let fetched = sandbox.run(&format!("evidence fetch {service} acme/infra")).success();
        fetched.says("Added 2 logs").says("no Terraform output: 1").says("expired");
        let log = sandbox.json("log");
        assert_eq!(log.column("versions", "actor"), [json!("sam"), json!("dana"), Value::Null]);
        assert_eq!(log.column("versions", "actor_basis"), ["ci", "ci", "none"]);
        assert_eq!(log.column("runs", "approved_by")[..2], approvers);
        let finding = &sandbox.json("diagnose")["findings"][0];
        assert_eq!((&finding["caused_by"], &finding["commit"]), (&json!("sam"), &json!(commit_of(3))));
        assert!(finding.text("pipeline").starts_with("https://git.example/acme/infra/"));
        for command in ["log", &format!("blame {QUEUE}"), "diagnose"] {
            sandbox.run(command).success().says("00000003").says("kim");
        }
        for file in ["report.html", "report.md"] {
            sandbox.ok(&format!("report -o {file}"));
            assert!(
                String::from_utf8(sandbox.read(file))
                    .unwrap()
                    .contains("commit 00000003, started by sam, approved by kim")
            );
        }
        let query = "sql 'SELECT commit_sha FROM v1_provenance WHERE approved_by IS NOT NULL ORDER BY position'";
        assert_eq!(sandbox.json(query).column("rows", "commit_sha"), [commit_of(2), commit_of(3)]);
        sandbox.ok("verify");
        sandbox.ok(&format!("evidence remove '{service}:*'"));
        assert_eq!(sandbox.json("log").column("versions", "actor"), [const { Value::Null }; 3]);
    }
}

#[test]
fn the_token_goes_only_to_its_own_origin_and_is_not_stored() {
    let (sandbox, ci) = connected(|jobs| jobs);
    sandbox.ok("evidence fetch github acme/infra");
    let service = ci.service();
    assert!(
        service.storage_requests.len() == 3
            && service.storage_requests.iter().all(|request| request.header("authorization").is_none())
    );
    let stored = String::from_utf8_lossy(&sandbox.read("tfhist.db")).into_owned();
    assert!(!stored.contains(TOKEN) && !stored.contains("planted-signature"));
    sandbox.write("tfhist.toml", "[[evidence]]\nurl = 'github:acme/infra'\nendpoint = 'http://127.0.0.1:1'\n");
    sandbox.run("ingest").exits(2).says("cannot say where a token goes");
}

#[test]
fn a_second_fetch_asks_only_for_what_is_new_and_waits_for_a_running_job() {
    let running = Job { is_running: true, ..Job::new(Utc::now() - TimeDelta::hours(2), "dana", &success(9, 1)) };
    let (sandbox, ci) = connected(|jobs| [jobs, vec![running]].concat());
    sandbox.ok("evidence fetch github acme/infra");
    ci.take_paths();
    ci.service().jobs[4].is_running = false;
    assert_eq!(sandbox.json("evidence fetch github acme/infra")["added"], 1);
    let paths = ci.take_paths();
    assert_eq!(paths.iter().filter(|path| path.ends_with("/logs") || path.ends_with("/jobs")).count(), 2, "{paths:?}");
    sandbox.ok("evidence fetch github acme/infra");
    assert_eq!(ci.take_paths(), ["repos/acme/infra/actions/runs"]);
}

#[test]
fn a_list_of_over_a_thousand_runs_is_split_and_a_long_one_is_paged() {
    for service in ["github", "gitlab"] {
        let (sandbox, ci) = connected(|mut jobs| {
            // Runs that were created soon after, and none of which ran at a wanted time.
            let start = jobs[0].started - TimeDelta::days(2);
            jobs.splice(..0, (0..1200).map(|minute| Job::new(start + TimeDelta::minutes(minute), "bot", "")));
            jobs
        });
        assert_eq!(sandbox.json(&format!("evidence fetch {service} acme/infra"))["added"], 2);
        let paths = ci.take_paths();
        assert!(
            paths.iter().filter(|path| path.ends_with("/runs") || path.ends_with("infra/jobs")).count() > 12,
            "{paths:?}"
        );
        assert_eq!(paths.iter().filter(|path| path.ends_with("/logs") || path.ends_with("/trace")).count(), 4);
    }
}

#[test]
fn gitlabs_newer_jobs_are_skipped_over_in_few_requests() {
    let (sandbox, ci) = connected(|mut jobs| {
        let start = jobs[3].started + TimeDelta::hours(1);
        jobs.extend((0..6000).map(|minute| Job::new(start + TimeDelta::minutes(minute), "bot", "")));
        jobs
    });
    assert_eq!(sandbox.json("evidence fetch gitlab acme/infra")["added"], 2);
    assert!(ci.take_paths().iter().filter(|path| path.ends_with("infra/jobs")).count() < 20);
}

#[test]
fn gitlabs_limit_on_pages_hides_no_job() {
    // The wanted jobs are on page 11, which doubling steps overshoot.
    for last_page in [12, 5] {
        let (sandbox, ci) = connected(|mut jobs| {
            jobs[2].event = "parent_pipeline".into();
            let start = jobs[3].started + TimeDelta::hours(1);
            jobs.extend((0..1000).map(|minute| Job::new(start + TimeDelta::minutes(minute), "bot", "")));
            jobs
        });
        ci.service().last_page = Some(last_page);
        let fetched = sandbox.json("evidence fetch gitlab acme/infra");
        assert_eq!((&fetched["added"], &fetched["complete"]), (&json!(2), &json!(true)));
        assert_eq!(ci.take_paths().iter().any(|path| path.ends_with("/pipelines")), last_page == 5);
    }
}

#[test]
fn a_403_is_a_rate_limit_if_its_message_says_so() {
    let (sandbox, ci) = connected(|jobs| jobs);
    // With no request left, there is nothing to wait a minute for.
    let fetch = |message: &str| {
        ci.service().faults = vec![Response::new(403, json!({"message": message}).to_string())];
        sandbox.run("evidence fetch github acme/infra --budget 1")
    };
    fetch("You have exceeded a secondary rate limit.").exits(3).says("run it again");
    fetch("Resource not accessible by integration").exits(2).says("the token may not read");
}

#[test]
fn one_log_that_cannot_be_read_does_not_stop_the_others_and_is_asked_for_again() {
    let (sandbox, ci) = connected(|jobs| jobs);
    ci.service().jobs[2].is_broken = true;
    sandbox
        .run("evidence fetch github acme/infra")
        .exits(3)
        .says("left out github:acme/infra/jobs/3")
        .says("Added 1 log");
    ci.service().jobs[2].is_broken = false;
    sandbox.run("evidence fetch github acme/infra").success().says("Added 1 log");
}

#[test]
fn no_bad_answer_for_a_log_is_the_last_word() {
    for service in ["github", "gitlab"] {
        for (fault, status) in
            [((200, "<html>Blocked</html>"), 2), ((200, "Blocked"), 0), ((200, ""), 0), ((404, ""), 0)]
        {
            let (sandbox, ci) = connected(|jobs| jobs);
            let fetch = format!("evidence fetch {service} acme/infra");
            ci.service().log_fault = Some(fault);
            for _ in 0..2 {
                sandbox.run(&fetch).exits(status);
            }
            ci.service().log_fault = None;
            assert_eq!(sandbox.json(&fetch)["added"], 2, "{service} {fault:?}");
        }
    }
}

#[test]
fn approvals_that_were_not_given_are_asked_for_again_without_the_log() {
    let (sandbox, ci) = connected(|jobs| jobs);
    ci.service().hides_approvals = true;
    sandbox.ok("evidence fetch github acme/infra");
    ci.service().hides_approvals = false;
    ci.take_paths();
    sandbox.ok("evidence fetch github acme/infra");
    assert!(!ci.take_paths().iter().any(|path| path.ends_with("/logs")));
    assert_eq!(sandbox.json("log").column("runs", "approved_by")[..2], ["kim", "lee"]);
}

#[test]
fn a_list_that_is_shorter_than_it_says_covers_nothing() {
    let (sandbox, ci) = connected(|jobs| jobs);
    ci.service().faults = (0..2).map(|_| Response::json(json!({"total_count": 4}))).collect();
    sandbox.run("evidence fetch github acme/infra").says("fewer entries than it said");
    assert_eq!(sandbox.json("evidence fetch github acme/infra")["added"], 2);
}

#[test]
fn a_clock_that_is_ahead_of_the_servers_hides_no_later_job() {
    let (sandbox, ci) = connected(|jobs| jobs);
    ci.service().lag = TimeDelta::hours(2);
    sandbox.run("evidence fetch github acme/infra").success().says("clock");
    ci.service().jobs.push(Job::new(Utc::now() - TimeDelta::minutes(119), "dana", &success(9, 1)));
    assert_eq!(sandbox.json("evidence fetch github acme/infra")["added"], 1);
}

#[test]
fn a_bad_request_is_not_repeated_and_its_explanation_is_told() {
    let (sandbox, ci) = connected(|jobs| jobs);
    ci.service().faults = vec![Response::new(400, json!({"message": "Unsupported API version"}).to_string())];
    sandbox.run("evidence fetch github acme/infra").exits(2).says("400 Unsupported API version");
}

#[test]
fn a_job_is_not_put_down_to_who_ran_other_jobs_again_or_to_a_schedule_that_did_not_start_it() {
    let (sandbox, _ci) = connected(|mut jobs| {
        jobs[1].rerun_by = Some("max".into());
        jobs
    });
    sandbox.ok("evidence fetch github acme/infra");
    assert_eq!(sandbox.json("log").column("versions", "actor"), [json!("sam"), json!("dana"), Value::Null]);

    let (sandbox, _ci) =
        connected(|jobs| jobs.into_iter().map(|job| Job { event: "schedule".into(), ..job }).collect());
    sandbox.ok("evidence fetch gitlab acme/infra");
    assert_eq!(sandbox.json("log").column("versions", "actor"), [json!("sam"), json!("schedule"), Value::Null]);
}

#[test]
fn a_short_rate_limit_and_a_fault_are_waited_out_and_a_long_limit_or_the_budget_stops_it() {
    let (sandbox, ci) = connected(|jobs| jobs);
    let reset = (Utc::now() + TimeDelta::minutes(40)).timestamp().to_string();
    ci.service().faults = vec![
        Response::new(403, "{}").with_header("x-ratelimit-remaining", "0").with_header("x-ratelimit-reset", &reset),
    ];
    sandbox.run("evidence fetch github acme/infra").exits(3).says("rate limit");
    ci.service().faults = vec![Response::new(429, "{}").with_header("retry-after", "1"), Response::new(502, "")];
    sandbox.run("evidence fetch github acme/infra --budget 9").exits(3).says("budget of 9 requests");
    let has_finished = (0..5).any(|_| sandbox.run("evidence fetch github acme/infra --budget 9").status == Some(0));
    assert!(has_finished);
    assert_eq!(sandbox.json("log").column("runs", "approved_by")[..2], ["kim", "lee"]);
}

#[test]
fn a_wrong_token_name_or_server_gets_a_next_step() {
    let (mut sandbox, ci) = connected(|jobs| jobs);
    sandbox.run("evidence fetch github acme/other").exits(2).says("does not exist, or the token may not read");
    sandbox.run("evidence fetch github acme").exits(2).says("OWNER/REPO");
    ci.service().faults = vec![Response::new(200, "<html>Sign in</html>")];
    sandbox.run("evidence fetch github acme/infra").exits(2).says("does not answer as GitHub's API does");
    sandbox.set("GITHUB_TOKEN", "old").run("evidence fetch github acme/infra").exits(2).says("refused the token");
    sandbox
        .set("GITHUB_TOKEN", "")
        .run("evidence fetch github acme/infra")
        .exits(2)
        .says("set GH_TOKEN or GITHUB_TOKEN");
}

#[test]
fn investigate_asks_the_repository_of_the_git_remote_if_there_is_a_token() {
    let (mut sandbox, _ci) = connected(|mut jobs| {
        jobs[2].event = "schedule".into();
        jobs
    });
    clone_from(&sandbox, "git@github.com:acme/infra.git");
    sandbox.set("PATH", "/usr/bin:/bin").set("GITHUB_TOKEN", "");
    sandbox.run("investigate --no-cloudtrail").success().says("Set GH_TOKEN to fetch the CI logs of github:acme/infra");
    assert_eq!(
        sandbox.set("GITHUB_TOKEN", TOKEN).json("investigate --no-cloudtrail").column("findings", "caused_by"),
        ["schedule"]
    );
}

#[test]
#[ignore = "needs Gitea, Terraform and MinIO"]
fn a_real_log_from_a_real_gitea_names_the_writer_of_a_state_with_no_lock_file() {
    let (minio, gitea) = (Minio::start(), Gitea::start());
    minio.create_versioned_bucket("states");
    let mut sandbox = minio.sandbox();
    sandbox.write("backend.tf", minio.backend("states", KEY).replace("use_lockfile                = true", ""));
    let configure = |input: &str| {
        sandbox.write("main.tf", format!("resource \"terraform_data\" \"app\" {{ input = \"{input}\" }}"))
    };
    configure("one");
    sandbox.init("terraform", ".");
    sandbox.tool("terraform apply -auto-approve");
    configure("two");
    let commit = gitea.push_and_run(|| sandbox.tool("terraform apply -auto-approve"));

    clone_from(&sandbox, &format!("{}/{USER}/infra.git", gitea.url));
    sandbox.set("PATH", &installed("bin").display().to_string());
    sandbox.set("GITHUB_API_URL", &format!("{}/api/v1", gitea.url)).set("GITHUB_TOKEN", &gitea.token);
    sandbox.run("investigate").success().says("Added 1 log from github:dana/infra");
    assert_eq!(sandbox.json("log").column("versions", "actor"), [json!(USER), Value::Null]);
    sandbox.run("log").success().says(&format!("commit {}, started by {USER}", &commit[..8]));
}

#[test]
#[ignore = "needs Terragrunt and Terraform"]
fn every_log_format_of_a_real_terragrunt_gives_each_units_run() {
    for (format, flag) in [("pretty", ""), ("json", ""), ("key-value", ""), ("pretty", "-json")] {
        let sandbox = Sandbox::new();
        for (unit, command) in [("app", "sleep 1"), ("db", "sleep 1; false")] {
            sandbox.write(&format!("{unit}/terragrunt.hcl"), "");
            let resource = format!(
                "resource \"terraform_data\" \"{unit}\" {{\n  provisioner \"local-exec\" {{ command = \"{command}\" }}\n}}"
            );
            sandbox.write(&format!("{unit}/main.tf"), resource);
        }
        std::os::unix::fs::symlink(installed("bin/terraform"), sandbox.path("terraform1.15")).unwrap();
        let line = format!(
            "\"$0\" run --all --non-interactive --tf-path \"$PWD/terraform1.15\" --log-format {format} -- apply {flag} > run.log 2>&1"
        );
        let mut command = sandbox.program("unshare");
        command
            .args(["--map-root-user", "--net", "sh", "-c", &line])
            .arg(installed("bin/terragrunt"))
            .env("PATH", "/usr/bin:/bin");
        Output::of(&line, command.spawn().unwrap()).exits(1);
        let added = sandbox.json("evidence add run.log");
        let mut outcomes: Vec<&str> = added.list("evidence").iter().map(|piece| piece.text("outcome")).collect();
        outcomes.sort_unstable();
        let is_right =
            matches!((flag, &outcomes[..]), (_, ["failed", "succeeded"]) | ("-json", ["cut-short", "failed"]));
        assert!(is_right && added.column("evidence", "unread_lines") == [0, 0], "{format} {flag}: {added:#}");
    }
}
