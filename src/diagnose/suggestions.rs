//! The commands that findings suggest.

use super::case::Case;
use super::command::Command;
use crate::calls::{Scope, event_source_of};
use crate::correlate::{Position, Run};
use crate::terraform::{Address, Path};
use crate::time::Window;
use crate::tolerances::CLOCK_SKEW;

impl Case<'_> {
    /// A tfhist command about this state.
    pub fn tfhist(&self, arguments: &[&str]) -> Command {
        Command::new(&self.history.command_words(arguments))
    }

    /// Lists the runs from this one on.
    pub fn log_command(&self, run: &Run) -> Command {
        self.tfhist(&["log", "--since", &run.started.whole_seconds().to_string()])
    }

    /// `trace` refuses an attribute that no version has, such as a tag that only a plan shows.
    pub fn trace_command(&self, address: &Address, attribute: &Path, held_at: &[Option<Position>]) -> Command {
        let is_held =
            |path: &Path| held_at.iter().flatten().any(|at| self.recorded.value(address, path, *at).is_some());
        let mut path = attribute.clone();
        while !path.is_empty() && !is_held(&path) {
            path.0.pop();
        }
        if path.is_empty() {
            return self.tfhist(&["trace", address.as_str()]);
        }
        self.tfhist(&["trace", address.as_str(), &path.to_string()])
    }

    /// Makes a plan with these flags, and adds it as evidence.
    pub fn plan_command(&self, flags: &[&str], file: &str) -> Command {
        let out = format!("-out={file}");
        Command::new(&[&["terraform", "plan"], flags, &[&out]].concat())
            .and_then(Command::new(&["terraform", "show", "-json", file]))
            .pipe(self.tfhist(&["evidence", "add", "-"]))
    }

    /// Shows what a resource really holds now.
    pub fn refresh_command(&self, address: &Address) -> Command {
        self.plan_command(&["-refresh-only", &format!("-target={}", address.instance_text())], "drift.tfplan")
    }

    /// Shows the API calls made in a window, where CloudTrail covers the resource; else it is a refresh.
    pub fn trail_command(&self, address: &Address, at: Position, window: Window) -> Command {
        if !address.kind().starts_with("aws") {
            return self.refresh_command(address);
        }
        let scope = (self.recorded.instance)(address, at).map(|held| Scope::of(&held.attributes)).unwrap_or_default();
        // A resource filter misses the many calls that CloudTrail does not index by resource.
        let filter = match event_source_of(address.kind()).unwrap_or(scope.event_source()) {
            "" => "AttributeKey=ReadOnly,AttributeValue=false".to_owned(),
            source => format!("AttributeKey=EventSource,AttributeValue={source}.amazonaws.com"),
        };
        let mut words: Vec<String> = ["aws", "cloudtrail", "lookup-events"].map(str::to_owned).into();
        if let Some(region) = scope.logging_region() {
            words.extend(["--region".into(), region.into()]);
        }
        words.extend(["--lookup-attributes".into(), filter]);
        if let Some(earliest) = window.earliest {
            words.extend(["--start-time".into(), (earliest - CLOCK_SKEW).whole_seconds().to_string()]);
        }
        if let Some(latest) = window.latest {
            words.extend(["--end-time".into(), (latest + CLOCK_SKEW).whole_seconds().to_string()]);
        }
        words.extend(["--output".into(), "json".into()]);
        Command::new(&words).pipe(Command::new(&["tfhist", "evidence", "add", "-"]))
    }
}
