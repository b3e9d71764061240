//! The global flags and the config, resolved once, and the one way out for results, notes and errors.

use crate::files::Filler;
use indicatif::{ProgressBar, ProgressStyle};
use std::cell::Cell;
use std::cell::RefCell;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::config::Config;
use super::global::{Format, Global};
use super::pager::{chosen_pager, page, terminal_width};
use crate::diagnose::save_diagnoses;
use crate::diff::Differ;
use crate::error::{as_warning, hint_of, hinted};
use crate::history::{Catalogue, LateFailure};
use crate::ingest::settle;
use crate::query::{Cut, Freshness, Inquiry};
use crate::render::{BOLD, Document, RED, Screen, YELLOW};
use crate::secrets::seal::{SEAL_KEY_VARIABLE, SealKey};
use crate::sentence::{Audience, Text, text};
use crate::store::{Access, Store, is_damage};
use crate::terraform::AddressPattern;
use crate::text::printable;
use crate::time::Time;
use crate::time_zone::Tz;
use crate::words;
use crate::words::Voice;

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
    warnings: RefCell<Vec<Text>>,
    /// With a pager, output is held until the command has ended and let go of the database.
    pager: Option<String>,
    held_output: RefCell<String>,
    /// Opened to look up ids, and kept for the command, since opening is a good part of a query's time.
    reader: RefCell<Option<Store>>,
    late_failure: LateFailure,
    /// While `browse` has the terminal, nothing else may write to it.
    pub is_muted: Cell<bool>,
}

impl Context {
    pub fn new(Global { db, config, states, format, tz, quiet, no_pager, .. }: Global) -> Self {
        Self {
            database: db.clone().unwrap_or(DEFAULT_DATABASE.into()),
            config: Config::default(),
            states,
            format,
            zone: tz,
            quiet,
            reader: RefCell::default(),
            late_failure: LateFailure::default(),
            is_muted: Cell::new(false),
            given_database: db,
            given_config: config,
            warnings: RefCell::default(),
            pager: chosen_pager().filter(|_| !no_pager),
            held_output: RefCell::default(),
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
    fn with_masking_finished(&self, store: Store) -> Result<Store> {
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

    /// Matches and masks what has been written so far.
    pub fn settle(&self, store: &Store) -> Result<()> {
        settle(store)?.warnings().into_iter().for_each(|warning| self.warn(warning));
        Ok(())
    }

    /// Ends a command that wrote.
    pub fn finish_writing(&self, store: &Store) -> Result<()> {
        self.settle(store)?;
        save_diagnoses(store)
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

    /// Asks questions of the database. What a question warns of is passed on.
    pub fn inquire<T>(&self, store: &Store, ask: impl FnOnce(&Inquiry, &Voice) -> Result<T>) -> Result<T> {
        self.inquire_about(store, self.states.clone(), ask)
    }

    /// The same, about other states than `--state` names.
    pub fn inquire_about<T>(
        &self,
        store: &Store,
        states: Vec<String>,
        ask: impl FnOnce(&Inquiry, &Voice) -> Result<T>,
    ) -> Result<T> {
        let catalogue = Catalogue::reading_late(store, &self.late_failure);
        let warn = |warning: Text| self.warn(warning);
        let inquiry = Inquiry::new(&catalogue, states, self.config.rules(), self.zone, &warn);
        let answer = ask(&inquiry, &Voice { audience: self.audience(), differ: Differ::new(&store.key) });
        self.check_late_reading().and(answer)
    }

    /// Fails if a question went on without a version that could not be read.
    pub fn check_late_reading(&self) -> Result<()> {
        self.late_failure.check()
    }

    /// Turns each id or ARN into its address. If all of them are ids, only the states that have them stay selected.
    pub fn resolve_ids<'p>(&mut self, patterns: impl IntoIterator<Item = &'p mut AddressPattern>) -> Result<()> {
        let patterns: Vec<_> = patterns.into_iter().collect();
        if patterns.is_empty() {
            return Ok(());
        }
        let mut store = Store::open(&self.database, Access::Read, || ())?;
        if !store.is_masked()? {
            store = self.with_masking_finished(store)?;
        }
        let catalogue = Catalogue::new(&store);
        let (mut states, mut are_all_ids) = (Vec::new(), true);
        for pattern in patterns {
            let Some(found) = catalogue.identify(&self.states, pattern)? else {
                are_all_ids = false;
                continue;
            };
            let name = pattern.as_str();
            let place = match &found.states[..] {
                [state] if store.has_several_states()? => format!("{} in {}", found.address, state.name()),
                _ => found.address.to_string(),
            };
            match found.until {
                None => self.note(format!("{name} is {place}")),
                Some(until) => self.warn(format!(
                    "{name} was {place} until {}. What that address holds after that is another object",
                    until.display(self.zone)
                )),
            }
            states.extend(found.states.into_iter().map(|state| state.url));
            *pattern = AddressPattern::new(found.address.as_str());
        }
        if are_all_ids {
            self.states = states;
        }
        drop(catalogue);
        self.reader.replace(Some(store));
        Ok(())
    }

    /// Commands get the `--db` and `--config` that were given.
    pub fn audience(&self) -> Audience {
        let from_environment = std::env::var_os("TFHIST_DB").map(PathBuf::from);
        let database = self.given_database.as_ref().filter(|given| Some(*given) != from_environment.as_ref());
        let mut database_flags = Vec::new();
        for (flag, path) in [("--db", database), ("--config", self.given_config.as_ref())] {
            database_flags
                .extend(path.into_iter().flat_map(|path| [flag.to_owned(), path.to_string_lossy().into_owned()]));
        }
        Audience { zone: self.zone, database_flags }
    }

    pub fn note(&self, text: impl Into<Text>) {
        if !self.quiet {
            self.tell("note", BOLD, &text.into());
        }
    }

    pub fn spinner(&self) -> Result<ProgressBar> {
        let spinner = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        spinner.set_style(ProgressStyle::with_template("{spinner} {wide_msg}")?);
        crate::progress::register(&spinner);
        Ok(spinner)
    }

    /// Goes to standard error, and into the JSON.
    pub fn warn(&self, text: impl Into<Text>) {
        let text = text.into();
        self.tell("warning", YELLOW, &text);
        self.warnings.borrow_mut().push(text);
    }

    /// `which` says how those that are shown were chosen.
    pub fn warn_of_cut(&self, cut: Option<Cut>, which: &str, plural: &str) {
        if let Some(Cut { shown, all }) = cut {
            self.warn(format!("showing the {which} {shown} of {all} {plural}; raise --limit for more"));
        }
    }

    pub fn warnings(&self) -> Vec<Text> {
        self.warnings.borrow().clone()
    }

    pub fn write_json(&self, document: &Document, out: &mut dyn Write) -> Result<()> {
        let audience = self.audience();
        document.write_json(out, &Vec::from_iter(self.warnings.borrow().iter().map(|warning| warning.spell(&audience))))
    }

    pub fn report(&self, error: &anyhow::Error) {
        self.tell("error", RED, &Text::words(format!("{error:#}")));
        next_step(error, &self.database).iter().for_each(|hint| self.tell("hint", BOLD, hint));
        self.warnings.borrow_mut().push(as_warning(error));
    }

    fn tell(&self, label: &str, style: anstyle::Style, text: &Text) {
        if self.is_muted.get() {
            return;
        }
        // There is nowhere left to say that standard error is closed.
        let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(&text.spell(&self.audience())));
    }

    /// Prints an answer about the history, with how far its knowledge reaches.
    pub fn answer(
        &self,
        freshness: &Freshness,
        document: impl FnOnce() -> Result<Document>,
        table: impl FnOnce(&mut Screen) -> Result<()>,
    ) -> Result<()> {
        let staleness = words::staleness(freshness);
        if matches!(self.format, Format::Csv | Format::Markdown) {
            staleness.iter().for_each(|staleness| self.note(staleness));
        }
        self.emit(
            || document()?.field("as_of", freshness.as_of),
            |screen| {
                table(screen)?;
                staleness.iter().for_each(|staleness| screen.paragraph(0, YELLOW, staleness));
                Ok(())
            },
        )
    }

    pub fn show_held_output(&self) {
        if let Some(pager) = &self.pager {
            page(pager, &self.held_output.take());
        }
    }

    fn print(&self, text: String) -> Result<()> {
        match self.pager {
            Some(_) => self.held_output.borrow_mut().push_str(&text),
            None => anstream::stdout().lock().write_all(text.as_bytes())?,
        }
        Ok(())
    }

    /// Prints a result in the chosen format. A closed pipe must not change the exit status.
    pub fn emit(
        &self,
        document: impl FnOnce() -> Result<Document>,
        table: impl FnOnce(&mut Screen) -> Result<()>,
    ) -> Result<()> {
        let mut out = BufWriter::new(std::io::stdout().lock());
        let document = || document().and_then(|document| self.check_late_reading().map(|()| document));
        let written = match self.format {
            Format::Json => document().and_then(|document| self.write_json(&document, &mut out)),
            Format::Csv => document()?.write_csv(&mut out),
            Format::Markdown => document()?.write_markdown(&mut out),
            Format::Table => {
                let mut screen = Screen::new(terminal_width(), self.audience());
                table(&mut screen)?;
                self.check_late_reading()?;
                self.print(screen.into_text())
            }
        };
        unless_pipe_is_closed(written.and_then(|()| Ok(out.flush()?)))
    }

    /// Prints a result that has its final form.
    pub fn emit_text(&self, text: String) -> Result<()> {
        self.check_late_reading()?;
        unless_pipe_is_closed(std::io::stdout().write_all(text.as_bytes()).map_err(Into::into))
    }

    /// Writes a result to a private file. It replaces any file but a database, which may hold what nothing else does.
    pub fn write_file(&self, path: &Path, fill: Filler) -> Result<()> {
        if Store::is_at(path) {
            return Err(hinted(format!("{} is a database", path.display()), "give -o another name"));
        }
        crate::files::write_private(path, fill)
    }

    /// The result of a command that changes something: one sentence, or these fields.
    pub fn confirm(&self, fields: impl serde::Serialize, sentence: &str) -> Result<()> {
        self.emit(
            || Document::default().fields(fields),
            |screen| {
                if !self.quiet {
                    screen.say(sentence.to_owned());
                }
                Ok(())
            },
        )
    }
}

fn unless_pipe_is_closed(written: Result<()>) -> Result<()> {
    let is_closed = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    written.or_else(|error| if is_closed(&error) { Ok(()) } else { Err(error) })
}

/// How a command that did not fail ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    /// The answer is "something is wrong".
    Wrong = 1,
    /// Errors have been reported already.
    Failed = 2,
    /// An ingest left something that a later one may read.
    Incomplete = 3,
}

impl Exit {
    pub fn wrong_if(is_wrong: bool) -> Self {
        if is_wrong { Self::Wrong } else { Self::Done }
    }
}

/// The database's own errors do not say which file they are about, or what to do.
fn next_step(error: &anyhow::Error, database: &std::path::Path) -> Option<Text> {
    let database = database.display().to_string();
    match hint_of(error) {
        Some(hint) => Some(hint.clone()),
        None if is_damage(error) => Some(text!("{database} is damaged; `tfhist verify` says where, and how to repair it", database)),
        None => Store::is_failure(error).then(|| format!("check the free space and permissions of {database}; what was committed is intact, so run the command again").into()),
    }
}
