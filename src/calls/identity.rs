//! Whether a call's parameters name a resource.

use percent_encoding::percent_decode_str;

use super::parameters::Parameters;
use super::row::{Identity, Type};
use super::spelling::WILDCARD;
use super::table::TABLE;
use crate::diff::{Differ, protocol_name};
use crate::sorting::Sorting;
use crate::terraform::{Fingerprint, Path, Value, is_real_id};

/// The attributes by which most calls name a resource.
const USUAL_NAMES: [&str; 4] = ["id", "arn", "name", "identifier"];

/// Every part of the identity that the instance has must fit, and at least one by a value that is not empty.
pub(super) fn identifies(
    differ: Differ,
    identity: &Identity,
    parameters: &Parameters,
    held: &Value,
    known: Option<&Type>,
) -> bool {
    let ignore_case = known.is_some_and(|known| known.ignore_case);
    let mut is_named = false;
    for (attributes, parameter) in &identity.0 {
        let own = values_of(attributes, held);
        let is_optional = known.is_some_and(|known| known.optional.contains(attributes));
        if own.is_empty() || (is_optional && own.iter().all(Value::is_zero)) {
            continue;
        }
        let given = parameters.value(parameter).unwrap_or_default();
        let is_masked_copy =
            |given: &Value| own.iter().flat_map(Value::elements).any(|own| is_masked_copy(differ, own, given));
        if given.elements().into_iter().any(is_masked_copy) {
            is_named = true;
            continue;
        }
        let is_any_masked =
            given.holds_secret() || own.iter().any(|own| own.holds_secret() && !is_masked_zero(differ, own));
        let own: Vec<&str> = own.iter().flat_map(Value::scalars).filter(|text| !text.is_empty()).collect();
        let given: Vec<&str> = given.elements().into_iter().filter_map(Value::scalar_text).collect();
        if given.iter().all(|text| text.is_empty()) {
            // The provider writes 0 or false for a port or flag that a request leaves out.
            if !is_any_masked && own.iter().all(|text| matches!(*text, "0" | "-1" | "false")) {
                continue;
            }
            return false;
        }
        let is_own_protocol = |given: &str| {
            attributes.ends_with("protocol") && own.iter().any(|own| protocol_name(own) == protocol_name(given))
        };
        if !given.iter().any(|given| is_among(given, &own, ignore_case) || is_own_protocol(given)) {
            return false;
        }
        is_named = true;
    }
    is_named
}

/// The values of one part of an identity, of which a call that fits has one among its `given_keys`. `None` for a part that can
/// fit in other ways: one that is missing, zero, masked, an ARN or a protocol. A part that is empty fits only a call that gives
/// nothing for it, and both have the empty key.
pub(super) fn own_keys(kind: &str, attributes: &str, held: &Value) -> Option<Vec<String>> {
    let own = values_of(attributes, held);
    if attributes.ends_with("protocol") || own.iter().any(Value::holds_secret) {
        return None;
    }
    let is_optional = TABLE.types.get(kind).is_some_and(|known| known.optional.iter().any(|part| part == attributes));
    if !own.is_empty() && !is_optional && own.iter().flat_map(Value::scalars).all(str::is_empty) {
        return Some(vec![String::new()]);
    }
    let keys: Vec<String> = own.iter().flat_map(Value::scalars).map(key_of).collect::<Option<_>>()?;
    keys.iter().any(|key| !matches!(key.as_str(), "" | "0" | "-1" | "false")).then_some(keys)
}

pub(super) fn given_keys(parameters: &Parameters, parameter: &str) -> Option<Vec<String>> {
    let given = parameters.value(parameter).unwrap_or_default();
    if given.holds_secret() {
        return None;
    }
    let texts: Vec<&str> = given.elements().into_iter().filter_map(Value::scalar_text).collect();
    if texts.is_empty() {
        return Some(vec![String::new()]);
    }
    texts.into_iter().map(key_of).collect()
}

fn key_of(name: &str) -> Option<String> {
    Some(plain(name).to_lowercase()).filter(|key| !is_arn(key))
}

/// Whether the two are the same value, and one of them or both are masked.
fn is_masked_copy(differ: Differ, a: &Value, b: &Value) -> bool {
    (a.mask().is_some() || b.mask().is_some()) && differ.fingerprint(a) == differ.fingerprint(b)
}

fn is_masked_zero(differ: Differ, value: &Value) -> bool {
    let zeros = [Value::Number("0".into()), Value::Number("-1".into()), Value::Bool(false)];
    zeros.iter().any(|zero| is_masked_copy(differ, zero, value))
}

fn values_of(attributes: &str, held: &Value) -> Vec<Value> {
    attributes.split('|').filter_map(|attribute| held.at(&Path::parse(attribute)?.0)).collect()
}

fn is_among(given: &str, own: &[&str], ignore_case: bool) -> bool {
    let spelled = |name: &str| if ignore_case { plain(name).to_lowercase() } else { plain(name) };
    let given = spelled(given);
    // An ARN says more than the name at its end: two clusters can each have a service called `web`.
    let needs_whole_arn = is_arn(&given) && own.iter().any(|own| is_arn(own));
    own.iter()
        .map(|own| spelled(own))
        .any(|own| own == given || (!needs_whole_arn && (is_arn_of(&own, &given) || is_arn_of(&given, &own))))
}

fn is_arn(text: &str) -> bool {
    text.starts_with("arn:")
}

fn is_arn_of(arn: &str, name: &str) -> bool {
    let ends_with_it = arn.strip_suffix(name).is_some_and(|start| start.ends_with(['/', ':']));
    is_arn(arn) && (ends_with_it || name_of_secret(arn) == Some(name))
}

/// Secrets Manager puts a hyphen and six random characters after a secret's name.
fn name_of_secret(arn: &str) -> Option<&str> {
    let (start, rest) = arn.split_once(":secret:")?;
    let (name, suffix) = rest.rsplit_once('-')?;
    (start.contains(":secretsmanager:") && suffix.len() == 6).then_some(name)
}

/// Without the marks that one side can add: a DNS name's last dot, a zone's prefix, or a log group's `:*`.
/// An ARN that was part of a request's URL can be logged as it was encoded there, and Route 53 escapes a wildcard.
fn plain(name: &str) -> String {
    let name = name.trim_start_matches("/hostedzone/").trim_end_matches('.').trim_end_matches(":*");
    if name.starts_with("arn%3A") {
        percent_decode_str(name).decode_utf8_lossy().into_owned()
    } else {
        name.replace(WILDCARD, "*")
    }
}

/// What a name and its ARN have in common, by which calls are sorted before they are matched.
pub fn short_name(name: &str) -> String {
    plain(name).rsplit(['/', ':']).next().unwrap_or_default().to_lowercase()
}

/// The values, one of which a call must use in order to be about this resource.
fn identifying_values(kind: &str, held: &Value) -> Vec<Value> {
    let own_identity = TABLE.types.get(kind).map(|known| &known.identity);
    let identities = TABLE.rows_about(kind).filter_map(|row| row.identity.as_ref()).chain(own_identity);
    let most_selective = identities.filter_map(|identity| identity.0.first());
    let attributes = most_selective.map(|(attributes, _)| attributes.as_str()).chain(USUAL_NAMES);
    attributes.flat_map(|attributes| values_of(attributes, held)).collect()
}

/// The fingerprints of those that are masked.
pub fn masked_names(kind: &str, held: &Value) -> Vec<Fingerprint> {
    if !held.holds_secret() {
        return Vec::new();
    }
    identifying_values(kind, held).iter().flat_map(Value::elements).filter_map(Value::mask).collect()
}

/// The others, in each spelling that a call can have.
pub fn identifying_names(kind: &str, held: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for value in identifying_values(kind, held) {
        for name in value.scalars().into_iter().filter(|name| is_real_id(name)) {
            names.push(name.to_owned());
            if is_arn(name) {
                names.extend(name.rsplit(['/', ':']).next().map(str::to_owned));
                names.extend(name_of_secret(name).map(str::to_owned));
                if kind.starts_with("aws_eks") {
                    names.push(name.replace(':', "%3A").replace('/', "%2F"));
                }
            } else if kind.starts_with("aws_route53") {
                for spelling in [name.replace('*', WILDCARD), name.replace(WILDCARD, "*")] {
                    names.extend([format!("{spelling}."), spelling]);
                }
                names.push(format!("/hostedzone/{name}"));
            }
        }
    }
    if TABLE.types.get(kind).is_some_and(|known| known.account_wide) {
        // Such a resource has no name, so its calls are found by their own.
        names.extend(TABLE.rows_about(kind).flat_map(|row| row.names.clone()));
    }
    names.order();
    names.dedup();
    names
}

/// Whether the value is the resource's own id, ARN or name.
pub(super) fn is_own_name(differ: Differ, value: &Value, held: &Value) -> bool {
    let mut own = USUAL_NAMES.iter().filter_map(|attribute| held.get(attribute));
    own.any(|own| {
        let is_same_text = own.as_str().is_some_and(|own| value.scalar_text() == Some(own) && is_real_id(own));
        is_same_text || is_masked_copy(differ, own, value)
    })
}
