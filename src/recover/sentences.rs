//! What a user must be told of the objects that a way back brings, and of those that it leaves out.

use crate::diagnose::Loss;
use crate::text::{count, some_of};

/// More than a finding names, because this is the last that is read before a push.
const LISTED: usize = 20;

pub const REVIEW: &str = "An apply destroys an object whose address is not in the configuration, so apply only a plan that \
                          creates and destroys nothing.";

/// "aws_instance.web (id i-1)".
pub fn name(loss: &Loss) -> String {
    match &loss.id {
        Some(id) => format!("{} (id {id})", loss.address),
        None => loss.address.to_string(),
    }
}

pub fn names<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> String {
    some_of(losses.into_iter().map(name), LISTED)
}

/// Each object with its own few words, after `link`.
pub fn names_with<T: std::fmt::Display>(objects: &[(Loss, T)], link: &str) -> String {
    some_of(objects.iter().map(|(loss, words)| format!("{} {link} {words}", name(loss))), LISTED)
}

/// Sentences, each of which is said only if it has objects to name.
#[derive(Clone, Default)]
pub struct Cautions(pub Vec<String>);

impl Cautions {
    /// `say` gets "2 objects".
    pub fn add<T>(&mut self, objects: &[T], say: impl FnOnce(String) -> String) {
        if !objects.is_empty() {
            self.0.push(say(count(objects.len(), "object")));
        }
    }

    pub fn add_untainted(&mut self, objects: &[Loss]) {
        self.add(objects, |number| {
            format!(
                "The mark `tainted` is taken off {number}, because the next apply destroys what has it: {}. If one is \
                 broken, apply with -replace=ADDRESS.",
                names(objects)
            )
        });
    }

    /// Of the objects that come back.
    pub fn add_deposed(&mut self, objects: &[Loss]) {
        let deposed: Vec<&Loss> = objects.iter().filter(|loss| loss.address.deposed().is_some()).collect();
        self.add(&deposed, |number| {
            let names = names(deposed.iter().copied());
            format!(
                "It brings back {number} as deposed, which the next apply destroys to finish a replacement: {names}."
            )
        });
    }

    pub fn add_stale(&mut self, objects: &[Loss]) {
        self.add(objects, |number| {
            format!(
                "It takes {number} out of the state that the history shows as replaced or destroyed: {}. If one still \
                 exists, nothing manages it then.",
                names(objects)
            )
        });
    }

    pub fn text(&self) -> String {
        self.0.join(" ")
    }
}
