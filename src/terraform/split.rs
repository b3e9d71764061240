//! Cuts a format 4 state into instances, comparing bytes with the previous version instead of parsing.
//!
//! Only the three outer levels (state, resource, instance list) are walked here. A resource or instance whose bytes
//! equal the one expected next is skipped; anything else goes to serde_json. Whatever is irregular makes [`split`]
//! give up, and the plain parser then reads the state or explains the fault.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::de::IgnoredAny;

use super::cursor::Cursor;
use super::version4::{ObjectKey, ResourceJson};
use super::{Address, Value};

/// One instance, located from the start of its resource.
struct LocatedInstance {
    range: Range<usize>,
    address: Address,
}

struct LocatedResource {
    range: Range<usize>,
    resource: Address,
    pieces: Vec<LocatedInstance>,
}

enum FoundResource {
    /// It has the bytes of the old resource with this index.
    Repeated {
        old: usize,
        range: Range<usize>,
    },
    Walked(LocatedResource),
}

/// Where each resource and instance lies in one version's bytes.
#[derive(Default)]
pub struct ByteLayout {
    blocks: Vec<LocatedResource>,
}

impl ByteLayout {
    fn followed_by(self, found: Vec<FoundResource>) -> Option<Self> {
        let mut old_blocks: Vec<_> = self.blocks.into_iter().map(Some).collect();
        let mut blocks = Vec::with_capacity(found.len());
        for block in found {
            blocks.push(match block {
                FoundResource::Repeated { old, range } => LocatedResource { range, ..old_blocks[old].take()? },
                FoundResource::Walked(block) => block,
            });
        }
        Some(Self { blocks })
    }
}

pub struct Split {
    pub layout: ByteLayout,
    /// The top-level fields other than `resources` and `check_results`.
    pub fields: Value,
    /// Instances whose bytes are new, and where those bytes are.
    pub changed: Vec<(Address, Range<usize>)>,
    pub removed: Vec<Address>,
}

pub fn split(bytes: &[u8], old_bytes: &[u8], old: ByteLayout) -> Option<Split> {
    let mut splitter = Splitter {
        old_bytes,
        old: &old.blocks,
        old_index: None,
        visited: vec![false; old.blocks.len()],
        expected: 0,
        blocks: Vec::with_capacity(old.blocks.len() + 1),
        new_resources: HashSet::default(),
        changed: Vec::new(),
        removed: Vec::new(),
    };
    let mut cursor = Cursor::new(bytes);
    let (mut fields, mut seen) = (super::Map::new(), HashSet::default());
    cursor.object(|cursor, key| {
        seen.insert(key.clone()).then_some(())?;
        match key.as_str() {
            "resources" => cursor.array(|cursor| splitter.block(cursor)),
            "version" | "terraform_version" | "serial" | "lineage" | "outputs" => {
                let value: Value = cursor.value()?;
                (key != "version" || value == Value::Number("4".into())).then_some(())?;
                fields.insert(&key, value);
                Some(())
            }
            "format_version" | "encryption_version" | "planned_values" | "resource_changes" | "configuration"
            | "backend" | "state_store" => None,
            _ => cursor.value::<IgnoredAny>().map(drop),
        }
    })?;
    (cursor.peek().is_none() && fields.contains_key("version")).then_some(())?;

    let Splitter { visited, blocks, changed, mut removed, .. } = splitter;
    let vanished = old.blocks.iter().zip(visited).filter(|(_, visited)| !visited);
    removed.extend(vanished.flat_map(|(block, _)| block.pieces.iter().map(|piece| piece.address.clone())));
    Some(Split { layout: old.followed_by(blocks)?, fields: Value::Map(fields), changed, removed })
}

struct Splitter<'a> {
    old_bytes: &'a [u8],
    old: &'a [LocatedResource],
    old_index: Option<HashMap<&'a Address, usize>>,
    visited: Vec<bool>,
    /// The old block that the next one probably repeats.
    expected: usize,
    blocks: Vec<FoundResource>,
    new_resources: HashSet<Address>,
    changed: Vec<(Address, Range<usize>)>,
    removed: Vec<Address>,
}

impl Splitter<'_> {
    fn block(&mut self, cursor: &mut Cursor) -> Option<()> {
        let start = cursor.at;
        if let Some(old) = self.old.get(self.expected)
            && cursor.skip(&self.old_bytes[old.range.clone()])
        {
            self.blocks.push(FoundResource::Repeated { old: self.expected, range: start..cursor.at });
            return self.visit(self.expected);
        }
        let (mut header, mut seen, mut read, mut postponed) = (ResourceJson::default(), Vec::new(), None, None);
        cursor.object(|cursor, key| {
            (!seen.contains(&key) && seen.len() < 32).then_some(())?;
            match key.as_str() {
                "module" => header.module = cursor.value().filter(|_| read.is_none())?,
                "mode" => header.mode = cursor.value()?,
                "type" => header.kind = cursor.value()?,
                "name" => header.name = cursor.value()?,
                "instances" if !header.mode.is_empty() && !header.kind.is_empty() && !header.name.is_empty() => {
                    read = Some(self.instances(cursor, start, &header)?);
                }
                // Sorted keys put the instances before the name that says which old ones to expect.
                "instances" => {
                    postponed = Some(cursor.at);
                    cursor.value::<IgnoredAny>()?;
                }
                _ => drop(cursor.value::<IgnoredAny>()?),
            }
            seen.push(key);
            Some(())
        })?;
        (!header.kind.is_empty() && !header.name.is_empty()).then_some(())?;
        let (resource, pieces) = match read {
            Some(read) => read,
            None => self.instances(&mut Cursor { bytes: cursor.bytes, at: postponed? }, start, &header)?,
        };
        self.blocks.push(FoundResource::Walked(LocatedResource { range: start..cursor.at, resource, pieces }));
        Some(())
    }

    /// Fails if a resource appears twice.
    fn visit(&mut self, index: usize) -> Option<()> {
        self.expected = index + 1;
        (!std::mem::replace(&mut self.visited[index], true)).then_some(())
    }

    fn find_old(&mut self, resource: &Address) -> Option<usize> {
        let old = self.old;
        if old.get(self.expected).is_some_and(|block| block.resource == *resource) {
            return Some(self.expected);
        }
        let index = || old.iter().enumerate().map(|(index, block)| (&block.resource, index)).collect();
        self.old_index.get_or_insert_with(index).get(resource).copied()
    }

    fn instances(
        &mut self,
        cursor: &mut Cursor,
        start: usize,
        header: &ResourceJson,
    ) -> Option<(Address, Vec<LocatedInstance>)> {
        let resource = header.address().ok()?;
        let (old_bytes, old): (&[u8], &[LocatedInstance]) = match self.find_old(&resource) {
            Some(index) => {
                self.visit(index)?;
                (&self.old_bytes[self.old[index].range.clone()], &self.old[index].pieces)
            }
            None => self.new_resources.insert(resource.clone()).then_some((&[][..], &[][..]))?,
        };
        let (mut pieces, mut visited, mut expected) = (Vec::with_capacity(old.len()), vec![false; old.len()], 0);
        let (mut old_index, mut new_addresses) = (None::<HashMap<&Address, usize>>, HashSet::default());
        cursor.array(|cursor| {
            let from = cursor.at;
            let (address, index) = match old.get(expected) {
                Some(piece) if cursor.skip(&old_bytes[piece.range.clone()]) => (piece.address.clone(), Some(expected)),
                guess => {
                    (cursor.peek()? == b'{').then_some(())?;
                    let address = cursor.value::<ObjectKey>()?.address(&resource).ok()?;
                    let index = if guess.is_some_and(|piece| piece.address == address) {
                        Some(expected)
                    } else {
                        let index = || old.iter().enumerate().map(|(index, piece)| (&piece.address, index)).collect();
                        old_index.get_or_insert_with(index).get(&address).copied()
                    };
                    if index.is_none_or(|index| old_bytes[old[index].range.clone()] != cursor.bytes[from..cursor.at]) {
                        self.changed.push((address.clone(), from..cursor.at));
                    }
                    (address, index)
                }
            };
            let first_time = match index {
                Some(index) => {
                    expected = index + 1;
                    !std::mem::replace(&mut visited[index], true)
                }
                None => new_addresses.insert(address.clone()),
            };
            pieces.push(LocatedInstance { range: from - start..cursor.at - start, address });
            first_time.then_some(())
        })?;
        let vanished = old.iter().zip(visited).filter(|(_, visited)| !visited);
        self.removed.extend(vanished.map(|(piece, _)| piece.address.clone()));
        Some((resource, pieces))
    }
}
