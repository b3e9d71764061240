//! Secrets that are arguments of a command, in a script or in a list of arguments.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::secrets::appearance::{compile, is_stand_in};
use crate::secrets::names::Naming;

/// Where a command takes a secret, when no flag's name says so.
#[derive(Clone, Copy)]
enum SecretArgument {
    /// After this flag, or joined to it.
    Flag(&'static str),
    /// Only joined to this flag: `mysql -p orders` asks for the password, and opens the database `orders`.
    Joined(&'static str),
    /// After the colon in this flag's value.
    UserAndPassword(&'static str),
    /// This one of the arguments that are no flags, from 0.
    Argument(usize),
    /// The last argument, if there is this flag.
    LastWith(&'static str),
}

/// A word that names the command, and the place of its secret.
const COMMANDS: &[(&str, SecretArgument)] = &[
    ("mysql mysqldump mysqladmin mysqlimport mysqlsh mariadb mariadb-dump", SecretArgument::Joined("-p")),
    ("sshpass login mongo mongosh mongodump mongorestore useradd usermod cqlsh", SecretArgument::Flag("-p")),
    ("sqlcmd bcp mosquitto_pub mosquitto_sub", SecretArgument::Flag("-P")),
    ("redis-cli valkey-cli", SecretArgument::Flag("-a")),
    ("ldapsearch ldapadd ldapmodify ldapwhoami", SecretArgument::Flag("-w")),
    ("curl", SecretArgument::UserAndPassword("-u")),
    ("curl", SecretArgument::UserAndPassword("--user")),
    ("curl", SecretArgument::UserAndPassword("--proxy-user")),
    ("secret SecureString", SecretArgument::Flag("--value")),
    ("secret", SecretArgument::Flag("--body")),
    ("ConvertTo-SecureString", SecretArgument::Argument(0)),
    ("add_user change_password", SecretArgument::Argument(1)),
    ("htpasswd", SecretArgument::LastWith("b")),
];
/// After one of these, a name and then its value follow: `aws configure set NAME VALUE`.
const SETTERS: [&str; 8] =
    ["set", "setx", "env", "setenv", "config", "fastcgi_param", "proxy_set_header", "add_header"];
/// What a script must have, beside a secret's name, for any of this to apply.
pub const COMMAND_WORD: &str = "mysql|mariadb|login|mongo|user|cqlsh|sqlcmd|bcp |mosquitto|-cli|ldap|curl|SecureString";

/// An argument's index, and the secret's place in that argument.
pub type InArgument = (usize, Range<usize>);

/// `words` are one command, without quotes.
pub fn in_arguments(words: &[&str]) -> Vec<InArgument> {
    let whole = |index: usize| Some((index, 0..words.get(index)?.len()));
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let is_name = word.starts_with('-') || (index > 0 && is_setter(words[index - 1]));
        if is_name && !word.contains('=') {
            let value = words.get(index + 1).filter(|value| !value.starts_with(['-', '=']));
            // `--secret` is as often followed by a secret's name.
            let naming = if *word == "--secret" { Naming::Doubtful } else { Naming::of(word) };
            if value.is_some_and(|value| naming.hides(value)) {
                found.extend(whole(index + 1));
            }
        }
        if let Some(password) = word.strip_prefix("pass:") {
            found.push((index, word.len() - password.len()..word.len()));
        }
    }
    for (names, place) in COMMANDS {
        let Some(command) = words.iter().position(|word| names.split(' ').any(|name| is_command(word, name))) else {
            continue;
        };
        // `sshpass -p PASSWORD ssh -p PORT` has one secret, so only the first counts.
        let mut arguments = command + 1..words.len();
        found.extend(match *place {
            SecretArgument::Flag(flag) if flag.starts_with("--") => {
                (0..words.len()).find_map(|at| value_of(flag, words, at))
            }
            SecretArgument::Flag(flag) => arguments.find_map(|at| value_of(flag, words, at)),
            SecretArgument::Joined(flag) => {
                arguments.find_map(|at| value_of(flag, words, at).filter(|(own, _)| *own == at))
            }
            SecretArgument::UserAndPassword(flag) => {
                arguments.find_map(|at| after_colon(words, value_of(flag, words, at)?))
            }
            SecretArgument::Argument(number) => {
                arguments.filter(|at| !words[*at].starts_with('-')).nth(number).and_then(whole)
            }
            SecretArgument::LastWith(flag) => {
                let has_flag = arguments.any(|at| words[at].starts_with('-') && words[at].contains(flag));
                whole(words.len() - 1).filter(|_| has_flag)
            }
        });
    }
    if let [net, user, _, password, ..] = words
        && is_command(net, "net")
        && user.eq_ignore_ascii_case("user")
        && !password.starts_with(['/', '*'])
    {
        found.extend(whole(3));
    }
    found.retain(|(index, range)| !is_stand_in(&words[*index][range.clone()]));
    found
}

fn is_setter(word: &str) -> bool {
    SETTERS.iter().any(|setter| word.eq_ignore_ascii_case(setter))
}

fn is_command(word: &str, name: &str) -> bool {
    let file = word.rsplit(['/', '\\', '(', '`']).next().unwrap_or(word);
    file.trim_end_matches(".exe").eq_ignore_ascii_case(name)
}

/// The value of `flag`, if the argument at `at` is that flag.
fn value_of(flag: &str, words: &[&str], at: usize) -> Option<InArgument> {
    let rest = words[at].strip_prefix(flag)?;
    if rest.is_empty() {
        let value = words.get(at + 1).filter(|value| !value.starts_with('-'))?;
        return Some((at + 1, 0..value.len()));
    }
    let joined = if flag.starts_with("--") { rest.strip_prefix('=')? } else { rest };
    Some((at, unquoted(words[at], words[at].len() - joined.len()..words[at].len())))
}

fn after_colon(words: &[&str], (index, range): InArgument) -> Option<InArgument> {
    let colon = words[index][range.clone()].find(':')?;
    Some((index, unquoted(words[index], range.start + colon + 1..range.end)))
}

fn unquoted(text: &str, range: Range<usize>) -> Range<usize> {
    match text[range.clone()].as_bytes() {
        [first @ (b'"' | b'\''), .., last] if first == last => range.start + 1..range.end - 1,
        _ => range,
    }
}

/// Cuts a script into commands, and each of those into words. A word in quotes can be a script too, as after `sh -c`.
pub fn find(script: &str, found: &mut Vec<Range<usize>>) {
    find_in(script, 0..script.len(), found);
}

fn find_in(script: &str, part: Range<usize>, found: &mut Vec<Range<usize>>) {
    const TOKEN: &str = r#"[\\`]\r?\n|[\n;&|]|(?:'[^'\n]*'|"(?:[^"\\\n]|\\.)*"|\\.|[^\s;&|\\])+"#;
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| compile(TOKEN));
    let (mut words, mut piped) = (Vec::new(), Vec::new());
    for token in TOKENS.find_iter(script[part.clone()].as_bytes()) {
        let range = part.start + token.start()..part.start + token.end();
        match token.as_bytes() {
            b"|" | b"\n" | b";" | b"&" => {
                in_command(script, &words, &piped, found);
                piped = std::mem::take(&mut words);
                if token.as_bytes() != b"|" {
                    piped.clear();
                }
            }
            [.., b'\n'] => {}
            _ => {
                let word = unquoted(script, range.clone());
                if word != range && script[word.clone()].contains(' ') {
                    find_in(script, word.clone(), found);
                }
                words.push(word);
            }
        }
    }
    in_command(script, &words, &piped, found);
}

/// `piped` is the command whose output this one reads.
fn in_command(script: &str, ranges: &[Range<usize>], piped: &[Range<usize>], found: &mut Vec<Range<usize>>) {
    let words: Vec<&str> = ranges.iter().map(|range| &script[range.clone()]).collect();
    for (index, range) in in_arguments(&words) {
        found.push(ranges[index].start + range.start..ranges[index].start + range.end);
    }
    // A line of a server's configuration, such as `requirepass x`. On its own, "password reset" is a description.
    if let [name, value] = words[..]
        && (script.contains('\n') || !name.chars().all(char::is_alphabetic) || name.ends_with("pass"))
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && name != "passwd"
        && Naming::of(name).hides(value)
        && !is_stand_in(value)
    {
        found.push(ranges[1].clone());
    }
    if let [.., "echo" | "printf", value, ">" | ">>", file] = words[..]
        && Naming::of(file.rsplit('/').next().unwrap_or(file)) == Naming::Secret
        && !value.contains([' ', '='])
        && !is_stand_in(value)
    {
        found.push(ranges[words.len() - 3].clone());
    }
    let here_string = words.iter().position(|word| *word == "<<<").and_then(|at| ranges.get(at + 1));
    let is_printed = piped.iter().any(|word| matches!(&script[word.clone()], "echo" | "printf"));
    let Some(input) = here_string.or(piped.last().filter(|_| is_printed)) else { return };
    let has = |name: &str| words.iter().any(|word| is_command(word, name));
    let mut secret = input.clone();
    if has("chpasswd") {
        secret.start += script[input.clone()].find(':').map_or(0, |colon| colon + 1);
    } else if !has("passwd") && !has("--password-stdin") && !has("--with-token") {
        return;
    }
    if !is_stand_in(&script[secret.clone()]) {
        found.push(secret);
    }
}
