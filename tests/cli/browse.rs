//! `browse` in a real terminal. Its views have snapshots beside its code.

use crate::support::sandbox::{BINARY, Output};
use crate::support::*;

/// A terminal of 80 by 24, in which `browse` runs and a word is printed after it.
struct Tmux<'a>(&'a Sandbox);

impl<'a> Tmux<'a> {
    fn browse(sandbox: &'a Sandbox) -> Self {
        let tmux = Self(sandbox);
        let script = format!("sh -c 'echo $$ > pid; exec {BINARY} browse'; echo ended; stty -a; /bin/sleep 60");
        tmux.run(&["-u", "new", "-d", "-x", "80", "-y", "24", &script, ";", "set", "-s", "set-clipboard", "on"]);
        tmux.shows("[Findings]");
        tmux
    }

    fn run(&self, arguments: &[&str]) -> String {
        let mut command = self.0.program("/usr/bin/tmux");
        command
            .envs([("LANG", "C.UTF-8"), ("PATH", "/usr/bin:/bin"), ("SHELL", "/bin/sh")])
            .args(["-S", "socket"])
            .args(arguments);
        Output::of("tmux", command.spawn().unwrap()).success().stdout
    }

    fn press(&self, keys: &str) -> &Self {
        for key in keys.split(' ') {
            self.run(&["send-keys", key]);
            // An Escape that another key follows at once reads as Alt.
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        self
    }

    #[track_caller]
    fn shows(&self, words: &str) -> String {
        wait_until(&format!("the screen shows {words}"), || self.run(&["capture-pane", "-p"]).contains(words));
        self.run(&["capture-pane", "-p", "-e"])
    }

    #[track_caller]
    fn assert_given_back(&self) {
        assert!(self.shows("icanon").contains(" icanon"));
        assert_eq!(self.run(&["display", "-p", "#{alternate_on}#{mouse_any_flag}#{cursor_flag}"]), "001\n");
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn keys_lead_from_a_finding_to_its_author_while_an_ingest_runs() {
    let sandbox = Recording::named("asg-console-change").with_evidence();
    let tmux = Tmux::browse(&sandbox);
    tmux.press("Enter").shows("dana.okafor");
    tmux.press("Enter").shows("WHAT HAPPENED");
    tmux.press("y");
    wait_until("the command is copied", || {
        tmux.run(&["list-buffers"]).contains("tfhist trace aws_autoscaling_group.www")
    });
    tmux.run(&["resize-window", "-x", "200", "-y", "50"]);
    tmux.shows(&"─".repeat(12));
    sandbox.ok(&format!("ingest '{}'", fixture("incidents/eks-failed-upgrade/bucket").display()));
    tmux.press("Escape Escape r Tab Tab").shows("platform/eks");
    tmux.press("?").shows("Blame");
    tmux.press("q").assert_given_back();
}

#[test]
#[ignore = "needs tmux"]
fn it_has_no_colour_when_asked_and_gives_the_terminal_back_after_a_signal() {
    let mut sandbox = Recording::named("asg-console-change").with_evidence();
    sandbox.set("NO_COLOR", "1");
    let tmux = Tmux::browse(&sandbox);
    let colour = regex::Regex::new(r"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d)[;m]").unwrap();
    assert!(!colour.is_match(&tmux.shows("out-of-band")));
    namespace::system(&format!("sh -c 'kill -TERM {}'", String::from_utf8(sandbox.read("pid")).unwrap().trim()));
    tmux.assert_given_back();
}

#[test]
#[ignore = "needs tmux"]
fn hostile_text_stays_text() {
    let mut state = State::new();
    state.put(
        "aws_instance.web",
        json!({"id": "i-1", "note": "\u{1b}]2;owned\u{7}\u{1b}[2Jgone", "password": "planted-hunter2"}),
    );
    let mut bucket = Bucket::new();
    bucket.apply(KEY, "\u{1b}]2;owned\u{7}", &mut state);
    let sandbox = Sandbox::with(&bucket);
    let tmux = Tmux::browse(&sandbox);
    let screen = tmux.press("Tab Tab Enter j j Enter").shows("[2Jgone");
    assert!(screen.contains("(sensitive") && !screen.contains("hunter2"), "{screen}");
    assert!(!tmux.run(&["display", "-p", "#{pane_title}"]).contains("owned"));
}

#[test]
fn off_a_terminal_it_says_what_to_use() {
    Recording::named("healthy").ingested().run("browse").exits(2).says("tfhist status");
}
