//! A browser's process, which has no network but its own loopback interface and talks over its standard streams.

use std::io::{BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::support::{Sandbox, Value};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// Gives `None` at the end of the stream.
type ReadMessage = fn(&mut BufReader<ChildStdout>) -> Option<Value>;

pub struct Process {
    name: &'static str,
    child: Child,
    messages: Receiver<Value>,
}

impl Process {
    /// `script` is for bash. All that it starts ends with this value.
    pub fn start(sandbox: &Sandbox, name: &'static str, script: &str, read_message: ReadMessage) -> Self {
        let mut command = sandbox.program("unshare");
        command.args(["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "bash", "-c"]);
        command.arg(format!("set -e; command -v {name} >/dev/null; ip link set lo up\n{script}"));
        command.env("PATH", std::env::var_os("PATH").unwrap());
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            while let Some(message) = read_message(&mut output) {
                if sender.send(message).is_err() {
                    break;
                }
            }
        });
        Self { name, child, messages }
    }

    pub fn send(&mut self, message: &str) {
        // If the browser is gone, `receive` says so.
        let _ = self.child.stdin.as_ref().unwrap().write_all(message.as_bytes());
    }

    pub fn receive(&mut self) -> Value {
        let Ok(message) = self.messages.recv_timeout(PATIENCE) else {
            panic!("`{}` is missing or does not answer; .ci/run installs it", self.name)
        };
        message
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
