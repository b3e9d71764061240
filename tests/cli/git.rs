//! A state file in a real git repository.

use std::cell::Cell;
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::support::histories::WEB;
use crate::support::sandbox::Output;
use crate::support::*;

pub const FILE: &str = "infra/terraform.tfstate";
pub const INGEST: &str = "ingest git:repo/infra/terraform.tfstate";

pub struct Checkout {
    pub sandbox: Sandbox,
    minutes: Cell<u32>,
}

impl Checkout {
    pub fn new() -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("PATH", &std::env::var("PATH").unwrap()).set("GIT_CONFIG_NOSYSTEM", "1");
        sandbox.write("repo/infra/main.tf", "");
        let checkout = Self { sandbox, minutes: Cell::new(0) };
        checkout.git("ana", "init -q -b main");
        checkout
    }

    /// Each command runs a minute after the one before.
    fn git(&self, who: &str, line: &str) -> String {
        let time = format!("2026-03-02T09:{:02}:00Z", self.minutes.replace(self.minutes.get() + 1));
        let mut command = self.sandbox.program("git");
        command.args(["-C", "repo", "-c", &format!("user.name={who}"), "-c", &format!("user.email={who}@example.com")]);
        command.args(shlex::split(line).unwrap()).env("GIT_AUTHOR_DATE", &time).env("GIT_COMMITTER_DATE", &time);
        Output::of(line, command.spawn().unwrap()).success().stdout.trim().to_owned()
    }

    pub fn commit(&self, who: &str, file: &str, content: impl AsRef<[u8]>) -> String {
        self.sandbox.write(&format!("repo/{file}"), content);
        self.git(who, "add -A");
        self.git(who, "commit -q -m change");
        self.git(who, "rev-parse HEAD")
    }

    fn trace(&self, field: &str) -> Vec<Value> {
        self.sandbox.json("trace aws_instance.web size").column("changes", field)
    }
}

pub fn sized(size: u64) -> Vec<u8> {
    let mut state = State::new();
    state.put(WEB, json!({"id": "i-1", "size": size})).serial = size;
    state.bytes()
}

#[test]
fn every_commit_is_a_version_through_renames_and_merges_with_its_own_author() {
    let checkout = Checkout::new();
    let mut commits = vec![checkout.commit("ana", "old name*.tfstate", sized(1))];
    checkout.git("mover", &format!("mv 'old name*.tfstate' {FILE}"));
    checkout.commit("mover", "README", "moved");
    checkout.git("lee", "switch -q -c topic");
    commits.extend([2, 3].map(|size| checkout.commit("lee", FILE, sized(size))));
    checkout.git("merger", "switch -q main");
    checkout.commit("merger", "README", "meanwhile");
    checkout.git("merger", "merge -q --no-edit topic");
    commits.push(checkout.commit("priya", FILE, sized(4)));

    let sandbox = &checkout.sandbox;
    assert_eq!(sandbox.json(INGEST).column("states", "versions"), [4]);
    assert_eq!(checkout.trace("after"), [1, 2, 3, 4]);
    assert_eq!(checkout.trace("actor"), ["ana", "lee", "lee", "priya"].map(|who| format!("{who} <{who}@example.com>")));
    commits.reverse();
    let log = sandbox.json("log");
    assert_eq!(log.column("versions", "commit"), commits);
    assert_eq!(
        (log.column("versions", "actor_basis"), &log["versions"][0]["time_basis"]),
        (vec![json!("git"); 4], &json!("commit"))
    );
    assert_eq!(sandbox.ok("export 1").as_bytes(), sized(1));
    assert_eq!(sandbox.json("verify --source")["source_matched"], 4);
    sandbox.run("diagnose --all --fail-on low").success().says("who need not have run Terraform");
    assert_eq!(sandbox.json("ingest 'git:repo/old name*.tfstate' --db old.db").column("states", "versions"), [4]);
}

#[test]
fn a_revert_and_a_deletion_are_findings_that_call_the_author_a_claim() {
    let checkout = Checkout::new();
    for size in [1, 2] {
        checkout.commit("ana", FILE, sized(size));
    }
    let revert = checkout.commit("lee", FILE, sized(1));
    checkout.git("priya", "rm -qr infra");
    checkout.git("priya", "commit -qm gone");
    checkout.sandbox.ok(INGEST);
    let diagnosis = checkout.sandbox.json("diagnose");
    assert_eq!(diagnosis.entry("findings", "kind", "rollback")["commit"], revert);
    diagnosis.entry("findings", "kind", "state-deleted");
    checkout.sandbox.run("diagnose").says("the commit names lee <lee@example.com> as its author");
}

#[test]
fn a_rebase_adds_nothing_and_a_dropped_commit_is_a_purge() {
    let checkout = Checkout::new();
    for size in 1..=3 {
        checkout.commit("ana", FILE, sized(size));
    }
    checkout.sandbox.write("conf/tfhist.toml", "db = '../tfhist.db'\n[[source]]\nurl = 'git:../repo/infra'");
    let ingest = || checkout.sandbox.json("ingest --config conf/tfhist.toml").column("states", "new_versions");
    assert_eq!(ingest(), [3]);
    checkout.git("lee", "rebase -q --force-rebase HEAD~2");
    assert_eq!(
        (ingest(), checkout.sandbox.json("diagnose --all").column("findings", "kind")),
        (vec![json!(0)], vec![])
    );
    checkout.git("lee", "reset -q --hard HEAD~1");
    assert_eq!(
        (ingest(), checkout.sandbox.json("diagnose").column("findings", "kind")),
        (vec![json!(0)], vec![json!("version-purged")])
    );
}

#[test]
fn a_write_that_is_not_committed_is_named_and_stops_a_recovery() {
    let checkout = Checkout::new();
    for size in [1, 2] {
        checkout.commit("ana", FILE, sized(size));
    }
    checkout.sandbox.ok(INGEST);
    checkout.sandbox.ok("recover --to 1 -o back.tfstate");
    checkout.sandbox.write(&format!("repo/{FILE}"), sized(3));
    checkout.sandbox.run("ingest").success().says("has changes that are not committed");
    checkout.sandbox.run("recover --to 1 -o late.tfstate").exits(2).says("commit them");
}

#[test]
fn a_shallow_clone_blames_nobody_for_its_oldest_version_and_a_partial_one_fetches_nothing() {
    let checkout = Checkout::new();
    for size in 1..=3 {
        checkout.commit("ana", FILE, sized(size));
    }
    checkout.commit("innocent", "README", "text");
    let origin = format!("file://{}", checkout.sandbox.path("repo").display());
    checkout.git("ana", &format!("clone -q --depth 1 {origin} ../shallow"));
    checkout.sandbox.run("ingest git:shallow/infra").success().says("is a shallow clone");
    assert_eq!(checkout.trace("actor"), [json!(null)]);
    checkout.git("ana", "-C ../shallow fetch -q --unshallow");
    checkout.sandbox.ok("ingest");
    assert_eq!(checkout.trace("after"), [1, 2, 3]);
    assert_eq!(checkout.trace("actor"), ["ana <ana@example.com>"; 3]);
    checkout.sandbox.ok("verify");

    checkout.git("ana", "config uploadpack.allowFilter true");
    checkout.git("ana", &format!("clone -q --filter=blob:none {origin} ../partial"));
    checkout.sandbox.run("ingest git:partial/infra").exits(2).says("is a partial clone");
}

#[test]
fn what_stands_in_for_a_state_is_named() {
    let stand_ins: [(&[u8], &str); 5] = [
        (b"{\n<<<<<<< HEAD\n\"serial\": 1\n=======\n", "markers of a git conflict"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "it is a Git LFS pointer"),
        (b"\0GITCRYPT\0\x9f\xfe", "encrypted with git-crypt"),
        (
            br#"{"version": "ENC[AES256_GCM,data:AA==]", "resources": [], "sops": {"mac": "ENC[]"}}"#,
            "encrypted with SOPS",
        ),
        (br#"{"data": "ENC[AES256_GCM,data:AA==]", "sops": {"mac": "ENC[]"}}"#, "encrypted with SOPS"),
    ];
    for (content, words) in stand_ins {
        let checkout = Checkout::new();
        checkout.commit("ana", FILE, content);
        checkout.sandbox.run(INGEST).says(words);
        assert_eq!(checkout.sandbox.json("log").column("versions", "status"), ["unreadable"]);
    }
}

#[test]
fn a_wrong_place_is_named_and_the_repositorys_configuration_runs_nothing() {
    let checkout = Checkout::new();
    checkout.sandbox.run(INGEST).exits(2).says("no commit in");
    checkout.sandbox.run("ingest git:terraform.tfstate").exits(2).says("is not in a git repository");
    checkout.sandbox.run("ingest git://example.com/repo").exits(2).says("clone the repository");
    checkout.commit("ana", ".gitattributes", "*.tfstate filter=own diff=own");
    checkout.commit("ana", FILE, sized(1));
    let touch = format!("touch {}", checkout.sandbox.path("ran").display());
    for setting in
        ["core.fsmonitor", "core.pager", "filter.own.clean", "filter.own.smudge", "diff.own.textconv", "diff.external"]
    {
        checkout.git("ana", &format!("config {setting} '{touch}'"));
    }
    assert_eq!(checkout.sandbox.json(INGEST).column("states", "downloaded"), [1]);
    assert!(!checkout.sandbox.path("ran").exists());
}

#[test]
fn shallow_clones_in_turn_show_a_rollback() {
    let checkout = Checkout::new();
    for size in [1, 2, 1] {
        checkout.commit("ana", FILE, sized(size));
        std::fs::remove_dir_all(checkout.sandbox.path("job")).ok();
        checkout.git("ana", &format!("clone -q --depth 1 file://{} ../job", checkout.sandbox.path("repo").display()));
        assert_eq!(checkout.sandbox.json("ingest git:job/infra").column("states", "new_versions"), [1]);
    }
    assert_eq!(checkout.sandbox.json("diagnose").column("findings", "kind"), ["rollback"]);
}

#[test]
fn a_rename_or_a_cherry_pick_on_a_branch_takes_nothing_from_the_other() {
    for is_rename in [true, false] {
        let checkout = Checkout::new();
        let name = if is_rename { "old.tfstate" } else { FILE };
        checkout.commit("ana", name, sized(1));
        checkout.git("ana", "branch topic");
        let second = checkout.commit("lee", name, sized(2));
        checkout.commit("priya", name, sized(3));
        checkout.git("other", "switch -q topic");
        if is_rename {
            checkout.git("other", &format!("mv {name} {FILE}"));
            checkout.commit("other", "README", "moved");
        } else {
            checkout.git("other", &format!("cherry-pick {second}"));
        }
        checkout.git("merger", "switch -q main");
        checkout.git("merger", "merge -q --no-edit -X ours topic");
        checkout.sandbox.ok(INGEST);
        assert_eq!(checkout.trace("after"), [1, 2, 3]);
        assert_eq!(checkout.trace("actor"), ["ana", "lee", "priya"].map(|who| format!("{who} <{who}@example.com>")));
        assert_eq!(checkout.sandbox.json("diagnose --all")["findings"], json!([]));
    }
}

#[test]
fn a_file_that_is_renamed_and_renamed_back_was_never_deleted() {
    let checkout = Checkout::new();
    checkout.commit("ana", FILE, sized(1));
    for (size, from, to) in [(2, FILE, "away.tfstate"), (3, "away.tfstate", FILE)] {
        checkout.git("lee", &format!("mv {from} {to}"));
        checkout.commit("lee", to, sized(size));
    }
    checkout.sandbox.ok(INGEST);
    assert_eq!(checkout.sandbox.json("log").column("versions", "serial"), [3, 2, 1]);
}

/// A state with the resources `aws_instance.NAME`.
fn holding(serial: u64, names: &[&str]) -> Vec<u8> {
    let mut state = State::new();
    for name in names {
        state.put(&format!("aws_instance.{name}"), json!({"id": format!("i-{name}")}));
    }
    state.serial = serial;
    state.bytes()
}

/// Main adds `ours` and a branch adds `theirs`, and the merge has this content.
fn merged(is_main_first: bool, main_serial: u64, result: &[u8]) -> Checkout {
    let checkout = Checkout::new();
    checkout.commit("ana", FILE, holding(2, &["web"]));
    checkout.git("ana", "branch topic");
    let mut steps = [("main", "priya", main_serial, "ours"), ("topic", "lee", 4, "theirs")];
    steps.rotate_left(usize::from(!is_main_first));
    for (branch, who, serial, name) in steps {
        checkout.git(who, &format!("switch -q {branch}"));
        checkout.commit(who, FILE, holding(serial, &["web", name]));
    }
    checkout.git("merger", "switch -q main");
    checkout.git("merger", "merge -q --no-commit -s ours topic");
    checkout.commit("merger", FILE, result);
    checkout.sandbox.ok(INGEST);
    checkout
}

#[test]
fn a_merge_that_drops_one_side_is_an_open_finding_that_blames_nobody() {
    for (is_main_first, serial) in [(true, 4), (false, 4), (true, 6), (true, 3)] {
        let checkout = merged(is_main_first, serial, &holding(serial, &["web", "ours"]));
        let diagnosis = checkout.sandbox.json("diagnose");
        let [finding] = diagnosis.list("findings") else { panic!("{diagnosis:#}") };
        let fields = ["kind", "status", "address", "caused_by"].map(|field| &finding[field]);
        assert_eq!(json!(fields), json!(["lost-update", "open", "aws_instance.theirs", null]));
        assert_eq!(
            checkout.sandbox.json("trace aws_instance.theirs id").column("changes", "actor"),
            [json!("lee <lee@example.com>"), json!(null)]
        );
    }
}

#[test]
fn a_merge_that_keeps_both_sides_is_no_incident_and_its_author_made_neither_change() {
    for is_main_first in [true, false] {
        let checkout = merged(is_main_first, 4, &holding(4, &["web", "ours", "theirs"]));
        assert_eq!(checkout.sandbox.json("diagnose")["findings"], json!([]));
        for name in ["ours", "theirs"] {
            let blame = checkout.sandbox.json(&format!("blame aws_instance.{name} id"));
            assert_eq!(
                (&blame["attributes"][0]["actor"], blame["attributes"][0].text("origin")),
                (&json!(null), "at_or_before")
            );
        }
    }
}

#[test]
fn a_like_state_of_another_lineage_is_no_rename() {
    let (checkout, mut other) = (Checkout::new(), State::new());
    checkout.commit("ana", "prod.tfstate", sized(1));
    checkout.git("lee", "rm -q prod.tfstate");
    other.put(WEB, json!({"id": "i-1", "size": 1})).lineage = "another".into();
    checkout.commit("lee", FILE, other.bytes());
    assert_eq!(checkout.sandbox.json(INGEST).column("states", "versions"), [1]);
}

#[test]
fn a_squash_is_no_incident_and_the_last_clone_gives_the_originals() {
    let checkout = Checkout::new();
    for size in [2, 4, 6] {
        checkout.commit("ana", FILE, sized(size));
    }
    checkout.sandbox.ok(&format!("{INGEST} --as app"));
    assert_eq!(checkout.sandbox.json("log").column("versions", "after_gap"), [false; 3]);
    checkout.git("lee", "reset -q --soft HEAD~2");
    checkout.git("lee", "commit -qm squashed");
    std::fs::rename(checkout.sandbox.path("repo"), checkout.sandbox.path("next")).unwrap();
    checkout.sandbox.ok("ingest git:next/infra --as app");
    assert_eq!(checkout.sandbox.ok("export latest").as_bytes(), sized(6));
    assert_eq!(checkout.sandbox.json("diagnose")["findings"], json!([]));
}

fn findings(checkout: &Checkout) -> Vec<String> {
    checkout.sandbox.ok(INGEST);
    let diagnosis = checkout.sandbox.json("diagnose --all");
    let in_words = |finding: &Value| ["kind", "severity", "confidence"].map(|field| finding.text(field)).join(" ");
    diagnosis.list("findings").iter().map(in_words).collect()
}

fn findings_of_commits(contents: &[Vec<u8>]) -> Vec<String> {
    let checkout = Checkout::new();
    for content in contents {
        checkout.commit("ana", FILE, content);
    }
    findings(&checkout)
}

#[test]
fn a_repeated_serial_is_a_lost_update_only_if_something_is_lost() {
    let with_sizes = |serial, size: u64, disk: u64| {
        let mut state = State::new();
        state.put(WEB, json!({"id": "i-1", "size": size, "disk": disk})).serial = serial;
        state.bytes()
    };
    for innocent in [
        vec![holding(9, &["web"]), holding(9, &["web", "mail"])],
        vec![holding(7, &["web"]), holding(9, &["web", "www"]), holding(9, &["web", "www", "mail"])],
        vec![with_sizes(9, 1, 1), with_sizes(9, 2, 1)],
        vec![with_sizes(7, 1, 1), with_sizes(9, 2, 1), with_sizes(9, 3, 1)],
    ] {
        assert_eq!(findings_of_commits(&innocent), [""; 0]);
    }
    for stale_copy in [
        vec![holding(9, &["web", "ours"]), holding(9, &["web", "theirs"])],
        vec![holding(7, &["web"]), holding(9, &["web", "ours"]), holding(9, &["web", "theirs"])],
        vec![with_sizes(7, 1, 1), with_sizes(9, 2, 1), with_sizes(9, 1, 2)],
    ] {
        assert_eq!(findings_of_commits(&stale_copy), ["lost-update high likely"]);
    }
}

const BACKEND: &str = "terraform {\n  backend \"s3\" {}\n}\n";
const UNTRACKED: &str = "state-deleted low possible";
const LOST: &str = "state-deleted high confirmed";

#[test]
fn a_state_that_only_leaves_git_is_no_loss() {
    let state = String::from_utf8(sized(1)).unwrap();
    for (file, content, expected) in [
        ("infra/backend.tf", BACKEND, UNTRACKED),
        (".gitignore", "*.tfstate\r\n", UNTRACKED),
        ("infra/.gitignore", "/terraform.tfstate*\n", UNTRACKED),
        ("other/backend.tf", BACKEND, LOST),
        (".gitignore", "*.tfstate\n!infra/*.tfstate\n", LOST),
        (".gitignore", "*.tfstate.backup\n", LOST),
        ("infra/terraform.tfstate.backup", &state, LOST),
    ] {
        for is_one_commit in [true, false] {
            let checkout = Checkout::new();
            checkout.commit("ana", FILE, &state);
            checkout.git("lee", &format!("rm -q {FILE}"));
            if !is_one_commit {
                checkout.git("lee", "commit -qm gone");
                assert_eq!(findings(&checkout), [LOST]);
            }
            checkout.commit("lee", file, content);
            assert_eq!(findings(&checkout), [expected], "{file} {content}");
            checkout.sandbox.ok("verify");
        }
    }
}

#[test]
fn a_migration_that_empties_the_file_says_where_the_history_goes_on() {
    let checkout = Checkout::new();
    checkout.commit("ana", FILE, sized(1));
    checkout.sandbox.write("repo/infra/main.tf", BACKEND);
    checkout.commit("lee", FILE, "");
    checkout.sandbox.run(INGEST).says("the configuration names a backend");
    assert_eq!(findings(&checkout), [UNTRACKED]);
}

#[test]
fn an_old_rule_to_ignore_states_does_not_excuse_the_deletion_of_a_whole_stack() {
    let checkout = Checkout::new();
    checkout.commit("ana", FILE, sized(1));
    checkout.commit("ana", ".gitignore", "*.tfstate\n");
    checkout.git("lee", "rm -qr infra");
    checkout.git("lee", "commit -qm gone");
    assert_eq!(findings(&checkout), [LOST]);
}

#[test]
fn an_old_path_goes_on_working_however_the_state_was_moved() {
    const NEW: &str = "network/infra/terraform.tfstate";
    let names: Vec<String> = (0..40).map(|number| format!("new{number}")).collect();
    let grown = holding(2, &names.iter().map(String::as_str).chain(["web"]).collect::<Vec<_>>());
    for way in ["with a large apply", "before a merge", "by a merge"] {
        let checkout = Checkout::new();
        checkout.commit("ana", FILE, holding(1, &["web"]));
        if way != "by a merge" {
            checkout.git("lee", &format!("rm -q {FILE}"));
            checkout.commit("lee", NEW, if way == "before a merge" { holding(1, &["web"]) } else { grown.clone() });
        }
        if way != "with a large apply" {
            checkout.git("lee", "switch -q --orphan all");
            checkout.commit("lee", "README", "All stacks");
            checkout.git("lee", "merge -q --no-commit -s ours --allow-unrelated-histories main");
            checkout.git(
                "lee",
                &format!("read-tree -u --prefix={} main", if way == "by a merge" { "network/" } else { "" }),
            );
            checkout.git("lee", "commit -qm merged");
            checkout.commit("lee", NEW, &grown);
        }
        assert_eq!(findings(&checkout), [""; 0], "{way}");
        assert_eq!(checkout.sandbox.json("log").column("versions", "serial"), [2, 1], "{way}");
    }
}

#[test]
fn a_state_that_is_copied_and_later_deleted_has_moved() {
    let checkout = Checkout::new();
    checkout.commit("ana", FILE, sized(1));
    checkout.commit("ana", "network/terraform.tfstate", sized(1));
    checkout.git("lee", "rm -qr infra");
    checkout.git("lee", "commit -qm gone");
    checkout.sandbox.run(INGEST).says("network/terraform.tfstate has the same content");
    assert_eq!(findings(&checkout), [UNTRACKED]);
}

#[test]
fn a_missing_blob_stops_an_ingest_only_if_it_is_the_states() {
    let checkout = Checkout::new();
    checkout.commit("ana", "old.zip", "large");
    checkout.git("ana", "rm -q old.zip");
    checkout.sandbox.write("repo/new.zip", "larger");
    checkout.commit("ana", FILE, sized(1));
    checkout.commit("ana", FILE, sized(2));
    let lose = |name: &str| {
        let id = checkout.git("ana", &format!("rev-parse {name}"));
        std::fs::remove_file(checkout.sandbox.path(&format!("repo/.git/objects/{}/{}", &id[..2], &id[2..]))).unwrap();
    };
    lose("HEAD~2:old.zip");
    lose("HEAD:new.zip");
    assert_eq!(checkout.sandbox.json(INGEST).column("states", "versions"), [2]);
    lose(&format!("HEAD~1:{FILE}"));
    checkout.sandbox.run(INGEST).exits(2).says("git fsck");
}

#[test]
fn a_blob_that_claims_the_wrong_size_neither_stalls_an_ingest_nor_costs_another_version() {
    for error in [-50, 50] {
        let checkout = Checkout::new();
        for size in [1, 2, 3] {
            checkout.commit("ana", FILE, sized(size));
        }
        let (id, content) = (checkout.git("ana", &format!("rev-parse HEAD~1:{FILE}")), sized(2));
        let mut object = ZlibEncoder::new(Vec::new(), Compression::fast());
        write!(object, "blob {}\0", content.len().strict_add_signed(error)).unwrap();
        object.write_all(content.as_ref()).unwrap();
        let path = format!("repo/.git/objects/{}/{}", &id[..2], &id[2..]);
        std::fs::remove_file(checkout.sandbox.path(&path)).unwrap();
        checkout.sandbox.write(&path, object.finish().unwrap());
        checkout.sandbox.ok(INGEST);
        let statuses = checkout.sandbox.statuses();
        assert_eq!([&statuses[0], &statuses[2]], ["ok", "ok"]);
    }
}

#[test]
fn a_branch_that_is_behind_has_lost_nothing_until_no_branch_has_the_commit() {
    let checkout = Checkout::new();
    checkout.commit("ana", FILE, sized(1));
    checkout.git("ana", "branch topic");
    checkout.commit("ana", FILE, sized(2));
    checkout.sandbox.ok(INGEST);
    checkout.git("lee", "switch -q topic");
    assert_eq!(findings(&checkout), [""; 0]);
    checkout.git("lee", "branch -D main");
    assert_eq!(findings(&checkout), ["version-purged high likely"]);
}

#[test]
fn a_backend_counts_in_a_parents_terragrunt_file_and_behind_a_link() {
    for is_link in [false, true] {
        let checkout = Checkout::new();
        checkout.commit("ana", FILE, sized(1));
        checkout.git("lee", &format!("rm -q {FILE}"));
        checkout.sandbox.write("repo/infra/terragrunt.hcl", "include \"root\" {}\n");
        if is_link {
            std::os::unix::fs::symlink("../shared/state.tf", checkout.sandbox.path("repo/infra/backend.tf")).unwrap();
            checkout.commit("lee", "shared/state.tf", BACKEND);
        } else {
            checkout.commit("lee", "root.hcl", "remote_state {\n  backend = \"s3\"\n}\n");
        }
        assert_eq!(findings(&checkout), [UNTRACKED]);
    }
}
