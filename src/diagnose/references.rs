//! Which references between states break when an object is destroyed.

use crate::terraform::{Address, Instance, Value};

/// These say what an object was made from, which may go while the object stays.
const ORIGINS: [&str; 13] = [
    "ami",
    "snapshot_id",
    "snapshot_identifier",
    "snapshot_arns",
    "root_snapshot_id",
    "root_block_device",
    "ebs_block_device",
    "source_ami_id",
    "source_instance_id",
    "source_snapshot_id",
    "source_db_snapshot_identifier",
    "restore_to_point_in_time",
    "source_resource_id",
];
/// A type that ends in one of these is a setting of another object, unless its ARN has that word too.
const SETTINGS: [&str; 8] =
    ["policy", "attachment", "association", "configuration", "permission", "notification", "preferences", "tag"];

pub fn is_live_reference(holder: &Address, attribute: &str) -> bool {
    let is_own = ["id", "arn", "tags", "tags_all"].contains(&attribute);
    let is_a_copy = holder.kind().ends_with("_snapshot") || holder.kind().ends_with("_copy");
    !is_own && !is_a_copy && !ORIGINS.contains(&attribute)
}

/// Whether destroying the resource only takes it out of the state.
pub fn outlives_its_resource(address: &Address, instance: &Instance) -> bool {
    let is_set = |attribute| instance.attributes.get(attribute) == Some(&Value::Bool(true));
    let is_abandoned = instance.attributes.text_of("deletion_policy") == Some("ABANDON");
    is_set("skip_destroy") || is_set("retain_on_delete") || is_abandoned || address.kind().starts_with("aws_default_")
}

/// A topic's policy has the topic's ARN, and the topic stays when the policy goes.
pub fn borrows_name(address: &Address, name: &str) -> bool {
    let last_word = address.kind().rsplit('_').next().unwrap_or_default();
    name.starts_with("arn:") && SETTINGS.contains(&last_word) && !name.to_lowercase().contains(last_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(kind: &str) -> Address {
        Address::parse(&format!("{kind}.this")).unwrap()
    }

    #[test]
    fn a_setting_borrows_the_arn_of_its_object() {
        assert!(borrows_name(&address("aws_sns_topic_policy"), "arn:aws:sns:us-east-1:123456789012:alerts"));
        assert!(!borrows_name(&address("aws_iam_policy"), "arn:aws:iam::123456789012:policy/read"));
        assert!(!borrows_name(&address("aws_sns_topic"), "arn:aws:sns:us-east-1:123456789012:alerts"));
    }

    #[test]
    fn what_an_object_was_made_from_may_go() {
        assert!(!is_live_reference(&address("aws_ebs_volume"), "snapshot_id"));
        assert!(!is_live_reference(&address("aws_ebs_snapshot"), "volume_id"));
        assert!(is_live_reference(&address("aws_launch_template"), "image_id"));
        assert!(is_live_reference(&address("aws_security_group_rule"), "source_security_group_id"));
    }
}
