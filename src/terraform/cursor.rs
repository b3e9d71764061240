//! Walks the outer levels of a JSON text, so that its caller can pass over bytes that it has seen before.
//!
//! Values go to serde_json. Each method gives `None` for whatever is irregular, and the plain parser then says what.

use serde::Deserialize;
use serde::de::IgnoredAny;

pub struct Cursor<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// From the next value on.
    pub fn rest(&mut self) -> &'a [u8] {
        self.peek();
        &self.bytes[self.at..]
    }

    pub fn advance(&mut self, length: usize) {
        self.at += length;
    }

    pub fn skip_null(&mut self) -> bool {
        self.peek().is_some() && self.skip(b"null")
    }

    pub fn ignore(&mut self) -> Option<()> {
        self.value::<IgnoredAny>().map(drop)
    }

    /// Walks one member of an object, unless it is null, and passes over the others.
    pub fn member(&mut self, name: &str, mut walk: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.object(|cursor, key| match key == name {
            true if cursor.skip_null() => Some(()),
            true => walk(cursor),
            false => cursor.ignore(),
        })
    }

    /// Moves to the next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        self.at += self.bytes[self.at..].iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count();
        self.bytes.get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    pub(super) fn skip(&mut self, known: &[u8]) -> bool {
        let same = self.bytes[self.at..].starts_with(known);
        self.at += if same { known.len() } else { 0 };
        same
    }

    pub fn value<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut stream = serde_json::Deserializer::from_slice(&self.bytes[self.at..]).into_iter();
        let value = stream.next()?.ok()?;
        self.at += stream.byte_offset();
        Some(value)
    }

    fn sequence(&mut self, open: u8, close: u8, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.eat(open)?;
        if self.eat(close).is_some() {
            return Some(());
        }
        loop {
            self.peek()?;
            member(self)?;
            if self.eat(b',').is_none() {
                return self.eat(close);
            }
        }
    }

    pub fn array(&mut self, member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.sequence(b'[', b']', member)
    }

    pub fn object(&mut self, mut member: impl FnMut(&mut Self, String) -> Option<()>) -> Option<()> {
        self.sequence(b'{', b'}', |cursor| {
            let key = cursor.value()?;
            cursor.eat(b':')?;
            member(cursor, key)
        })
    }
}
