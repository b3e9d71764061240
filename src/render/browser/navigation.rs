//! Where the reader is, and what each key does.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::page::Sheet;
use crate::query::Strip;
use crate::render::terminal::{Link, Spot, View};
use crate::sentence::Audience;
use crate::text::printable;
use crate::time::Time;

const FIRST_VERSIONS_OF_LOG: usize = 40;
/// The columns before each line, and the rows above and below them.
pub(super) const GUTTER: usize = 2;
pub(super) const FRAME_ROWS: usize = 4;

/// Answers from the database as it is at each call.
pub trait Library {
    fn sheet(&self, view: &View, width: usize) -> Result<Sheet>;
    fn strip(&self, state: i64) -> Result<Strip>;
}

#[derive(Debug, PartialEq)]
pub enum Reaction {
    Nothing,
    Copy(String),
    Quit,
}

/// A view that the reader has opened, and the place in it.
pub(super) struct Visit {
    pub view: View,
    pub sheet: Sheet,
    pub cursor: usize,
    /// The first line on the screen.
    pub top: usize,
    /// That for which it was laid out.
    width: usize,
}

pub struct Browser<'a> {
    library: &'a dyn Library,
    pub(super) audience: Audience,
    /// For each tab, the views that lead to the present one. That of the present tab is never empty.
    trails: [Vec<Visit>; 3],
    pub(super) tab: usize,
    pub(super) strips: BTreeMap<i64, Strip>,
    /// What is being typed after `/`.
    pub(super) query: Option<String>,
    /// Stands in the last rows until the next key.
    pub(super) message: Option<String>,
    width: usize,
    height: usize,
}

impl<'a> Browser<'a> {
    /// It opens on the findings, or on a resource or its id.
    pub fn new(
        library: &'a dyn Library,
        audience: Audience,
        address: Option<&str>,
        (width, height): (u16, u16),
    ) -> Result<Self> {
        let (trails, strips) = Default::default();
        let mut browser =
            Self { library, audience, trails, tab: 0, strips, query: None, message: None, width: 0, height: 0 };
        browser.set_size(width, height);
        browser.open(View::Findings)?;
        if let Some(address) = address {
            // Only a trace shows a resource that is gone.
            let trace = View::Trace { state: None, address: address.to_owned(), attribute: None, with_evidence: false };
            browser
                .open(View::Resource(Spot::latest(None), Some(address.to_owned())))
                .or_else(|_| browser.open(trace))?;
        }
        browser.settle();
        Ok(browser)
    }

    fn set_size(&mut self, width: u16, height: u16) {
        self.width = usize::from(width).saturating_sub(GUTTER);
        self.height = usize::from(height).saturating_sub(FRAME_ROWS).max(1);
    }

    pub fn resize(&mut self, width: u16, height: u16) {
        self.set_size(width, height);
        self.settle();
    }

    pub(super) fn visit(&self) -> &Visit {
        &self.trails[self.tab][self.trails[self.tab].len() - 1]
    }

    fn visit_mut(&mut self) -> &mut Visit {
        let last = self.trails[self.tab].len() - 1;
        &mut self.trails[self.tab][last]
    }

    pub(super) fn can_go_back(&self) -> bool {
        self.trails[self.tab].len() > 1
    }

    /// The state's row and the moment that the strip shows.
    pub(super) fn place(&self) -> Option<(i64, Option<Time>)> {
        let Visit { sheet, cursor, .. } = self.visit();
        let nearest =
            || sheet.links.iter().rfind(|(first, _)| first <= cursor).or(sheet.links.first()).map(|(_, link)| link);
        let of_link = sheet.link_at(*cursor).map(|link| (link.state, link.time));
        of_link.or(sheet.place).or_else(|| nearest().map(|link| (link.state, None)))
    }

    pub fn press(&mut self, key: KeyEvent) -> Reaction {
        self.message = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return if key.code == KeyCode::Char('c') { Reaction::Quit } else { Reaction::Nothing };
        }
        let outcome = match (self.query.take(), key.code) {
            (Some(query), code) => self.type_into(query, code),
            (None, KeyCode::Char('q')) => return Reaction::Quit,
            (None, KeyCode::Char('y')) => {
                let command = printable(&self.visit().view.command().spell(&self.audience)).into_owned();
                self.message = Some(format!("Copied, if your terminal allows it: {command}"));
                return Reaction::Copy(command);
            }
            (None, code) => self.act(code),
        };
        if let Err(error) = outcome {
            self.message = Some(format!("{error:#}"));
        }
        self.settle();
        Reaction::Nothing
    }

    pub fn scroll(&mut self, lines: isize) {
        self.step(lines);
        self.settle();
    }

    fn type_into(&mut self, mut query: String, code: KeyCode) -> Result<()> {
        match code {
            KeyCode::Enter if !query.trim().is_empty() => return self.open(View::Search(query.trim().to_owned())),
            KeyCode::Enter | KeyCode::Esc => return Ok(()),
            KeyCode::Backspace => drop(query.pop()),
            KeyCode::Char(c) => query.push(c),
            _ => {}
        }
        self.query = Some(query);
        Ok(())
    }

    fn act(&mut self, code: KeyCode) -> Result<()> {
        let (page, all) = (self.height as isize, self.visit().sheet.lines.len() as isize);
        match code {
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.turn_page(page),
            KeyCode::PageUp => self.turn_page(-page),
            KeyCode::End | KeyCode::Char('G') => self.step(all),
            KeyCode::Home | KeyCode::Char('g') => self.step(-all),
            KeyCode::Enter | KeyCode::Right => return self.follow(),
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace if self.can_go_back() => {
                drop(self.trails[self.tab].pop())
            }
            KeyCode::Tab => return self.switch_to((self.tab + 1) % self.trails.len()),
            KeyCode::BackTab => return self.switch_to((self.tab + self.trails.len() - 1) % self.trails.len()),
            KeyCode::Char('[') => return self.step_in_time(0, "This is its earliest version."),
            KeyCode::Char(']') => return self.step_in_time(1, "No later version changed it."),
            KeyCode::Char('b') => {
                return self.subject().and_then(|(spot, address)| self.open(View::Blame(spot, address)));
            }
            KeyCode::Char('t') => {
                let (Spot { state, .. }, address) = self.subject()?;
                let time = self.place().and_then(|(_, time)| time);
                return self.open_at(View::Trace { state, address, attribute: None, with_evidence: false }, time);
            }
            KeyCode::Char('e') => {
                let mut view = self.visit().view.clone();
                let View::Trace { with_evidence, .. } = &mut view else { bail!("Open a trace first, with t.") };
                *with_evidence = !*with_evidence;
                self.message = Some(format!(
                    "The evidence is now {} each row that has any.",
                    if *with_evidence { "shown below" } else { "hidden for" }
                ));
                return self.replace(view);
            }
            KeyCode::Char('r') => {
                self.strips.clear();
                return self.replace(self.visit().view.clone());
            }
            KeyCode::Char('/') => self.query = Some(String::new()),
            KeyCode::Char('?') if matches!(self.visit().view, View::Help) => drop(self.trails[self.tab].pop()),
            KeyCode::Char('?') => return self.open(View::Help),
            _ => {}
        }
        Ok(())
    }

    /// The cursor never rests on a blank line.
    fn step(&mut self, lines: isize) {
        let Visit { sheet, cursor, .. } = self.visit_mut();
        let last = sheet.lines.len().saturating_sub(1);
        let target = cursor.saturating_add_signed(lines).min(last);
        let is_filled = |line: &usize| !sheet.is_blank(*line);
        let (below, above) = ((target..=last).find(is_filled), (0..=target).rfind(is_filled));
        *cursor = if lines < 0 { above.or(below) } else { below.or(above) }.unwrap_or(0);
    }

    fn turn_page(&mut self, lines: isize) {
        self.step(lines);
        let visit = self.visit_mut();
        visit.top = visit.top.saturating_add_signed(lines);
    }

    fn follow(&mut self) -> Result<()> {
        let Visit { view, sheet, cursor, .. } = self.visit();
        let Some(link) = sheet.link_at(*cursor).cloned() else { bail!("This line leads nowhere. Those with › do.") };
        if matches!((view, &link.view), (View::Log { .. }, View::Log { .. })) {
            return self.replace(link.view);
        }
        self.open_at(link.view, link.time)
    }

    /// A trace can be long, so it opens at the moment that the reader came from.
    fn open_at(&mut self, view: View, time: Option<Time>) -> Result<()> {
        self.open(view)?;
        let Visit { view, sheet, cursor, .. } = self.visit_mut();
        if let (View::Trace { .. }, Some(time)) = (view, time) {
            let by_then =
                sheet.links.iter().filter(|(_, row)| !matches!(row.view, View::Finding(_)) && row.time <= Some(time));
            *cursor = by_then.map(|(line, _)| *line).next_back().unwrap_or(*cursor);
        }
        Ok(())
    }

    /// The resource of the selected line, or else of the view.
    fn subject(&self) -> Result<(Spot, String)> {
        let Visit { sheet, cursor, .. } = self.visit();
        let of_line = match sheet.link_at(*cursor).map(|link| &link.view) {
            Some(View::Resource(spot, Some(address))) => Some((spot.clone(), address.clone())),
            Some(view @ (View::Finding(_) | View::Trace { .. })) if sheet.subject.is_none() => {
                self.library.sheet(view, self.width)?.subject
            }
            _ => None,
        };
        of_line.or(sheet.subject.clone()).context("Select a resource first.")
    }

    fn step_in_time(&mut self, direction: usize, at_the_end: &'static str) -> Result<()> {
        if !matches!(self.visit().view, View::Resource(..) | View::Version(_)) {
            let (spot, address) = self.subject()?;
            return self.open(View::Resource(spot, Some(address)));
        }
        let view = self.visit().sheet.steps[direction].clone().context(at_the_end)?;
        *self.visit_mut() = self.load(view)?;
        Ok(())
    }

    fn switch_to(&mut self, tab: usize) -> Result<()> {
        if self.trails[tab].is_empty() {
            let view = if tab == 1 { View::Log { limit: FIRST_VERSIONS_OF_LOG } } else { View::States };
            let visit = self.load(view)?;
            self.trails[tab].push(visit);
        }
        self.tab = tab;
        Ok(())
    }

    fn load(&self, view: View) -> Result<Visit> {
        let sheet = self.library.sheet(&view, self.width)?;
        let leads_deeper = |link: &Link| match view {
            View::Findings => matches!(link.view, View::Finding(_)),
            View::Version(_) | View::Resource(..) => !matches!(link.view, View::Version(_)),
            _ => true,
        };
        let first = sheet.links.iter().find(|(line, link)| leads_deeper(link) && *line < self.height);
        let cursor = first.or(sheet.links.first()).map_or(0, |(line, _)| *line);
        Ok(Visit { view, sheet, cursor, top: 0, width: self.width })
    }

    fn open(&mut self, view: View) -> Result<()> {
        let visit = self.load(view)?;
        self.trails[self.tab].push(visit);
        Ok(())
    }

    /// Shows another view in the present one's place, with the cursor on the same link.
    fn replace(&mut self, view: View) -> Result<()> {
        let mut new = self.load(view)?;
        let old = self.visit_mut();
        let link = old.sheet.links.iter().rposition(|(first, _)| *first <= old.cursor);
        new.cursor = link.and_then(|index| new.sheet.links.get(index)).map_or(0, |(line, _)| *line);
        new.top = old.top;
        *old = new;
        Ok(())
    }

    /// Fits the present view to the screen, and fetches its strip.
    fn settle(&mut self) {
        let mut outcome = Ok(());
        if self.visit().width != self.width {
            outcome = self.replace(self.visit().view.clone());
        }
        let height = self.height;
        let Visit { sheet, cursor, top, .. } = self.visit_mut();
        let margin = (height / 4).min(3);
        *top = (*top).clamp((*cursor + margin + 1).saturating_sub(height), cursor.saturating_sub(margin));
        *top = (*top).min(sheet.lines.len().saturating_sub(height));
        if let Some((state, _)) = self.place().filter(|(state, _)| !self.strips.contains_key(state)) {
            outcome = outcome.and(self.library.strip(state).map(|strip| drop(self.strips.insert(state, strip))));
        }
        if let Err(error) = outcome {
            self.message = Some(format!("{error:#}"));
        }
    }
}
