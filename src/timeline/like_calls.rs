//! Picks, from many calls that each concern a whole set or map, the few that matter to one of its members.
//!
//! Between two other facts, such calls all say the same. The first can change or end something, the last can explain a
//! reading, and the last by somebody else shows that it is not known whose doing that was. Copying the others into every
//! member's timeline would cost calls times members.

use std::rc::Rc;

use super::fact::{Fact, order_of};

/// Calls that are about the same path and tell the same value, in order.
#[derive(Default)]
pub struct LikeCalls<'a> {
    calls: Vec<&'a Rc<Fact>>,
    /// For each, the nearest earlier one by another caller.
    by_another: Vec<Option<usize>>,
}

impl<'a> LikeCalls<'a> {
    pub fn example(&self) -> Option<&Fact> {
        self.calls.first().map(|first| &***first)
    }

    pub fn push(&mut self, call: &'a Rc<Fact>) {
        let caller = |fact: &'a Fact| fact.call().map(|event| &event.principal);
        let by_another = match self.calls.last() {
            Some(last) if caller(last) == caller(call) => self.by_another[self.calls.len() - 1],
            Some(_) => Some(self.calls.len() - 1),
            None => None,
        };
        self.calls.push(call);
        self.by_another.push(by_another);
    }

    /// `others` are the rest of the timeline, in order.
    pub fn among(&self, others: &[&Rc<Fact>]) -> Vec<&'a Rc<Fact>> {
        let (mut chosen, mut start) = (Vec::new(), 0);
        let ends = others.iter().map(|other| self.calls.partition_point(|call| order_of(call) <= order_of(other)));
        for end in ends.chain([self.calls.len()]) {
            if start < end {
                chosen.push(start);
                chosen.extend(self.by_another[end - 1].filter(|other| *other > start));
                chosen.push(end - 1);
                start = end;
            }
        }
        chosen.dedup();
        chosen.into_iter().map(|index| self.calls[index]).collect()
    }
}
