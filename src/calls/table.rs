//! Looks up the types and rows of the table of calls, in both of its tiers.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::effect::Effect;
use super::proofs::PROOFS;
use super::row::{Existence, Members, Row, Type};
use super::table_file::{LISTINGS, TableFile, Tier};
use crate::evidence::Event;
use crate::terraform::Path;

/// The type of a row that fits every resource.
pub(super) const ANY_TYPE: &str = "*";

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(Table::new);

/// Places in `LISTINGS`, the written files first.
#[derive(Default)]
struct Index(HashMap<&'static str, Vec<usize>>);

impl Index {
    fn places(&self, key: &str) -> &[usize] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn files(&self, key: &str, tier: Tier) -> impl Iterator<Item = &'static TableFile> + use<'_> {
        self.places(key).iter().filter(move |place| LISTINGS[**place].tier == tier).map(|place| TableFile::at(*place))
    }
}

#[derive(Default)]
pub(super) struct Types(Index);

impl Types {
    /// The written description of a type, or else the derived one.
    pub fn get(&self, kind: &str) -> Option<&'static Type> {
        TableFile::at(*self.0.places(kind).first()?).types.get(kind)
    }

    fn written(&self, kind: &str) -> Option<&'static Type> {
        self.0.files(kind, Tier::Written).next()?.types.get(kind)
    }
}

#[derive(Default)]
pub(super) struct Table {
    pub types: Types,
    by_source: Index,
}

impl Table {
    fn new() -> Self {
        let mut table = Self::default();
        for (place, listing) in LISTINGS.iter().enumerate() {
            for source in listing.sources {
                table.by_source.0.entry(source).or_default().push(place);
            }
            for kind in listing.types {
                table.types.0.0.entry(kind).or_default().push(place);
            }
        }
        table
    }

    /// The written rows for a call.
    pub fn rows_for(&self, event: &Event) -> impl Iterator<Item = &'static Row> {
        self.rows_of_tier(event, Tier::Written)
    }

    pub fn rows_of_tier(&self, event: &Event, tier: Tier) -> impl Iterator<Item = &'static Row> {
        self.by_source.files(&event.service, tier).flat_map(|file| file.rows_for(operation_of(event)))
    }

    /// The rows for a call and a type. Only that type's files are parsed, whichever service the call went to.
    pub fn rows_between(&self, event: &Event, kind: &str, tier: Tier) -> Vec<&'static Row> {
        let mut rows = Vec::new();
        for &place in self.by_source.places(&event.service) {
            let listing = &LISTINGS[place];
            let is_listed = |kind| listing.types.binary_search(&kind).is_ok();
            if listing.tier == tier && (is_listed(kind) || is_listed(ANY_TYPE)) {
                rows.extend(TableFile::at(place).rows_for(operation_of(event)));
            }
        }
        rows.retain(|row| row.types.iter().any(|other| other == kind || other == ANY_TYPE));
        rows
    }

    /// The rows of both tiers.
    pub fn rows_about(&self, kind: &str) -> impl Iterator<Item = &'static Row> {
        self.tier_about(kind, Tier::Written).chain(self.tier_about(kind, Tier::Derived))
    }

    fn tier_about(&self, kind: &str, tier: Tier) -> impl Iterator<Item = &'static Row> {
        self.types.0.files(kind, tier).flat_map(move |file| file.rows_about(kind))
    }
}

/// Lambda and CloudFront end an event's name with the API's date: `DeleteFunction20150331`, `...2020_05_31`.
pub(super) fn operation_of(event: &Event) -> &str {
    let is_date = |rest: &str| rest.len() >= 8 && rest.chars().all(|c| c.is_ascii_digit() || c == '_' || c == 'v');
    let date = event.name.match_indices("20").find(|(start, _)| is_date(&event.name[*start..]));
    date.map_or(&event.name, |(start, _)| &event.name[..start])
}

/// Whether a written row has the call. A derived one may know only some of what the call does.
pub fn is_in_table(event: &Event) -> bool {
    TABLE.rows_for(event).next().is_some()
}

/// Whether the call changes a setting of a whole account, and so names no resource.
pub(super) fn is_account_wide(event: &Event) -> bool {
    let mut kinds = TABLE.rows_for(event).flat_map(|row| &row.types);
    kinds.any(|kind| TABLE.types.written(kind).is_some_and(|known| known.account_wide))
}

pub fn members_of(kind: &str, attribute: &Path) -> Option<&'static Members> {
    TABLE.types.written(kind)?.members.get(attribute)
}

/// The other types that can manage this attribute.
pub fn managers_of(kind: &str, attribute: &Path) -> &'static [String] {
    let descriptions = TABLE.types.0.places(kind).iter().filter_map(|place| TableFile::at(*place).types.get(kind));
    let mut managed = descriptions.flat_map(|known| &known.managed_by);
    managed.find(|(path, _)| path.overlaps(attribute)).map_or(&[], |(_, managers)| managers)
}

/// Whether `attribute` can have changed only because a call changed `other`. One that has a call of its own cannot, unless
/// the table says so.
pub fn may_follow(kind: &str, attribute: &Path, other: &Path) -> bool {
    let leaders = TABLE.types.written(kind).and_then(|known| known.follows.get(attribute));
    if leaders.is_some_and(|leaders| leaders.iter().any(|leader| leader.covers(other))) {
        return true;
    }
    let sets_it = |row: &Row| row.attributes().any(|path| path.overlaps(attribute));
    let is_proven = |row: &Row| row.names.iter().any(|name| PROOFS.show_change(kind, name, attribute));
    !TABLE.tier_about(kind, Tier::Written).any(sets_it) && !TABLE.tier_about(kind, Tier::Derived).any(is_proven)
}

/// CloudTrail's names for the type's service, the usual one first. An ARN does not always give them.
pub(super) fn event_sources_of(kind: &str) -> &'static [&'static str] {
    TABLE.types.0.places(kind).first().map_or(&[], |place| LISTINGS[*place].sources)
}

pub fn event_source_of(kind: &str) -> Option<&'static str> {
    event_sources_of(kind).first().copied()
}

/// Whether a written row has a call that sets this attribute.
pub fn may_be_set(kind: &str, attribute: &Path) -> bool {
    TABLE.tier_about(kind, Tier::Written).any(|row| row.attributes().any(|path| path.overlaps(attribute)))
}

/// Whether the table would know the call that deletes a resource of this type.
pub fn may_be_deleted(kind: &str) -> bool {
    // Terraform only forgets these, so their rows are for the deletion of what they belong to.
    const WITHOUT_CALL: [&str; 3] = ["aws_s3_bucket_acl", "aws_ses_domain_dkim", "aws_vpc_peering_connection_accepter"];
    !WITHOUT_CALL.contains(&kind) && has_trusted_row(kind, Existence::Delete, &Effect::Delete)
}

/// Whether the table would know the call that creates a resource of this type.
pub fn may_be_created(kind: &str) -> bool {
    has_trusted_row(kind, Existence::Create, &Effect::Create)
}

fn has_trusted_row(kind: &str, existence: Existence, effect: &Effect) -> bool {
    let is_proven = |row: &Row| row.names.iter().any(|name| PROOFS.show(kind, name, effect));
    TABLE.tier_about(kind, Tier::Written).any(|row| row.effect == Some(existence))
        || TABLE.tier_about(kind, Tier::Derived).any(is_proven)
}
