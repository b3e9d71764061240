//! Walks a value, and lists what any rule would mask in it.

use std::ops::Range;

use super::appearance::{is_about_secret, is_plain_name};
use super::contents::{Contents, Ground, occurrences};
use super::known::{KnownSecrets, MIN_LENGTH};
use super::masked_text::Readable;
use super::names::{Naming, is_secret_map, refers_to_secret};
use super::schema::{SensitivePaths, TypeName};
use super::siblings::{Siblings, is_about_headers, is_value_of_pair, naming_of_match};
use super::{FingerprintKey, Rules, text};
use crate::sorting::Sorting;
use crate::terraform::{Address, List, Map, Mode, Path, PathStep, Value};

/// Documents inside documents are followed only while the result can still be read back as JSON.
const MAX_STORED_DEPTH: usize = 120;

/// What is known about the secrets of the resource that a value belongs to.
#[derive(Clone, Copy)]
pub struct Guide<'a> {
    pub key: &'a FingerprintKey,
    pub rules: &'a Rules,
    pub known: &'a KnownSecrets,
    pub address: Option<&'a Address>,
    pub marks: &'a [Path],
}

#[derive(Default)]
pub struct SecretPlaces {
    /// Each place to mask, from the top of the resource, and what to put there.
    masks: Vec<(Path, Value)>,
    pub contents: Contents,
}

impl SecretPlaces {
    /// Of `value`, which lies at `path`.
    pub fn of(guide: Guide, path: &Path, value: &Value) -> Self {
        let mut first = SecretWalk::new(guide, path, value, &[]).run(value);
        let mut settings = std::mem::take(&mut first.contents.settings);
        settings.retain(|setting| ["id", "name"].iter().all(|name| value.text_of(name) != Some(setting)));
        if settings.is_empty() {
            return first;
        }
        settings.order();
        settings.dedup();
        SecretWalk::new(guide, path, value, &settings).run(value)
    }

    pub fn masks_anything(&self) -> bool {
        !self.masks.is_empty()
    }

    pub fn apply(self, path: &Path, value: &mut Value) {
        apply(self.masks, path.0.len(), value);
    }
}

/// `value` lies `depth` steps down each mask's path.
fn apply(masks: Vec<(Path, Value)>, depth: usize, value: &mut Value) {
    for (path, masked) in masks {
        if let Some(place) = place_at(value, &path.0[depth..]) {
            *place = masked;
        }
    }
}

fn place_at<'v>(value: &'v mut Value, steps: &[PathStep]) -> Option<&'v mut Value> {
    let Some((step, rest)) = steps.split_first() else { return Some(value) };
    match (value, step) {
        (Value::Map(map), PathStep::Key(key)) => place_at(map.get_mut(key)?, rest),
        (Value::List(items), PathStep::Index(index)) => place_at(items.to_mut().get_mut(*index)?, rest),
        _ => None,
    }
}

struct SecretWalk<'a> {
    guide: Guide<'a>,
    declared: SensitivePaths,
    type_name: TypeName,
    /// The resource is an SSM parameter that is not encrypted. The provider marks its value all the same.
    is_plain_parameter: bool,
    /// What this resource's masked documents hold.
    own_settings: &'a [String],
    path: Path,
    is_in_document: bool,
    survey: SecretPlaces,
}

impl<'a> SecretWalk<'a> {
    fn new(guide: Guide<'a>, path: &Path, value: &Value, own_settings: &'a [String]) -> Self {
        let is_plain_parameter = guide.address.is_some_and(|address| address.kind() == "aws_ssm_parameter")
            && matches!(value.text_of("type"), Some("String" | "StringList"))
            && value.text_of("name").is_none_or(|name| Naming::of(name) != Naming::Secret);
        Self {
            guide,
            declared: guide.address.map(SensitivePaths::of).unwrap_or_default(),
            type_name: TypeName::of(guide.address.map_or("", Address::kind)),
            is_plain_parameter,
            own_settings,
            path: path.clone(),
            is_in_document: false,
            survey: SecretPlaces::default(),
        }
    }

    fn run(mut self, value: &Value) -> SecretPlaces {
        self.visit(value, Naming::Harmless);
        self.survey
    }

    /// `context` is what something beside the value's own key says about it.
    fn visit(&mut self, value: &Value, context: Naming) {
        if value.is_empty() || matches!(value, Value::Secret(_)) {
            return;
        }
        match self.guide.rules.verdict(self.guide.address, &self.path) {
            Some(false) => return self.note_as_harmless(value),
            Some(true) => return self.mask_whole(value, Ground::Marked),
            None => {}
        }
        let is_marked = self.declared.covers(&self.path) || self.guide.marks.iter().any(|mark| mark.covers(&self.path));
        if (is_marked && !self.path.is_empty()) || self.type_name.covers(&self.path, value) {
            return self.mask_marked(value, context);
        }
        match value {
            Value::List(items) => self.visit_list(items, context),
            // A key cannot be masked on its own. Those at the top are the schema's.
            Value::Map(map) if !self.path.is_empty() && map.keys().any(|key| self.holds_known_secret(key)) => {
                self.mask_whole(value, Ground::Contained);
            }
            Value::Map(map) => self.visit_map(map, context),
            Value::Document(whole, _) | Value::Text(whole, _) if self.guide.known.has(whole) => self.replace(value),
            Value::String(_) | Value::Document(..) | Value::Text(..) => self.visit_string(value, context),
            // A short number under such a name is a count or a limit.
            Value::Number(digits) if digits.len() >= 6 && self.naming(context) == Naming::Secret => self.replace(value),
            Value::Number(digits) if self.is_in_document && self.own_settings.iter().any(|own| own == digits) => {
                self.replace(value)
            }
            _ => {}
        }
    }

    fn below(&mut self, step: PathStep, visit: impl FnOnce(&mut Self)) {
        self.path.0.push(step);
        visit(self);
        self.path.0.pop();
    }

    fn visit_list(&mut self, items: &List, context: Naming) {
        let mut arguments = Vec::new();
        if items.iter().filter_map(Value::as_str).any(|word| word.starts_with('-') || word == "set") {
            let words: Vec<&str> = items.iter().map(|item| item.as_str().unwrap_or_default()).collect();
            arguments = text::in_arguments(&words);
        }
        for (index, item) in items.iter().enumerate() {
            self.below(PathStep::Index(index), |walk| match arguments.iter().find(|(own, _)| *own == index) {
                Some((_, range)) if !walk.is_revealed() => walk.mask_argument(item, range.clone()),
                _ => walk.visit(item, context),
            });
        }
    }

    fn visit_map(&mut self, map: &Map, context: Naming) {
        let name = self.name().unwrap_or_default();
        let siblings = Siblings::of(name, map.iter().map(|(key, member)| (key.as_str(), member.scalar_text())));
        let of_scalars = self.naming_of_members(context);
        let of_value =
            if map.keys().any(|key| is_value_of_pair(key)) { self.naming_of_value() } else { Naming::Harmless };
        let is_kubernetes_secret = map.get("kind").and_then(Value::as_str) == Some("Secret");
        for (key, member) in map.iter().filter(|(_, member)| !member.is_empty()) {
            let of_match = naming_of_match(map, key);
            // CloudTrail can log the text as a structure of bytes.
            let is_matched_secret = of_match == Naming::Secret && matches!(member, Value::Map(_));
            let mut context = siblings.naming_of(key).max(of_match);
            if is_kubernetes_secret && matches!(key.as_str(), "data" | "stringData") {
                context = Naming::Secret;
            }
            if !member.is_container() {
                context = context.max(of_scalars);
            }
            if is_value_of_pair(key) {
                context = context.max(of_value);
            }
            self.below(PathStep::Key(key.clone()), |walk| {
                if (siblings.flags(key) || is_matched_secret)
                    && !matches!(member, Value::Secret(_))
                    && !walk.is_revealed()
                {
                    walk.mask_marked(member, context);
                } else {
                    walk.visit(member, context);
                }
            });
        }
    }

    /// What the name of the current map, such as `passwords` or `headers`, says about each scalar in it.
    fn naming_of_members(&self, context: Naming) -> Naming {
        let name = self.name().unwrap_or_default();
        if !matches!(self.path.0.last(), Some(PathStep::Key(_))) {
            Naming::Harmless
        } else if context == Naming::Secret || is_secret_map(name) {
            Naming::Secret
        } else if is_about_headers(name) {
            Naming::Doubtful
        } else {
            Naming::Harmless
        }
    }

    /// The `value` of the current block goes by the block's name, as in `password.value` and `secrets.db.value`.
    fn naming_of_value(&self) -> Naming {
        if self.path.keys().rev().take(2).any(is_secret_map) {
            return Naming::Secret;
        }
        self.path.keys().next_back().map_or(Naming::Harmless, Naming::of)
    }

    /// The name that the current value goes by. An output's is its own.
    fn name(&self) -> Option<&str> {
        match self.guide.address {
            Some(output) if output.mode() == Mode::Output && self.path.keys().count() == 1 => Some(output.name()),
            _ => self.path.keys().next_back(),
        }
    }

    /// The name of the block or map that holds the current value.
    fn outer_name(&self) -> Option<&str> {
        self.path.keys().nth_back(1)
    }

    fn naming(&self, context: Naming) -> Naming {
        match self.name() {
            Some("secret") if self.outer_name().is_some_and(refers_to_secret) => context.max(Naming::Doubtful),
            Some(name) => Naming::of(name).max(context),
            None => context,
        }
    }

    fn is_revealed(&self) -> bool {
        self.guide.rules.verdict(self.guide.address, &self.path) == Some(false)
    }

    fn holds_known_secret(&self, text: &str) -> bool {
        self.guide.known.find(text.as_bytes()).next().is_some()
    }

    fn visit_string(&mut self, value: &Value, context: Naming) {
        let readable = Readable::of(value);
        let text = readable.as_ref().map_or("", |readable| &readable.text);
        let naming = self.naming(context);
        if naming.hides(text) {
            return self.mask_whole(value, Ground::Named);
        }
        if naming != Naming::Harmless && is_about_secret(text) {
            self.note_as_harmless(value);
        }
        let fits = |document: &Value| 3 * self.path.0.len() + depth(document) < MAX_STORED_DEPTH;
        if let Some(document) = value.document().filter(|document| readable.is_none() || fits(document)) {
            return self.visit_document(value, document.into_owned());
        }
        let is_webhook = text.contains("://") && self.path.keys().any(|key| key.to_lowercase().contains("hook"));
        let search = if is_webhook { text::find_in_webhook } else { text::find };
        let found = search(text, &|bytes| self.copies_in(bytes));
        self.survey.contents.secrets.extend(found.secrets);
        if let Some(masked) = readable.and_then(|readable| readable.without(found.ranges, value, self.guide.key)) {
            self.survey.masks.push((self.path.clone(), masked));
        }
    }

    /// A resource's own attributes repeat the names in its documents by right, as a Helm release's `namespace` does.
    fn copies_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut copies: Vec<_> = self.guide.known.find(text).collect();
        if !self.own_settings.is_empty() {
            let is_document = self.is_in_document || text.contains(&b'\n');
            let is_wanted = |setting: &&String| is_document || (setting.len() >= MIN_LENGTH && !is_plain_name(setting));
            copies.extend(occurrences(self.own_settings.iter().filter(is_wanted), text));
        }
        copies
    }

    fn visit_document(&mut self, value: &Value, mut document: Value) {
        if value.as_str().is_some_and(|text| self.guide.known.is_all_of(text)) {
            return self.replace(value);
        }
        let outer_masks = std::mem::take(&mut self.survey.masks);
        let was_in_document = std::mem::replace(&mut self.is_in_document, true);
        self.visit(&document, Naming::Harmless);
        self.is_in_document = was_in_document;
        let masks = std::mem::replace(&mut self.survey.masks, outer_masks);
        // A secret can also span several values; then only masking the whole string hides it.
        if masks.is_empty() {
            if value.as_str().is_some_and(|text| self.holds_known_secret(text)) {
                self.replace(value);
            }
            return;
        }
        apply(masks, self.path.0.len(), &mut document);
        if matches!(document, Value::Secret(_))
            || self.holds_known_secret(&serde_json::to_string(&document).unwrap_or_default())
        {
            return self.replace(value);
        }
        let masked = Value::Document(self.guide.key.of_value(value), Box::new(document));
        self.survey.masks.push((self.path.clone(), masked));
    }

    fn mask_argument(&mut self, argument: &Value, secret: Range<usize>) {
        let Some(readable) = Readable::of(argument) else { return };
        self.survey.contents.secrets.push(readable.text[secret.clone()].to_owned());
        let masked = readable.without(vec![secret], argument, self.guide.key);
        self.survey.masks.extend(masked.map(|masked| (self.path.clone(), masked)));
    }

    fn mask_marked(&mut self, value: &Value, context: Naming) {
        let text = value.as_str().unwrap_or_default();
        if self.is_plain_parameter {
            self.note_as_harmless(value);
            self.survey.contents.secrets.extend(text::find(text, &|_| Vec::new()).secrets);
            self.replace(value);
        } else if self.naming(context).hides(text) {
            self.mask_whole(value, Ground::Named);
        } else {
            self.mask_whole(value, Ground::Marked);
        }
    }

    fn note_as_harmless(&mut self, value: &Value) {
        self.survey.contents.harmless.extend(value.as_str().map(str::to_owned));
    }

    fn mask_whole(&mut self, value: &Value, ground: Ground) {
        self.survey.contents.add(value, ground);
        self.replace(value);
    }

    fn replace(&mut self, value: &Value) {
        self.survey.masks.push((self.path.clone(), Value::Secret(self.guide.key.of_value(value))));
    }
}

fn depth(value: &Value) -> usize {
    let members = value.items().iter().chain(value.entries().map(|(_, member)| member));
    1 + members.map(depth).max().unwrap_or(0)
}
