//! The manual's examples and recipes work as they are printed.

use std::path::{Path, PathBuf};

use crate::support::sandbox::{BINARY, Output};
use crate::support::tools::installed;
use crate::support::*;

fn project(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(project(name)).unwrap().replace("\r\n", "\n")
}

/// The text of a page's fenced blocks in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    read(page)
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

fn run_examples(sandbox: &Sandbox, page: &str) -> String {
    let text = blocks(page, "sh").concat();
    let commands: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("tfhist ")).collect();
    assert!(commands.len() > 4, "{page}");
    commands.into_iter().map(|command| sandbox.ok(command)).collect()
}

#[test]
fn the_readme_examples_run_and_print_what_it_shows() {
    let recording = Recording::named("eks-failed-upgrade");
    let (server, mut sandbox) = (ObjectStore::s3(&recording.bucket), recording.laid_out());
    server.contents().buckets.insert("my-bucket".into(), recording.bucket.clone());
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint()).set("COLUMNS", "100");
    std::fs::rename(sandbox.path("evidence"), sandbox.path("ci-logs")).unwrap();
    let output = run_examples(&sandbox, "README.md");
    for block in blocks("README.md", "text") {
        assert!(output.contains(&block), "{output}");
    }
}

#[test]
fn the_investigation_runs() {
    let output = run_examples(&Sandbox::new(), "docs/investigation.md");
    assert!(output.contains("reverted (possible)") && output.contains("Wrote version 8a869f72"), "{output}");
}

#[test]
fn the_questions_about_all_states_run() {
    let output = run_examples(&Sandbox::new(), "docs/estate.md");
    assert!(output.contains("2 of 2 states changed"), "{output}");
}

#[test]
fn the_example_of_each_kind_is_what_a_recording_gives() {
    let mut summaries = Vec::new();
    let mut add = |diagnosis: Value| summaries.extend(diagnosis.list("findings").to_vec());
    for name in
        ["orders-lambda", "unpersisted-apply", "perpetual-diff", "state-surgery", "unlocked-overlap", "flapping-order"]
    {
        add(Recording::named(name).with_evidence().json("diagnose"));
    }
    add(Recording::named("eks-failed-upgrade").ingested().json("diagnose aws_eks_cluster.main version --actual 1.26"));
    let page = read("docs/findings.md");
    let cells = page.lines().map(|line| line.trim_matches(['|', ' ']).split(" | ").collect::<Vec<_>>());
    let examples: Vec<_> =
        cells.filter(|cells| cells.len() == 2 && cells[0].starts_with('`') && cells[0].ends_with('`')).collect();
    assert_eq!(examples.len(), 13);
    for cells in examples {
        let (kind, example) = (cells[0].trim_matches('`'), cells[1].trim_end_matches('.'));
        let is_it = |finding: &Value| finding["kind"] == kind && finding.text("summary").starts_with(example);
        assert!(summaries.iter().any(is_it), "no {kind} says: {example}");
    }
}

#[test]
fn the_five_queries_give_rows() {
    let (sandbox, queries) =
        (Recording::named("eks-failed-upgrade").ingested(), blocks("docs/reference.md", "sql").concat());
    let rows = |query: &str| sandbox.json(&format!("sql {}", shlex::try_quote(query).unwrap())).list("rows").len();
    let rows: Vec<usize> = queries.split("\n\n").map(rows).collect();
    assert!(rows.len() == 5 && !rows.contains(&0), "{rows:?}");
}

#[test]
fn the_example_config_is_accepted() {
    let sandbox = Recording::named("healthy").ingested();
    sandbox.write("tfhist.toml", read("docs/recipes/tfhist.toml"));
    sandbox.run("--db tfhist.db redact").success().says("Masked values in 0 objects");
}

#[test]
fn every_command_has_examples_in_its_help() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok("--help");
    let listed = help.lines().take_while(|line| *line != "Global options:").filter(|line| line.starts_with("  "));
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<&str> = names
        .filter(|name| *name != "help")
        .chain([
            "evidence add",
            "evidence fetch",
            "evidence fetch cloudtrail",
            "evidence fetch github",
            "evidence fetch gitlab",
            "evidence list",
            "evidence remove",
        ])
        .collect();
    assert!(names.len() > 20, "{help}");
    names.iter().for_each(|name| {
        _ = sandbox.run(&format!("{name} --help")).success().says(&format!("tfhist {name}")).says("Examples:")
    });
}

#[test]
#[ignore = "needs systemd-analyze and actionlint"]
fn the_recipes_pass_their_linters() {
    let sandbox = Sandbox::new();
    let lint = |program: &Path, arguments: &[&str]| {
        let child = sandbox.program(program).current_dir(project("docs/recipes")).args(arguments).spawn().unwrap();
        let output = Output::of(&arguments.join(" "), child).success();
        assert!(!output.stderr.contains("tfhist."), "{output}");
    };
    lint(Path::new("/usr/bin/systemd-analyze"), &["verify", "./tfhist.service", "./tfhist.timer"]);
    lint(&installed("bin/actionlint"), &["github-actions.yml"]);
}

#[cfg(unix)]
#[test]
fn the_scheduled_commands_are_silent_until_something_is_wrong() {
    let cron = read("docs/recipes/crontab").split_once("/etc/tfhist && ").unwrap().1.to_owned();
    let service = read("docs/recipes/tfhist.service").split('\'').nth(1).unwrap().replace("$$", "$");
    for script in [cron, service] {
        for (name, status) in [("healthy", 0), ("state-surgery", 1)] {
            let mut sandbox = Recording::named(name).laid_out();
            sandbox
                .set("PATH", Path::new(BINARY).parent().unwrap().to_str().unwrap())
                .write("tfhist.toml", "[[source]]\nurl = 'bucket'");
            let output =
                Output::of(&script, sandbox.program("/bin/sh").args(["-c", &script]).spawn().unwrap()).exits(status);
            assert_eq!(output.stdout.is_empty() && output.stderr.is_empty(), status == 0, "{output}");
        }
    }
}
