//! A state file in a real git repository.

use std::cell::Cell;

use crate::support::histories::WEB;
use crate::support::sandbox::Output;
use crate::support::*;

const FILE: &str = "infra/terraform.tfstate";
const INGEST: &str = "ingest git:repo/infra/terraform.tfstate";

struct Clone {
    sandbox: Sandbox,
    minutes: Cell<u32>,
}

impl Clone {
    fn new() -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.set("PATH", &std::env::var("PATH").unwrap()).set("GIT_CONFIG_NOSYSTEM", "1");
        sandbox.write("repo/infra/main.tf", "");
        let clone = Self { sandbox, minutes: Cell::new(0) };
        clone.git("ana", "init -q -b main");
        clone
    }

    /// Each command runs a minute after the one before.
    fn git(&self, who: &str, line: &str) -> String {
        let time = format!("2026-03-02T09:{:02}:00Z", self.minutes.replace(self.minutes.get() + 1));
        let mut command = self.sandbox.program("git");
        command.args(["-C", "repo", "-c", &format!("user.name={who}"), "-c", &format!("user.email={who}@example.com")]);
        command.args(shlex::split(line).unwrap()).env("GIT_AUTHOR_DATE", &time).env("GIT_COMMITTER_DATE", &time);
        Output::of(line, command.spawn().unwrap()).success().stdout.trim().to_owned()
    }

    fn commit(&self, who: &str, file: &str, content: impl AsRef<[u8]>) -> String {
        self.sandbox.write(&format!("repo/{file}"), content);
        self.git(who, "add -A");
        self.git(who, "commit -q -m change");
        self.git(who, "rev-parse HEAD")
    }

    fn trace(&self, field: &str) -> Vec<Value> {
        self.sandbox.json("trace aws_instance.web size").column("changes", field)
    }
}

fn sized(size: u64) -> Vec<u8> {
    let mut state = State::new();
    state.put(WEB, json!({"id": "i-1", "size": size})).serial = size;
    state.bytes()
}

#[test]
fn every_commit_is_a_version_through_renames_and_merges_with_its_own_author() {
    let clone = Clone::new();
    let mut commits = vec![clone.commit("ana", "old name*.tfstate", sized(1))];
    clone.git("mover", &format!("mv 'old name*.tfstate' {FILE}"));
    clone.commit("mover", "README", "moved");
    clone.git("lee", "switch -q -c topic");
    commits.extend([2, 3].map(|size| clone.commit("lee", FILE, sized(size))));
    clone.git("merger", "switch -q main");
    clone.commit("merger", "README", "meanwhile");
    clone.git("merger", "merge -q --no-edit topic");
    commits.push(clone.commit("priya", FILE, sized(4)));

    let sandbox = &clone.sandbox;
    assert_eq!(sandbox.json(INGEST).column("states", "versions"), [4]);
    assert_eq!(clone.trace("after"), [1, 2, 3, 4]);
    assert_eq!(clone.trace("actor"), ["ana", "lee", "lee", "priya"].map(|who| format!("{who} <{who}@example.com>")));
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
    sandbox.run("ingest 'git:repo/old name*.tfstate'").exits(2).says("was renamed to infra/terraform.tfstate");
}

#[test]
fn a_revert_and_a_deletion_are_findings_that_call_the_author_a_claim() {
    let clone = Clone::new();
    for size in [1, 2] {
        clone.commit("ana", FILE, sized(size));
    }
    let revert = clone.commit("lee", FILE, sized(1));
    clone.git("priya", "rm -qr infra");
    clone.git("priya", "commit -qm gone");
    clone.sandbox.ok(INGEST);
    let diagnosis = clone.sandbox.json("diagnose");
    assert_eq!(diagnosis.entry("findings", "kind", "rollback")["commit"], revert);
    diagnosis.entry("findings", "kind", "state-deleted");
    clone.sandbox.run("diagnose").says("the commit names lee <lee@example.com> as its author");
}

#[test]
fn a_rebase_adds_nothing_and_a_dropped_commit_is_a_purge() {
    let clone = Clone::new();
    for size in 1..=3 {
        clone.commit("ana", FILE, sized(size));
    }
    clone.sandbox.write("conf/tfhist.toml", "db = '../tfhist.db'\n[[source]]\nurl = 'git:../repo/infra'");
    let ingest = || clone.sandbox.json("ingest --config conf/tfhist.toml").column("states", "new_versions");
    assert_eq!(ingest(), [3]);
    clone.git("lee", "rebase -q --force-rebase HEAD~2");
    assert_eq!((ingest(), clone.sandbox.json("diagnose --all").column("findings", "kind")), (vec![json!(0)], vec![]));
    clone.git("lee", "reset -q --hard HEAD~1");
    assert_eq!(
        (ingest(), clone.sandbox.json("diagnose").column("findings", "kind")),
        (vec![json!(0)], vec![json!("version-purged")])
    );
}

#[test]
fn a_write_that_is_not_committed_is_named_and_stops_a_recovery() {
    let clone = Clone::new();
    for size in [1, 2] {
        clone.commit("ana", FILE, sized(size));
    }
    clone.sandbox.ok(INGEST);
    clone.sandbox.ok("recover --to 1 -o back.tfstate");
    clone.sandbox.write(&format!("repo/{FILE}"), sized(3));
    clone.sandbox.run("ingest").success().says("has changes that are not committed");
    clone.sandbox.run("recover --to 1 -o late.tfstate").exits(2).says("commit them");
}

#[test]
fn a_shallow_clone_blames_nobody_for_its_oldest_version_and_a_partial_one_fetches_nothing() {
    let clone = Clone::new();
    for size in 1..=3 {
        clone.commit("ana", FILE, sized(size));
    }
    clone.commit("innocent", "README", "text");
    let origin = format!("file://{}", clone.sandbox.path("repo").display());
    clone.git("ana", &format!("clone -q --depth 1 {origin} ../shallow"));
    clone.sandbox.run("ingest git:shallow/infra").success().says("is a shallow clone");
    assert_eq!(clone.trace("actor"), [json!(null)]);
    clone.git("ana", "-C ../shallow fetch -q --unshallow");
    clone.sandbox.ok("ingest");
    assert_eq!(clone.trace("after"), [1, 2, 3]);
    assert_eq!(clone.trace("actor"), ["ana <ana@example.com>"; 3]);
    clone.sandbox.ok("verify");

    clone.git("ana", "config uploadpack.allowFilter true");
    clone.git("ana", &format!("clone -q --filter=blob:none {origin} ../partial"));
    clone.sandbox.run("ingest git:partial/infra").exits(2).says("is a partial clone");
}

#[test]
fn what_stands_in_for_a_state_is_named() {
    let stand_ins: [(&[u8], &str); 4] = [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "it is a Git LFS pointer"),
        (b"\0GITCRYPT\0\x9f\xfe", "encrypted with git-crypt"),
        (
            br#"{"version": "ENC[AES256_GCM,data:AA==]", "resources": [], "sops": {"mac": "ENC[]"}}"#,
            "encrypted with SOPS",
        ),
        (br#"{"data": "ENC[AES256_GCM,data:AA==]", "sops": {"mac": "ENC[]"}}"#, "encrypted with SOPS"),
    ];
    for (content, words) in stand_ins {
        let clone = Clone::new();
        clone.commit("ana", FILE, content);
        clone.sandbox.run(INGEST).says(words);
        assert_eq!(clone.sandbox.json("log").column("versions", "status"), ["unreadable"]);
    }
}

#[test]
fn a_wrong_place_is_named_and_the_repositorys_configuration_runs_nothing() {
    let clone = Clone::new();
    clone.sandbox.run(INGEST).exits(2).says("no commit in");
    clone.sandbox.run("ingest git:terraform.tfstate").exits(2).says("is not in a git repository");
    clone.sandbox.run("ingest git://example.com/repo").exits(2).says("clone the repository");
    clone.commit("ana", ".gitattributes", "*.tfstate filter=own diff=own");
    clone.commit("ana", FILE, sized(1));
    let touch = format!("touch {}", clone.sandbox.path("ran").display());
    for setting in
        ["core.fsmonitor", "core.pager", "filter.own.clean", "filter.own.smudge", "diff.own.textconv", "diff.external"]
    {
        clone.git("ana", &format!("config {setting} '{touch}'"));
    }
    assert_eq!(clone.sandbox.json(INGEST).column("states", "downloaded"), [1]);
    assert!(!clone.sandbox.path("ran").exists());
}

#[test]
fn shallow_clones_in_turn_show_a_rollback() {
    let clone = Clone::new();
    for size in [1, 2, 1] {
        clone.commit("ana", FILE, sized(size));
        std::fs::remove_dir_all(clone.sandbox.path("job")).ok();
        clone.git("ana", &format!("clone -q --depth 1 file://{} ../job", clone.sandbox.path("repo").display()));
        assert_eq!(clone.sandbox.json("ingest git:job/infra").column("states", "new_versions"), [1]);
    }
    assert_eq!(clone.sandbox.json("diagnose").column("findings", "kind"), ["rollback"]);
}

#[test]
fn a_rename_or_a_cherry_pick_on_a_branch_takes_nothing_from_the_other() {
    for is_rename in [true, false] {
        let clone = Clone::new();
        let name = if is_rename { "old.tfstate" } else { FILE };
        clone.commit("ana", name, sized(1));
        clone.git("ana", "branch topic");
        let second = clone.commit("lee", name, sized(2));
        clone.commit("priya", name, sized(3));
        clone.git("other", "switch -q topic");
        if is_rename {
            clone.git("other", &format!("mv {name} {FILE}"));
            clone.commit("other", "README", "moved");
        } else {
            clone.git("other", &format!("cherry-pick {second}"));
        }
        clone.git("merger", "switch -q main");
        clone.git("merger", "merge -q --no-edit -X ours topic");
        clone.sandbox.ok(INGEST);
        assert_eq!(clone.trace("after"), [1, 2, 3]);
        assert_eq!(clone.trace("actor"), ["ana", "lee", "priya"].map(|who| format!("{who} <{who}@example.com>")));
        assert_eq!(clone.sandbox.json("diagnose --all")["findings"], json!([]));
    }
}

#[test]
fn a_file_that_is_renamed_and_renamed_back_was_never_deleted() {
    let clone = Clone::new();
    clone.commit("ana", FILE, sized(1));
    for (size, from, to) in [(2, FILE, "away.tfstate"), (3, "away.tfstate", FILE)] {
        clone.git("lee", &format!("mv {from} {to}"));
        clone.commit("lee", to, sized(size));
    }
    clone.sandbox.ok(INGEST);
    assert_eq!(clone.sandbox.json("log").column("versions", "serial"), [3, 2, 1]);
}
