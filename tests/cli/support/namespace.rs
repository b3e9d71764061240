//! Runs a test where only the loopback interface exists, for programs that look up hosts by themselves.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use super::Sandbox;
use super::sandbox::Output;

const MARK: &str = "TFHIST_TEST_IS_ISOLATED";

/// Starts the calling test again in namespaces of its own, and calls `test` there. Any port and host name is then free.
pub fn isolated(test: impl FnOnce()) {
    if env::var_os(MARK).is_some() {
        system("ip link set lo up");
        return test();
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "--uts", "--pid", "--fork"]).arg(env::current_exe().unwrap());
    command.args(["--exact", &name, "--ignored"]).env(MARK, "1").stdout(Stdio::piped()).stderr(Stdio::piped());
    Output::of(&name, command.spawn().unwrap()).success().says("1 passed");
}

/// Runs a program of the system's, which must succeed.
#[track_caller]
pub fn system(line: &str) {
    let words = shlex::split(line).unwrap();
    assert!(Command::new(&words[0]).args(&words[1..]).status().unwrap().success(), "{line}");
}

/// Waits until the server listens.
#[expect(clippy::zombie_processes, reason = "the server ends with the namespace")]
pub fn serve(command: &mut Command, port: u16) {
    let mut server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(server.try_wait().unwrap().is_none(), "{command:?} did not start");
        thread::sleep(Duration::from_millis(100));
    }
}

impl Sandbox {
    /// Writes `ca.crt`, and `public.crt` and `private.key` for a server with this subject alternative name.
    pub fn make_certificate(&self, name: &str) {
        let new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2";
        self.tool(&format!("{new} -subj /CN=authority -keyout ca.key -out ca.crt"));
        self.tool(&format!(
            "{new} -subj /CN=server -keyout private.key -out public.crt -CA ca.crt -CAkey ca.key \
             -addext subjectAltName={name} -addext basicConstraints=CA:FALSE"
        ));
    }
}
