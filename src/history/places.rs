//! The accounts and regions whose CloudTrail has the calls about a state's resources.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::versions::History;
use crate::calls::{Scope, is_global_type};
use crate::terraform::Value;

/// A part is `None` where nothing in the state names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub account: Option<String>,
    pub region: Option<String>,
}

impl Place {
    pub fn includes(&self, account: &str, region: &str) -> bool {
        self.account.as_ref().is_none_or(|own| own == account) && self.region.as_ref().is_none_or(|own| own == region)
    }
}

impl History<'_> {
    /// None for a state with nothing in AWS. An ARN with no account, as a bucket has, is taken to be in each of the state's.
    pub fn places(&self) -> Result<BTreeSet<Place>> {
        self.places_seen_from(None)
    }

    /// `callers_region` gives the partition if nothing else does. Without it, the regions that were looked up give it.
    pub fn places_seen_from(&self, callers_region: Option<&str>) -> Result<BTreeSet<Place>> {
        let mut objects = self.objects(None)?;
        objects.retain(|object| object.address.is_managed() && object.address.kind().starts_with("aws"));
        let arns = self.store.arns(self.state.row)?;
        let mut scopes: Vec<Scope> = arns.iter().filter_map(|arn| Scope::of_arn(arn)).collect();
        let last = self.last_readable();
        let with_arn = self.store.objects_with_arn(self.state.row)?;
        let mut has_unplaced_object = false;
        let mut global_scopes = BTreeSet::new();
        for object in &objects {
            let kind = object.address.kind();
            // A bucket's ARN has no region.
            if with_arn.contains(&object.row) && kind != "aws_s3_bucket" {
                continue;
            }
            let held = last.map(|at| self.instance(object, at)).transpose()?.flatten();
            if is_global_type(kind) {
                let attributes = held.as_ref().map_or(&Value::Null, |held| &held.attributes);
                global_scopes.insert(Scope::of_resource(kind, attributes));
            } else if let Some(held) = held {
                let scope = Scope::of(&held.attributes);
                has_unplaced_object |= scope.logging_region().is_none();
                scopes.push(scope);
            }
        }
        // Where no ARN names the partition, the region of the state's own bucket does.
        let mut neighbours = [&scopes[..], &Vec::from_iter(global_scopes.iter().cloned())].concat();
        for origin in self.store.origins(self.state.row)? {
            neighbours.extend(origin.spec.region.as_deref().map(Scope::of_region));
        }
        neighbours.extend(callers_region.map(Scope::of_region));
        if !global_scopes.is_empty() {
            let lookups = self.store.lookup_files()?.into_iter().filter_map(|file| file.lookup);
            neighbours.extend(lookups.map(|lookup| Scope::of_region(&lookup.region)));
        }
        scopes.extend(global_scopes.into_iter().map(|scope| scope.beside(&neighbours)));
        let is_account = |account: &&String| account.bytes().all(|byte| byte.is_ascii_digit()) && !account.is_empty();
        let mut accounts: BTreeSet<Option<&String>> =
            scopes.iter().map(|scope| &scope.account).filter(is_account).map(Some).collect();
        if accounts.is_empty() {
            accounts.insert(None);
        }
        let mut places = BTreeSet::new();
        for scope in &scopes {
            let Some(region) = scope.logging_region().filter(|region| is_region(region)) else { continue };
            let own = accounts.iter().filter(|account| scope.account.is_empty() || **account == Some(&scope.account));
            places.extend(own.map(|account| Place { account: account.cloned(), region: Some(region.to_owned()) }));
        }
        let names_a_region = scopes.iter().any(|scope| is_region(&scope.region));
        if (places.is_empty() && !objects.is_empty()) || (has_unplaced_object && !names_a_region) {
            places.extend(accounts.into_iter().map(|account| Place { account: account.cloned(), region: None }));
        }
        Ok(places)
    }
}

/// A region's name becomes part of a host's, so text from a state must have that form and no other.
fn is_region(text: &str) -> bool {
    let parts: Vec<&str> = text.split('-').collect();
    let is_word = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase());
    matches!(&parts[..], [words @ .., number] if words.len() >= 2 && words.iter().all(is_word) && number.parse::<u8>().is_ok())
}
