//! Tests of the `tfhist` binary, one module to a topic. Those that need other programs are ignored; `.ci/run` runs them.

mod changes;
mod diagnose_recordings;
mod diagnose_stories;
mod formats;
mod integrity;
mod interruptions;
mod manual;
mod originals;
mod output;
mod promises;
mod properties;
mod public_states;
mod queries;
mod real_tools;
mod recordings;
mod report;
mod report_browser;
mod report_folding;
mod report_text;
mod s3;
mod s3_faults;
mod saved_files;
mod schedule;
mod secrets;
mod sources;
mod support;
