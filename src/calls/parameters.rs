//! Looks up a call's parameters by the paths that the table of calls uses.

use crate::terraform::Value;

/// A call's parameters, with one element chosen from each list that a row's `each` goes through.
#[derive(Clone)]
pub struct Parameters<'a> {
    /// The path of `each`.
    names: Vec<&'a str>,
    /// The whole request, and then the element chosen at each of `names`.
    chosen: Vec<&'a Value>,
}

impl<'a> Parameters<'a> {
    pub fn whole(request: &'a Value) -> Self {
        Self { names: Vec::new(), chosen: vec![request] }
    }

    /// One choice for each element of the list at `path`.
    pub fn for_each(request: &'a Value, path: &'a str) -> Vec<Self> {
        let mut choices = vec![Self::whole(request)];
        for name in path.split('.') {
            let mut deeper = Vec::new();
            for choice in choices {
                let found = choice.chosen.last().and_then(|parent| field(parent, name));
                for element in found.into_iter().flat_map(Value::elements) {
                    let mut choice = choice.clone();
                    choice.names.push(name);
                    choice.chosen.push(element);
                    deeper.push(choice);
                }
            }
            choices = deeper;
        }
        choices
    }

    /// The first alternative that has a value. EC2 writes `{}` for what a request left out.
    pub fn value(&self, alternatives: &str) -> Option<Value> {
        let is_given = |value: &Value| !matches!(value, Value::Map(fields) if fields.is_empty());
        alternatives.split('|').filter_map(|alternative| self.at(alternative)).find(is_given)
    }

    /// The first alternative that the call has at all, if only as `{}`, which is also how a hidden structure is written.
    pub fn value_or_empty(&self, alternatives: &str) -> Option<Value> {
        alternatives.split('|').find_map(|alternative| self.at(alternative))
    }

    pub fn mentions(&self, alternatives: &str) -> bool {
        self.value_or_empty(alternatives).is_some()
    }

    /// Whether every parameter that has a value is one of these.
    pub fn has_only(&self, names: &[String]) -> bool {
        let mut given = self.chosen[0].entries().filter(|(_, value)| !value.is_empty());
        given.all(|(name, _)| names.iter().any(|listed| listed.eq_ignore_ascii_case(name)))
    }

    fn at(&self, path: &str) -> Option<Value> {
        if let Some(constant) = path.strip_prefix('=') {
            return serde_json::from_str(constant).ok();
        }
        let names: Vec<&str> = path.split('.').collect();
        let shared = names.iter().zip(&self.names).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
        descend(self.chosen[shared], &names[shared..])
    }
}

/// A path that goes through a list gives a list.
fn descend(value: &Value, names: &[&str]) -> Option<Value> {
    let Some((name, rest)) = names.split_first() else {
        return (*value != Value::Null).then(|| value.clone());
    };
    let Value::List(items) = value else { return descend(step(value, name)?, rest) };
    let mut found = Vec::new();
    for item in items {
        found.extend(descend(item, names).iter().flat_map(Value::elements).cloned());
    }
    (!found.is_empty()).then_some(Value::List(found.into()))
}

/// `rules[name=prefix]` is the element of `rules` whose `name` is `prefix`, and any other step is a field.
fn step<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    let Some((list, condition)) = name.strip_suffix(']').and_then(|name| name.split_once('[')) else {
        return field(value, name);
    };
    let (key, wanted) = condition.split_once('=')?;
    let is_wanted = |text: &str| text.eq_ignore_ascii_case(wanted);
    let mut elements = field(value, list)?.elements().into_iter();
    elements.find(|element| field(element, key).and_then(Value::as_str).is_some_and(is_wanted))
}

pub fn field<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = value.entries();
    value.get(name).or_else(|| fields.find(|(other, _)| is_same_name(other, name)).map(|(_, inner)| inner))
}

/// CloudTrail lowers the first letter of some names and not of others, and can log `brokerId` as a URL has it: `broker-id`.
fn is_same_name(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| *byte != b'-').map(|byte| byte.to_ascii_lowercase())
}
