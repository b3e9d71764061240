//! Chooses the credentials that belong to an account. Another account's event history would only be empty.

use anyhow::Result;

use super::client::{Client, Stop};
use super::needs::Site;
use crate::fetch::job::FetchJob;
use crate::source::SourceSpec;
use crate::store::{ObstacleKind, Store};

enum CallerAccount {
    NotAsked,
    Unusable(Stop),
    Account(String),
    /// STS did not answer, for this reason. The first event will tell, and is then remembered under this name.
    Unknown {
        reason: String,
        memory: String,
    },
}

pub struct Callers<'a> {
    store: &'a Store,
    all: Vec<(Client, CallerAccount)>,
}

impl<'a> Callers<'a> {
    /// There must be at least one access.
    pub fn new(fetch: &FetchJob<'a>, accesses: &[SourceSpec]) -> Result<Self> {
        let mut all = Vec::new();
        for access in accesses {
            all.push((Client::new(access, fetch.network)?, CallerAccount::NotAsked));
        }
        Ok(Self { store: fetch.store, all })
    }

    pub fn default_region(&self) -> String {
        self.all[0].0.default_region()
    }

    pub fn client(&self, index: usize) -> &Client {
        &self.all[index].0
    }

    pub fn account_of(&self, index: usize) -> Option<&str> {
        match &self.all[index].1 {
            CallerAccount::Account(account) => Some(account),
            _ => None,
        }
    }

    /// Why an account is not known.
    pub fn doubt(&self) -> &str {
        let reason = self.all.iter().find_map(|(_, identity)| match identity {
            CallerAccount::Unknown { reason, .. } => Some(reason.as_str()),
            _ => None,
        });
        reason.unwrap_or_default()
    }

    pub fn learn_account(&mut self, index: usize, account: &str) -> Result<()> {
        if let CallerAccount::Unknown { memory, .. } = &self.all[index].1 {
            self.store.mark_seen(memory, account)?;
            self.all[index].1 = CallerAccount::Account(account.to_owned());
        }
        Ok(())
    }

    /// The index of the first caller in the site's account or, failing that, of one whose account is not known.
    pub fn of(&mut self, site: &Site) -> Result<Result<usize, Stop>> {
        for index in 0..self.all.len() {
            self.identify(index, &site.region)?;
            if self.account_of(index).is_some_and(|own| site.account.as_ref().is_none_or(|wanted| wanted == own)) {
                return Ok(Ok(index));
            }
        }
        if let Some(index) = self.all.iter().position(|(_, identity)| matches!(identity, CallerAccount::Unknown { .. }))
        {
            return Ok(Ok(index));
        }
        let mut accounts: Vec<&str> = (0..self.all.len()).filter_map(|index| self.account_of(index)).collect();
        accounts.dedup();
        Ok(Err(match &self.all[0].1 {
            CallerAccount::Unusable(stop) if accounts.is_empty() => stop.clone(),
            _ => Stop { kind: ObstacleKind::OtherAccount, detail: accounts.join(" and ") },
        }))
    }

    fn identify(&mut self, index: usize, region: &str) -> Result<()> {
        let (client, identity @ CallerAccount::NotAsked) = &mut self.all[index] else { return Ok(()) };
        *identity = match client.access_key_id().map(|key| (key, client.account(region))) {
            Err(stop) => CallerAccount::Unusable(stop),
            Ok((_, Ok(account))) => CallerAccount::Account(account),
            Ok((key, Err(reason))) => {
                let memory = format!("aws-key:{}", hex::encode(self.store.key.of_bytes(key.as_bytes())));
                self.store.mark_of(&memory)?.map_or(CallerAccount::Unknown { reason, memory }, CallerAccount::Account)
            }
        };
        Ok(())
    }
}
