//! The manual's examples work as they are printed.

use std::path::{Path, PathBuf};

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
    // `browse` needs a terminal, and the demo's plan has a risk.
    let run = |command: &str| sandbox.run(command).exits(i32::from(command.starts_with("check "))).stdout;
    commands.into_iter().filter(|command| !command.starts_with("browse")).map(run).collect()
}

#[test]
fn the_examples_run_on_the_demo_and_print_what_the_pages_show() {
    for page in ["README.md", "docs/guide.md"] {
        let mut sandbox = Sandbox::new();
        sandbox.set("TFHIST_DB", "tfhist-demo/demo.db").set("COLUMNS", "100");
        let output = run_examples(&sandbox, page);
        for block in blocks(page, "text") {
            assert!(output.contains(&block), "{page} has\n{block}\nand the commands print\n{output}");
        }
    }
}

#[test]
fn the_queries_give_rows() {
    let (sandbox, queries) =
        (Recording::named("eks-failed-upgrade").ingested(), blocks("docs/reference.md", "sql").concat());
    let rows = |query: &str| sandbox.json(&format!("sql {}", shlex::try_quote(query).unwrap())).list("rows").len();
    let rows: Vec<usize> = queries.split("\n\n").map(rows).collect();
    assert!(rows.len() == 3 && !rows.contains(&0), "{rows:?}");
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
            "evidence fetch refresh",
            "evidence list",
            "evidence remove",
        ])
        .collect();
    assert!(names.len() > 20, "{help}");
    names.iter().for_each(|name| {
        _ = sandbox.run(&format!("{name} --help")).success().says(&format!("tfhist {name}")).says("Examples:")
    });
}
