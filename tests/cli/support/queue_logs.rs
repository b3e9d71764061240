//! The human logs of applies that change one queue's delay.

use std::fmt::Display;

pub const QUEUE: &str = "aws_sqs_queue.jobs";

fn log(from: impl Display, to: impl Display, ending: &str) -> String {
    format!(
        "{QUEUE}: Refreshing state... [id=jobs]\n  # {QUEUE} will be updated in-place\n  ~ resource \"aws_sqs_queue\" \"jobs\" {{\n      \
         ~ delay = {from} -> {to}\n    }}\nPlan: 0 to add, 1 to change, 0 to destroy.\n{QUEUE}: Modifying... [id=jobs]\n{ending}\n"
    )
}

pub fn success(from: impl Display, to: impl Display) -> String {
    log(from, to, &format!("{QUEUE}: Modifications complete after 1s [id=jobs]\nApply complete! Resources: 0 added"))
}

pub fn failure(from: impl Display, to: impl Display) -> String {
    log(from, to, &format!("\nError: LimitExceeded\n\n  with {QUEUE},\n  on main.tf line 1:"))
}
