use std::cell::RefCell;
use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableMouseCapture, EnableMouseCapture, Event, KeyEventKind, MouseEventKind};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use crate::cli::{Context, Exit, flags};
use crate::error::hinted;
use crate::history::StateName;
use crate::query::{Inquiry, Strip};
use crate::render::View;
use crate::render::browser::{Browser, Library, Reaction, Sheet};
use crate::signals::OnSignal;
use crate::source::variable;
use crate::store::{Access, Store};
use crate::terraform::AddressPattern;
use crate::words::Voice;

const LINES_OF_WHEEL: isize = 3;

/// Browse the findings and the history by keyboard
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist browse
  tfhist browse aws_security_group.web

Enter goes deeper, Esc goes back, ? lists the keys, and q quits. It only reads, and works while an ingest runs.")]
pub struct Browse {
    /// Start at this resource, or at the one with this id or ARN
    #[arg(value_parser = flags::address)]
    pub address: Option<AddressPattern>,
}

impl Browse {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if !stdin().is_terminal() || !stdout().is_terminal() || variable("TERM").is_some_and(|name| name == "dumb") {
            return Err(hinted(
                "browse needs a terminal",
                "use `tfhist status`, `tfhist diagnose`, `tfhist log` or `tfhist trace ADDRESS` instead",
            ));
        }
        let library = Database { context, copy: RefCell::default() };
        let address = self.address.as_ref().map(AddressPattern::as_str);
        let mut browser = Browser::new(&library, context.audience(), address, terminal::size()?)?;
        let _on_signal = OnSignal::run(give_terminal_back)?;
        context.is_muted.set(true);
        let outcome = run_in_terminal(&mut browser);
        give_terminal_back();
        context.is_muted.set(false);
        outcome.map(|()| Exit::Done)
    }
}

fn run_in_terminal(browser: &mut Browser) -> Result<()> {
    let has_colour = anstream::AutoStream::choice(&stdout()) != anstream::ColorChoice::Never;
    terminal::enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, EnableMouseCapture)?;
    let mut screen = Terminal::new(CrosstermBackend::new(stdout()))?;
    loop {
        screen.draw(|frame| browser.draw(frame, has_colour))?;
        match event::read()? {
            Event::Key(key) if key.kind != KeyEventKind::Release => match browser.press(key) {
                Reaction::Quit => return Ok(()),
                // OSC 52 reaches the reader's own clipboard, also over SSH.
                Reaction::Copy(text) => write!(stdout(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))?,
                Reaction::Nothing => {}
            },
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => browser.scroll(LINES_OF_WHEEL),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => browser.scroll(-LINES_OF_WHEEL),
            Event::Resize(width, height) => browser.resize(width, height),
            _ => {}
        }
    }
}

fn give_terminal_back() {
    // A terminal that has hung up cannot be restored, and need not be.
    let _ = execute!(stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// The file is opened for each question, so that an idle reader holds up no writer, and sees what it has written.
struct Database<'a> {
    context: &'a Context,
    /// A private copy, as of an older format, is too dear to make again.
    copy: RefCell<Option<Store>>,
}

impl Database<'_> {
    fn ask<T>(&self, state: Option<&StateName>, question: impl FnOnce(&Inquiry, &Voice) -> Result<T>) -> Result<T> {
        let store = self.copy.take().map_or_else(|| self.context.open(Access::Read), Ok)?;
        let states = state.map_or(self.context.states.clone(), |state| vec![state.url.clone()]);
        let answer = self.context.inquire_about(&store, states, question);
        self.copy.replace(store.is_copy().then_some(store));
        answer
    }
}

impl Library for Database<'_> {
    fn sheet(&self, view: &View, width: usize) -> Result<Sheet> {
        self.ask(view.state(), |inquiry, voice| Sheet::of(view, inquiry, voice, width))
    }

    fn strip(&self, state: i64) -> Result<Strip> {
        self.ask(None, |inquiry, _| inquiry.strip(state))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use clap::Parser;
    use ratatui::backend::TestBackend;
    use ratatui::crossterm::event::KeyCode;
    use regex::Regex;

    use super::*;
    use crate::cli::args::Cli;
    use crate::cli::commands::demo::set_up;

    const WORDS_BEFORE_ANY_CUT: usize = 36;

    /// The screen, without what depends on the clock and the folder.
    fn screen_of(browser: &mut Browser, (width, height): (u16, u16)) -> String {
        browser.resize(width, height);
        let mut screen = Terminal::new(TestBackend::new(width, height)).unwrap();
        screen.draw(|frame| browser.draw(frame, true)).unwrap();
        let rows = screen.backend().buffer().content.chunks(width.into());
        let text = Vec::from_iter(
            rows.map(|row| String::from_iter(row.iter().map(|cell| cell.symbol())).trim_end().to_owned()),
        )
        .join("\n");
        let age = Regex::new(r"\d+\s+[a-z]+(\s+\d+\s+[a-z]+)?\s+ago").unwrap();
        if !age.is_match(&text) {
            return text;
        }
        // An age changes with the clock, and moves the words after it.
        Vec::from_iter(age.replace_all(&text, "").split_whitespace().take(WORDS_BEFORE_ANY_CUT)).join(" ")
    }

    fn press(browser: &mut Browser, keys: &str) {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            browser.press(code.into());
        }
    }

    #[test]
    fn each_view_of_the_demo() {
        // The length of its name decides where lines break.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let mut context = Context::new(Cli::parse_from(["tfhist", "browse"]).global);
        set_up(&mut context, folder.path()).unwrap();
        // Commands would otherwise name the folder.
        let mut context = Context::new(Cli::parse_from(["tfhist", "browse"]).global);
        context.database = folder.path().join("demo.db");
        let library = Database { context: &context, copy: RefCell::default() };
        let size = (80, 24);
        let mut browser = Browser::new(&library, context.audience(), None, size).unwrap();
        let first = screen_of(&mut browser, size);
        let mut screens = Vec::new();
        for (view, keys) in [
            ("findings", ""),
            ("finding", "\n"),
            ("trace", "\n"),
            ("evidence", "e"),
            ("blame", "b"),
            ("version", "\n"),
            ("keys", "?"),
            ("log", "\x1b\t"),
            ("states", "\t"),
            ("resources", "j\n"),
            ("search", "/dma-prod\n"),
            ("resource", "\n"),
            ("a later version", "]"),
        ] {
            // An age can make a line wrap, and `j` would then stop on its second half.
            if keys.contains('j') {
                screen_of(&mut browser, (200, 24));
            }
            press(&mut browser, keys);
            screens.push(format!("== {view}\n{}", screen_of(&mut browser, size)));
            // No size is too small or too large to draw.
            for other in [(1, 1), (20, 5), (200, 50), size] {
                screen_of(&mut browser, other);
            }
        }
        let place = Regex::new(&regex::escape(&folder.path().display().to_string())).unwrap();
        insta::assert_snapshot!(place.replace_all(&screens.join("\n"), "DEMO"));
        assert!(
            matches!(browser.press(KeyCode::Char('y').into()), Reaction::Copy(command) if command.starts_with("tfhist show aws_"))
        );
        press(&mut browser, "\t\x1b\x1b\x1b\x1b\x1b");
        assert_eq!(screen_of(&mut browser, size), first);
        assert_eq!(browser.press(KeyCode::Char('q').into()), Reaction::Quit);
    }
}
