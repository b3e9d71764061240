//! The commands that findings suggest.

use super::case::Case;
use crate::correlate::Scope;
use crate::terraform::{Address, Path, Value};
use crate::text::shell_word;
use crate::time::{MINUTE, Time};

/// Added to each end of a CloudTrail lookup.
const SLACK: i64 = 5 * MINUTE;

impl Case<'_> {
    /// The command that saves a version's original bytes.
    pub fn export_command(&self, at: usize) -> String {
        let name: String = self.versions[at].id.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
        self.history.command(&["export", &self.history.short_id(at), "-o", &format!("last-good-{name}.tfstate")])
    }

    /// The command that shows what a resource really holds now.
    pub fn refresh_command(&self, address: &Address) -> String {
        let target = shell_word(&format!("-target={}", address.instance_text())).into_owned();
        format!(
            "terraform plan -refresh-only {target} -out=drift.tfplan && terraform show -json drift.tfplan | {}",
            self.history.command(&["evidence", "add", "-"])
        )
    }

    /// The command that shows the API calls made in a window, where CloudTrail covers the resource; else a refresh.
    pub fn trail_command(&self, address: &Address, at: usize, from: Time, to: impl Into<Option<Time>>) -> String {
        let arn = self.recorded.value(address, &Path::default().key("arn"), at);
        let (filter, region) = match arn.as_ref().and_then(Value::as_str).and_then(Scope::of) {
            // A resource filter misses the many calls that CloudTrail does not index by resource.
            Some(Scope { service, region, .. }) => (
                format!("EventSource,AttributeValue={service}.amazonaws.com"),
                if region.is_empty() { "us-east-1" } else { region },
            ),
            _ if address.kind().starts_with("aws") => ("ReadOnly,AttributeValue=false".to_owned(), ""),
            _ => return self.refresh_command(address),
        };
        let region = if region.is_empty() { String::new() } else { format!(" --region {}", shell_word(region)) };
        let end = to.into().map_or(String::new(), |to| format!(" --end-time {}", (to + SLACK).whole_seconds()));
        let (filter, start) =
            (shell_word(&format!("AttributeKey={filter}")).into_owned(), (from - SLACK).whole_seconds());
        let lookup =
            format!("aws cloudtrail lookup-events{region} --lookup-attributes {filter} --start-time {start}{end}");
        format!("{lookup} --output json | tfhist evidence add -")
    }
}
