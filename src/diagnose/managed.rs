//! Says whether two entries of a state stand for one real object, also where its type has been renamed.

use std::rc::Rc;

use crate::diff::Differ;
use crate::terraform::{Address, ImportId, Instance, MapKey, Value, import_id, is_real_id};
use crate::tolerances::SHORTEST_RANDOM_ID;

/// Starts of type names, each with the start that the same type has under its other name.
const RENAMED: [(&str, &str); 4] = [
    ("aws_alb", "aws_lb"),
    ("aws_default_", "aws_"),
    ("aws_s3_bucket_object", "aws_s3_object"),
    ("null_resource", "terraform_data"),
];

/// What a managed resource holds at one address.
#[derive(Clone, Debug)]
pub struct Managed {
    pub address: Address,
    pub instance: Rc<Instance>,
}

impl Managed {
    /// Perhaps masked. `None` if it has none that tells one object from another.
    pub fn id(&self) -> Option<&Value> {
        self.instance.id().filter(|id| id.as_str().is_none_or(is_real_id))
    }

    /// Its id, and those that it has after an import: a provider may leave the import id in `id`, and a security group
    /// rule goes by the cloud's own id under its newer type.
    pub fn possible_ids(&self) -> Vec<String> {
        let rule_id = self.text_of("security_group_rule_id");
        let mut ids: Vec<String> = self.instance.real_id().into_iter().chain(rule_id).map(str::to_owned).collect();
        ids.extend(self.import_id());
        ids.dedup();
        ids
    }

    /// One with no id, such as a `random_password`, is known by its ARN or by all that it holds.
    pub fn is_same(&self, other: &Self, differ: Differ) -> bool {
        if !self.has_type_of(other) {
            return false;
        }
        let (own, theirs) = (&self.instance.attributes, &other.instance.attributes);
        if own == theirs {
            return true;
        }
        let (Some(own_id), Some(their_id)) = (self.id(), other.id()) else {
            return both_agree(self.instance.arn(), other.instance.arn()) || differ.equivalent(Some(own), Some(theirs));
        };
        let is_imported_as = |old: &Self, id: &Value| old.possible_ids().iter().any(|own| id.as_str() == Some(own));
        let has_its_id = differ.equivalent(Some(own_id), Some(their_id))
            || is_imported_as(self, their_id)
            || is_imported_as(other, own_id)
            || self.is_same_link(other);
        has_its_id && !self.is_told_apart_from(other)
    }

    /// Its import id, if that does not come from its `id`. Two entries can then have one import id and two ids.
    pub fn import_name(&self) -> Option<String> {
        let import = self.import_id()?;
        let others = self.instance.attributes.entries().filter(|(name, _)| *name != "id");
        let others = Value::Map(others.map(|(name, value)| (name.clone(), value.clone())).collect());
        matches!(import_id(self.address.kind(), &others), ImportId::Known(_)).then_some(import)
    }

    /// Whether Terraform finds one real object for both entries, whatever their ids are.
    pub fn has_import_name_of(&self, other: &Self) -> bool {
        self.address.kind() == other.address.kind()
            && both_agree(self.import_name(), other.import_name())
            && !self.is_told_apart_from(other)
    }

    /// A link, such as a policy's attachment to a role, is nothing but its ends. The provider makes up its id.
    fn is_same_link(&self, other: &Self) -> bool {
        let has_arn = self.instance.arn().is_some() || other.instance.arn().is_some();
        if has_arn || self.address.kind() != other.address.kind() {
            return false;
        }
        let Some(import) = self.import_id().filter(|own| other.import_id().as_ref() == Some(own)) else { return false };
        let mut attributes = self.instance.attributes.entries();
        let is_own_name = attributes.any(|(name, value)| name != "id" && value.as_str() == Some(&import));
        !is_own_name && self.import_name().is_some()
    }

    /// Of two that seem the same: whether more than a name says so. Names repeat in each account, cluster and parent.
    pub fn is_surely(&self, other: &Self) -> bool {
        let is_by_its_ends = self.id() != other.id() && self.is_same_link(other);
        both_agree(self.birth_mark(), other.birth_mark())
            || both_agree(self.instance.arn(), other.instance.arn())
            || (self.instance.is_unmistakable() && other.instance.is_unmistakable() && !is_by_its_ends)
    }

    /// Of two with one id.
    fn is_told_apart_from(&self, other: &Self) -> bool {
        if both_agree(self.birth_mark(), other.birth_mark()) {
            return false;
        }
        if both_differ(self.text_of("region"), other.text_of("region")) {
            return true;
        }
        let (own_import, their_import) = (self.import_id(), other.import_id());
        match self.instance.arn().zip(other.instance.arn()) {
            Some((own, theirs)) if own == theirs => false,
            // Terraform finds an object by its name, so the entry of one that was made again leads to the new one.
            Some((own, theirs)) => !(is_same_place(own, theirs) && both_agree(own_import, their_import)),
            None if self.address.kind() != other.address.kind() || self.instance.has_generated_id() => false,
            None => both_differ(own_import, their_import),
        }
    }

    /// A rename that [`type_family`] does not know shows in an id that only one object can have.
    fn has_type_of(&self, other: &Self) -> bool {
        let (own, theirs) = (self.address.kind(), other.address.kind());
        if own == theirs || type_family(own) == type_family(theirs) {
            return true;
        }
        let is_part = own.starts_with(theirs) || theirs.starts_with(own) || self.is_a_part() || other.is_a_part();
        if is_part || self.address.provider() != other.address.provider() {
            return false;
        }
        let is_random = |held: &Self| {
            held.instance.has_generated_id() && held.instance.real_id().is_some_and(|id| id.len() >= SHORTEST_RANDOM_ID)
        };
        both_agree(self.instance.full_identity(), other.instance.full_identity())
            || both_agree(self.birth_mark(), other.birth_mark())
            || (is_random(self) && is_random(other))
    }

    /// Whether it is a policy, a setting or a link of another object, whose id it has taken.
    fn is_a_part(&self) -> bool {
        let names_its_parent = |(name, value): (&MapKey, &Value)| {
            let is_reference = (name.ends_with("_id") || name.ends_with("_arn")) && !name.ends_with("_rule_id");
            is_reference && Some(value) == self.id()
        };
        self.address.kind().ends_with("_policy") || self.instance.attributes.entries().any(names_its_parent)
    }

    /// What the cloud gave it at its creation, and keeps through a rename.
    fn birth_mark(&self) -> Option<&str> {
        let metadata = self.instance.attributes.items_of("metadata").first();
        let uid = metadata.and_then(|metadata| metadata.text_of("uid")).filter(|uid| !uid.is_empty());
        let of_database = self.text_of("resource_id").filter(|id| id.starts_with("db-"));
        uid.or(self.text_of("unique_id")).or(of_database)
    }

    fn import_id(&self) -> Option<String> {
        match import_id(self.address.kind(), &self.instance.attributes) {
            ImportId::Known(id) => Some(id),
            _ => None,
        }
    }

    fn text_of(&self, attribute: &str) -> Option<&str> {
        self.instance.attributes.text_of(attribute).filter(|text| !text.is_empty())
    }
}

/// One name for a type and for those that manage the same objects, such as `kubernetes_namespace_v1`.
pub fn type_family(kind: &str) -> String {
    if kind.starts_with("aws_vpc_security_group_") && kind.ends_with("gress_rule") {
        return "aws_security_group_rule".into();
    }
    let is_version = |end: &str| end.starts_with(|c: char| c.is_ascii_digit()) && !end.contains('_');
    let kind = kind.rsplit_once("_v").filter(|(_, end)| is_version(end)).map_or(kind, |(stem, _)| stem);
    for (old, new) in RENAMED {
        if let Some(rest) = kind.strip_prefix(old) {
            return format!("{new}{rest}");
        }
    }
    kind.to_owned()
}

/// Whether two ARNs have one partition, service, region and account.
fn is_same_place(a: &str, b: &str) -> bool {
    a.split(':').take(5).eq(b.split(':').take(5))
}

fn both_agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.is_some() && a == b
}

fn both_differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::FingerprintKey;
    use crate::terraform::testing::json;

    fn is_same(a: (&str, &str), b: (&str, &str)) -> bool {
        let [a, b] = [a, b].map(|(kind, attributes)| Managed {
            address: Address::parse(&format!("{kind}.x")).unwrap(),
            instance: Rc::new(Instance { attributes: json(attributes), ..Instance::default() }),
        });
        let key = FingerprintKey::new(b"test");
        let answer = a.is_same(&b, Differ::new(&key));
        assert_eq!(answer, b.is_same(&a, Differ::new(&key)), "{a:?} {b:?}");
        answer
    }

    #[test]
    fn an_object_is_the_same_under_its_types_other_name() {
        let machine = r#"{"id": "/subscriptions/1/virtualMachines/web", "name": "web"}"#;
        for (old, new, attributes) in [
            ("aws_alb_listener", "aws_lb_listener", r#"{"id": "l-1"}"#),
            ("kubernetes_cron_job", "kubernetes_cron_job_v1", r#"{"id": "app/nightly"}"#),
            ("kubernetes_hpa_v2beta2", "kubernetes_hpa_v2", r#"{"id": "app/web"}"#),
            ("aws_default_vpc", "aws_vpc", r#"{"id": "vpc-1"}"#),
            ("azurerm_virtual_machine", "azurerm_linux_virtual_machine", machine),
            ("cloudflare_record", "cloudflare_dns_record", r#"{"id": "372e67954025e0ba6aaa6d586b9e0b59"}"#),
        ] {
            assert!(is_same((old, attributes), (new, attributes)), "{old}");
        }
        let old_rule = ("aws_security_group_rule", r#"{"id": "sgrule-1", "security_group_rule_id": "sgr-1"}"#);
        assert!(is_same(old_rule, ("aws_vpc_security_group_ingress_rule", r#"{"id": "sgr-1"}"#)));
    }

    #[test]
    fn a_link_is_known_by_its_ends_and_a_database_not_by_its_name_alone() {
        let kind = "aws_iam_role_policy_attachment";
        let link = |id: &str, role: &str| format!(r#"{{"id": "{id}", "role": "{role}", "policy_arn": "arn:p"}}"#);
        assert!(is_same((kind, &link("app-20240101", "app")), (kind, &link("app-20250606", "app"))));
        assert!(!is_same((kind, &link("app-20240101", "app")), (kind, &link("web-20250606", "web"))));
        let database = |id: &str| format!(r#"{{"id": "{id}", "identifier": "orders"}}"#);
        assert!(!is_same(("aws_db_instance", &database("db-1")), ("aws_db_instance", &database("db-2"))));
    }

    #[test]
    fn a_part_that_has_its_parents_id_is_another_object() {
        let topic = r#"{"id": "arn:aws:sns:r:1:t", "arn": "arn:aws:sns:r:1:t"}"#;
        let link = r#"{"id": "/subscriptions/1/subnets/a", "subnet_id": "/subscriptions/1/subnets/a"}"#;
        for (a, b, attributes) in [
            ("aws_sns_topic", "aws_sns_topic_policy", topic),
            ("aws_sns_topic_data_protection_policy", "aws_sns_topic_policy", topic),
            ("azurerm_subnet_nat_gateway_association", "azurerm_subnet_route_table_association", link),
            ("aws_s3_bucket_acl", "aws_s3_bucket_versioning", r#"{"id": "a-long-name", "bucket": "a-long-name"}"#),
            ("aws_securityhub_account", "aws_macie2_account", r#"{"id": "123456789012"}"#),
        ] {
            assert!(!is_same((a, attributes), (b, attributes)), "{a}");
        }
    }

    #[test]
    fn a_name_in_another_parent_is_another_object_and_a_renamed_database_is_not() {
        let release = |namespace: &str| format!(r#"{{"id": "web", "name": "web", "namespace": "{namespace}"}}"#);
        assert!(!is_same(("helm_release", &release("a")), ("helm_release", &release("b"))));
        let database =
            |name: &str| format!(r#"{{"id": "db-1", "resource_id": "db-1", "arn": "arn:aws:rds:r:1:db:{name}"}}"#);
        assert!(is_same(("aws_db_instance", &database("a")), ("aws_db_instance", &database("b"))));
    }
}
