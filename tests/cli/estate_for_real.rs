//! Three states that real Terraform builds and links, and one command for each question about them.

use crate::support::tools::Minio;
use crate::support::*;

const NETWORK: &str = r#"
    variable "port" {}
    output "endpoint" { value = "db.internal:${var.port}" }
"#;
const APP: &str = r#"
    resource "terraform_data" "settings" { input = data.terraform_remote_state.network.outputs.endpoint }
    output "url" { value = "postgres://${terraform_data.settings.output}/app" }
"#;
const DNS: &str = r#"resource "terraform_data" "record" { input = data.terraform_remote_state.app.outputs.url }"#;
const QUEUE: &str = r#"resource "terraform_data" "queue" {}"#;

fn key(state: &str) -> String {
    format!("{state}/terraform.tfstate")
}

/// A data source with the settings of that state's own backend.
fn reading(minio: &Minio, state: &str) -> String {
    let backend = minio.backend("states", &key(state));
    let settings: Vec<&str> = backend.lines().filter(|line| line.contains(" = ")).collect();
    format!(
        "data \"terraform_remote_state\" \"{state}\" {{\nbackend = \"s3\"\nconfig = {{\n{}\n}}\n}}\n",
        settings.join("\n")
    )
}

#[test]
#[ignore = "needs Terraform and MinIO"]
fn each_question_about_three_linked_states_takes_one_command() {
    let minio = Minio::start();
    minio.create_versioned_bucket("states");
    let sandbox = minio.sandbox();
    let terraform = |state: &str, arguments: &str| {
        sandbox.tool(&format!("terraform -chdir={state} {arguments}"));
        minio.current("states", &key(state))
    };
    let configurations = [
        ("network", NETWORK.to_owned()),
        ("app", reading(&minio, "network") + APP),
        ("dns", reading(&minio, "app") + DNS),
    ];
    for (state, configuration) in configurations {
        sandbox.write(&format!("{state}/backend.tf"), minio.backend("states", &key(state)));
        sandbox.write(&format!("{state}/main.tf"), configuration);
        sandbox.init("terraform", state);
    }
    sandbox.write("network/queue.tf", QUEUE);
    let apply_all = |port: u16| {
        let network = terraform("network", &format!("apply -auto-approve -var port={port}"));
        [network, terraform("app", "apply -auto-approve"), terraform("dns", "apply -auto-approve -lock=false")]
    };
    let first = apply_all(5432);
    let before = chrono::Utc::now().to_rfc3339();
    let [network, app, dns] = apply_all(6543);

    sandbox.ok("ingest s3://states");
    let queue = sandbox.json("show terraform_data.queue")["resources"][0]["attributes"].text("id").to_owned();
    sandbox.write("app/queue.tf", QUEUE);
    terraform("app", &format!("import terraform_data.queue {queue}"));
    terraform("network", "state rm terraform_data.queue");
    sandbox.ok("ingest");

    // What changed anywhere?
    let mut states = sandbox.json("diff 1h latest").column("states", "state");
    states.sort_by_key(Value::to_string);
    assert_eq!(states, ["app", "dns", "network"].map(key));
    let log = sandbox.json(&format!("log -p --since {before}"));
    assert_eq!(log.column("versions", "version_id")[2..], [&*dns, &*app, &*network]);
    assert_eq!(log["versions"][4]["addresses"], json!(["output.endpoint"]));
    sandbox.run("log --since '1 hour ago'").says("outputs only").says("import or a similar command by");
    assert_eq!(sandbox.json("search 6543").column("matches", "state").len(), 8);

    // Where did this come from?
    let trace = sandbox.json("trace terraform_data.record input");
    assert_eq!(trace["changes"][1].column("came_from", "version_id"), [&*app, &*network]);
    let readers = &sandbox.json(&format!("diff {network}"))["readers"][0];
    assert_eq!([&readers["reader_state"], &readers["read_in_version_id"]], [&key("app"), &app]);
    assert_eq!(sandbox.json(&format!("trace {queue}"))["handovers"][0]["left"]["state"], key("network"));
    assert_eq!(
        sandbox.json("blame terraform_data.queue").entry("attributes", "attribute", "id")["version_id"],
        first[0]
    );

    // Who did it, and is the list complete?
    assert_eq!(sandbox.json("log --actor unknown").column("versions", "version_id"), [&*dns, &*first[2]]);
    assert_eq!(sandbox.json("report -o -")["coverage"]["versions_without_actor"], 2);
    sandbox.ok("diagnose --fail-on low");
}
