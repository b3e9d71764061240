//! The files in `docs/recipes` work as they are. Scripts stand in for the `aws` and `gh` commands.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use saphyr_parser::{Event, Parser};

use crate::support::http::{Response, Server};
use crate::support::sandbox::{BINARY, Output};
use crate::support::tools::installed;
use crate::support::*;

const NOTIFY: &str = "[[notify]]\nkind = 'slack'\nurl_env = 'TFHIST_SLACK_URL'\n";
/// The bucket is the folder `kept`.
const AWS: &str = r#"case $2 in
    sync) if [ -e "$HOME/kept/tfhist.db" ]; then cp "$HOME/kept/tfhist.db" .; fi ;;
    cp) mkdir -p "$HOME/kept" && cp "$3" "$HOME/kept/tfhist.db" ;;
esac"#;

fn recipe(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/recipes").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(recipe(name)).unwrap()
}

fn shell(sandbox: &Sandbox, script: &str) -> Output {
    Output::of(script, sandbox.program("/bin/bash").args(["-eo", "pipefail", "-c", script]).spawn().unwrap())
}

fn put_tfhist_on_path(sandbox: &mut Sandbox, other_folder: &Path) {
    let own = Path::new(BINARY).parent().unwrap();
    sandbox.set("PATH", &format!("{}:{}:/usr/bin:/bin", own.display(), other_folder.display()));
}

fn stand_in(sandbox: &Sandbox, name: &str, script: &str) {
    let path = format!("bin/{name}");
    sandbox.write(&path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(sandbox.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
}

/// The value of each `run` key, in order.
fn steps(name: &str) -> Vec<String> {
    let (text, mut steps, mut is_next) = (read(name), Vec::new(), false);
    for event in Parser::new_from_str(&text) {
        let Event::Scalar(value, ..) = event.unwrap().0 else {
            is_next = false;
            continue;
        };
        if is_next {
            steps.push(value.to_string());
        }
        is_next = value == "run";
    }
    steps
}

/// A receiver, and the number of messages that it has got.
fn slack(sandbox: &mut Sandbox) -> (Server, impl Fn() -> usize + use<>) {
    let messages = Arc::new(AtomicUsize::new(0));
    let shared = messages.clone();
    let server = Server::start(move |_| {
        shared.fetch_add(1, Ordering::SeqCst);
        Response::new(200, "ok")
    });
    sandbox.set("TFHIST_SLACK_URL", &server.url());
    (server, move || messages.load(Ordering::SeqCst))
}

/// Runs a workflow's first step on an archive that holds the binary under test, and does what the runner does after it.
fn install(sandbox: &mut Sandbox, step: &str) {
    let root = sandbox.root().display().to_string();
    sandbox.set("PATH", "/usr/bin:/bin").set("RUNNER_TEMP", &format!("{root}/runner"));
    let pack = format!(
        "mkdir runner release; ln -s {BINARY} release/tfhist; tar -czf release.tar.gz release; sha256sum release.tar.gz"
    );
    let checksum = shell(sandbox, &pack).success().stdout[..64].to_owned();
    sandbox.set("ARCHIVE", &format!("file://{root}/release.tar.gz")).set("GITHUB_PATH", &format!("{root}/path"));
    shell(sandbox.set("SHA256", &"0".repeat(64)), step).exits(1);
    shell(sandbox.set("SHA256", &checksum), step).success();
    let folder = String::from_utf8(sandbox.read("path")).unwrap();
    sandbox.set("PATH", &format!("{}:{root}/bin:/usr/bin:/bin", folder.trim())).set("BUCKET", "kept");
    stand_in(sandbox, "aws", AWS);
}

#[test]
fn the_example_config_is_accepted() {
    let sandbox = Recording::named("healthy").ingested();
    sandbox.write("tfhist.toml", read("tfhist.toml"));
    sandbox.run("--db tfhist.db redact").success().says("Masked values in 0 objects");
}

#[test]
fn cron_and_systemd_are_silent_and_tell_of_an_incident_once() {
    let cron = read("crontab").split_once("/etc/tfhist && ").unwrap().1.to_owned();
    let service = read("tfhist.service").split('\'').nth(1).unwrap().replace("$$", "$");
    for script in [cron, service] {
        for (name, expected) in [("healthy", 0), ("state-surgery", 1)] {
            let mut sandbox = Recording::named(name).laid_out();
            let (_server, messages) = slack(&mut sandbox);
            put_tfhist_on_path(&mut sandbox, Path::new("/bin"));
            sandbox.write("tfhist.toml", format!("[[source]]\nurl = 'bucket'\n{NOTIFY}"));
            for _ in 0..2 {
                let output = shell(&sandbox, &script).success();
                assert!(output.stdout.is_empty() && output.stderr.is_empty(), "{output}");
            }
            assert_eq!(messages(), expected);
        }
    }
}

#[test]
#[ignore = "needs curl"]
fn the_workflow_keeps_its_database_where_a_colleague_can_read_it() {
    let mut sandbox = Recording::named("state-surgery").laid_out();
    let (_server, messages) = slack(&mut sandbox);
    let steps = steps("github-actions.yml");
    install(&mut sandbox, &steps[0]);
    sandbox
        .set("GITHUB_STEP_SUMMARY", "summary.md")
        .write("tfhist.toml", format!("[[source]]\nurl = 'bucket'\n{NOTIFY}"));
    for _ in 0..2 {
        for step in steps[1..].iter().filter(|step| !step.starts_with("tfhist ack")) {
            shell(&sandbox, step).success();
        }
        shell(&sandbox, "rm tfhist.db* copy.db").success();
    }
    assert_eq!(messages(), 1);
    assert!(String::from_utf8(sandbox.read("summary.md")).unwrap().contains("| high |"));
    let colleague = Sandbox::new();
    colleague.write("job.db", sandbox.read("kept/tfhist.db"));
    colleague.run("--db job.db status").success().says("attention");
}

/// `infra` is initialised, and its variable `days` decides whether the next plan undoes a change from outside.
pub fn check_with_each_recipe(sandbox: &mut Sandbox, reverted: &str, adopted: &str) {
    let workflow = steps("check-pull-request.yml");
    let [first, plan, update, check, comment] = &workflow[..] else { panic!("{workflow:?}") };
    install(sandbox, first);
    std::os::unix::fs::symlink(installed("bin/terraform"), sandbox.path("bin/terraform")).unwrap();
    stand_in(sandbox, "gh", r#"cp "$5" "$HOME/posted.md""#);
    sandbox.set("TF_CLI_ARGS_init", &format!("-plugin-dir={}", installed("plugins").display()));
    sandbox.set("COMMIT", "7224f997").set("HEAD_COMMIT", "7224f997").set("NUMBER", "7").set("SHOWFILE", "show.json");
    for (days, status) in [(adopted, 0), (reverted, 1)] {
        sandbox.set("TF_VAR_days", days);
        shell(sandbox, &format!("cd infra\n{plan}{update}")).success();
        shell(sandbox, &format!("cd infra; {check}")).exits(status);
        let atlantis = steps("atlantis.yaml").join("\n");
        shell(sandbox, &format!("cd infra; terraform show -json tfplan > show.json\n{atlantis}")).exits(status);
    }
    shell(sandbox, &format!("cd infra; {comment}")).success();
    assert!(String::from_utf8(sandbox.read("posted.md")).unwrap().contains("retention_in_days"));
}

#[test]
#[ignore = "needs ssh-keygen, openssl and curl"]
fn an_auditor_can_check_a_signed_report_and_sees_a_change_to_it() {
    let mut sandbox = Recording::named("healthy").ingested();
    put_tfhist_on_path(&mut sandbox, &installed("bin"));
    sandbox.write(
        "authority.cnf",
        "[tsa]\ndefault_tsa = own\n[own]\nserial = serial\nsigner_cert = authority.crt\nsigner_key = authority.key\n\
         signer_digest = sha256\ndefault_policy = 1.2.3.4\ndigests = sha256\n",
    );
    let keys = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=authority -keyout authority.key -out authority.crt \
        -addext extendedKeyUsage=critical,timeStamping; ssh-keygen -q -t ed25519 -N '' -f key; echo \"job $(cat key.pub)\" > signers";
    shell(&sandbox, keys).success();
    let folder = sandbox.root().to_owned();
    let authority = Server::start(move |request| {
        std::fs::write(folder.join("query"), &request.body).unwrap();
        let mut reply = std::process::Command::new(installed("bin/openssl"));
        reply.args(["ts", "-reply", "-config", "authority.cnf", "-queryfile", "query"]).current_dir(&folder);
        Response::new(200, reply.output().unwrap().stdout)
    });
    shell(&sandbox, &format!("sh {} key {} --since 2026-01-01", recipe("sign-report.sh").display(), authority.url()))
        .success();

    let check = format!("sh {} signers job authority.crt", recipe("check-report.sh").display());
    shell(&sandbox, &check).success().says("Time stamp");
    shell(&sandbox, "tfhist verify --head $(cat journal-head); grep -qf journal-head report.html").success();
    shell(&sandbox, &format!("echo >> report.html; {check}")).exits(1);
    shell(&sandbox, &format!("sha256sum report.html journal-head > manifest; {check}")).exits(255);
}

#[test]
#[ignore = "needs systemd-analyze and actionlint"]
fn the_recipes_pass_their_linters() {
    let sandbox = Sandbox::new();
    let lint = |program: &Path, arguments: &[&str]| {
        let child = sandbox.program(program).current_dir(recipe("")).args(arguments).spawn().unwrap();
        let output = Output::of(&arguments.join(" "), child).success();
        assert!(!output.stderr.contains("tfhist."), "{output}");
    };
    lint(Path::new("/usr/bin/systemd-analyze"), &["verify", "./tfhist.service", "./tfhist.timer"]);
    lint(&installed("bin/actionlint"), &["github-actions.yml", "check-pull-request.yml"]);
}
