//! Sentences as HTML or Markdown, with their commands shown as code. All the rest of a sentence stays text.

use minijinja::Value as Markup;

use crate::render::escape;
use crate::render::escape::code_span;
use crate::sentence::{Audience, Command, Part, Text};
use crate::text::named_enum;
use crate::words::Voice;

/// Spells sentences for one page.
pub struct Prose<'a> {
    pub voice: &'a Voice<'a>,
    pub format: ReportFormat,
}

impl Prose<'_> {
    /// Escaped already, and marked so for the template.
    pub fn of(&self, text: &Text) -> Markup {
        let spell = if self.format == ReportFormat::Html { html } else { markdown };
        Markup::from_safe_string(spell(text, &self.voice.audience))
    }

    pub fn command(&self, command: &Command) -> String {
        command.spell(&self.voice.audience)
    }
}

/// No time is broken across lines in it.
fn html(text: &Text, audience: &Audience) -> String {
    let mut out = String::new();
    for part in text.parts() {
        out += &match part {
            Part::Words(words) => escape::html(words),
            Part::Time(time) => format!("<time>{}</time>", time.display(audience.zone)),
            Part::Command(command) => format!("<code>{}</code>", escape::html(&command.spell(audience))),
        };
    }
    out
}

fn markdown(text: &Text, audience: &Audience) -> String {
    let mut out = String::new();
    for part in text.parts() {
        out += &match part {
            Part::Words(words) => escape::markdown(words),
            Part::Time(time) => time.display(audience.zone),
            Part::Command(command) => match command.spell(audience) {
                // In a table, a bar ends the cell even inside code, and what follows it is then no longer code.
                line if line.contains('|') => escape::markdown(&format!("`{line}`")),
                line => code_span(&line),
            },
        };
    }
    out
}

named_enum!(
    /// Spelled as a file's extension.
    ReportFormat { Html = "html", Markdown = "md", Csv = "csv", Json = "json" }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sentence::text;

    #[test]
    fn backticks_cannot_end_a_code_span() {
        assert_eq!(code_span("tfhist log"), "`tfhist log`");
        assert_eq!(code_span("a``b\n`"), "``` a``b\\n` ```");
    }

    #[test]
    fn a_command_becomes_code_and_is_still_escaped() {
        let (text, audience) = (text!("Run `tfhist show {name}` *now*.", name = "<b>"), Audience::default());
        assert_eq!(html(&text, &audience), "Run <code>tfhist show &#39;&lt;b&gt;&#39;</code> *now*.");
        assert_eq!(markdown(&text, &audience), r"Run `tfhist show '<b>'` \*now\*.");
        assert_eq!(markdown(&"`aws x | cat`".into(), &audience), r"\`aws x \| cat\`");
    }

    #[test]
    fn backticks_in_a_value_or_a_name_stay() {
        let text = text!("{name} ran `state rm`", name = "`terraform apply`");
        assert_eq!(html(&text, &Audience::default()), "`terraform apply` ran <code>state rm</code>");
    }
}
