//! The way to one attribute inside a resource, such as `vpc_config[0].subnet_ids`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::MapKey;
use super::syntax::{is_name, quote, take_quoted};
use crate::sentence::fills_as_displayed;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PathStep {
    Key(MapKey),
    Index(usize),
}

impl PathStep {
    /// A shell turns `ports["80"]` into `ports[80]`, so a typed index also names that key.
    pub fn names(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Index(index), Self::Key(key)) | (Self::Key(key), Self::Index(index)) => index.to_string() == *key,
            _ => self == other,
        }
    }
}

/// The empty path is the whole resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<PathStep>);

impl Path {
    /// Also reads what a shell leaves of a quoted key (`tags[a/b]`) and flat indexes (`ingress.0.port`).
    pub fn parse(text: &str) -> Option<Self> {
        let bare = |word: &str| match word.parse() {
            Ok(index) if !word.starts_with('+') => Some(PathStep::Index(index)),
            _ => (!word.is_empty()).then(|| PathStep::Key(word.into())),
        };
        let (mut rest, mut steps) = (text, Vec::new());
        while !rest.is_empty() {
            if let Some(mut inner) = rest.strip_prefix('[') {
                if inner.starts_with('"') {
                    steps.push(PathStep::Key(take_quoted(&mut inner)?.into()));
                    rest = inner.strip_prefix(']')?;
                } else {
                    let (word, after) = inner.split_once(']')?;
                    steps.push(bare(word)?);
                    rest = after;
                }
            } else {
                let inner = if steps.is_empty() { rest } else { rest.strip_prefix('.')? };
                let (word, after) = inner.split_at(inner.find(['.', '[']).unwrap_or(inner.len()));
                steps.push(bare(word)?);
                rest = after;
            }
        }
        Some(Self(steps))
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(&[PathStep::Key(key.into())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(&[PathStep::Index(index)])
    }

    pub fn join(&self, steps: &[PathStep]) -> Self {
        Self([&self.0, steps].concat())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `other` is this attribute or lies below it.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.len() <= other.0.len() && self.overlaps(other)
    }

    /// Whether either path covers the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a.names(b))
    }

    pub fn has_index(&self) -> bool {
        self.0.iter().any(|step| matches!(step, PathStep::Index(_)))
    }

    /// The names along the path, without list indexes.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|step| if let PathStep::Key(key) = step { Some(key.as_str()) } else { None })
    }

    /// The top-level attribute.
    pub fn root(&self) -> Option<&str> {
        self.keys().next()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                PathStep::Index(index) => write!(f, "[{index}]")?,
                PathStep::Key(key) if !is_name(key) || key.starts_with(|c: char| c.is_ascii_digit()) => {
                    write!(f, "[{}]", quote(key))?;
                }
                PathStep::Key(key) => write!(f, "{}{key}", if position == 0 { "" } else { "." })?,
            }
        }
        Ok(())
    }
}

fills_as_displayed!(Path);

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not a path"))
    }
}
