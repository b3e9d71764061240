//! Ingests one source: lists it, and stores what the downloads bring, in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::fetch::{Fetched, fetch};
use super::intake::{Arrived, Intake};
use super::job::{IngestJob, Ingested, Summary, may_mend};
use super::plan::{Plan, Reads, Work, check_snapshot, ends_unread};
use super::settle::settle_writers;
use super::slot::VersionSlot;
use super::writer::StateWriter;
use crate::error::{as_warning, hinted};
use crate::sentence::Text;
use crate::source::{self, Keyring, Listed, ListedVersion, Source, SourceSpec, Tree, prefetch};
use crate::store::{Chore, Store, Version, follows_gap};
use crate::terraform::LockInfo;
use crate::text::count;
use crate::time::Time;

const LOCK_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum SourceRole {
    /// The user named this source.
    Given,
    /// It was found in a Terragrunt tree.
    OnlyUnit,
    OneOfUnits,
}

impl IngestJob<'_> {
    pub fn source(&self, spec: &SourceSpec, summary: &mut Summary) -> Result<()> {
        match source::tree_of(spec)? {
            Some(tree) => self.tree(tree, summary),
            None => self.read(spec, SourceRole::Given, summary),
        }
    }

    /// One unit that cannot be read does not stop the others.
    fn tree(&self, tree: Tree, summary: &mut Summary) -> Result<()> {
        let (first, mut failures) = (summary.states.len(), Vec::new());
        let role = if tree.units.len() == 1 { SourceRole::OnlyUnit } else { SourceRole::OneOfUnits };
        for unit in &tree.units {
            match self.read(&unit.spec, role, summary) {
                Err(error) if Store::is_failure(&error) => return Err(error),
                Err(error) => failures.push(error.context(format!("cannot read the unit {}", unit.folder.display()))),
                Ok(()) => {}
            }
        }
        // Two units can share a state.
        let mut rows = HashSet::default();
        let mut read = summary.states.split_off(first);
        read.retain(|ingested| rows.insert(ingested.state.row));
        summary.is_incomplete |= tree.warning.is_some() || !failures.is_empty();
        summary.warnings.extend(tree.warning.map(Text::words));
        if read.is_empty() {
            let error = failures.pop().unwrap_or_else(|| no_state(&tree.spec.url));
            summary.warnings.extend(failures.iter().map(as_warning));
            return Err(error);
        }
        summary.warnings.extend(failures.iter().map(as_warning));
        summary.states.extend(read);
        self.store.transaction(|| self.store.remember_source(&tree.spec))
    }

    fn read(&self, spec: &SourceSpec, role: SourceRole, summary: &mut Summary) -> Result<()> {
        let source = &*source::open(spec, self.network, self.taken)?;
        let keyring = &Keyring::new(source.spec(), self.network);
        let listing = source.list()?;
        summary.skipped += listing.skipped;
        summary.warnings.extend(listing.warnings.into_iter().map(Text::words));
        let keys = self.keep_states(source, listing.keys, summary)?;
        let scope = listing.scope.as_ref();
        let vanished = scope.map_or(Ok(Vec::new()), |scope| self.vanished_origins(source.spec(), scope))?;
        if keys.is_empty() && vanished.is_empty() {
            // Such a unit has not been applied yet, or the filters leave it out.
            return if role == SourceRole::OneOfUnits { Ok(()) } else { Err(no_state(&source.spec().url)) };
        }
        let is_alone = keys.len() == 1 && role != SourceRole::OneOfUnits;
        keys.iter().try_for_each(|listed| check_snapshot(source, keyring, listed))?;
        summary.warnings.extend(keys.iter().find_map(|listed| listed.warning.as_ref().map(Text::words)));
        let plans: Vec<Plan> = self.store.transaction(|| {
            if spec.url != "-" && role == SourceRole::Given {
                self.store.remember_source(&remembered(spec, source.spec()))?;
            }
            for origin in &vanished {
                self.note_vanished(origin, source.spec(), summary)?;
            }
            keys.iter().map(|listed| self.plan(source, keyring, listed, is_alone, scope.is_some())).collect()
        })?;

        let mut jobs: Vec<(&Listed, &ListedVersion, bool)> = Vec::new();
        for Plan { listed, work, .. } in &plans {
            let Work::Read(Reads { locks, wanted, .. }) = work else { continue };
            jobs.extend(locks.iter().map(|(_, index)| (*listed, &listed.locks[*index].entry, true)));
            jobs.extend(wanted.iter().map(|(_, index)| (*listed, &listed.entries[*index], false)));
        }
        let download = |index: usize| match jobs[index] {
            (listed, entry, false) => Arrived::Version(fetch(source, keyring, &listed.key, entry)),
            (listed, entry, true) => {
                Arrived::Lock(source.read(&listed.lock_key, entry, Some(LOCK_BYTES)).map(|body| LockInfo::parse(&body)))
            }
        };
        let sizes: Vec<u64> = jobs.iter().map(|(_, entry, _)| entry.size).collect();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if source.capabilities().is_remote { self.network.concurrency } else { cores };
        let first_wanted = AtomicUsize::new(0);
        let download = |index: usize| (index >= first_wanted.load(Ordering::Relaxed)).then(|| download(index));
        let stopped = prefetch(&sizes, threads, download, |queue| {
            let progress = |taken| (self.progress)(taken, jobs.len());
            let mut intake = Intake::new(self.store, queue, &first_wanted, &progress);
            self.store.transaction(|| {
                plans.into_iter().try_for_each(|plan| self.take_state(source, plan, &mut intake, summary))
            })?;
            anyhow::Ok(intake.stopped)
        })?;
        summary.warnings.extend(source.warning_of_doubt());
        match stopped {
            Some(error) => bail!("stopped reading {}: {error}", spec.url),
            None => Ok(()),
        }
    }

    fn take_state(&self, source: &dyn Source, plan: Plan, intake: &mut Intake, summary: &mut Summary) -> Result<()> {
        let (store, state) = (self.store, &plan.state);
        summary.warnings.extend(plan.warning);
        if self.reread {
            // Today's rules also apply to the versions that the source no longer has.
            store.set_scrub_upto(state.row, store.last_body(state.row)?)?;
            store.set_due(Chore::ScrubEvidence, true)?;
        }
        let mut ingested = Ingested {
            state: state.clone(),
            source: source.spec().url.clone(),
            versions: plan.version_count,
            new_versions: plan.new,
            downloaded: 0,
            read_again: 0,
        };
        let ends_unread = match plan.work {
            Work::Read(reads) => ends_unread(&self.take_reads(reads, &mut ingested, intake, summary)?),
            Work::Nothing { ends_unread } => ends_unread,
        };
        if !ends_unread {
            // What was written after `--until` has not been looked at.
            let seen_until = self.period.until.map_or(Time::now(), |until| until.min(Time::now()));
            store.set_last_ingest(state.row, state.last_ingest.map_or(seen_until, |last| last.max(seen_until)))?;
        }
        summary.states.push(ingested);
        Ok(())
    }

    /// Returns the state's versions as they then are.
    fn take_reads(
        &self,
        Reads { mut versions, wanted, locks, last_old_row }: Reads,
        ingested: &mut Ingested,
        intake: &mut Intake,
        summary: &mut Summary,
    ) -> Result<Vec<Version>> {
        let (store, state) = (self.store, &ingested.state);
        let mut troubles = BTreeMap::<(&str, String), usize>::new();
        intake.start_state(locks.len() + wanted.len());
        for (mut lock, _) in locks {
            match intake.next(|| Ok(()))? {
                Some(Arrived::Lock(Ok(info))) => {
                    lock.info = Some(info);
                    store.update_lock(&state.url, &lock)?;
                    store.set_unsettled(state.row, true)?;
                }
                Some(Arrived::Lock(Err(error))) if may_mend(&error) => {
                    summary.is_incomplete = true;
                    *troubles.entry(("lock", error.to_string())).or_default() += 1;
                }
                _ => {}
            }
        }
        let mut writer = None::<StateWriter>;
        for (position, _) in wanted {
            let flush = || writer.as_mut().map_or(Ok(()), |writer| writer.flush(&mut versions));
            let Some(Arrived::Version(fetched)) = intake.next(flush)? else {
                // If the whole source was given up, its error says so once.
                if intake.stopped.is_none() {
                    let why = "too many downloads before had failed; ingest again".to_owned();
                    *troubles.entry(("more version", why)).or_default() += 1;
                }
                continue;
            };
            let writer = match &mut writer {
                Some(writer) => writer,
                None => writer.insert(StateWriter::new(store, state.row)?),
            };
            let was_read = versions[position].sha256.is_some();
            if let Fetched::Read(download) = &fetched {
                ingested.downloaded += 1;
                ingested.read_again += usize::from(was_read);
                summary.caught_up += usize::from(!was_read && versions[position].row <= last_old_row);
                summary.bytes += download.original.len() as u64;
            }
            let mut slot = VersionSlot { ingest: self, writer, state, versions: &mut versions, position };
            if let Some(trouble) = slot.fill(fetched)? {
                summary.is_incomplete |= trouble.may_mend;
                *troubles.entry(("version", trouble.detail)).or_default() += 1;
            }
            // A query during the ingest must not blame a version for what an unread one before it did.
            if follows_gap(&versions, position) {
                versions[position].after_gap = true;
                store.set_writer(&versions[position])?;
            }
        }
        writer.map_or(Ok(()), |mut writer| writer.flush(&mut versions))?;
        // Done here, while the versions are at hand, it spares `settle` reading a long history again.
        if store.state(state.row)?.unsettled {
            settle_writers(store, state.row, &mut versions)?;
        }
        let describe =
            |((noun, why), number)| format!("{}: could not read {}: {why}", state.name(), count(number, noun));
        summary.warnings.extend(troubles.into_iter().map(describe).map(Text::words));
        Ok(versions)
    }
}

fn no_state(url: &str) -> anyhow::Error {
    let hint = "check the key or prefix and any filters; plans and logs go to `tfhist evidence add PATH`";
    hinted(format!("found no state in {url}"), hint)
}

/// A working directory is remembered as itself, so that its workspaces and backend are looked up afresh.
fn remembered(given: &SourceSpec, resolved: &SourceSpec) -> SourceSpec {
    match &resolved.working_directory {
        Some(folder) if given.working_directory.is_none() => SourceSpec {
            url: folder.display().to_string(),
            default_endpoint: resolved.default_endpoint.clone(),
            ..given.clone()
        },
        _ => resolved.clone(),
    }
}
