//! The demo, and what it tells a new user to try.

use crate::support::*;

#[test]
fn the_demo_finds_the_incident_and_its_suggestions_run() {
    let sandbox = Sandbox::new();
    let demo = sandbox.run("demo").success().says("failed-apply").says("aws_eks_cluster.main");
    let commands =
        demo.stdout.lines().filter_map(|line| line.trim_start().trim_start_matches("Next: ").strip_prefix("tfhist "));
    let outputs: Vec<_> = commands.map(|command| sandbox.ok(command)).collect();
    assert!(outputs.len() >= 3 && !outputs.contains(&String::new()), "{demo}");
    assert!(!sandbox.path("tfhist.db").exists());
    assert_eq!(sandbox.ok("demo"), demo.stdout);
}
