//! Turns the SDK's chains of errors into sentences.

use std::error::Error;

use aws_sdk_sts::error::ErrorMetadata;

/// A cause with its next step, on its way through the SDK.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HintedFault(pub String);

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The innermost cause. A service's own error would print as a struct, so its code stands for it.
pub fn cause_of(error: &(dyn Error + 'static)) -> String {
    let innermost = chain(error).last().unwrap_or(error);
    match innermost.downcast_ref::<ErrorMetadata>() {
        Some(answer) => answer.code().unwrap_or("an answer that is not AWS's").to_owned(),
        None => innermost.to_string().lines().next().unwrap_or_default().to_owned(),
    }
}

/// Why there are no credentials, and what to do. `None` if the error is about something else.
pub fn credentials_fault(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(explained) = chain(error).find_map(|cause| cause.downcast_ref::<HintedFault>()) {
        return Some(explained.to_string());
    }
    let texts: Vec<String> = chain(error).map(|cause| cause.to_string().to_lowercase()).collect();
    let mentions = |words: &[&str]| texts.iter().any(|text| words.iter().any(|word| text.contains(word)));
    if !mentions(&["credential", "identity", "auth scheme"]) {
        return None;
    }
    let cause = cause_of(error);
    let answer = chain(error).find_map(|cause| cause.downcast_ref::<ErrorMetadata>());
    Some(if mentions(&["login token", "login/cache"]) {
        format!("the `aws login` session has ended or cannot be read ({cause}); run `aws login` again")
    } else if mentions(&["sso token", "sso/cache", "session token not found or invalid"]) {
        format!("the SSO session has ended or cannot be read ({cause}); run `aws sso login` again")
    } else if let Some(answer) = answer {
        format!("cannot assume the profile's role: {}", sts_refusal(answer))
    } else {
        no_credentials(error)
    })
}

pub fn no_credentials(error: &(dyn Error + 'static)) -> String {
    let cause = cause_of(error);
    format!("no usable AWS credentials ({cause}); set AWS_PROFILE or --profile, or run `aws login` or `aws sso login`")
}

/// If a denial's message says that a policy denies the action: which kind of policy, and what to do. To allow the action
/// would not help. The message itself is not repeated, since it quotes whatever was asked for.
pub fn explicit_deny(message: &str, action: &str) -> Option<String> {
    const POLICIES: [&str; 7] = [
        "a service control policy",
        "a resource control policy",
        "a resource-based policy",
        "an identity-based policy",
        "a VPC endpoint policy",
        "a permissions boundary",
        "a session policy",
    ];
    let (_, rest) = message.split_once("with an explicit deny")?;
    let policy = POLICIES.into_iter().find(|policy| rest.contains(policy)).unwrap_or("a policy");
    Some(format!(
        "{policy} explicitly denies {action}, so allowing it will not help; use credentials that its Deny statement \
         leaves out, or have that statement changed"
    ))
}

/// Why STS did not give a role, and what to do.
pub fn sts_refusal(answer: &ErrorMetadata) -> String {
    let (code, message) =
        (answer.code().unwrap_or("an answer that is not AWS's"), answer.message().unwrap_or_default());
    if let Some(advice) = explicit_deny(message, "it") {
        return format!("access denied: {advice}");
    }
    match code {
        "AccessDenied" | "AccessDeniedException" => {
            match ["sts:TagSession", "sts:SetSourceIdentity"].into_iter().find(|action| message.contains(action)) {
                Some(action) => {
                    format!("access denied; the caller's policy and the role's trust policy must allow {action}")
                }
                None => "access denied; the caller needs sts:AssumeRole, and the role's trust policy must accept it. \
                         Check any external id, session name, source identity and tags that the policy requires"
                    .into(),
            }
        }
        "ExpiredToken" | "ExpiredTokenException" => {
            "the caller's credentials have expired; renew them, for example with `aws login` or `aws sso login`".into()
        }
        "InvalidClientTokenId" | "SignatureDoesNotMatch" => {
            format!("STS rejected the caller's credentials ({code}); check the keys or profile, and the clock")
        }
        "ValidationError" => {
            "STS found the request invalid; check the role's ARN, the session name and the tags".into()
        }
        _ => format!("STS answered {code}; check the role and the region, and try again"),
    }
}
