//! The flags that every command takes.

use std::path::PathBuf;

use anstream::ColorChoice;
use clap::{Args, ValueEnum};

use crate::time_zone::Tz;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The database [default: tfhist.db]
    #[arg(long, global = true, env = "TFHIST_DB", value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// The config file [default: tfhist.toml, if present]
    #[arg(long, global = true, value_name = "PATH")]
    pub config: Option<PathBuf>,
    /// A state's URL, alias or key, or a unique part of one; may repeat and use *
    #[arg(long = "state", global = true, value_name = "NAME")]
    pub states: Vec<String>,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
    /// When to use colour
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN")]
    pub color: Color,
    /// The time zone for times that you type and that tables show, such as Europe/Paris
    #[arg(long, global = true, default_value = "UTC", value_name = "ZONE", value_parser = zone)]
    pub tz: Tz,
    /// Print no progress, notes or summaries of work done
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Print long output at once, and not through TFHIST_PAGER, PAGER or less
    #[arg(long, global = true)]
    pub no_pager: bool,
}

fn zone(name: &str) -> Result<Tz, &'static str> {
    Tz::named(name).ok_or("give an IANA name, such as UTC or America/New_York")
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Color {
    #[default]
    Auto,
    Always,
    Never,
}

impl Color {
    pub fn apply(self) {
        match self {
            Self::Auto => ColorChoice::Auto,
            Self::Always => ColorChoice::Always,
            Self::Never => ColorChoice::Never,
        }
        .write_global();
    }
}
