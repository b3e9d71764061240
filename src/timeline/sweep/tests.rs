//! The sweep and the confidence of what it finds, on timelines that are written out fact by fact.

use std::rc::Rc;

use super::sweep;
use crate::correlate::RunIndex;
use crate::diff::Differ;
use crate::evidence::{Event, StepResult, Verb};
use crate::secrets::FingerprintKey;
use crate::store::Position;
use crate::terraform::{Path, Value};
use crate::time::{HOUR, Time, Window};
use crate::timeline::confidence::confidence;
use crate::timeline::divergence::Divergence;
use crate::timeline::fact::{About, Citation, Fact, FactKind, FactSource, Fate, Manner, Phase, Slot, StepReport, Told};
use crate::timeline::layout::Layout;
use crate::timeline::subject::Subjects;
use crate::timeline::unit::Unit;

/// The facts about one attribute, which starts as 1. Each method is one run, or one call before the next run.
struct Story {
    facts: Vec<Rc<Fact>>,
    run: usize,
}

fn citation() -> Citation {
    Citation { file: "log".into(), line: None }
}

impl Story {
    fn new() -> Self {
        let mut story = Self { facts: Vec::new(), run: 0 };
        story.add(FactKind::Recorded(Manner::Fresh), Some(1), Phase::Apply, FactSource::Version(Position(0)));
        story.next_run()
    }

    fn add(&mut self, kind: FactKind, value: Option<u32>, phase: Phase, source: FactSource) {
        let time = Time(self.facts.len() as i64 * HOUR);
        self.facts.push(Rc::new(Fact {
            about: About::Unit(Unit::Attribute(Path::default().key("size"))),
            kind,
            value: value.map_or(Told::Unstated, |value| Told::Value(Value::Number(value.to_string().into()))),
            from: None,
            slot: Slot { run: RunIndex(self.run), phase },
            planner: RunIndex(self.run),
            base: Some(Position::FIRST),
            window: Window::at(time),
            time,
            source,
            doubt: None,
        }));
    }

    fn next_run(mut self) -> Self {
        self.run += 1;
        self
    }

    fn set_by(self, person: &str, value: u32) -> Self {
        self.in_one_second(&[(person, "Set", Told::Value(Value::Number(value.to_string().into())))])
    }

    /// Each call's caller, its name in EC2, and its value.
    fn in_one_second(mut self, calls: &[(&str, &str, Told)]) -> Self {
        let time = Time(self.facts.len() as i64 * HOUR);
        for (person, name, value) in calls {
            let (actor, principal) = (person.to_string(), person.to_string());
            let event = Event { actor, principal, time, ..Event::example("ec2", name, "{}") };
            self.add(FactKind::Set, None, Phase::BeforeRun, FactSource::Call(Rc::new(event)));
            let fact = Rc::make_mut(self.facts.last_mut().unwrap());
            (fact.time, fact.window, fact.value) = (time, Window::at(time), value.clone());
        }
        self
    }

    fn adopted(mut self) -> Self {
        self.add(FactKind::Adopted, None, Phase::Plan, FactSource::File(citation()));
        self.next_run()
    }

    fn read(mut self, value: u32) -> Self {
        self.add(FactKind::Read, Some(value), Phase::Refresh, FactSource::File(citation()));
        self.next_run()
    }

    /// A logged apply that asks for `wanted`, and leaves `recorded` in the state if it changes that.
    fn tried(mut self, fate: Fate, wanted: u32, recorded: Option<u32>) -> Self {
        let error = (fate == Fate::Refused).then(|| "refused".to_owned());
        let report = Rc::new(StepReport { verb: Verb::Update, result: StepResult::Done, error });
        self.add(FactKind::Tried(fate), Some(wanted), Phase::Apply, FactSource::Step(citation(), report));
        self.write(recorded)
    }

    fn unseen_run(mut self, recorded: Option<u32>) -> Self {
        self.add(FactKind::Unseen, None, Phase::Apply, FactSource::Run);
        self.write(recorded)
    }

    fn write(mut self, recorded: Option<u32>) -> Self {
        if recorded.is_some() {
            self.add(
                FactKind::Recorded(Manner::Edited),
                recorded,
                Phase::Apply,
                FactSource::Version(Position(self.run)),
            );
        }
        self.next_run()
    }

    /// Each divergence as `cause state>real confidence [by whom] [ended]`.
    fn found(&self) -> Vec<String> {
        let key = FingerprintKey::new(b"test");
        let layout = Layout::new(Differ::new(&key), "aws_sqs_queue");
        let subjects = Subjects::new(&layout, &self.facts);
        subjects.timelines().flat_map(|timeline| sweep(&timeline)).map(|found| describe(&found)).collect()
    }
}

fn describe(found: &Divergence) -> String {
    let real = found.real_value.as_ref().map_or("?".into(), Value::to_string);
    let mut words = format!("{:?} {}>{real} {}", found.cause, found.state_value, confidence(found));
    if let Some(event) = found.event() {
        words += &format!(" by {}", event.actor);
    }
    if found.end().is_some() {
        words += " ended";
    }
    words
}

#[test]
fn applies_that_work_and_refreshes_that_agree_are_nothing() {
    assert!(
        Story::new().read(1).tried(Fate::Worked, 2, Some(2)).read(2).unseen_run(Some(3)).read(3).found().is_empty()
    );
}

#[test]
fn one_source_is_likely_and_two_that_agree_are_confirmed() {
    assert_eq!(Story::new().read(2).found(), ["Outside 1>2 likely"]);
    assert_eq!(Story::new().set_by("dana", 2).found(), ["Outside 1>2 likely by dana"]);
    assert_eq!(Story::new().set_by("dana", 2).read(2).found(), ["Outside 1>2 confirmed by dana"]);
}

#[test]
fn a_call_that_a_refresh_contradicts_is_only_possible_and_is_not_blamed_for_what_was_read() {
    assert_eq!(Story::new().set_by("dana", 2).read(1).found(), ["Outside 1>2 possible by dana ended"]);
    assert_eq!(
        Story::new().set_by("dana", 2).read(3).found(),
        ["Outside 1>2 possible by dana ended", "Outside 1>3 likely"]
    );
}

#[test]
fn a_call_that_asks_for_what_is_real_changes_nothing() {
    assert_eq!(Story::new().set_by("dana", 2).set_by("lee", 2).read(2).found(), ["Outside 1>2 confirmed by dana"]);
}

#[test]
fn a_later_outside_change_ends_the_one_before() {
    let found = Story::new().set_by("dana", 2).set_by("lee", 3).read(3).found();
    assert_eq!(found, ["Outside 1>2 likely by dana ended", "Outside 1>3 confirmed by lee"]);
}

#[test]
fn an_outside_change_outlasts_the_state_taking_it() {
    let absorbed = || Story::new().set_by("dana", 2).unseen_run(Some(2));
    assert_eq!(absorbed().found(), ["Outside 1>2 confirmed by dana"]);
    assert_eq!(absorbed().tried(Fate::Worked, 1, Some(1)).found(), ["Outside 1>2 confirmed by dana ended"]);
}

#[test]
fn a_failed_apply_does_not_hide_the_outside_change_after_it() {
    let found = Story::new().tried(Fate::Refused, 2, Some(2)).set_by("dana", 3).read(3).found();
    assert_eq!(found, ["FailedApply 2>1 likely", "Outside 2>3 confirmed by dana"]);
}

#[test]
fn the_real_value_of_a_failed_apply_is_the_sweeps_and_not_the_previous_versions() {
    let found = Story::new().set_by("dana", 3).tried(Fate::Refused, 2, Some(2)).read(3).found();
    assert_eq!(found, ["Outside 1>3 confirmed by dana", "FailedApply 2>3 confirmed"]);
}

#[test]
fn a_reading_after_reality_has_moved_does_not_confirm_a_failed_apply() {
    let found = Story::new().tried(Fate::Refused, 2, Some(2)).set_by("dana", 3).set_by("lee", 1).read(1).found();
    assert_eq!(found[0], "FailedApply 2>1 likely");
}

#[test]
fn a_refusal_that_the_state_did_not_take_is_nothing() {
    assert!(Story::new().tried(Fate::Refused, 2, None).read(1).found().is_empty());
}

#[test]
fn a_change_that_the_state_missed_is_unpersisted_and_no_outside_change() {
    assert_eq!(Story::new().tried(Fate::Worked, 2, None).read(2).found(), ["Unpersisted 1>2 confirmed"]);
    assert_eq!(Story::new().tried(Fate::Unknown, 2, None).read(2).found(), ["Unpersisted 1>2 likely"]);
    assert!(Story::new().tried(Fate::Unknown, 2, None).read(1).found().is_empty());
}

#[test]
fn an_unseen_run_whose_value_is_not_read_back_may_have_failed() {
    let mut at_once = Story::new().unseen_run(Some(2)).read(1);
    assert_eq!(at_once.found(), ["Outside 2>1 likely"], "an hour later");
    Rc::make_mut(at_once.facts.last_mut().unwrap()).time = Time(2 * HOUR + 1);
    assert_eq!(at_once.found(), ["Reverted 2>1 possible"]);
}

#[test]
fn putting_a_value_back_is_no_finding_even_after_the_state_took_the_change() {
    let absorbed = || Story::new().set_by("eve", 2).unseen_run(Some(2));
    assert_eq!(absorbed().set_by("dana", 1).read(1).found(), ["Outside 1>2 confirmed by eve ended"]);
    let by_way_of_another = absorbed().set_by("lee", 3).set_by("dana", 1).found();
    assert_eq!(by_way_of_another, ["Outside 1>2 confirmed by eve ended", "Outside 2>3 likely by lee ended"]);
    assert_eq!(absorbed().adopted().set_by("dana", 1).found()[1], "Outside 2>1 likely by dana");
}

fn told(value: u32) -> Told {
    Told::Value(Value::Number(value.to_string().into()))
}

#[test]
fn a_rule_that_is_there_can_only_have_been_revoked_first() {
    let revoke = ("dana", "RevokeSecurityGroupIngress", Told::Value(Value::Null));
    for (rule, found) in [(1, vec![]), (2, vec!["Outside 1>2 likely by dana"])] {
        let grant = ("dana", "AuthorizeSecurityGroupIngress", told(rule));
        assert_eq!(Story::new().in_one_second(&[grant.clone(), revoke.clone()]).found(), found);
        assert_eq!(Story::new().in_one_second(&[revoke.clone(), grant]).found(), found);
    }
}

#[test]
fn the_next_reading_orders_the_calls_of_one_second_and_without_it_the_value_is_unknown() {
    for [first, second] in [[2, 3], [3, 2]] {
        let by =
            |other: &str| Story::new().in_one_second(&[("dana", "Set", told(first)), (other, "Set", told(second))]);
        assert_eq!(by("dana").read(2).found(), ["Outside 1>2 confirmed by dana"]);
        assert_eq!(by("dana").found(), ["Outside 1>? likely by dana"]);
        assert_eq!(by("lee").found(), ["Outside 1>? possible by dana"]);
    }
}

#[test]
fn a_call_that_hides_its_value_still_happened() {
    let reset = || Story::new().in_one_second(&[("dana", "Reset", Told::Hidden)]);
    assert_eq!(reset().found(), ["Outside 1>? likely by dana"]);
    assert_eq!(reset().read(2).found(), ["Outside 1>2 confirmed by dana"]);
    assert_eq!(reset().read(1).found(), ["Outside 1>? possible by dana ended"]);
    assert_eq!(reset().tried(Fate::Worked, 3, Some(3)).found(), ["Outside 1>? likely by dana ended"]);
}
