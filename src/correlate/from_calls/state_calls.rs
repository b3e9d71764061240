//! Finds Terraform's calls that are about a state's resources, and says which versions show them.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use crate::calls::{self, Effect, Home, NameIndex};
use crate::correlate::call_log::CallLog;
use crate::correlate::recorded::Recorded;
use crate::correlate::run::{CallsOfRun, OwnCalls, Run};
use crate::diff::{Action, alike, same};
use crate::evidence::{Agent, Event};
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::{Address, Instance, Value};
use crate::time::Window;
use crate::tolerances::{LONGEST_RUN, pace};

/// A call by Terraform that names something in the state. Nothing in it says which state's run made it.
pub struct StateCall {
    pub event: Rc<Event>,
    /// The last version before it.
    pub base: Option<Position>,
    /// Empty if it only mentions a resource, as a new subnet does its VPC.
    pub targets: Vec<Target>,
}

/// A resource that a call is about.
pub struct Target {
    pub address: Address,
    /// Empty if the table of calls does not say.
    effects: Vec<Effect>,
    /// What the state had at the time.
    held: Option<Rc<Instance>>,
}

/// The addresses of the AWS objects that each version created, replaced or moved.
pub type Arrivals = Vec<Vec<Address>>;

pub fn arrivals(recorded: Recorded) -> Arrivals {
    let mut all = Vec::new();
    for at in recorded.positions() {
        let mut actions = (recorded.actions)(at);
        actions.retain(|(address, action)| {
            is_of_aws(address) && matches!(action, Action::Create | Action::Replace | Action::Move | Action::Depose)
        });
        all.push(actions.into_iter().map(|(address, _)| address).collect());
    }
    all
}

/// The role with its account, or else the user.
pub fn role_of(event: &Event) -> String {
    event.role().map_or_else(|| event.principal.clone(), |role| format!("{}/{role}", event.account))
}

pub fn is_of_aws(address: &Address) -> bool {
    address.is_managed() && address.kind().starts_with("aws_")
}

/// Oldest first.
pub fn find(recorded: Recorded, arrivals: &Arrivals, log: &dyn CallLog) -> Vec<StateCall> {
    let names = index_names(recorded, arrivals);
    let finder = CallFinder { recorded, arrivals, home: names.home() };
    let each_form = |address: &Address, visit: &mut dyn FnMut(&Value)| {
        for at in (recorded.revisions)(address) {
            (recorded.instance)(address, at).iter().for_each(|instance| visit(&instance.attributes));
        }
    };
    let mut calls = Vec::new();
    for event in log.naming(&names.names()).into_iter().filter(|event| event.agent == Agent::Terraform) {
        let base = recorded.current_at(event.time - 1);
        let named = names.named_by(&event, &each_form).into_iter();
        let targets = named.filter_map(|address| finder.target(&event, base, address)).collect();
        calls.push(StateCall { event: Rc::new(event), base, targets });
    }
    finder.add_creations(&mut calls, log);
    calls.order_by(|a, b| (a.event.time, &a.event.id).cmp(&(b.event.time, &b.event.id)));
    calls
}

fn index_names<'a>(recorded: Recorded<'a>, arrivals: &Arrivals) -> NameIndex<'a, Address> {
    let (mut names, mut addresses) = (NameIndex::new(recorded.differ), BTreeSet::new());
    let mut learn = |address: &Address, at: Position| {
        if let Some(instance) = (recorded.instance)(address, at) {
            names.learn(address, address.kind(), &instance.attributes);
        }
    };
    for (at, arrived) in recorded.positions().zip(arrivals) {
        for address in arrived {
            learn(address, at);
            addresses.insert(address);
        }
    }
    // A resource can be renamed in place.
    for address in addresses {
        if let [_, .., last] = (recorded.revisions)(address)[..] {
            learn(address, last);
        }
    }
    names
}

struct CallFinder<'a> {
    recorded: Recorded<'a>,
    arrivals: &'a Arrivals,
    home: Home,
}

impl CallFinder<'_> {
    /// The call can be about what the state held, or about the object that was soon to take its address.
    fn target(&self, event: &Event, base: Option<Position>, address: Address) -> Option<Target> {
        let recorded = self.recorded;
        let held = base.and_then(|base| (recorded.instance)(&address, base));
        let mut effects = held.as_ref().and_then(|held| self.effects_on(event, &address, held));
        if effects.is_none() {
            let arrival = self.versions_soon_after(event, base).find(|at| self.arrivals[at.0].contains(&address))?;
            effects = self.effects_on(event, &address, &*(recorded.instance)(&address, arrival)?);
        }
        let target = Target { address, effects: effects?, held };
        // Such a call fits every resource of its type, so only the next version can say which one it was about.
        let is_nameless = event.is_bare_refusal() && event.refused_resource().is_none();
        let next = self.versions_soon_after(event, base).next();
        (!is_nameless || next.is_some_and(|next| target.is_changed_in(recorded, next))).then_some(target)
    }

    fn effects_on(&self, event: &Event, address: &Address, instance: &Instance) -> Option<Vec<Effect>> {
        let (differ, attributes) = (self.recorded.differ, &instance.attributes);
        if !self.home.admits(event, attributes) {
            return None;
        }
        let meaning = calls::meaning_of_any(differ, event, address.kind(), attributes);
        let is_named =
            || !calls::is_in_table(event) && calls::names_resource(differ, event, address.kind(), attributes);
        meaning.map(|meaning| meaning.effects).or_else(|| is_named().then(Vec::new))
    }

    fn versions_soon_after(&self, event: &Event, base: Option<Position>) -> impl Iterator<Item = Position> {
        let latest = event.time + pace::of(&event.service).longest.max(LONGEST_RUN);
        let later = self.recorded.positions().skip(base.map_or(0, |base| base.next().0));
        later.take_while(move |at| self.recorded.versions[*at].time <= latest)
    }

    /// Many calls do not name what they create. Such a call is about a new object of its type that has one of its values.
    fn add_creations(&self, calls: &mut Vec<StateCall>, log: &dyn CallLog) {
        let unexplained = self.arrivals_without_call(calls);
        let times = unexplained.keys().map(|at| self.recorded.versions[*at].time);
        let windows: Vec<Window> = times.map(|time| Window::between(time - LONGEST_RUN, time)).collect();
        if windows.is_empty() {
            return;
        }
        let known: HashMap<String, usize> =
            calls.iter().enumerate().map(|(index, call)| (call.event.id.clone(), index)).collect();
        for event in log.by_terraform_during(&windows) {
            let base = self.recorded.current_at(event.time - 1);
            let mut targets = self.created_by(&event, base, &unexplained);
            match known.get(&event.id) {
                Some(index) => calls[*index].targets.append(&mut targets),
                None if targets.is_empty() => {}
                None => calls.push(StateCall { event: Rc::new(event), base, targets }),
            }
        }
    }

    fn arrivals_without_call(&self, calls: &[StateCall]) -> HashMap<Position, Vec<&Address>> {
        let mut explained = BTreeSet::new();
        for call in calls {
            for target in call.targets.iter().filter(|target| target.effects.contains(&Effect::Create)) {
                let mut soon = self.versions_soon_after(&call.event, call.base);
                explained
                    .extend(soon.find(|at| self.arrivals[at.0].contains(&target.address)).zip(Some(&target.address)));
            }
        }
        let mut unexplained = HashMap::<Position, Vec<&Address>>::default();
        for (at, arrived) in self.recorded.positions().zip(self.arrivals) {
            for address in arrived {
                if calls::may_be_created(address.kind()) && !explained.contains(&(at, address)) {
                    unexplained.entry(at).or_default().push(address);
                }
            }
        }
        unexplained
    }

    fn created_by(
        &self,
        event: &Event,
        base: Option<Position>,
        unexplained: &HashMap<Position, Vec<&Address>>,
    ) -> Vec<Target> {
        let (kinds, mut targets) = (calls::created_types(event), Vec::new());
        if kinds.is_empty() || event.error.is_some() {
            return targets;
        }
        let given: BTreeSet<&str> = event.parameters.scalars().into_iter().filter(|text| text.len() > 1).collect();
        for at in self.versions_soon_after(event, base) {
            for address in unexplained.get(&at).into_iter().flatten().filter(|address| kinds.contains(&address.kind()))
            {
                let Some(new) = (self.recorded.instance)(address, at) else { continue };
                let shares_a_value =
                    new.attributes.scalars().iter().any(|text| *text != "false" && given.contains(text));
                if shares_a_value && self.home.admits(event, &new.attributes) {
                    let held = base.and_then(|base| (self.recorded.instance)(address, base));
                    targets.push(Target { address: (*address).clone(), effects: vec![Effect::Create], held });
                }
            }
        }
        targets
    }
}

impl StateCall {
    /// `is_doubtful` says that a later run may have written one of that run's versions.
    pub fn give_to(&self, run: &mut Run, is_doubtful: bool) {
        let mut own = match std::mem::take(&mut run.calls) {
            CallsOfRun::Own(own) => own,
            _ => OwnCalls::default(),
        };
        let event = &self.event;
        own.events.push(event.clone());
        own.addresses.extend(self.targets.iter().map(|target| target.address.clone()));
        own.callers.entry(event.best_name().to_owned()).or_insert_with(|| event.principal.clone());
        own.is_doubtful |= is_doubtful;
        run.calls = CallsOfRun::Own(own);
        run.started = run.started.min(event.time);
        run.ended = run.ended.max(event.time);
    }

    /// Whether the version changed a resource that it is about.
    pub fn touches(&self, recorded: Recorded, at: Position) -> bool {
        self.targets.iter().any(|target| recorded.differs(&target.address, recorded.previous(at), at))
    }

    /// What the state held of the resources that the table says it changes.
    pub fn objects_changed(&self) -> impl Iterator<Item = &Instance> {
        self.targets.iter().filter(|target| !target.effects.is_empty()).filter_map(|target| target.held.as_deref())
    }

    /// Whether it worked, and the version does not have its result yet.
    pub fn is_outstanding_at(&self, recorded: Recorded, at: Position) -> bool {
        let has_result = |target: &Target| target.has_result_at(recorded, at);
        self.event.error.is_none() && !self.targets.is_empty() && !self.targets.iter().any(has_result)
    }

    /// Whether the version changes something that the call asked to change.
    pub fn is_recorded_in(&self, recorded: Recorded, at: Position) -> bool {
        self.targets.iter().any(|target| target.is_changed_in(recorded, at))
    }

    pub fn shares_a_target_with(&self, other: &Self) -> bool {
        self.targets.iter().any(|own| other.targets.iter().any(|target| target.address == own.address))
    }

    /// One run asks for each change once, unless it is refused.
    pub fn repeats(&self, earlier: &Self) -> bool {
        self.event.name == earlier.event.name && earlier.event.error.is_none() && self.shares_a_target_with(earlier)
    }
}

impl Target {
    fn has_result_at(&self, recorded: Recorded, at: Position) -> bool {
        let now = (recorded.instance)(&self.address, at);
        if is_another_object(self.held.as_deref(), now.as_deref()) {
            return true;
        }
        let (Some(held), Some(now)) = (&self.held, &now) else { return false };
        if self.effects.is_empty() {
            return held != now;
        }
        let (mut has_result, mut is_awaited) = (false, false);
        for effect in &self.effects {
            let was_held = asks_for_what_is_held(recorded, effect, held);
            let is_held = match effect {
                Effect::Set(..) | Effect::Create => asks_for_what_is_held(recorded, effect, now),
                _ => differs_in(recorded, effect, held, now),
            };
            // A save in the middle of a run has what the refresh read, which the call may be putting back.
            if was_held && !is_held {
                return false;
            }
            // A call can repeat the settings that it leaves alone.
            has_result |= !was_held && is_held;
            is_awaited |= !was_held && !is_held;
        }
        has_result || !is_awaited
    }

    fn is_changed_in(&self, recorded: Recorded, at: Position) -> bool {
        let before = recorded.previous(at).and_then(|previous| (recorded.instance)(&self.address, previous));
        let after = (recorded.instance)(&self.address, at);
        if is_another_object(before.as_deref(), after.as_deref()) {
            return true;
        }
        let (Some(before), Some(after)) = (&before, &after) else { return false };
        let is_changed = |effect: &Effect| {
            differs_in(recorded, effect, before, after) && !asks_for_what_is_held(recorded, effect, before)
        };
        if self.effects.is_empty() { before != after } else { self.effects.iter().any(is_changed) }
    }
}

/// The resource was created, replaced or removed.
fn is_another_object(before: Option<&Instance>, after: Option<&Instance>) -> bool {
    before.map(Instance::id) != after.map(Instance::id)
}

fn value_for(effect: &Effect, instance: &Instance) -> Value {
    let Some(path) = effect.path() else { return Value::Null };
    // Only `tags_all` has the provider's default tags.
    let all_tags = instance.attributes.get("tags_all").filter(|all| path.root() == Some("tags") && !all.is_empty());
    all_tags.map_or_else(|| instance.attributes.at(&path.0), |all| all.at(&path.0[1..])).unwrap_or_default()
}

fn differs_in(recorded: Recorded, effect: &Effect, before: &Instance, after: &Instance) -> bool {
    !same(recorded.differ, &value_for(effect, before), &value_for(effect, after))
}

fn asks_for_what_is_held(recorded: Recorded, effect: &Effect, instance: &Instance) -> bool {
    match effect {
        Effect::Create => true,
        Effect::Set(path, wanted) => alike(recorded.differ, path, wanted, &value_for(effect, instance)),
        _ => false,
    }
}
