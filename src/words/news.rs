//! What a message says.

use super::story::{Voice, subject, title};
use crate::query::{NewsItem, NewsKind};
use crate::sentence::Command;
use crate::text::count;

/// One item of a message.
pub struct Bulletin {
    pub heading: String,
    pub sentence: String,
    /// Who, and in which state.
    pub facts: String,
    pub command: Option<String>,
}

impl Bulletin {
    pub fn of(item: &NewsItem, voice: &Voice) -> Self {
        let (event, notice) = (item.kind.as_str().to_uppercase(), &item.notice);
        let place = format!("State: {}", item.state.unique());
        let Some(finding) = &item.finding else {
            let heading = format!("{event}: {} {}", notice.kind, notice.finding);
            return Self {
                heading,
                sentence: "Later versions or evidence have dismissed this finding.".into(),
                facts: place,
                command: None,
            };
        };
        Self {
            heading: format!("{event} ({}): {}. {}", finding.severity, title(finding), subject(finding))
                .trim_end()
                .to_owned(),
            sentence: voice.spell(&voice.tell(finding).summary()),
            facts: format!("Who: {}. {place}", finding.caused_by.as_deref().unwrap_or("not known")),
            command: Some(Command::new(&["tfhist", "diagnose", &finding.id]).spell(&voice.audience)),
        }
    }
}

/// "2 findings opened, 1 finding resolved"
pub fn news_in_sum(items: &[NewsItem]) -> String {
    let mut parts = Vec::new();
    for (kind, verb) in
        [(NewsKind::Opened, "opened"), (NewsKind::Raised, "rose in severity"), (NewsKind::Resolved, "resolved")]
    {
        let number = items.iter().filter(|item| item.kind == kind).count();
        parts.extend((number > 0).then(|| format!("{} {verb}", count(number, "finding"))));
    }
    parts.join(", ")
}
