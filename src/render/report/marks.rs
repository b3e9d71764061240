//! The marks in one lane of a timeline.
//!
//! Marks that overlap would hide each other, and a click would open the wrong one. So things are taken from left to
//! right, and each joins the mark before it unless it is far enough away for a mark of its own. A mark for several things
//! opens a list of them. How far is enough depends on the screen, so a lane has two sets, and the style sheet shows one.

use serde::Serialize;

use super::axis::Axis;
use crate::time::Time;

/// The least distance between marks, in percent. Each is 18 pixels of the shortest lane that the style sheet gives it.
const WIDE_DISTANCE: f64 = 3.0;
const NARROW_DISTANCE: f64 = 7.0;

/// A mark for several things has the shape of the one that comes last here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MarkShape {
    Plan,
    Run,
    Failed,
    Version,
    Unreadable,
    Change,
}

/// A run, a version or a change.
#[derive(Clone, Serialize)]
pub struct Thing {
    pub shape: MarkShape,
    pub from: Time,
    pub to: Time,
    pub text: String,
    pub anchor: Option<String>,
}

#[derive(Serialize)]
pub struct Lane {
    name: &'static str,
    noun: &'static str,
    wide: Vec<Mark>,
    narrow: Vec<Mark>,
}

#[derive(Serialize)]
struct Mark {
    shape: MarkShape,
    x: f64,
    /// Where the last of its runs ended.
    end_x: f64,
    first: Thing,
    last_time: Time,
    size: usize,
    /// Those of its things that the page lists.
    listed: Vec<Thing>,
}

impl Lane {
    /// `things` are oldest first.
    pub fn new(name: &'static str, noun: &'static str, things: &[Thing], axis: Axis) -> Self {
        Self { name, noun, wide: marks(things, axis, WIDE_DISTANCE), narrow: marks(things, axis, NARROW_DISTANCE) }
    }
}

fn marks(things: &[Thing], axis: Axis, distance: f64) -> Vec<Mark> {
    let mut marks = Vec::<Mark>::new();
    for thing in things {
        let x = axis.place(thing.from);
        if marks.last().is_none_or(|last| x - last.x >= distance) {
            let first = thing.clone();
            marks.push(Mark { shape: thing.shape, x, end_x: x, first, last_time: thing.from, size: 0, listed: vec![] });
        }
        let Some(mark) = marks.last_mut() else { continue };
        mark.shape = mark.shape.max(thing.shape);
        mark.end_x = mark.end_x.max(axis.place(thing.to));
        mark.last_time = thing.from;
        mark.size += 1;
        if thing.anchor.is_some() {
            mark.listed.push(thing.clone());
        }
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_keep_their_distance_and_lose_nothing() {
        let thing =
            |(time, shape)| Thing { shape, from: Time(time), to: Time(time), text: String::new(), anchor: None };
        let things =
            [(0, MarkShape::Run), (29, MarkShape::Failed), (33, MarkShape::Plan), (1000, MarkShape::Run)].map(thing);
        let lane = Lane::new("Runs", "run", &things, Axis::new(Time(0), Time(1000)));
        let sizes = |marks: &[Mark]| marks.iter().map(|mark| mark.size).collect::<Vec<_>>();
        assert_eq!(sizes(&lane.wide), [2, 1, 1]);
        assert_eq!(sizes(&lane.narrow), [3, 1]);
        assert!(lane.narrow[0].shape == MarkShape::Failed, "a failure is never hidden in a group");
    }
}
