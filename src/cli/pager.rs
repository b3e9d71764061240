//! Shows long output through the user's pager, as git does.

use std::io::{IsTerminal, Write};
use std::process::{Command, Stdio};

/// When output is not a terminal, and COLUMNS is not set.
const DEFAULT_WIDTH: usize = 120;

pub fn terminal_width() -> usize {
    let terminal = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
    std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).or_else(terminal).unwrap_or(DEFAULT_WIDTH)
}

/// What a POSIX shell exits with.
const COMMAND_NOT_FOUND: i32 = 127;

/// The shell command of the user's pager. There is none unless the output is a terminal.
pub fn chosen_pager() -> Option<String> {
    let named = ["TFHIST_PAGER", "PAGER"].into_iter().find_map(|name| std::env::var(name).ok());
    let has_less = || {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join("less").is_file())
    };
    let pager = named.or_else(|| has_less().then(|| "less".into()))?;
    (std::io::stdout().is_terminal() && !matches!(pager.trim(), "" | "cat")).then_some(pager)
}

/// Text that fits the terminal is printed, and so is text for which the pager cannot be started.
pub fn page(pager: &str, text: &str) {
    let height =
        terminal_size::terminal_size_of(std::io::stdout()).map_or(usize::MAX, |(_, height)| usize::from(height.0));
    if text.lines().count() < height || !run_pager(pager, text).unwrap_or(false) {
        // There is nowhere left to say that the terminal is closed.
        let _ = anstream::stdout().write_all(text.as_bytes());
    }
}

/// Returns whether the shell found the pager.
fn run_pager(pager: &str, text: &str) -> std::io::Result<bool> {
    let mut shell = Command::new("sh");
    shell.args(["-c", pager]);
    if std::env::var_os("LESS").is_none() {
        shell.env("LESS", "FRX");
    }
    let mut child = shell.stdin(Stdio::piped()).spawn()?;
    if let Some(input) = child.stdin.take() {
        let input: Box<dyn Write> = Box::new(input);
        // A reader who quits early closes the pipe.
        let _ = anstream::AutoStream::new(input, anstream::AutoStream::choice(&std::io::stdout()))
            .write_all(text.as_bytes());
    }
    Ok(child.wait()?.code() != Some(COMMAND_NOT_FOUND))
}
