//! Reads reality for `investigate --refresh` and `evidence fetch refresh`, and says how that went.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::commands::ingest::Pull;
use super::context::Context;
use super::fetching::FetchResult;
use super::flags::SourceFlags;
use crate::cli::commands::ingest::Pulled;
use crate::error::hinted;
use crate::fetch::Refresh;
use crate::history::Catalogue;
use crate::ingest::{Adder, EvidenceOptions, Given, Offer, evidence_redactor};
use crate::sentence::text;
use crate::source::{RootModule, root_modules};
use crate::store::{State, Store};
use crate::terraform::{Address, AddressPattern};
use crate::text::{count, some_of};

pub struct Refresher<'a> {
    pub context: &'a Context,
    pub address: Option<&'a AddressPattern>,
    /// What came after `--`.
    pub options: &'a [String],
    pub access: &'a SourceFlags,
}

impl Refresher<'_> {
    /// In each working directory at or below the folders. One that fails is reported, and stops no other.
    pub fn run(&self, folders: &[&Path]) -> Result<FetchResult> {
        let modules: Vec<RootModule> = folders.iter().flat_map(|folder| root_modules(folder)).collect();
        let (mut added, mut resources, mut failures) = (0, 0, 0);
        for module in &modules {
            match self.refresh(module) {
                Ok(Some(read)) => (added, resources) = (added + 1, resources + read),
                Ok(None) => {}
                Err(error) if Store::is_failure(&error) => return Err(error),
                Err(error) => {
                    self.context.report(&error);
                    failures += 1;
                }
            }
        }
        if added + failures == 0 {
            let places = some_of(folders.iter().map(|folder| folder.display()), 3);
            let (wanted, hint) = if modules.is_empty() {
                ("that has been initialised", "run it in the state's working directory, after `terraform init`")
            } else {
                ("of the state or the address that was asked for", "check it with `tfhist show`")
            };
            self.context
                .report(&hinted(format!("reality was not read: {places} has no working directory {wanted}"), hint));
        }
        let summary = match added {
            0 => "Reality was not read.".to_owned(),
            _ => format!(
                "Read the real values of {} in {}.",
                count(resources, "resource"),
                count(added, "working directory")
            ),
        };
        let complete = added > 0 && failures == 0;
        Ok(FetchResult { source: "refresh:".into(), requests: 0, added, complete, summary, has_failed: added == 0 })
    }

    /// Returns how many resources were read, unless the module has nothing that was asked for.
    ///
    /// The database is free while Terraform runs. The state is ingested again afterwards, because "no drift" is only true of
    /// the version that the plan started from.
    fn refresh(&self, module: &RootModule) -> Result<Option<usize>> {
        let context = self.context;
        let pulled = self.pull(module)?;
        let mut wanted = Catalogue::new(&pulled.store).select(&context.states)?;
        wanted.retain(|state| pulled.summary.states.iter().any(|found| found.state.row == state.row));
        let Some(mut options) = self.targets(&pulled.store, &wanted)? else { return Ok(None) };
        options.extend_from_slice(self.options);
        let refresh = Refresh { module, options, redactor: evidence_redactor(&pulled.store)? };
        context.finish_writing(&pulled.store)?;
        drop(pulled);

        let folder = std::path::absolute(&module.folder)?.display().to_string();
        context.note(text!(
            "Running `{program} plan -refresh-only -lock=false` in {folder}, in the workspace {workspace}.",
            program = refresh.program(),
            folder,
            workspace = module.workspace
        ));
        let spinner = context.spinner()?;
        spinner.set_message("Starting the providers");
        spinner.enable_steady_tick(Duration::from_millis(120));
        let outcome = refresh.run(&|read| spinner.set_message(format!("Read {}", count(read, "resource"))));
        spinner.finish_and_clear();
        let (json, own) = outcome?;

        let (store, read) = (self.pull(module)?.store, own.refreshed.len());
        let options = EvidenceOptions { refresh: Some(own), ..EvidenceOptions::default() };
        let name = format!("refresh:{folder}");
        let mut adder = Adder::new(&store, &options)?;
        adder.file(Offer::new(&name, json.len() as u64, Given::AsStream), || Ok(&json[..]))?;
        context.finish_writing(&store)?;
        for file in &adder.tally.files {
            for plan in store.pieces_of_file(*file)? {
                self.name_other_workspaces(&wanted, plan.attachment.state, module)?;
            }
        }
        Ok(Some(read))
    }

    /// Terraform reads only the selected workspace. It is an error if that is none of those that were asked for.
    fn name_other_workspaces(&self, wanted: &[State], read: Option<i64>, module: &RootModule) -> Result<()> {
        let unread: Vec<&str> = wanted.iter().filter(|state| Some(state.row) != read).map(State::name).collect();
        if read.is_none() || unread.is_empty() {
            return Ok(());
        }
        let cause = format!(
            "reality was not read for {}, because the workspace {} is selected",
            some_of(&unread, 3),
            module.workspace
        );
        if unread.len() == wanted.len() {
            return Err(hinted(cause, "name its workspace in TF_WORKSPACE, and run it again"));
        }
        self.context.warn(format!("{cause}; TF_WORKSPACE names another"));
        Ok(())
    }

    fn pull(&self, module: &RootModule) -> Result<Pulled> {
        let source = module.folder.display().to_string();
        let pulled = Pull { sources: std::slice::from_ref(&source), ..Pull::new(self.access) }.run(self.context)?;
        if pulled.summary.states.is_empty() {
            return Err(hinted(
                format!("reality was not read, because the state of {source} could not be"),
                "see `tfhist ingest --help`",
            ));
        }
        Ok(pulled)
    }

    /// The `-target` options for the address. `None` if the module's states are not selected, or lack it.
    fn targets(&self, store: &Store, states: &[State]) -> Result<Option<Vec<String>>> {
        let Some(pattern) = self.address else { return Ok((!states.is_empty()).then(Vec::new)) };
        let mut addresses = BTreeSet::new();
        for state in states {
            let objects = pattern.select(store.objects(state.row, pattern.literal_prefix())?, |found| &found.address);
            addresses.extend(objects.into_iter().map(|object| object.address).filter(Address::is_managed));
        }
        let target = |address: &Address| match addresses.len() == 1 && !address.has_masked_key() {
            true => format!("-target={}", address.instance_text()),
            false => format!("-target={}", address.block()),
        };
        let targets: BTreeSet<String> = addresses.iter().map(target).collect();
        Ok((!targets.is_empty()).then(|| targets.into_iter().collect()))
    }
}
