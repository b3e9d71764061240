//! How every finding starts out, and the parts that detectors add to it: its subject, its moments and its suggestions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use super::case::Case;
use super::finding::{Aliases, Difference, Finding, FindingStatus, Remedy, Severity};
use super::ids::finding_id;
use super::moment::{Label, Moment, Note, Point, VersionRef};
use super::statement::{Contrast, Kind, NextQuestion, Proof, Statement, Together, Writing};
use crate::calls::{Scope, event_source_of};
use crate::correlate::RunIndex;
use crate::diff::Edit;
use crate::evidence::Call;
use crate::sorting::Sorting;
use crate::source::TimeBasis;
use crate::store::{Position, Version};
use crate::terraform::{Address, Path, Value};
use crate::time::Window;
use crate::timeline::{Confidence, Fact, Unit};

/// Of the ids in a finding's values, this many are looked up.
const NAMED_OWNERS: usize = 24;

impl Case<'_> {
    pub fn version(&self, at: Position) -> VersionRef {
        let version = &self.versions[at];
        VersionRef {
            at,
            id: version.id.clone(),
            short: self.short_id(at),
            serial: version.header.serial,
            time: version.time,
        }
    }

    /// An open finding that the version at `at` is the first to show.
    pub fn finding(&self, kind: Kind, severity: Severity, confidence: Confidence, at: Position) -> Finding {
        let version = &self.versions[at];
        let began = match version.time_basis {
            TimeBasis::AtOrBefore => {
                Window { earliest: at.previous().map(|before| self.versions[before].time), latest: Some(version.time) }
            }
            _ => Window::at(version.time),
        };
        Finding {
            id: self.id_at(kind, at),
            aliases: Aliases::default(),
            state: self.history.name.clone(),
            kind,
            other_state_id: None,
            other_addresses: Vec::new(),
            severity,
            confidence,
            status: FindingStatus::Open,
            address: None,
            addresses: Vec::new(),
            attribute: None,
            side_effects: Vec::new(),
            last_good: self.recorded.previous(at).map(|previous| self.version(previous)),
            first_bad: Some(self.version(at)),
            resolved: None,
            began,
            ended: Window::default(),
            state_value: None,
            real_value: None,
            contrast: None,
            owners: BTreeMap::new(),
            caused_by: self.author(at),
            caused_by_principal: self.author(at).and(version.writer.principal.clone()),
            recorded_by: version.writer.actor.clone(),
            provenance: self.history.provenance(at),
            undone_by: None,
            raise: None,
            first_seen: None,
            acknowledgement: None,
            summary: Vec::new(),
            evidence: Vec::new(),
            would_settle: None,
            advice: Vec::new(),
            next: Some(NextQuestion::Diff(self.short_id(at))),
            losses: Vec::new(),
            remedy: Remedy::Nothing,
            open_values: Vec::new(),
            differences: Vec::new(),
            divergences: Vec::new(),
        }
    }

    /// Makes a finding about a whole resource.
    pub fn about_resource(&self, finding: &mut Finding, address: &Address) {
        finding.aliases.anchors.push(self.anchor(address, None, &finding.id));
        finding.id = finding_id(&[&finding.id, address.as_str()]);
        finding.address = Some(address.to_string());
        finding.addresses = vec![address.clone()];
    }

    /// Makes a finding about `edits`, the first being the main one. Each starts from the value held at `base`.
    pub fn about_edits(&self, finding: &mut Finding, address: &Address, edits: &[&Edit], base: Position) {
        self.identify(finding, address, edits, base);
        if let Some(bad) = &finding.first_bad {
            finding.aliases.anchors.extend(edits.iter().map(|edit| self.anchor(address, Some(&edit.path), &bad.id)));
        }
        about_attributes(finding, address, edits.iter().map(|edit| &edit.path));
        finding.next = Some(NextQuestion::Trace(address.clone(), Some(edits[0].path.clone())));
    }

    /// The most pressing finding speaks for all, and the others' ids go on naming it. There must be at least one.
    pub fn join(&self, mut findings: Vec<Finding>, together: Together) -> Finding {
        // Which one speaks changes as they are resolved, and the id must not.
        let id = findings[0].id.clone();
        findings.order_by_key(|finding| {
            let is_in_focus = finding.addresses.iter().any(|address| self.focus == Some(address));
            (
                !is_in_focus,
                finding.status == FindingStatus::Resolved,
                Reverse((finding.confidence, finding.ended.latest)),
            )
        });
        let mut joined = findings.remove(0);
        joined.say(Statement::OtherResources(together));
        for mut other in findings {
            joined.aliases.ids.append(&mut other.aliases.ids);
            joined.addresses.append(&mut other.addresses);
            joined.losses.append(&mut other.losses);
            joined.absorb(other);
        }
        joined.addresses.order();
        joined.aliases.ids.push(std::mem::replace(&mut joined.id, id));
        joined
    }

    /// Notes the other resources whose ids are in the finding's values. What only one side has comes first.
    pub fn name_owners(&self, finding: &mut Finding) {
        let mut sides_by_text = BTreeMap::<&str, usize>::new();
        for text in finding.contrast.iter().flat_map(Contrast::values).flat_map(Value::scalars) {
            *sides_by_text.entry(text).or_default() += 1;
        }
        let mut texts = Vec::from_iter(sides_by_text);
        texts.order_by_key(|(_, sides)| *sides);
        for (text, _) in texts.into_iter().take(NAMED_OWNERS) {
            let owners = self.owners(text);
            if owners.iter().all(|owner| Some(owner.as_str()) != finding.address.as_deref()) {
                finding
                    .owners
                    .extend(owners.into_iter().find(Address::is_managed).map(|owner| (text.to_owned(), owner)));
            }
        }
    }

    pub fn point(&self, at: Position) -> Point {
        Point::of_version(self.versions, at)
    }

    /// For an edit at `at` that took the state away from what is real, until the attribute is written again.
    pub fn difference(&self, address: &Address, edit: &Edit, at: Position, confidence: Confidence) -> Difference {
        Difference {
            addresses: vec![address.clone()],
            unit: Unit::Attribute(edit.path.clone()),
            state_value: edit.after.clone().unwrap_or_default(),
            // An index may stand for another block on each side.
            real_value: (!edit.path.has_index()).then(|| edit.before.clone().unwrap_or_default()),
            confidence,
            from: self.point(at),
            until: self.departure(address, &edit.path, at).map(|end| self.point(end)),
            unsure_from: self.recorded.after(at).map(|_| self.point(at.next())),
        }
    }

    pub fn writing(&self, at: Position) -> Writing {
        let Version { writer, time_basis, .. } = &self.versions[at];
        Writing {
            operation: self.runs.writer_of(at).operation().cloned(),
            basis: writer.basis,
            names: writer.actor.clone().map_or_else(|| writer.candidates.clone(), |actor| vec![actor]),
            may_be_earlier: *time_basis == TimeBasis::AtOrBefore,
        }
    }

    pub fn at_version(&self, label: Label, at: Position, note: Note) -> Moment {
        let plain = Moment::after(label, Some(at), self.versions[at].time, note);
        Moment { version: Some(self.version(at)), point: self.point(at), ..plain }
    }

    /// A version, what it held, and who wrote it.
    pub fn at_write(&self, label: Label, at: Position, note: Note) -> Moment {
        Moment { writing: Some(self.writing(at)), ..self.at_version(label, at, note) }
    }

    /// Cites the run's plan or log.
    pub fn in_run(&self, label: Label, run: RunIndex, note: Note) -> Moment {
        let run = &self.runs[run];
        Moment { source: run.sources().next().map(str::to_owned), ..Moment::after(label, run.base, run.started, note) }
    }

    /// A call speaks for itself. Any other fact has `note`, and a step its error too.
    pub fn at_fact(&self, label: Label, fact: &Fact, note: Note) -> Moment {
        let note = fact.call().map_or(note, |event| Note::Call(Call::from(&**event)));
        let of_run = || self.runs.all.get(fact.slot.run.0)?.sources().next().map(str::to_owned);
        let error = fact.step().and_then(|step| step.error.clone());
        Moment { error, source: fact.citation().or_else(of_run), ..Moment::after(label, fact.base, fact.time, note) }
    }

    /// For a fact that is a call.
    pub fn at_call(&self, label: Label, call: &Fact) -> Moment {
        self.at_fact(label, call, Note::Error)
    }

    /// A version that is current again, as of the ingest that found the one at `deleted` gone.
    pub fn at_purge(&self, label: Label, deleted: Position, survivor: Position, noticed: Window) -> Moment {
        let time = noticed.latest.unwrap_or(self.versions[survivor].time);
        Moment {
            version: Some(self.version(survivor)),
            ..Moment::after(label, Some(deleted), time, Note::CurrentAgain)
        }
    }

    /// Adds the line for the last good version, if there is one.
    pub fn tell_last_good(&self, finding: &mut Finding, note: Note) {
        if let Some(good) = &finding.last_good {
            finding.tell(self.at_version(Label::LastGood, good.at, note));
        }
    }

    /// Ends a finding at a version.
    pub fn resolve(&self, finding: &mut Finding, at: Position, note: Note) {
        finding.end(Window::at(self.versions[at].time), Some(self.version(at)));
        finding.tell(self.at_write(Label::Resolved, at, note));
    }

    /// Ends a finding with a run, which need not have written a version.
    pub fn resolve_by_run(&self, finding: &mut Finding, run: RunIndex, mut moment: Moment) {
        moment.version = self.runs[run].wrote.last().map(|at| self.version(*at));
        moment.is_unwritten = moment.version.is_none();
        finding.end(Window::at(moment.time), moment.version.clone());
        finding.tell(moment);
    }

    /// `trace` refuses an attribute that no version has, such as a tag that only a plan shows.
    pub fn trace_of(&self, address: &Address, attribute: &Path, held_at: &[Option<Position>]) -> NextQuestion {
        let is_held =
            |path: &Path| held_at.iter().flatten().any(|at| self.recorded.value(address, path, *at).is_some());
        let mut path = attribute.clone();
        while !path.is_empty() && !is_held(&path) {
            path.0.pop();
        }
        NextQuestion::Trace(address.clone(), (!path.is_empty()).then_some(path))
    }

    /// The API calls made in a window, where CloudTrail covers the resource; else a refresh.
    pub fn calls_about(&self, address: &Address, at: Position, during: Window) -> Proof {
        if !address.kind().starts_with("aws") {
            return Proof::RefreshOf(address.clone());
        }
        let scope = (self.recorded.instance)(address, at).map(|held| Scope::of(&held.attributes)).unwrap_or_default();
        let service = event_source_of(address.kind()).unwrap_or(scope.event_source()).to_owned();
        Proof::Calls { service, region: scope.logging_region().map(str::to_owned), during }
    }
}

/// The first of `paths` is the main one.
pub fn about_attributes<'p>(finding: &mut Finding, address: &Address, mut paths: impl Iterator<Item = &'p Path>) {
    finding.address = Some(address.to_string());
    finding.addresses = vec![address.clone()];
    finding.attribute = paths.next().cloned();
    let mut seen = HashSet::default();
    let others = paths.filter(|path| Some(*path) != finding.attribute.as_ref() && seen.insert(*path));
    finding.side_effects = others.cloned().collect();
}
