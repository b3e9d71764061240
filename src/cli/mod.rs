//! Arguments in, text out. Nothing else in the program prints, or reads a config file.
//!
//! Each file in `commands/` holds one command's flags and help, asks `query/` its question, and hands the answer to `render/`.
//! [`context::Context`] resolves the global flags once, and is the one way out.

mod args;
mod commands;
mod config;
mod context;
mod fetching;
mod flags;
mod global;
mod new_database;
mod pager;
mod refreshing;
mod state_output;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;

use args::Cli;
use context::{Context, Exit};

use crate::signals::exit_on_panic;

pub fn run() -> ExitCode {
    exit_on_panic();
    let Cli { global, command } = Cli::from_arguments();
    global.color.apply();
    let mut context = Context::new(global);
    let outcome: Result<Exit> = command.run(&mut context);
    context.show_held_output();
    ExitCode::from(outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return Exit::Done;
        }
        context.report(&error);
        Exit::Failed
    }) as u8)
}
