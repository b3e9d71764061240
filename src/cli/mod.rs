//! Arguments in, text out. Nothing else in the program prints, or reads a config file.
//!
//! Each file in `commands/` holds one command's flags, help and output. [`context::Context`] resolves the global flags
//! once, and [`screen::Screen`] lays out what goes to a terminal.

mod args;
mod change_view;
mod commands;
mod comparison;
mod config;
mod context;
mod fetching;
mod finding_view;
mod flags;
mod link_view;
mod log_view;
mod outside_calls;
mod screen;
mod state_output;
mod subject;
mod trace_view;
mod wrapping;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::error::hint_of;
use crate::store::{Store, is_damage};
use args::Cli;
use context::Context;

/// How a command that did not fail ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    /// The answer is "something is wrong".
    Wrong = 1,
    /// Errors have been reported already.
    Failed = 2,
    /// An ingest left something that a later one may read.
    Incomplete = 3,
}

impl Exit {
    fn wrong_if(is_wrong: bool) -> Self {
        if is_wrong { Self::Wrong } else { Self::Done }
    }
}

pub fn run() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    global.color.apply();
    let mut context = Context::new(global);
    let outcome: Result<Exit> = command.run(&mut context);
    ExitCode::from(outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return Exit::Done;
        }
        context.report(&error);
        Exit::Failed
    }) as u8)
}

/// The database's own errors do not say which file they are about, or what to do.
fn next_step(error: &anyhow::Error, database: &std::path::Path) -> Option<String> {
    let database = database.display();
    match hint_of(error) {
        Some(hint) => Some(hint.to_owned()),
        None if is_damage(error) => Some(format!("{database} is damaged; `tfhist verify` says where, and how to repair it")),
        None => Store::is_failure(error).then(|| format!("check the free space and permissions of {database}; what was committed is intact, so run the command again")),
    }
}
