//! A real Gitea with one repository, and a runner that is played by the test.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::Sandbox;
use super::sandbox::Output;
use super::tools::installed;

pub const USER: &str = "dana";
const WORKFLOW: &str = "on: push\njobs:\n  apply:\n    runs-on: test\n    steps:\n      - run: terraform apply\n";

pub struct Gitea {
    pub url: String,
    pub token: String,
    server: Child,
    /// The headers by which the runner is known.
    runner: Vec<(&'static str, String)>,
    _home: Sandbox,
}

/// Gitea refuses to run as root, so it gets a namespace in which it is an ordinary user.
fn gitea(home: &Sandbox, arguments: &str) -> Command {
    let mut command = home.program("unshare");
    command.args(["--map-user=1000", "--map-group=1000"]).arg(installed("bin/gitea"));
    command.arg("--work-path").arg(home.root()).arg("--config").arg(home.path("app.ini")).args(arguments.split(' '));
    command.env("PATH", format!("{}:/usr/bin:/bin", installed("bin").display()));
    command
}

impl Gitea {
    pub fn start() -> Self {
        let (home, port) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let url = format!("http://127.0.0.1:{port}");
        home.write(
            "app.ini",
            format!(
                "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
                 [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n"
            ),
        );
        let run = |arguments: &str| Output::of(arguments, gitea(&home, arguments).spawn().unwrap()).success().stdout;
        run("migrate");
        run(&format!(
            "admin user create --admin --username {USER} --password throwaway-1 --email {USER}@example.com --must-change-password=false"
        ));
        let token =
            run(&format!("admin user generate-access-token --username {USER} --scopes all --raw")).trim().to_owned();
        let server = gitea(&home, "web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut gitea = Self { url, token, server, runner: Vec::new(), _home: home };
        while ureq::get(format!("{}/api/v1/version", gitea.url)).call().is_err() {
            assert!(gitea.server.try_wait().unwrap().is_none(), "Gitea did not start");
            sleep(Duration::from_millis(100));
        }
        gitea.api("user/repos", json!({"name": "infra", "auto_init": true, "private": true}));
        let registration = gitea.api("admin/actions/runners/registration-token", json!({}));
        let registered =
            gitea.as_runner("Register", json!({"name": "test", "token": registration["token"], "labels": ["test"]}));
        let field = |name: &str| registered["runner"][name].as_str().unwrap().to_owned();
        gitea.runner = vec![("x-runner-uuid", field("uuid")), ("x-runner-token", field("token"))];
        gitea
    }

    fn post(&self, path: &str, headers: &[(&str, String)], body: Value) -> Value {
        let mut request = ureq::post(format!("{}/api/{path}", self.url)).content_type("application/json");
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let answer = request.send(body.to_string()).unwrap_or_else(|error| panic!("{path}: {error}"));
        serde_json::from_reader(answer.into_body().into_reader()).unwrap()
    }

    fn api(&self, path: &str, body: Value) -> Value {
        self.post(&format!("v1/{path}"), &[("authorization", format!("token {}", self.token))], body)
    }

    fn as_runner(&self, method: &str, body: Value) -> Value {
        self.post(&format!("actions/runner.v1.RunnerService/{method}"), &self.runner, body)
    }

    /// Commits a workflow, and runs `job` as its one job, which returns what it printed. Returns the commit.
    pub fn push_and_run(&self, job: impl FnOnce() -> String) -> String {
        let path = format!("repos/{USER}/infra/contents/.gitea/workflows/apply.yml");
        let pushed = self.api(&path, json!({"content": BASE64_STANDARD.encode(WORKFLOW)}));
        let mut tasks = (0..300).filter_map(|_| {
            sleep(Duration::from_millis(100));
            self.as_runner("FetchTask", json!({}))["task"]["id"].as_str().map(str::to_owned)
        });
        let task = tasks.next().expect("Gitea started no job");
        let (started, log) = (Utc::now(), job());
        let (ended, lines): (DateTime<Utc>, Vec<&str>) = (Utc::now(), log.lines().collect());
        let row = |(index, line): (usize, &&str)| json!({"time": started + (ended - started) * index as i32 / lines.len() as i32, "content": line});
        self.as_runner(
            "UpdateLog",
            json!({"taskId": task, "rows": lines.iter().enumerate().map(row).collect::<Vec<_>>(), "noMore": true}),
        );
        self.as_runner(
            "UpdateTask",
            json!({"state": {"id": task, "result": "RESULT_SUCCESS", "startedAt": started, "stoppedAt": ended}}),
        );
        pushed["commit"]["sha"].as_str().unwrap().to_owned()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}
