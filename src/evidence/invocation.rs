//! The `action` blocks that a log says ran. They change real things, and no state records them.

use serde::{Deserialize, Serialize};

use super::piece::StepResult;
use crate::terraform::{Address, Value};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    /// Such as `action.aws_lambda_invoke.migrate`.
    pub action: String,
    /// The resource whose change set it off. One that was asked for with `-invoke` has none.
    pub trigger: Option<Address>,
    pub result: StepResult,
    pub time: Option<Time>,
    pub line: Option<usize>,
}

impl Invocation {
    /// From a line such as `Action complete: action.TYPE.NAME (triggered by ADDRESS)`.
    pub(super) fn of_line(text: &str) -> Option<Self> {
        let (word, rest) = text.strip_prefix("Action ")?.split_once(": ")?;
        let result = match word {
            "started" => StepResult::Unfinished,
            "complete" => StepResult::Done,
            "failed" => StepResult::Errored,
            _ => return None,
        };
        let (action, mut trigger) = rest.split_once(" (triggered by ")?;
        Self::new(action, Address::take(&mut trigger), result)
    }

    /// From an event of `-json` output.
    pub(super) fn of_event(kind: &str, hook: &Value) -> Option<Self> {
        let result = match kind {
            "action_start" => StepResult::Unfinished,
            "action_complete" => StepResult::Done,
            "action_errored" => StepResult::Errored,
            _ => return None,
        };
        let trigger = hook.get("lifecycle").and_then(|lifecycle| lifecycle.get("resource")?.text_of("addr"));
        Self::new(hook.get("action")?.text_of("addr")?, trigger.and_then(Address::parse), result)
    }

    fn new(action: &str, trigger: Option<Address>, result: StepResult) -> Option<Self> {
        let is_action = action.starts_with("action.") || (action.starts_with("module.") && action.contains(".action."));
        is_action.then(|| Self { action: action.to_owned(), trigger, result, time: None, line: None })
    }

    /// Adds a start to the list, or gives an ending to the start that it belongs to.
    pub(super) fn add_to(self, all: &mut Vec<Self>) {
        let is_its_start = |start: &&mut Self| {
            start.result == StepResult::Unfinished && (&start.action, &start.trigger) == (&self.action, &self.trigger)
        };
        match all.iter_mut().rfind(is_its_start).filter(|_| self.result != StepResult::Unfinished) {
            Some(start) => *start = self,
            None => all.push(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_completes_its_start_and_other_text_is_no_action() {
        let lines = [
            "Action started: action.aws_lambda_invoke.seed (triggered by aws_db_instance.main[0])",
            "Action started: module.app.action.aws_sns_publish.tell (triggered by CLI)",
            "Action action.aws_lambda_invoke.seed (triggered by aws_db_instance.main[0]): Invoking",
            "Action failed: action.aws_lambda_invoke.seed (triggered by aws_db_instance.main[0]) - denied",
            "Action complete: the deployment (triggered by dana)",
        ];
        let mut all = Vec::new();
        lines.into_iter().filter_map(Invocation::of_line).for_each(|invocation| invocation.add_to(&mut all));
        let seen = Vec::from_iter(all.iter().map(|own| (own.trigger.as_ref().map(Address::as_str), own.result)));
        assert_eq!(seen, [(Some("aws_db_instance.main[0]"), StepResult::Errored), (None, StepResult::Unfinished)]);
    }
}
