//! Credentials that are kept until they are about to expire.

use std::time::SystemTime;

use aws_credential_types::Credentials;

/// A failure is kept too, so that nobody is asked again for a code that they have declined to give.
#[derive(Debug, Default)]
pub struct Kept {
    outcome: Option<Result<Credentials, String>>,
    renew_at: Option<SystemTime>,
}

impl Kept {
    pub fn get_or_fetch(&mut self, fetch: impl FnOnce() -> Result<Credentials, String>) -> Result<Credentials, String> {
        let is_due = self.renew_at.is_some_and(|time| time <= SystemTime::now());
        if let Some(outcome) = self.outcome.as_ref().filter(|_| !is_due) {
            return outcome.clone();
        }
        let outcome = fetch();
        let expiry = outcome.as_ref().ok().and_then(Credentials::expiry);
        let now = SystemTime::now();
        self.renew_at = expiry.map(|expiry| now + expiry.duration_since(now).unwrap_or_default() * 9 / 10);
        self.outcome.insert(outcome).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn fetches_in_two_uses(outcome: Result<Credentials, String>) -> usize {
        let (mut kept, mut fetches) = (Kept::default(), 0);
        for _ in 0..2 {
            let got = kept.get_or_fetch(|| {
                fetches += 1;
                outcome.clone()
            });
            assert_eq!(got, outcome);
        }
        fetches
    }

    #[test]
    fn only_credentials_that_have_run_out_are_fetched_again() {
        let until = |expiry| Ok(Credentials::new("id", "secret", None, expiry, "test"));
        let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
        assert_eq!(fetches_in_two_uses(until(None)), 1);
        assert_eq!(fetches_in_two_uses(until(Some(now + hour))), 1);
        assert_eq!(fetches_in_two_uses(Err("declined".into())), 1);
        assert_eq!(fetches_in_two_uses(until(Some(now - hour))), 2);
    }
}
