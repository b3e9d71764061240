use anyhow::Result;
use clap::Args;

use crate::audit::{Verification, repair, verify, verify_source};
use crate::cli::{Context, Exit};
use crate::history::Catalogue;
use crate::render::{CYAN, DIM, Document, GREEN, PLAIN, RED, RowList, Screen, YELLOW};
use crate::sentence::Text;
use crate::store::{Access, is_damage};
use crate::text::count;
use crate::words;

/// Of one kind, a table shows this many faults.
const SHOWN: usize = 10;

/// Check the database's structure, content, derived tables and journal
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist verify
  tfhist verify --source --head 9f2c41d07be35a18
  tfhist verify --repair")]
pub struct Verify {
    /// Also download every version again and compare it; one that has expired is no fault
    #[arg(long)]
    source: bool,
    /// Also check that the journal extends this head, as a report printed it
    #[arg(long, value_name = "HASH", value_parser = hash)]
    head: Option<String>,
    /// First rebuild the derived tables from the record
    #[arg(long)]
    repair: bool,
}

fn hash(text: &str) -> Result<String, &'static str> {
    let is_hash = (16..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| text.to_owned()).ok_or("give the journal's head: 16 to 64 hex digits")
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let found = self
            .check(context)
            .or_else(|error| if is_damage(&error) { Ok(Verification::unreadable(&error)) } else { Err(error) })?;
        found.warnings.iter().for_each(|warning| context.warn(warning));
        let document = || {
            Document::of(RowList::of("faults", &["check", "message", "repair"], &found.faults)?)
                .list(RowList::of("removals", &["time", "kind", "name"], &found.removals)?)
                .caption(format!(
                    "{}. Journal head: {}",
                    count(found.faults.len(), "fault"),
                    found.journal_head.as_deref().unwrap_or("none")
                ))
                .field("ok", found.faults.is_empty())?
                .fields(&found)
        };
        context.emit(document, |screen| {
            if !context.quiet || !found.faults.is_empty() {
                self.show(screen, &found);
            }
            Ok(())
        })?;
        Ok(Exit::wrong_if(!found.faults.is_empty()))
    }

    fn check(&self, context: &Context) -> Result<Verification> {
        let store = context.open_as_stored(if self.repair { Access::Write } else { Access::Read })?;
        if self.repair {
            repair(&store, &Catalogue::new(&store).select(&context.states)?)?;
            context.finish_writing(&store)?;
        }
        let catalogue = Catalogue::new(&store);
        let states = catalogue.select(&context.states)?;
        let mut found = verify(&store, &states, context.seal_key()?.as_ref(), self.head.as_deref())?;
        for state in states.iter().filter(|_| self.source) {
            verify_source(&catalogue.history(state)?, &mut found)?;
        }
        Ok(found)
    }

    fn show(&self, screen: &mut Screen, found: &Verification) {
        for faults in found.faults.chunk_by(|a, b| a.check == b.check) {
            faults
                .iter()
                .take(SHOWN)
                .for_each(|fault| screen.line(0, &[(RED, &format!("{}: ", fault.check)), (PLAIN, &fault.message)]));
            let more =
                if faults.len() > SHOWN { format!("And {} more. ", faults.len() - SHOWN) } else { String::new() };
            screen.line(2, &[(DIM, &format!("{more}What to do: ")), (CYAN, &Text::from(faults[0].repair))]);
        }
        let verdict = if found.faults.is_empty() {
            (GREEN, "No faults. ".to_owned())
        } else {
            (RED, count(found.faults.len(), "fault") + ". ")
        };
        let mut checked = format!(
            "Checked {} of {} and {}.",
            count(found.versions, "version"),
            count(found.states, "state"),
            count(found.journal_entries, "journal entry")
        );
        if found.sealed_checked > 0 {
            checked += &format!(" Opened {}.", count(found.sealed_checked, "sealed original"));
        }
        if self.source {
            checked += &format!(" The source has the same bytes for {}.", count(found.source_matched, "version"));
        }
        if found.source_expired > 0 {
            checked += &format!(" {} expired there.", count(found.source_expired, "version"));
        }
        if found.source_purged > 0 {
            checked += &format!(" Somebody deleted {} there.", count(found.source_purged, "version"));
        }
        screen.hanging(0, 0, &[(verdict.0, &verdict.1), (PLAIN, &checked)]);
        found.removals.iter().for_each(|removal| screen.paragraph(0, YELLOW, words::removal_in_words(removal)));
        found.journal_head.iter().for_each(|head| screen.hanging(0, 0, &[(DIM, &"Journal head: "), (PLAIN, head)]));
    }
}
