//! A command line that a finding suggests, which can be pasted into a POSIX shell.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::text::shell_word;

#[derive(Clone, Debug)]
pub struct Command {
    /// Each program with its arguments, and the operator that comes before it.
    stages: Vec<(Option<Operator>, Vec<String>)>,
    /// What each tfhist in it needs in order to reach this database, quoted already.
    pub database_flags: String,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Pipe,
    And,
}

impl Command {
    pub fn new<W: AsRef<str>>(words: &[W]) -> Self {
        let words = words.iter().map(|word| word.as_ref().to_owned()).collect();
        Self { stages: vec![(None, words)], database_flags: String::new() }
    }

    pub fn pipe(self, next: Self) -> Self {
        self.join(Operator::Pipe, next)
    }

    pub fn and_then(self, next: Self) -> Self {
        self.join(Operator::And, next)
    }

    fn join(mut self, operator: Operator, next: Self) -> Self {
        self.stages.extend(next.stages.into_iter().map(|(own, words)| (own.or(Some(operator)), words)));
        self
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (operator, words) in &self.stages {
            match operator {
                Some(Operator::Pipe) => f.write_str(" | ")?,
                Some(Operator::And) => f.write_str(" && ")?,
                None => {}
            }
            let Some((program, arguments)) = words.split_first() else { continue };
            f.write_str(program)?;
            if program == "tfhist" && !self.database_flags.is_empty() {
                write!(f, " {}", self.database_flags.trim_end())?;
            }
            arguments.iter().try_for_each(|argument| write!(f, " {}", shell_word(argument)))?;
        }
        Ok(())
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
