//! What a user must be told of the objects that a way back brings, and of those that it leaves out.

use foldhash::HashSet;

use crate::diagnose::Loss;
use crate::text::{count, some_of};
use crate::words::object_name;

/// More than a finding names, because this is the last that is read before a push.
const LISTED: usize = 20;

/// Which plan may be applied after the push. With a deposed object in the file, every plan destroys something.
pub fn review(has_deposed: bool) -> String {
    let plan = if has_deposed {
        "creates nothing, and destroys only deposed objects that you no longer need"
    } else {
        "creates and destroys nothing"
    };
    format!("An apply destroys an object whose address is not in the configuration, so apply only a plan that {plan}.")
}

pub fn is_deposed(object: &Loss) -> bool {
    object.address.deposed().is_some()
}

pub fn names<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> String {
    some_of(losses.into_iter().map(object_name), LISTED)
}

/// Each object with its own few words, after `link`.
pub fn names_with<T: std::fmt::Display>(objects: &[(Loss, T)], link: &str) -> String {
    some_of(objects.iter().map(|(loss, words)| format!("{} {link} {words}", object_name(loss))), LISTED)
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

    /// Of the objects that come back. `tainted` are those that had that mark.
    pub fn add_deposed(&mut self, objects: &[Loss], tainted: &[Loss]) {
        let deposed: Vec<&Loss> = objects.iter().filter(|loss| is_deposed(loss)).collect();
        self.add(&deposed, |number| {
            let names = names(deposed.iter().copied());
            format!(
                "It brings back {number} as deposed, which the next apply destroys to finish a replacement: {names}."
            )
        });
        let tainted: HashSet<&str> = tainted.iter().map(|loss| loss.address.instance_text()).collect();
        let originals: Vec<&Loss> =
            deposed.into_iter().filter(|loss| tainted.contains(loss.address.instance_text())).collect();
        self.add(&originals, |_| {
            format!(
                "The replacement of {} was tainted, so the deposed object may be the only one that works. Do not apply until \
                 you have checked the replacement. To keep the deposed one instead, run `state rm` on the address, import \
                 that object there, and delete the replacement by hand.",
                names(originals.iter().copied())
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
