//! A secret that is a `for_each` key is masked in every address, and its resource stays one resource.

use crate::support::*;

const PLANT: &str = "k7Lm2Qp9Xw4zRt55";

fn subscription(hook: &str) -> String {
    format!(r#"aws_sns_topic_subscription.alerts["https://chat.example.com/hooks/{hook}"]"#)
}

fn failed_apply(address: &str) -> String {
    format!(
        "{address}: Modifying... [id=sub-1]\n\nError: updating {address}: refused\n\n  with {address},\n  on main.tf line 1:\n"
    )
}

#[test]
fn a_key_with_a_secrets_shape_is_never_stored_and_its_evidence_still_fits() {
    let (first, second) = (subscription(PLANT), subscription(&format!("{PLANT}b")));
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.write(KEY, state.put(&first, json!({"id": "sub-1", "delay": 1})).put(&second, json!({"id": "sub-2"})));
    bucket.write(KEY, state.set(&first, "delay", 2));
    bucket.write(KEY, state.remove(&second));
    for steps in [["ingest bucket", "evidence add apply.log"], ["evidence add apply.log", "ingest bucket"]] {
        let sandbox = Sandbox::new();
        bucket.export(&sandbox.path("bucket"));
        sandbox.write("apply.log", failed_apply(&first));
        for step in steps {
            assert!(!sandbox.run(step).success().stderr.contains("older copies"));
        }
        sandbox.assert_nothing_shows(&[PLANT]);
        assert_eq!(sandbox.json("diff 1 2").column("changes", "attribute"), ["delay"]);
        assert_eq!(sandbox.json("diff 2 3").column("changes", "action"), ["delete"]);
        assert_eq!(sandbox.json("evidence list").column("evidence", "state"), [KEY]);
    }
}

#[test]
fn a_key_that_turns_out_to_be_secret_is_masked_in_the_whole_history() {
    let address = format!(r#"module.users["{PLANT}"].example_user.main["reporting"]"#);
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.write(KEY, state.put(&address, json!({"id": "sub-1", "seed": PLANT, "role": "reporting", "size": 1})));
    let sandbox = Sandbox::with(&bucket);
    sandbox.pipe(failed_apply(&address), "evidence add -").success();
    let head = sandbox.json("verify").text("journal_head").to_owned();

    bucket.write(KEY, state.mark(&address, "seed").mark(&address, "role").set(&address, "size", 2));
    sandbox.ingest(&bucket).success().says("older copies");
    sandbox.assert_nothing_shows(&[PLANT]);
    sandbox.ok(&format!("verify --head {head}"));
    bucket.write(KEY, state.set(&address, "size", 3));
    sandbox.ingest(&bucket).success();
    assert_eq!(sandbox.json("diff 1 3").column("changes", "attribute"), ["size"]);
    sandbox.run("show module.users --show-sensitive").success().says(r#"main["reporting"]"#).says(PLANT);
}

#[test]
fn recover_puts_the_real_key_into_a_state_and_none_into_import_blocks() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put("aws_vpc.main", json!({"id": "vpc-1"}));
    bucket
        .write(KEY, state.put(&subscription(PLANT), json!({"id": "sub-1", "arn": "arn:aws:sns:us-east-1:1:t:sub-1"})));
    bucket.write(KEY, state.remove(&subscription(PLANT)));
    let sandbox = Sandbox::with(&bucket);
    let recover = "recover --to 1 --address aws_sns_topic_subscription.alerts";
    assert!(!sandbox.ok(&format!("{recover} -o back.tfstate")).contains(PLANT));
    assert!(String::from_utf8(sandbox.read("back.tfstate")).unwrap().contains(PLANT));
    sandbox.run(&format!("{recover} -o back.tf")).says("no import block");
    let blocks = String::from_utf8(sandbox.read("back.tf")).unwrap();
    assert!(blocks.contains("key is secret") && !blocks.contains(PLANT), "{blocks}");
}
