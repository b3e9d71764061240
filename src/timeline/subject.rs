//! One unit's timeline: the facts about it, in order, each with the value that it gives that unit.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::discriminant;
use std::rc::Rc;

use foldhash::HashMap;

use super::fact::{About, Fact, FactKind, Told, order_of};
use super::layout::{Layout, value_at};
use super::like_calls::LikeCalls;
use super::unit::Unit;
use super::unread::is_never_read_back;
use crate::diff::{alike, same};
use crate::secrets::is_credential;
use crate::sorting::Sorting;
use crate::terraform::{Instance, Path, Value};

type MembersByKey = BTreeMap<Value, Value>;

/// One resource's facts, arranged so that each unit's can be picked out quickly.
pub struct Subjects<'a> {
    layout: &'a Layout<'a>,
    specific: BTreeMap<&'a Unit, Vec<&'a Rc<Fact>>>,
    general: Vec<&'a Rc<Fact>>,
    general_calls: Vec<LikeCalls<'a>>,
    /// A large set is cut into members once for each instance, and not once for each member.
    members: RefCell<HashMap<(*const Instance, Path), MembersByKey>>,
}

pub struct Timeline<'a> {
    pub unit: &'a Unit,
    pub facts: Vec<&'a Rc<Fact>>,
    subjects: &'a Subjects<'a>,
}

impl<'a> Subjects<'a> {
    /// `facts` are in order.
    pub fn new(layout: &'a Layout<'a>, facts: &'a [Rc<Fact>]) -> Self {
        let mut subjects = Self {
            layout,
            specific: BTreeMap::new(),
            general: Vec::new(),
            general_calls: Vec::new(),
            members: RefCell::default(),
        };
        for fact in facts {
            match &fact.about {
                About::Unit(unit) => subjects.specific.entry(unit).or_default().push(fact),
                About::Within(_) if fact.kind == FactKind::Denied => {}
                About::Within(_) if fact.kind == FactKind::Set => subjects.add_general_call(fact),
                About::Within(_) | About::AllBut(_) | About::Everything => subjects.general.push(fact),
                About::Resource => {}
            }
        }
        subjects
    }

    fn add_general_call(&mut self, call: &'a Rc<Fact>) {
        let is_like =
            |other: &Fact| other.about == call.about && other.value == call.value && other.doubt == call.doubt;
        let known = self.general_calls.iter().position(|calls| calls.example().is_some_and(is_like));
        let index = known.unwrap_or_else(|| {
            self.general_calls.push(LikeCalls::default());
            self.general_calls.len() - 1
        });
        self.general_calls[index].push(call);
    }

    pub fn timelines(&'a self) -> impl Iterator<Item = Timeline<'a>> {
        self.specific.iter().map(|(unit, specific)| {
            let mut facts = specific.clone();
            facts.extend(self.general.iter().filter(|fact| covers(fact, unit) && !is_overruled(fact, specific)));
            facts.order_by_key(|fact| order_of(fact));
            let mut calls = Vec::new();
            for like in self.general_calls.iter().filter(|like| like.example().is_some_and(|call| covers(call, unit))) {
                calls.extend(like.among(&facts).into_iter().filter(|call| !is_overruled(call, specific)));
            }
            facts.append(&mut calls);
            facts.order_by_key(|fact| order_of(fact));
            Timeline { unit, facts, subjects: self }
        })
    }
}

fn covers(fact: &Fact, unit: &Unit) -> bool {
    match &fact.about {
        About::Within(path) => unit.path().is_some_and(|own| path.covers(own)),
        About::AllBut(paths) => unit.path().is_some_and(|own| !paths.iter().any(|path| path.overlaps(own))),
        _ => true,
    }
}

fn is_overruled(general: &Fact, specific: &[&Rc<Fact>]) -> bool {
    let first = specific.partition_point(|fact| order_of(fact) < order_of(general));
    let mut simultaneous = specific[first..].iter().take_while(|fact| {
        fact.slot == general.slot && (general.call().is_none() || order_of(fact) == order_of(general))
    });
    let event_id = |fact: &'_ Fact| fact.call().map(Rc::as_ptr);
    simultaneous
        .any(|fact| discriminant(&fact.kind) == discriminant(&general.kind) && event_id(fact) == event_id(general))
}

impl Timeline<'_> {
    /// The value that a fact states outright.
    pub fn stated(&self, fact: &Fact) -> Option<Value> {
        match &fact.value {
            Told::Value(value) => Some(value.clone()),
            Told::AsIn(instance) => Some(self.value_in(instance)),
            _ => None,
        }
    }

    fn value_in(&self, instance: &Rc<Instance>) -> Value {
        let attributes = &instance.attributes;
        match self.unit {
            Unit::Existence => Value::Null,
            Unit::Attribute(path) => value_at(attributes, path),
            Unit::Member { set, key } => {
                let mut cache = self.subjects.members.borrow_mut();
                let members = cache.entry((Rc::as_ptr(instance), set.clone())).or_insert_with(|| {
                    self.subjects.layout.members(set, value_at(attributes, set).items(), attributes.text_of("id"))
                });
                members.get(key).cloned().unwrap_or_default()
            }
        }
    }

    pub fn is_credential(&self) -> bool {
        self.unit.path().is_some_and(|path| is_credential(self.subjects.layout.kind, path))
    }

    pub fn is_never_read_back(&self) -> bool {
        self.unit.path().is_some_and(|path| is_never_read_back(self.subjects.layout.kind, path))
    }

    pub fn same(&self, a: &Value, b: &Value) -> bool {
        same(self.subjects.layout.differ, a, b)
    }

    /// Whether `actual` is what an API makes of a request for `requested`.
    pub fn alike(&self, requested: &Value, actual: &Value) -> bool {
        match self.unit.path() {
            Some(path) => alike(self.subjects.layout.differ, path, requested, actual),
            None => self.same(requested, actual),
        }
    }
}
