use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;

use crate::cli::change_view::unfolded;
use crate::cli::flags::{self, Sensitive};
use crate::cli::screen::{RED, Screen};
use crate::cli::{Context, Exit, args::Format};
use crate::diff::Change;
use crate::history::{Catalogue, SchemaDowngrade};
use crate::report::{Document, List, heading, rows};
use crate::store::Access;
use crate::terraform::{Address, AddressPattern, Mode, Path};
use crate::text::some_of;

/// Show what changed between two versions, attribute by attribute
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist diff                  # what the latest version changed
  tfhist diff 78f3a3cd         # what that version changed
  tfhist diff 7d latest --address module.network

A version is a serial, 8 or more characters of its id, a time, an age or `latest`, perhaps with ~N.")]
pub struct Diff {
    /// [FROM] TO; TO defaults to latest, and FROM to the version before it
    #[arg(value_name = "VERSION", num_args = 0..=2)]
    versions: Vec<String>,
    /// Only this resource or module, with the attributes of what was created or deleted
    #[arg(long, value_parser = flags::address)]
    address: Option<AddressPattern>,
    /// Include differences that are only spelling, such as null against empty
    #[arg(long)]
    noise: bool,
    /// Exit 1 if there is a difference
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    sensitive: Sensitive,
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, seal_key) = (context.open(Access::Read)?, self.sensitive.seal_key(context)?);
        let name = self.versions.last().map_or("latest", String::as_str);
        let history = Catalogue::new(&store).one_with(
            &context.states,
            self.address.as_ref(),
            self.versions.first().map_or(name, String::as_str),
        )?;
        let to = context.readable_version(&history, name)?;
        let from = if let [from, _] = &self.versions[..] {
            Some(context.readable_version(&history, from)?)
        } else {
            history.previous(to)
        };
        let mut changes = history.compare(from, to)?;
        let mut downgrades = from.map_or(Ok(Vec::new()), |from| history.schema_downgrades(from, to))?;
        if let Some(pattern) = &self.address {
            let mut wanted: foldhash::HashSet<Address> =
                history.objects(Some(pattern))?.into_iter().map(|object| object.address).collect();
            let moved = changes
                .iter()
                .filter(|change| change.moved_from.as_ref().is_some_and(|source| wanted.contains(source)));
            wanted.extend(moved.map(|change| change.address.clone()).collect::<Vec<_>>());
            changes.retain(|change| wanted.contains(&change.address));
            downgrades.retain(|downgrade| wanted.contains(&downgrade.address));
        }
        let all = changes.len();
        changes.retain(|change| self.noise || !change.edit.noise);
        let between = &history.versions[from.map_or(0, |from| from.min(to) + 1)..=from.unwrap_or(0).max(to)];
        let (after_gap, is_one_step) = (between.iter().any(|version| version.after_gap), from == history.previous(to));
        let revealer = std::cell::RefCell::new(self.sensitive.revealer(&history, &seal_key)?);
        let is_folded = context.format == Format::Table && self.address.is_none();
        let prepare = |group: &[Change]| match is_folded && group[0].address.mode() != Mode::Output {
            true => unfolded(&history, group, from, to, None, self.noise, revealer.borrow_mut().as_mut()),
            false => {
                unfolded(&history, group, from, to, Some(&Path::default()), self.noise, revealer.borrow_mut().as_mut())
            }
        };
        let groups = || changes.chunk_by(|a, b| a.address == b.address);
        let document = || {
            let mut list = List::new("changes", &rows::CHANGE_COLUMNS);
            for group in groups() {
                for change in prepare(group)? {
                    let mut row = rows::change(&history, to, &change);
                    (row.actor, row.after_gap) = (row.actor.filter(|_| is_one_step), after_gap);
                    list.push(row)?;
                }
            }
            let id = |at: usize| &history.versions[at].id;
            Document::of(list)
                .field("from_version_id", from.map(id))?
                .field("to_version_id", id(to))?
                .field("hidden_noise", all - changes.len())?
                .field("schema_downgrades", &downgrades)
        };
        context.emit(document, |screen| {
            from.into_iter().for_each(|from| screen.version("from ", &history, from));
            screen.version("to   ", &history, to);
            if after_gap {
                screen
                    .line(0, &[(RED, "The history has a gap between them, so other changes may have come and gone.")]);
            }
            screen.gap();
            for group in groups() {
                screen.instance_changes(history.differ(), &prepare(group)?, 0, true);
            }
            let signs: Vec<&str> = groups()
                .filter(|group| group[0].address.mode() == Mode::Managed)
                .map(|group| heading(group).0)
                .collect();
            let [added, removed] = ["+", "-"].map(|sign| signs.iter().filter(|other| **other == sign).count());
            let summary =
                format!("Resources: {added} added, {} changed, {removed} removed.", signs.len() - added - removed);
            screen.gap();
            show_downgrades(screen, &downgrades);
            match (changes.is_empty(), downgrades.is_empty()) {
                (true, true) => screen.paragraph(0, "No changes."),
                (true, false) => screen.paragraph(0, "No attribute changed."),
                (false, _) => screen.paragraph(0, &summary),
            }
            screen.hidden_noise(all - changes.len());
            Ok(())
        })?;
        Ok(Exit::wrong_if(self.exit_code && !(changes.is_empty() && downgrades.is_empty())))
    }
}

/// One line for each type.
fn show_downgrades(screen: &mut Screen, downgrades: &[SchemaDowngrade]) {
    let mut by_type = BTreeMap::<(&str, u32, u32), Vec<&Address>>::new();
    for SchemaDowngrade { address, before, after } in downgrades {
        by_type.entry((address.kind(), *before, *after)).or_default().push(address);
    }
    for ((_, before, after), addresses) in by_type {
        let text = format!(
            "schema_version went down from {before} to {after} in {}. An older provider wrote this version, or somebody \
             edited or restored it.",
            some_of(addresses, 3)
        );
        screen.line(0, &[(RED, &text)]);
    }
}
