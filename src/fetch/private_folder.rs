//! A folder for a file with secrets, which goes however the program ends.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::signals::OnSignal;

/// No program can act on its own SIGKILL. So a shell waits for the end of a pipe that only this process holds. It then stops
/// the process whose id it was told last, and removes the folder.
const JANITOR: &str = r#"while read -r line; do id=$line; done; [ -z "$id" ] || kill -TERM "$id"; exec rm -rf -- "$0""#;

pub struct PrivateFolder {
    folder: TempDir,
    janitor: Option<Child>,
    _on_signal: OnSignal,
}

impl PrivateFolder {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("tfhist-refresh-").tempdir()?;
        let path = folder.path().to_owned();
        let _on_signal = OnSignal::run(move || drop(std::fs::remove_dir_all(&path)))?;
        let janitor = cfg!(unix).then(|| janitor_of(folder.path())).transpose()?;
        Ok(Self { folder, janitor, _on_signal })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Names the process that writes into it, or says that none does.
    pub fn is_used_by(&mut self, process: Option<&Child>) -> io::Result<()> {
        let Some(pipe) = self.janitor.as_mut().and_then(|janitor| janitor.stdin.as_mut()) else { return Ok(()) };
        writeln!(pipe, "{}", process.map_or(String::new(), |process| process.id().to_string()))
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.janitor.as_mut().map(Child::wait);
    }
}

fn janitor_of(folder: &Path) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", JANITOR]).arg(folder).env("PATH", "/usr/bin:/bin");
    // In a group of its own, it outlives what is sent to all of ours.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
