//! Cuts a plan's JSON into its resources, without parsing those that an earlier plan spelled the same way.
//!
//! Only the outer levels are walked here. A part whose bytes the memory has is passed over by comparing them, which is
//! many times faster than finding its end. Any other is left as text for `plan.rs`.

use std::rc::Rc;

use serde::de::{Error as _, IgnoredAny};
use serde_json::value::RawValue;

use super::configuration::Module;
use super::plan_memory::{Gist, PlanMemory, PlanSection};
use crate::terraform::{Cursor, Value};

pub enum PlanPart<'a> {
    Known(Rc<Gist>),
    New(&'a str),
}

#[derive(Default)]
pub struct PlanOutline<'a> {
    pub has_format_version: bool,
    /// Whether it has any of the keys that only a plan has.
    pub has_content: bool,
    pub timestamp: Option<String>,
    pub errored: Option<bool>,
    pub variables: Value,
    pub output_changes: Value,
    pub drift: Vec<&'a str>,
    pub changes: Vec<PlanPart<'a>>,
    pub prior_outputs: Value,
    /// Each with the address of its module.
    pub prior_resources: Vec<(Option<String>, PlanPart<'a>)>,
    pub declared_variables: Value,
    pub root_module: Module,
}

/// Modules nest no deeper than JSON may.
const MAX_MODULE_DEPTH: usize = 60;

pub fn outline<'a>(bytes: &'a [u8], memory: &mut PlanMemory) -> serde_json::Result<PlanOutline<'a>> {
    let (mut walk, mut cursor) = (PlanWalk { outline: PlanOutline::default(), memory }, Cursor::new(bytes));
    if cursor.object(|cursor, key| walk.top_level(cursor, &key)).is_some() && cursor.peek().is_none() {
        return Ok(walk.outline);
    }
    // The plain parser says where the fault is.
    serde_json::from_slice::<IgnoredAny>(bytes)?;
    Err(serde_json::Error::custom("it does not have the structure of a plan"))
}

struct PlanWalk<'a, 'm> {
    outline: PlanOutline<'a>,
    memory: &'m mut PlanMemory,
}

impl<'a> PlanWalk<'a, '_> {
    fn top_level(&mut self, cursor: &mut Cursor<'a>, key: &str) -> Option<()> {
        if cursor.skip_null() {
            return Some(());
        }
        self.outline.has_format_version |= key == "format_version";
        self.outline.has_content |= matches!(key, "planned_values" | "configuration" | "resource_changes");
        match key {
            "timestamp" => self.outline.timestamp = cursor.value()?,
            "errored" => self.outline.errored = cursor.value()?,
            "variables" => self.outline.variables = cursor.value()?,
            "output_changes" => self.outline.output_changes = cursor.value()?,
            "resource_drift" => {
                self.outline.drift = cursor.value::<Vec<&RawValue>>()?.into_iter().map(RawValue::get).collect()
            }
            "resource_changes" => cursor.array(|cursor| {
                let part = self.part(cursor, PlanSection::Changes)?;
                self.outline.changes.push(part);
                Some(())
            })?,
            "planned_values" => self.values(cursor, PlanSection::PlannedValues)?,
            "prior_state" => cursor.member("values", |cursor| self.values(cursor, PlanSection::PriorState))?,
            "configuration" => cursor.member("root_module", |cursor| self.declarations(cursor))?,
            _ => cursor.ignore()?,
        }
        Some(())
    }

    fn values(&mut self, cursor: &mut Cursor<'a>, section: PlanSection) -> Option<()> {
        cursor.object(|cursor, key| match key.as_str() {
            _ if cursor.skip_null() => Some(()),
            "outputs" if section == PlanSection::PriorState => {
                cursor.value().map(|outputs| self.outline.prior_outputs = outputs)
            }
            "root_module" => self.module(cursor, section, 0),
            _ => cursor.ignore(),
        })
    }

    fn module(&mut self, cursor: &mut Cursor<'a>, section: PlanSection, depth: usize) -> Option<()> {
        let (mut address, mut resources) = (None::<String>, Vec::new());
        cursor.object(|cursor, key| match key.as_str() {
            _ if cursor.skip_null() => Some(()),
            "address" => cursor.value().map(|text| address = text),
            "resources" if section == PlanSection::PriorState => {
                cursor.array(|cursor| self.part(cursor, section).map(|part| resources.push(part)))
            }
            "resources" => cursor.array(|cursor| self.pass_over(cursor, section)),
            "child_modules" if depth >= MAX_MODULE_DEPTH => None,
            "child_modules" => cursor.array(|cursor| self.module(cursor, section, depth + 1)),
            _ => cursor.ignore(),
        })?;
        self.outline.prior_resources.extend(resources.into_iter().map(|part| (address.clone(), part)));
        Some(())
    }

    fn declarations(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.object(|cursor, key| {
            match key.as_str() {
                _ if cursor.skip_null() => {}
                "variables" => self.outline.declared_variables = cursor.value()?,
                "resources" => self.outline.root_module.resources = self.memory.declarations.read(cursor)?,
                "module_calls" => self.outline.root_module.module_calls = self.memory.module_calls.read(cursor)?,
                _ => cursor.ignore()?,
            }
            Some(())
        })
    }

    fn part(&mut self, cursor: &mut Cursor<'a>, section: PlanSection) -> Option<PlanPart<'a>> {
        let Some((length, gist)) = self.memory.recall(section, cursor.rest()) else {
            return cursor.value::<&RawValue>().map(|text| PlanPart::New(text.get()));
        };
        cursor.advance(length);
        Some(PlanPart::Known(gist))
    }

    /// For a part of which nothing is kept.
    fn pass_over(&mut self, cursor: &mut Cursor<'a>, section: PlanSection) -> Option<()> {
        if let PlanPart::New(text) = self.part(cursor, section)? {
            self.memory.keep(section, text, Rc::default());
        }
        Some(())
    }
}
