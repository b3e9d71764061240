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

/// Terraform objects to a provider's answer, and a provider waits for a rollout, only after the change was made.
pub fn follows_success(message: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)Provider produced inconsistent result|Provider returned invalid result object after apply|Resource Identity After (Create|Update)|Unexpected Identity Change: During the (create|update)|waiting for rollout|exceeded its progress deadline",
        )
    });
    SIGNS.is_match(message)
}

/// Whether the change may still have been made: Terraform stopped waiting, lost the connection, or failed only to read
/// the result.
pub fn leaves_outcome_open(message: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)timeout while waiting|timed out|context deadline exceeded|context canceled|connection reset|request send failed|unexpected eof|plugin did not respond|request cancelled|^(error )?(reading|listing|retrieving) |waiting for .*operation error [\w ]+: (Describe|Get|List)|^waiting for (ECS Service|Auto Scaling Group) |revision .* is not ready",
        )
    });
    SIGNS.is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_can_come_after_the_update_worked() {
        for message in [
            "Missing Resource Identity After Update: The Terraform provider unexpectedly returned no resource identity",
            "Waiting for rollout to finish: 3 replicas wanted; 2 replicas Ready",
        ] {
            assert!(follows_success(message), "{message}");
        }
        for message in [
            "reading Lambda Function (web): operation error Lambda: GetFunction, api error TooManyRequestsException",
            "updating RDS DB Instance (db): waiting for completion: operation error RDS: DescribeDBInstances, api error ExpiredToken",
            "waiting for ECS Service (web) update: deployment failed",
        ] {
            assert!(leaves_outcome_open(message), "{message}");
        }
        for refusal in [
            "updating Lambda Function (reading list): api error AccessDeniedException",
            "waiting for EKS Cluster (main) version update: unexpected state 'Failed', wanted target 'Successful'",
        ] {
            assert!(!follows_success(refusal) && !leaves_outcome_open(refusal), "{refusal}");
        }
    }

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
