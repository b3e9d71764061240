//! One file to a command: its flags, its help and its exit status.

pub mod ack;
pub mod blame;
pub mod browse;
pub mod check;
pub mod demo;
pub mod diagnose;
pub mod diff;
pub mod evidence;
pub mod export;
pub mod fetch;
pub mod ingest;
pub mod investigate;
pub mod log;
pub mod manual;
pub mod notify;
pub mod recover;
pub mod report;
pub mod search;
pub mod show;
pub mod sql;
pub mod states;
pub mod status;
pub mod trace;
pub mod upkeep;
pub mod verify;
