//! Masks the values in stored calls that are secret only because of the attribute that they set.
//!
//! A call is first stored with what its own names and shapes give away. Here each resource that can have a secret attribute
//! is matched with the calls that name it, and each effect is masked as the state would mask it. A text that this hides is
//! then hidden in the call's parameters. If it looks like a credential, the state also learns it, so that its copies go too.
//!
//! Findings compare a call with a state by fingerprints, which agree only if both spell the value alike. So a text stays if
//! the state could hold it as a number, a switch or a list, or if the call would mean something else without it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::scrub::note_masked_files;
use crate::calls::{self, Effect, NameIndex};
use crate::diff::Differ;
use crate::evidence::Event;
use crate::secrets::Redactor;
use crate::store::{Object, Store};
use crate::terraform::{Address, Fingerprint, HIDDEN, Mode, Path, Value};
use crate::tolerances::DISTINCTIVE_CHARS;

pub fn may_get_secret_by_call(redactor: &Redactor, address: &Address) -> bool {
    address.mode() == Mode::Managed && address.provider() == "aws" && redactor.may_mask_by_place(address)
}

/// By pack, and then by an event's id: the texts to hide.
type Hidden = BTreeMap<i64, BTreeMap<String, BTreeSet<String>>>;

/// Returns the files that held something that is now masked.
pub fn scrub_calls(store: &Store) -> Result<BTreeSet<i64>> {
    let due: BTreeMap<Option<i64>, i64> = store.unmasked_calls()?.into_iter().collect();
    if due.is_empty() {
        return Ok(BTreeSet::new());
    }
    store.clear_unmasked_calls()?;
    let mut hidden = Hidden::new();
    for state in store.states()? {
        let first_pack = [None, Some(state.row)].iter().filter_map(|place| due.get(place).copied()).min();
        let Some(first_pack) = first_pack else { continue };
        let mut search =
            CallSearch { store, redactor: store.redactor(Some(state.row))?, first_pack, hidden: &mut hidden };
        for object in store.objects(state.row, "")? {
            if may_get_secret_by_call(&search.redactor, &object.address) {
                search.calls_about(&object)?;
            }
        }
        store.add_knowledge(state.row, &search.redactor.take_learned())?;
    }
    rewrite_packs(store, &hidden)
}

fn rewrite_packs(store: &Store, hidden: &Hidden) -> Result<BTreeSet<i64>> {
    let mut files = BTreeSet::new();
    if hidden.is_empty() {
        return Ok(files);
    }
    let redactor = store.redactor(None)?;
    for (pack, by_event) in hidden {
        let mut events = Vec::new();
        for mut event in store.all_events_in(*pack)? {
            for text in by_event.get(&event.id).into_iter().flatten() {
                hide(Differ::new(&store.key), &mut event, text);
            }
            events.push(redactor.evidence(event));
        }
        store.replace_events(*pack, &events)?;
        files.extend(store.file_of_pack(*pack)?);
    }
    note_masked_files(store, &files)?;
    Ok(files)
}

/// Through one state.
struct CallSearch<'a> {
    store: &'a Store,
    redactor: Redactor,
    first_pack: i64,
    hidden: &'a mut Hidden,
}

impl CallSearch<'_> {
    fn calls_about(&mut self, object: &Object) -> Result<()> {
        let packs = self.store.lines_naming(&self.names_of(object)?, self.first_pack)?;
        if packs.is_empty() {
            return Ok(());
        }
        let identities = self.identities_of(object)?;
        for (pack, lines) in packs {
            for event in self.store.events_in(pack, lines)? {
                for text in self.secrets_of(&event, &object.address, &identities) {
                    self.hidden.entry(pack).or_default().entry(event.id.clone()).or_default().insert(text);
                }
            }
        }
        Ok(())
    }

    fn differ(&self) -> Differ<'_> {
        Differ::new(&self.store.key)
    }

    fn names_in(&self, kind: &str, attributes: &Value) -> Vec<Fingerprint> {
        let mut index = NameIndex::new(self.differ());
        index.learn(&(), kind, attributes);
        index.names()
    }

    /// What calls name the object by. Most objects have no new call, so this reads only one body.
    fn names_of(&self, object: &Object) -> Result<Vec<Fingerprint>> {
        let earlier = self.store.names_of(object.row)?;
        let mut names: Vec<Fingerprint> = earlier.iter().map(|name| self.store.key.of_bytes(name.as_bytes())).collect();
        if let Some(body) = self.store.last_body_of(object.row)? {
            names.extend(self.names_in(object.address.kind(), &self.store.body(body)?.attributes));
        }
        Ok(names)
    }

    /// The object's attributes under each set of names that it has had.
    fn identities_of(&self, object: &Object) -> Result<Vec<Value>> {
        let mut by_names = BTreeMap::new();
        self.store.each_body(object.row, |_, text| {
            let attributes = Store::parse_body(text)?.attributes;
            by_names.insert(self.names_in(object.address.kind(), &attributes), attributes);
            Ok(())
        })?;
        Ok(by_names.into_values().collect())
    }

    /// The texts in the call that the resource would hold masked.
    fn secrets_of(&mut self, event: &Event, address: &Address, identities: &[Value]) -> Vec<String> {
        let differ = Differ::new(&self.store.key);
        let mut secrets = Vec::new();
        for held in identities {
            let settings = settings_of(differ, event, address.kind(), held);
            let means_the_same_without = |text: &str| {
                let mut masked = event.clone();
                hide(differ, &mut masked, text);
                masked != *event && are_same(differ, &settings_of(differ, &masked, address.kind(), held), &settings)
            };
            for (path, given) in &settings {
                self.redactor.learn_credentials(address, path, given);
                let mut masked = given.clone();
                self.redactor.mask(Some(address), path, &mut masked);
                let left = masked.scalars();
                for text in texts_in(given) {
                    let is_name =
                        self.redactor.is_identity(text) || held.entries().any(|(_, own)| own.as_str() == Some(text));
                    if !left.contains(&text) && !is_name && has_one_spelling(text) && means_the_same_without(text) {
                        secrets.push(text.to_owned());
                    }
                }
            }
        }
        secrets
    }
}

/// Each attribute to which the call gives a value, or from which it takes one, and that value.
fn settings_of(differ: Differ, event: &Event, kind: &str, held: &Value) -> Vec<(Path, Value)> {
    let effects = match calls::meaning(differ, event, kind, held) {
        Some(meaning) => meaning.effects,
        None if !calls::is_in_table(event) && calls::names_resource(differ, event, kind, held) => {
            calls::guess(differ, event, kind, held)
        }
        None => Vec::new(),
    };
    let setting = |effect| match effect {
        Effect::Set(path, value) | Effect::Blocks(path, value) => Some((path, value)),
        Effect::Add(path, member) | Effect::Remove(path, member) => Some((path, Value::list_of(member))),
        _ => None,
    };
    effects.into_iter().filter_map(setting).collect()
}

fn are_same(differ: Differ, a: &[(Path, Value)], b: &[(Path, Value)]) -> bool {
    let fingerprinted = |(path, value): &(Path, Value)| (path.clone(), differ.fingerprint(value));
    a.iter().map(fingerprinted).eq(b.iter().map(fingerprinted))
}

/// The strings in a value. Terraform sorts a set, which cannot be done once its members are masked, so one that is not in
/// order is left out.
fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Map(map) => map.values().flat_map(texts_in).collect(),
        Value::List(items) if items.iter().any(Value::is_container) || items.iter().is_sorted() => {
            items.iter().flat_map(texts_in).collect()
        }
        _ => value.as_str().into_iter().collect(),
    }
}

/// Whether an attribute can hold the text only as that text, and not as a number, a switch or a list of names.
fn has_one_spelling(text: &str) -> bool {
    let is_typed = text.parse::<f64>().is_ok() || text.to_lowercase().parse::<bool>().is_ok();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
    let is_joined_list = text.contains(',') && text.split(',').all(|member| member.trim().chars().all(is_in_name));
    !text.is_empty() && !is_typed && !is_joined_list
}

fn hide(differ: Differ, event: &mut Event, text: &str) {
    let clear = Value::from(text);
    let fingerprint = differ.fingerprint(&clear);
    let mut masked = Value::Secret(fingerprint);
    // Two documents can differ in their fingerprints and mean the same, so it must stay known that this is one.
    if clear.document().is_some() {
        masked = Value::Document(fingerprint, Box::new(masked));
    }
    replace(&mut event.parameters, &clear, &masked);
    if let Some(error) = event.error.as_mut().filter(|_| text.len() >= DISTINCTIVE_CHARS) {
        *error = error.replace(text, HIDDEN);
    }
}

fn replace(value: &mut Value, clear: &Value, masked: &Value) {
    match value {
        Value::Map(map) => map.values_mut().for_each(|member| replace(member, clear, masked)),
        Value::List(items) => items.to_mut().iter_mut().for_each(|item| replace(item, clear, masked)),
        _ if value == clear => *value = masked.clone(),
        _ => {}
    }
}
