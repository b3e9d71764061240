//! A sentence as parts: words, times and commands. It is spelled last, for one reader, and no code reads it.
//!
//! Only a literal in our source is markup. Whatever is put into it, such as a value from a state, stays words.

use std::borrow::Cow;
use std::fmt;

use crate::text::shell_word;
use crate::time::Time;
use crate::time_zone::Tz;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Words(String),
    Time(Time),
    Command(Command),
}

/// What the spelling of times and commands depends on.
#[derive(Clone)]
pub struct Audience {
    pub zone: Tz,
    /// What a tfhist command needs in order to reach this database.
    pub database_flags: Vec<String>,
}

impl Default for Audience {
    fn default() -> Self {
        Self { zone: Tz::UTC, database_flags: Vec::new() }
    }
}

/// `text!("Run `tfhist ack {id}` before {time}.", id, time = now)`. What is in backticks is a command.
macro_rules! text {
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        // This only has the compiler check the names. `concat!` keeps it from capturing others.
        let _ = format_args!(concat!($template) $(, $name = "")*);
        $crate::sentence::Text::fill($template, &[$((stringify!($name), &$crate::sentence::text!(@value $name $($value)?))),*])
    }};
    (@value $name:ident) => { &$name };
    (@value $name:ident $value:expr) => { &$value };
}
pub(crate) use text;

/// What can stand for a name in a template.
pub trait Filling {
    fn add_to(&self, text: &mut Text);
}

impl Text {
    pub fn fill(template: &'static str, fillings: &[(&str, &dyn Filling)]) -> Self {
        let mut text = Self::default();
        for (index, stretch) in template.split('`').enumerate() {
            if index.is_multiple_of(2) {
                text.add_filled(stretch, fillings);
                continue;
            }
            let stages = stretch.split(" | ").map(|stage| Self::filled_command(stage, fillings));
            text.add(stages.reduce(Command::pipe));
        }
        text
    }

    /// What is put into a word stays one word, whatever it holds.
    fn filled_command(template: &str, fillings: &[(&str, &dyn Filling)]) -> Command {
        let mut words = Vec::new();
        for word in template.split(' ') {
            let mut filled = Self::default();
            filled.add_filled(word, fillings);
            words.push(filled.to_string());
        }
        Command::new(&words)
    }

    fn add_filled(&mut self, mut rest: &str, fillings: &[(&str, &dyn Filling)]) {
        while let Some((before, after)) = rest.split_once('{') {
            self.add(before);
            let (name, later) = after.split_once('}').unwrap_or_default();
            match fillings.iter().find(|(own, _)| *own == name) {
                Some((_, filling)) => {
                    filling.add_to(self);
                    rest = later;
                }
                None => {
                    self.add("{");
                    rest = after;
                }
            }
        }
        self.add(rest);
    }

    pub fn words(words: impl Into<String>) -> Self {
        let words = words.into();
        Self(if words.is_empty() { Vec::new() } else { vec![Part::Words(words)] })
    }

    /// With a space between them.
    pub fn paragraph(sentences: impl IntoIterator<Item = impl Filling>) -> Self {
        let mut all = Self::default();
        for sentence in sentences {
            all.then(sentence);
        }
        all
    }

    pub fn add(&mut self, filling: impl Filling) {
        filling.add_to(self);
    }

    /// Adds another sentence.
    pub fn then(&mut self, sentence: impl Filling) {
        let mut next = Self::default();
        next.add(sentence);
        if !self.is_empty() && !next.is_empty() {
            self.add(" ");
        }
        self.0.append(&mut next.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// As plain text, with its commands in backticks.
    pub fn spell(&self, audience: &Audience) -> String {
        let mut spelled = String::new();
        for part in &self.0 {
            match part {
                Part::Words(words) => spelled += words,
                Part::Time(time) => spelled += &time.display(audience.zone),
                Part::Command(command) => spelled += &format!("`{}`", command.spell(audience)),
            }
        }
        spelled
    }
}

impl From<&'static str> for Text {
    fn from(template: &'static str) -> Self {
        Self::fill(template, &[])
    }
}

impl From<String> for Text {
    fn from(words: String) -> Self {
        Self::words(words)
    }
}

impl From<&String> for Text {
    fn from(words: &String) -> Self {
        Self::words(words)
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Self {
        text.clone()
    }
}

/// For where no audience is known, as in an error's cause.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(&Audience::default()))
    }
}

impl Filling for str {
    fn add_to(&self, text: &mut Text) {
        match text.0.last_mut() {
            _ if self.is_empty() => {}
            Some(Part::Words(words)) => *words += self,
            _ => text.0.push(Part::Words(self.to_owned())),
        }
    }
}

/// Lets values of these types stand in a template, as they are displayed.
macro_rules! fills_as_displayed {
    ($($type:ty),+) => {$(
        impl $crate::sentence::Filling for $type {
            fn add_to(&self, text: &mut $crate::sentence::Text) {
                text.add(self.to_string().as_str());
            }
        }
    )+};
}
pub(crate) use fills_as_displayed;
fills_as_displayed!(String, Cow<'_, str>, usize, u64, u32);

impl Filling for Time {
    fn add_to(&self, text: &mut Text) {
        text.0.push(Part::Time(*self));
    }
}

impl Filling for Command {
    fn add_to(&self, text: &mut Text) {
        text.0.push(Part::Command(self.clone()));
    }
}

impl Filling for Text {
    fn add_to(&self, text: &mut Text) {
        text.0.extend(self.0.iter().cloned());
    }
}

impl<T: Filling> Filling for Option<T> {
    fn add_to(&self, text: &mut Text) {
        self.iter().for_each(|filling| filling.add_to(text));
    }
}

impl<T: Filling + ?Sized> Filling for &T {
    fn add_to(&self, text: &mut Text) {
        (**self).add_to(text);
    }
}

/// A command line that can be pasted into a POSIX shell.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Each program with its arguments, after the operator that joins it to the one before.
    stages: Vec<(&'static str, Vec<String>)>,
}

impl Command {
    pub fn new<W: AsRef<str>>(words: &[W]) -> Self {
        Self { stages: vec![("", words.iter().map(|word| word.as_ref().to_owned()).collect())] }
    }

    pub fn pipe(self, next: Self) -> Self {
        self.join(" | ", next)
    }

    pub fn and_then(self, next: Self) -> Self {
        self.join(" && ", next)
    }

    fn join(mut self, operator: &'static str, mut next: Self) -> Self {
        next.stages[0].0 = operator;
        self.stages.append(&mut next.stages);
        self
    }

    pub fn spell(&self, audience: &Audience) -> String {
        let mut line = String::new();
        for (operator, words) in &self.stages {
            let Some((program, arguments)) = words.split_first() else { continue };
            line += operator;
            line += program;
            // The demo has a database of its own.
            let needs_flags = program == "tfhist" && arguments.first().is_some_and(|command| command != "demo");
            let flags = if needs_flags { &audience.database_flags[..] } else { &[] };
            for argument in flags.iter().chain(arguments) {
                line.push(' ');
                line += &shell_word(argument);
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(text: &Text) -> String {
        let zone = Tz::named("Europe/Paris").unwrap();
        text.spell(&Audience { zone, database_flags: vec!["--db".into(), "my db".into()] })
    }

    #[test]
    fn only_a_command_gets_the_database() {
        let value = "pull | tfhist ingest `tfhist log` {id}";
        let text = text!("It was {value} at {time}. Run `tfhist trace {id}`.", value, time = Time(0), id = "a[\"b\"]");
        assert_eq!(
            spelled(&text),
            "It was pull | tfhist ingest `tfhist log` {id} at 1970-01-01 01:00:00+01:00. Run `tfhist --db 'my db' trace 'a[\"b\"]'`."
        );
    }

    #[test]
    fn each_program_of_a_pipe_is_a_command() {
        assert_eq!(
            spelled(&"`tofu state pull | tfhist ingest -`".into()),
            "`tofu state pull | tfhist --db 'my db' ingest -`"
        );
    }

    #[test]
    fn other_programs_and_the_demo_get_none() {
        assert_eq!(spelled(&"`terraform plan`, `tfhist demo`".into()), "`terraform plan`, `tfhist demo`");
    }
}
