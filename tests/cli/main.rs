//! Tests of the `tfhist` binary, one module to a topic. Those that need other programs are ignored; `.ci/run` runs them.

mod interruptions;
mod s3;
mod s3_faults;
mod support;
