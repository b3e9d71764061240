//! `recover`: the ways back, each with its commands.

use super::screen::{BOLD, CYAN, DIM, PLAIN, Screen};
use crate::diagnose::{Finding, FindingStatus};
use crate::recover::{Goal, Way, Ways};
use crate::sentence::{Text, text};
use crate::words::Voice;

impl Screen {
    pub fn ways(&mut self, goal: &Goal, ways: &Ways, voice: &Voice) {
        if let Some(finding) = goal.finding {
            self.line(0, &[(BOLD, &finding.kind), (DIM, &format!("  id {}  in {}", finding.id, finding.state.name))]);
            self.say(voice.tell(finding).summary());
        }
        for note in &ways.notes {
            self.gap();
            self.say(note);
        }
        for (index, way) in ways.open.iter().enumerate() {
            self.way(index + 1, way);
        }
        for reason in &ways.closed {
            self.gap();
            self.say(reason);
        }
        self.gap();
        self.say(last_words(goal, ways, voice));
        self.other_losses(goal);
    }

    fn way(&mut self, number: usize, way: &Way) {
        self.gap();
        self.hanging(0, 3, &[(BOLD, &format!("{number}. {}", way.title))]);
        self.paragraph(3, PLAIN, &way.effect);
        if let Some(configuration) = &way.configuration {
            self.paragraph(3, CYAN, "In the configuration:");
            configuration.lines().for_each(|line| self.unwrapped("     ", line));
            self.paragraph(3, CYAN, "Then run:");
        }
        way.commands.iter().for_each(|command| self.command("     ", command));
    }

    fn other_losses(&mut self, goal: &Goal) {
        if goal.others.is_empty() {
            return;
        }
        self.gap();
        self.say(
            "This state has other open findings that lost objects. Read them before you change anything. Restore at most one \
             whole version, because a second restore undoes the first.",
        );
        for other in &goal.others {
            self.command(&format!("  {}: ", other.kind), &goal.history.command(&["recover", &other.id]));
        }
        let own = goal.finding.filter(|finding| !finding.losses.is_empty());
        let all: Vec<&Finding> = own.into_iter().chain(&goal.others).collect();
        if let Some(oldest) = all.iter().min_by_key(|finding| finding.began.latest).filter(|_| all.len() > 1) {
            self.say(format!(
                "To get the original objects back, start with the oldest of these findings: {} ({}).",
                oldest.id, oldest.kind
            ));
        }
    }
}

fn last_words(goal: &Goal, ways: &Ways, voice: &Voice) -> Text {
    let afterwards = Text::from(
        "Run the commands in the working directory of this state. Afterwards, run `tfhist ingest` and `tfhist diagnose`.",
    );
    match (goal.finding, ways.open.len()) {
        (Some(finding), _) if finding.status == FindingStatus::Resolved && !goal.others.is_empty() => {
            "This finding is resolved, but the state still lacks objects that it had.".into()
        }
        (Some(finding), _) if finding.status == FindingStatus::Resolved => {
            "It is resolved, so there is nothing to recover.".into()
        }
        (_, 0) if !ways.closed.is_empty() => "So tfhist has no commands to offer.".into(),
        (Some(finding), 0) => {
            voice.tell(finding).advice().unwrap_or("tfhist knows no way back for this finding.".into())
        }
        (None, 0) => "That version is the current one.".into(),
        (_, 1) => afterwards,
        _ => text!("{choice} {afterwards}", choice = ways.how_to_choose(), afterwards),
    }
}
