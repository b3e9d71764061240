//! A state file as text, in which instances are added and the header is set while every other byte stays.

use std::mem::discriminant;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::hinted;
use crate::terraform::{Address, Value, version4};

#[derive(Deserialize)]
pub struct RawState<'a> {
    #[serde(skip)]
    text: &'a str,
    #[serde(default)]
    version: Value,
    #[serde(borrow)]
    serial: Option<&'a RawValue>,
    #[serde(borrow)]
    lineage: Option<&'a RawValue>,
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Header<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    provider: Option<String>,
    #[serde(borrow)]
    instances: &'a RawValue,
}

/// One entry of `resources`.
#[derive(Clone)]
pub struct Block<'a> {
    resource: Address,
    provider: Option<String>,
    text: &'a str,
    instances_text: &'a str,
    pub instances: Vec<(Address, &'a str)>,
}

impl<'a> RawState<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Ok(Self { text, ..serde_json::from_str(text)? })
    }

    pub fn blocks(&self) -> Result<Vec<Block<'a>>> {
        if self.version.scalar_text() != Some("4") {
            bail!("it is not in state format 4, which Terraform 0.12 and later write");
        }
        let texts: Vec<&RawValue> = serde_json::from_str(self.resources.map_or("[]", RawValue::get))?;
        texts.into_iter().map(|text| Block::parse(text.get())).collect()
    }

    /// With this serial, and with this lineage if one is given.
    pub fn renumbered(&self, serial: u64, lineage: Option<&str>) -> Result<String> {
        let mut edits = vec![(self.serial.context("it has no serial")?.get(), serial.to_string())];
        if let Some(lineage) = lineage {
            edits.push((self.lineage.context("it has no lineage")?.get(), serde_json::to_string(lineage)?));
        }
        Ok(replaced(self.text, edits))
    }

    /// Each addition is a block that holds only the instances to add, which take the place of any at their addresses.
    /// Terraform accepts blocks in any order.
    pub fn with_instances(&self, additions: Vec<Block<'a>>) -> Result<String> {
        let resources = self.resources.context("it has no list of resources")?.get();
        let mut blocks: Vec<(Block, bool)> = self.blocks()?.into_iter().map(|block| (block, false)).collect();
        for addition in additions {
            match blocks.iter_mut().find(|(block, _)| block.resource == addition.resource) {
                Some((block, is_edited)) => {
                    block.check_fit(&addition)?;
                    block.instances.retain(|(old, _)| addition.instances.iter().all(|(new, _)| new != old));
                    block.instances.extend(addition.instances);
                    *is_edited = true;
                }
                None => blocks.push((addition, true)),
            }
        }
        let text_of =
            |(block, is_edited): &(Block, bool)| if *is_edited { block.rewritten() } else { block.text.to_owned() };
        let texts: Vec<String> = blocks.iter().map(text_of).collect();
        Ok(replaced(self.text, vec![(resources, format!("[\n    {}\n  ]", texts.join(",\n    ")))]))
    }
}

impl<'a> Block<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let Header { module, mode, kind, name, provider, instances: list } = serde_json::from_str(text)?;
        let resource = version4::Resource { module, mode, kind, name, instances: None }.address()?;
        let mut instances = Vec::new();
        for instance in serde_json::from_str::<Vec<&RawValue>>(list.get())? {
            let key: version4::ObjectKey = serde_json::from_str(instance.get())?;
            instances.push((key.address(&resource)?, instance.get()));
        }
        Ok(Self { resource, provider, text, instances_text: list.get(), instances })
    }

    /// The instances of one resource share a provider configuration, and a kind of key.
    fn check_fit(&self, addition: &Self) -> Result<()> {
        // Terraform and OpenTofu name the same provider in different registries.
        let provider = |block: &Self| block.provider.as_ref().map(|name| name.rsplit('/').next().map(str::to_owned));
        let kind_of_key = |block: &Self| block.instances.first().map(|(address, _)| address.key().map(discriminant));
        let hint = "write import blocks with -o FILE.tf, and give each the address that it has in the configuration";
        if provider(self) != provider(addition) {
            return Err(hinted(format!("{} uses another provider configuration now", self.resource), hint));
        }
        if kind_of_key(self).is_some_and(|kind| Some(kind) != kind_of_key(addition)) {
            return Err(hinted(format!("`count` or `for_each` of {} has changed", self.resource), hint));
        }
        Ok(())
    }

    fn rewritten(&self) -> String {
        let mut instances = self.instances.clone();
        instances.sort_by(|a, b| a.0.cmp(&b.0));
        let texts: Vec<&str> = instances.into_iter().map(|(_, text)| text).collect();
        replaced(self.text, vec![(self.instances_text, format!("[\n        {}\n      ]", texts.join(",\n        ")))])
    }
}

/// Each edit is a slice of `text`, and what takes its place.
fn replaced(text: &str, mut edits: Vec<(&str, String)>) -> String {
    let start_of = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
    edits.sort_by_key(|(part, _)| start_of(part));
    let (mut edited, mut copied) = (String::new(), 0);
    for (part, new) in edits {
        edited += &text[copied..start_of(part)];
        edited += &new;
        copied = start_of(part) + part.len();
    }
    edited + &text[copied..]
}
