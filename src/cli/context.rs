//! The global flags and the config, resolved once, and the one way out for results, notes and errors.

use std::cell::RefCell;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::args::{Format, Global};
use super::config::Config;
use super::screen::{BOLD, RED, Screen, YELLOW};
use crate::diagnose::index_findings;
use crate::error::hinted;
use crate::history::History;
use crate::ingest::settle;
use crate::report::Document;
use crate::secrets::seal::{SEAL_KEY_VARIABLE, SealKey};
use crate::store::{Access, Store};
use crate::text::{pasteable, printable, shell_word};
use crate::time::Time;
use crate::time_zone::Tz;

const DEFAULT_DATABASE: &str = "tfhist.db";
const DEFAULT_CONFIG: &str = "tfhist.toml";

pub struct Context {
    pub database: PathBuf,
    pub config: Config,
    pub states: Vec<String>,
    pub format: Format,
    pub zone: Tz,
    pub quiet: bool,
    given_database: Option<PathBuf>,
    given_config: Option<PathBuf>,
    warnings: RefCell<Vec<String>>,
    /// Opened to look up ids, and kept for the command, since opening is a good part of a query's time.
    pub(super) reader: RefCell<Option<Store>>,
}

impl Context {
    pub fn new(Global { db, config, states, format, tz, quiet, .. }: Global) -> Self {
        Self {
            database: db.clone().unwrap_or(DEFAULT_DATABASE.into()),
            config: Config::default(),
            states,
            format,
            zone: tz,
            quiet,
            reader: RefCell::default(),
            given_database: db,
            given_config: config,
            warnings: RefCell::default(),
        }
    }

    pub fn load_config(&mut self) -> Result<()> {
        if let Some(path) =
            self.given_config.as_deref().or(Some(Path::new(DEFAULT_CONFIG)).filter(|path| path.exists()))
        {
            self.config = Config::read(path)?;
            self.database = self.given_database.clone().or(self.config.db.clone()).unwrap_or(DEFAULT_DATABASE.into());
        }
        Ok(())
    }

    /// Turns to another database, and away from the user's config and states.
    pub fn switch_to(&mut self, database: PathBuf) {
        (self.states, self.given_config) = (Vec::new(), None);
        (self.given_database, self.database) = (Some(database.clone()), database);
    }

    /// To read, it gives a database in which all that is known to be secret is masked.
    pub fn open(&self, access: Access) -> Result<Store> {
        let store = self.open_as_stored(access)?;
        if access == Access::Read { self.with_masking_finished(store) } else { Ok(store) }
    }

    pub fn open_as_stored(&self, access: Access) -> Result<Store> {
        let store = self.connect(access)?;
        let Some(rules) = &self.config.secrets else { return Ok(store) };
        match (*rules == store.rules()?, access) {
            (true, _) => {}
            (false, Access::Read | Access::Annotate) => {
                self.warn("the config's [secrets] rules are not applied to this database yet; run `tfhist redact`")
            }
            (false, Access::Write | Access::Create) => {
                for dropped in store.rules()?.mask.iter().filter(|rule| !rules.mask.contains(rule)) {
                    self.warn(format!(
                        "the config no longer has the mask rule {dropped}, so new versions are stored without it"
                    ));
                }
                store.transaction(|| store.set_rules(rules))?;
            }
        }
        Ok(store)
    }

    fn connect(&self, access: Access) -> Result<Store> {
        match self.reader.take().filter(|_| matches!(access, Access::Read)) {
            Some(store) => Ok(store),
            None => Store::open(&self.database, access, || self.note("waiting for another tfhist to finish writing")),
        }
    }

    /// A writer that still runs, or was killed, can have learned of secrets that it has not masked yet. A reader must leave
    /// the file alone, so it does that work on a private copy. The config's new `mask` rules are applied there too.
    pub(super) fn with_masking_finished(&self, store: Store) -> Result<Store> {
        let new_masks = self.new_masks(&store)?;
        if new_masks.is_empty() && store.is_masked()? {
            return Ok(store);
        }
        let is_of_older_format = store.is_copy();
        let copy = store.into_private_copy()?;
        if !new_masks.is_empty() {
            let mut rules = copy.rules()?;
            rules.mask.extend(new_masks.iter().cloned());
            copy.set_rules(&rules)?;
        }
        let settled = settle(&copy)?;
        if new_masks.is_empty() && settled.objects + settled.files > 0 {
            self.warn(if is_of_older_format {
                "the database file holds secrets that the release which wrote it did not know, though this answer \
                 does not; `tfhist redact` masks them"
            } else {
                "a write has not finished masking secrets, so the database file still holds them, though this answer \
                 does not; if that write was stopped, run `tfhist redact`"
            });
        }
        Ok(copy)
    }

    /// The config's `mask` rules that the database lacks.
    fn new_masks(&self, store: &Store) -> Result<Vec<String>> {
        let applied = store.rules()?.mask;
        let configured = self.config.secrets.iter().flat_map(|rules| &rules.mask);
        Ok(configured.filter(|rule| !applied.contains(rule)).cloned().collect())
    }

    /// For a file that is made to be handed over, where a warning about new rules is not enough.
    pub fn open_masked(&self) -> Result<Store> {
        let store = self.connect(Access::Read)?;
        match self.new_masks(&store)?.first() {
            Some(rule) => Err(hinted(
                format!("the config's mask rule {rule} is not applied to this database yet"),
                "run `tfhist redact` first",
            )),
            None => self.with_masking_finished(store),
        }
    }

    /// Finishes a command that wrote.
    pub fn settle(&self, store: &Store) -> Result<()> {
        settle(store)?.warnings().into_iter().for_each(|warning| self.warn(warning));
        index_findings(store)
    }

    pub fn seal_key(&self) -> Result<Option<SealKey>> {
        let text = std::env::var_os(SEAL_KEY_VARIABLE).filter(|text| !text.is_empty());
        text.map(|text| SealKey::parse(&text.to_string_lossy())).transpose()
    }

    pub fn time(&self, flag: &str, text: &Option<String>) -> Result<Option<Time>> {
        self.time_after(flag, text, None)
    }

    /// For the end of a span that begins at `start`.
    pub fn time_after(&self, flag: &str, text: &Option<String>, start: Option<Time>) -> Result<Option<Time>> {
        let forms = "give a time such as 14:05, \"yesterday 14:05\", today, 2026-03-02 or \"2026-03-02 14:00\", or an \
                     age such as 90m, 3d or \"1 hour ago\"";
        let parse = |text: &String| {
            Time::parse_end(text, self.zone, start).ok_or_else(|| hinted(format!("{flag} {text} is not a time"), forms))
        };
        text.as_ref().map(parse).transpose()
    }

    pub fn readable_version(&self, history: &History, name: &str) -> Result<usize> {
        let (at, warning) = history.resolve_readable(name, self.zone)?;
        warning.into_iter().for_each(|warning| self.warn(warning));
        Ok(at)
    }

    /// `text`, with the flags that the tfhist commands in it need to reach this database.
    pub fn pasteable(&self, text: &str) -> String {
        pasteable(text, &self.database_flags())
    }

    /// The `--db` and `--config` that were given, each followed by a space.
    pub fn database_flags(&self) -> String {
        let from_environment = std::env::var_os("TFHIST_DB").map(PathBuf::from);
        let database = self.given_database.as_ref().filter(|given| Some(*given) != from_environment.as_ref());
        let flag = |name: &str, path: Option<&PathBuf>| {
            path.map_or(String::new(), |path| format!("{name} {} ", shell_word(&path.to_string_lossy())))
        };
        flag("--db", database) + &flag("--config", self.given_config.as_ref())
    }

    pub fn note(&self, text: &str) {
        if !self.quiet {
            self.tell("note", BOLD, text);
        }
    }

    /// Goes to standard error, and into the JSON.
    pub fn warn(&self, text: impl AsRef<str>) {
        self.tell("warning", YELLOW, text.as_ref());
        self.warnings.borrow_mut().push(self.pasteable(text.as_ref()));
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.borrow().clone()
    }

    pub fn report(&self, error: &anyhow::Error) {
        self.tell("error", RED, &format!("{error:#}"));
        super::next_step(error, &self.database).iter().for_each(|hint| self.tell("hint", BOLD, hint));
        self.warnings.borrow_mut().push(crate::error::one_line(error));
    }

    fn tell(&self, label: &str, style: anstyle::Style, text: &str) {
        let text = if label == "error" { text.to_owned() } else { self.pasteable(text) };
        // There is nowhere left to say that standard error is closed.
        let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(&text));
    }

    /// Prints a result in the chosen format. A closed pipe must not change the exit status.
    pub fn emit(
        &self,
        document: impl FnOnce() -> Result<Document>,
        table: impl FnOnce(&mut Screen) -> Result<()>,
    ) -> Result<()> {
        let mut out = BufWriter::new(std::io::stdout().lock());
        let written = match self.format {
            Format::Json => document().and_then(|document| document.write_json(&mut out, &self.warnings.borrow())),
            Format::Csv => document()?.write_csv(&mut out),
            Format::Markdown => document()?.write_markdown(&mut out),
            Format::Table => {
                let mut screen = Screen::new(self.zone);
                table(&mut screen).and_then(|()| Ok(anstream::stdout().lock().write_all(screen.text().as_bytes())?))
            }
        };
        match written.and_then(|()| Ok(out.flush()?)) {
            Err(error)
                if error
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
            {
                Ok(())
            }
            other => other,
        }
    }

    /// Writes a result to a private file. It replaces any file but a database, which may hold what nothing else does.
    pub fn write_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if Store::is_at(path) {
            return Err(hinted(format!("{} is a database", path.display()), "give -o another name"));
        }
        crate::files::write_private(path, bytes)
    }

    /// The result of a command that changes something: one sentence, or these fields.
    pub fn confirm(&self, fields: impl serde::Serialize, sentence: &str) -> Result<()> {
        self.emit(
            || Document::default().fields(fields),
            |screen| {
                if !self.quiet {
                    screen.paragraph(0, sentence);
                }
                Ok(())
            },
        )
    }
}
