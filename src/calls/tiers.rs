//! Chooses between a call's written and derived rows, and says how far the derived ones can be trusted.

use super::effect::{Effect, Meaning};
use super::guess::{guess, names_resource};
use super::meaning::{meaning_of, only_creates};
use super::proofs::{PROOFS, Proofs};
use super::row::Row;
use super::table::{TABLE, is_in_table, operation_of};
use super::table_file::Tier;
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::Value;

/// `None` unless the table says that the call is about this resource, whose attributes are `held`.
pub fn meaning(differ: Differ, event: &Event, kind: &str, held: &Value) -> Option<Meaning> {
    let written = TABLE.rows_between(event, kind, Tier::Written);
    if written.is_empty() {
        return derived_meaning(differ, &PROOFS, event, kind, held);
    }
    meaning_of(differ, &written, event, kind, held)
}

fn derived_meaning(differ: Differ, proofs: &Proofs, event: &Event, kind: &str, held: &Value) -> Option<Meaning> {
    let mut rows = TABLE.rows_between(event, kind, Tier::Derived);
    rows.retain(|row| has_whole_identity(row, held));
    let mut meaning = meaning_of(differ, &rows, event, kind, held)?;
    let is_unproven = |effect: &&Effect| !proofs.show(kind, operation_of(event), effect);
    meaning.unproven = meaning.effects.iter().filter(is_unproven).cloned().collect();
    if !is_in_table(event) && names_resource(differ, event, kind, held) {
        for guessed in guess(differ, event, kind, held) {
            add_guess(&mut meaning, guessed);
        }
    }
    Some(meaning)
}

/// A written row can do without an attribute that another version of the provider lacks. Nobody has checked that for a
/// derived one.
fn has_whole_identity(row: &Row, held: &Value) -> bool {
    row.identity.iter().flat_map(|identity| &identity.0).all(|(attribute, _)| held.get(attribute).is_some())
}

/// A guess fills in what the row leaves out, and gives a value where an unproven row has none.
fn add_guess(meaning: &mut Meaning, guessed: Effect) {
    if let Some(hidden) = guessed.path().cloned().map(Effect::Hide)
        && meaning.unproven.contains(&hidden)
    {
        meaning.effects.retain(|effect| *effect != hidden);
        meaning.unproven.retain(|effect| *effect != hidden);
    }
    let tells_of_it = |effect: &Effect| match (effect, effect.path(), guessed.path()) {
        (Effect::Hide(hidden), _, Some(path)) => hidden == path,
        (_, Some(own), Some(path)) => own.overlaps(path),
        _ => *effect == guessed,
    };
    if !meaning.effects.iter().any(tells_of_it) {
        meaning.effects.push(guessed.clone());
        meaning.unproven.push(guessed);
    }
}

/// The types of resource that the call does nothing but create.
pub fn created_types(event: &Event) -> Vec<&'static str> {
    let types_in = |tier| {
        let rows = TABLE.rows_of_tier(event, tier).filter(|row| only_creates(row, event));
        rows.flat_map(|row| &row.types).map(String::as_str)
    };
    let is_trusted = |kind: &&str| {
        PROOFS.show(kind, operation_of(event), &Effect::Create)
            && TABLE.rows_between(event, kind, Tier::Written).is_empty()
    };
    types_in(Tier::Written).chain(types_in(Tier::Derived).filter(is_trusted)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::identity::identifying_names;
    use crate::calls::may_be_created;
    use crate::secrets::FingerprintKey;
    use crate::terraform::Path;
    use crate::terraform::testing::json;

    /// Amazon Location has neither written rows nor proofs.
    const KIND: &str = "aws_location_tracker_association";
    const TRACKER: &str = r#"{"id": "vans", "tracker_name": "vans", "description": "old", "position_filtering": "TimeBased",
                              "event_bridge_enabled": false}"#;

    fn on_tracker(proofs: &'static str, name: &str, parameters: &str) -> Option<Meaning> {
        let (key, event) = (FingerprintKey::new(b"test"), Event::example("geo", name, parameters));
        derived_meaning(Differ::new(&key), &Proofs::parse(proofs), &event, "aws_location_tracker", &json(TRACKER))
    }

    fn set(attribute: &str, value: &str) -> Effect {
        Effect::Set(Path::parse(attribute).unwrap(), json(value))
    }

    #[test]
    fn a_derived_effect_is_unproven_until_the_lab_has_seen_that_very_one() {
        let update = r#"{"TrackerName": "vans", "Description": "new", "PositionFiltering": "DistanceBased"}"#;
        let both = [set("description", r#""new""#), set("position_filtering", r#""DistanceBased""#)];
        let meaning = on_tracker("", "UpdateTracker", update).unwrap();
        assert_eq!((&meaning.effects[..], &meaning.unproven[..]), (&both[..], &both[..]));

        let proofs =
            "aws_location_tracker UpdateTracker description\naws_location_map UpdateTracker position_filtering";
        assert_eq!(on_tracker(proofs, "UpdateTracker", update).unwrap().unproven, both[1..]);
    }

    #[test]
    fn a_derived_deletion_must_name_the_resource() {
        let delete = |proofs, name| on_tracker(proofs, "DeleteTracker", &format!(r#"{{"TrackerName": "{name}"}}"#));
        assert_eq!(delete("", "vans").unwrap().unproven, [Effect::Delete]);
        assert_eq!(delete("aws_location_tracker DeleteTracker delete", "vans").unwrap().unproven, []);
        assert_eq!(delete("", "vans-2"), None);
    }

    #[test]
    fn a_guess_still_finds_what_a_derived_row_leaves_out() {
        let meaning =
            on_tracker("", "UpdateTracker", r#"{"TrackerName": "vans", "EventBridgeEnabled": true}"#).unwrap();
        assert_eq!(meaning.unproven, [set("event_bridge_enabled", "true")]);
        assert!(!is_in_table(&Event::example("geo", "UpdateTracker", "{}")));
    }

    #[test]
    fn a_derived_row_needs_every_part_of_its_identity() {
        let key = FingerprintKey::new(b"test");
        let parameters =
            r#"{"TrackerName": "vans", "ConsumerArn": "arn:aws:geo:us-east-1:1:geofence-collection/depots"}"#;
        let event = Event::example("geo", "DisassociateTrackerConsumer", parameters);
        let fits = |held: &str| meaning(Differ::new(&key), &event, KIND, &json(held)).is_some();
        let whole = r#"{"tracker_name": "vans", "consumer_arn": "arn:aws:geo:us-east-1:1:geofence-collection/depots"}"#;
        assert!(fits(whole));
        assert!(!fits(&whole.replace("depots", "shops")));
        assert!(!fits(r#"{"tracker_name": "vans"}"#));
        assert!(identifying_names(KIND, &json(whole)).iter().any(|name| name == "depots" || name == "vans"));
    }

    #[test]
    fn an_unproven_creation_is_not_relied_on() {
        let event = Event::example("geo", "CreateTracker", r#"{"TrackerName": "vans"}"#);
        assert_eq!(TABLE.rows_between(&event, "aws_location_tracker", Tier::Derived).len(), 1);
        assert!(created_types(&event).is_empty() && !may_be_created("aws_location_tracker"));
    }
}
