//! What providers' and Terraform's own error messages say, as far as their words show it.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Whether a creation failed because there is such an object already.
pub fn says_it_exists(message: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)already ?exists?|AlreadyOwnedByYou|\.Duplicate\b|\bDuplicate(LoadBalancerName|TargetGroupName|Listener)|ResourceExistsException|was not idempotent|cannot re-use a name",
        )
    });
    SIGNS.is_match(message)
}

/// Azure's provider names the id that has to be imported.
pub fn id_of_existing(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("with the ID \"")?;
    Some(rest.split_once('"')?.0)
}

pub fn is_refusal_of_access(message: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(code|status|error|response|http)\W{0,3}40[13]\b|\bforbidden\b|unauthori[sz]ed|access ?denied|permission denied|not authori[sz]ed|expired ?token|token (has |is )?expired|bad credentials|invalid ?client ?token|ACL not found",
        )
    });
    SIGNS.is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sign_has_a_look_alike() {
        for (exists, other) in [
            ("EntityAlreadyExists: Role with name web already exists.", "NoSuchEntity: the role does not exist"),
            ("InvalidGroup.Duplicate: The security group 'web' is there", "Duplicate resource configuration"),
            ("ResourceConflictException: Function already exist: web", "ResourceConflictException: update in progress"),
        ] {
            assert!(says_it_exists(exists) && !says_it_exists(other), "{exists}");
        }
        for (refusal, other) in [
            ("Unexpected response code: 403 (Permission denied)", "Unexpected response code: 500"),
            ("googleapi: Error 401: Invalid Credentials", "subnet-401 was not found"),
            ("api error ExpiredToken: it is too old", "the certificate has expired"),
        ] {
            assert!(is_refusal_of_access(refusal) && !is_refusal_of_access(other), "{refusal}");
        }
    }
}
