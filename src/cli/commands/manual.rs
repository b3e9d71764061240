use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory};

use crate::cli::Exit;
use crate::cli::args::Cli;

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist completions bash > ~/.local/share/bash-completion/completions/tfhist
  tfhist completions fish > ~/.config/fish/completions/tfhist.fish")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        // The generator panics when its writer fails, as a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tfhist", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(Exit::Done)
    }
}

/// Print the man page, or write one for each command
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist man | man -l -
  tfhist man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder to write all the pages to
    folder: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<Exit> {
        match self.folder {
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write to {}", folder.display()))?,
            None => clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?,
        }
        Ok(Exit::Done)
    }
}
