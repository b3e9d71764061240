//! What a state holds at one address.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::value_json::stored;
use super::{Address, Map, Path, Value};

/// `private` and `dependencies` are left out: neither is a change, and `private` is secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// Always a map. An output has the one attribute `value`.
    #[serde(serialize_with = "stored::serialize", deserialize_with = "stored::deserialize_unshared")]
    pub attributes: Value,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub tainted: bool,
    /// Read from a flat map, in which every value is a string and unset attributes are absent.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub flat: bool,
}

impl Instance {
    pub fn id(&self) -> Option<&Value> {
        self.attributes.get("id").filter(|id| !id.is_empty())
    }

    /// Unless it is masked, or stands for no object.
    pub fn real_id(&self) -> Option<&str> {
        self.attributes.text_of("id").filter(|id| is_real_id(id))
    }

    pub fn arn(&self) -> Option<&str> {
        self.attributes.text_of("arn").filter(|arn| !arn.is_empty())
    }

    /// Whether its id and ARN can mean no other object. An id that only repeats a name from the configuration can.
    pub fn is_unmistakable(&self) -> bool {
        self.real_id().is_some() && (self.arn().is_some() || self.has_generated_id())
    }

    /// Whether the cloud must have chosen its id, and so gives it to nothing else. Such an id looks random, and repeats no
    /// other attribute.
    pub fn has_generated_id(&self) -> bool {
        let Some(id) = self.real_id().filter(|id| looks_generated(id)) else { return false };
        let name = id.rsplit(['/', ':']).next().unwrap_or(id);
        let mut others = self.attributes.entries().filter(|(attribute, _)| *attribute != "id");
        !others.any(|(_, value)| value.scalars().iter().any(|text| [id, name].contains(text)))
    }

    /// A name that no other object has anywhere: an ARN, or the full id of a resource in Azure or Google Cloud.
    pub fn full_identity(&self) -> Option<&str> {
        let is_full = |id: &&str| ["arn:", "/subscriptions/", "projects/"].iter().any(|start| id.starts_with(start));
        self.arn().filter(is_full).or(self.real_id().filter(is_full))
    }

    /// Its id, ARN and name, each with whether it is the id.
    pub fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        let name = |attribute| self.attributes.text_of(attribute).filter(|name| is_real_id(name) && name.len() <= 2048);
        ["id", "arn", "name", "identifier"]
            .into_iter()
            .filter_map(move |attribute| Some((name(attribute)?, attribute == "id")))
    }
}

/// Whether a value can be the id or ARN of one object, and of no other.
pub fn is_reference(text: &str) -> bool {
    let is_one_word = text.len() <= 2048 && !text.contains(|c: char| c.is_whitespace() || c == '{' || c == '*');
    is_one_word && (text.starts_with("arn:") || looks_generated(text))
}

/// It is one of EC2's, or has a long word with digits in it, or is a path that starts at its subscription or project.
fn looks_generated(id: &str) -> bool {
    const OF_EC2: [&str; 12] = ["i", "vpc", "subnet", "sg", "sgr", "rtb", "igw", "nat", "eni", "vol", "acl", "ami"];
    let is_of_ec2 =
        |(kind, rest): (&str, &str)| OF_EC2.contains(&kind) && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_random = |word: &str| word.len() >= 8 && word.bytes().filter(u8::is_ascii_digit).count() >= 2;
    id.split_once('-').is_some_and(is_of_ec2)
        || id.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        || id.starts_with("/subscriptions/")
        || id.starts_with("projects/")
}

/// Whether `id` tells one object from another. Every `random_password` has the id `none`.
pub fn is_real_id(id: &str) -> bool {
    !matches!(id, "" | "none" | "-" | "static")
}

/// An instance as it was read, with the paths that its state marks as sensitive.
#[derive(Clone, Debug, PartialEq)]
pub struct Marked {
    pub address: Address,
    pub instance: Instance,
    pub marks: Vec<Path>,
    /// Only state format 4 is asked for it.
    pub schema_version: Option<u32>,
    /// What the provider knows the object by. It is null before Terraform 1.12.
    pub identity: Value,
}

impl Marked {
    pub fn output(name: &str, value: Value, sensitive: bool) -> Self {
        let attributes = Value::Map(Map::of_one("value", value));
        let marks = sensitive.then(|| Path::default().key("value")).into_iter().collect();
        Self {
            address: Address::output(name),
            instance: Instance { attributes, ..Instance::default() },
            marks,
            schema_version: None,
            identity: Value::Null,
        }
    }

    /// Reads `{name: {value, sensitive}}`. Format 1 has bare strings instead.
    pub fn outputs(outputs: &Value) -> impl Iterator<Item = Self> {
        outputs.entries().map(|(name, output)| match output {
            Value::Map(fields) => {
                let sensitive = fields.get("sensitive") == Some(&Value::Bool(true));
                Self::output(name, fields.get("value").cloned().unwrap_or_default(), sensitive)
            }
            bare => Self::output(name, bare.clone(), false),
        })
    }
}
