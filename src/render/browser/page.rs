//! One view as styled lines, and what each of them leads to.

use anyhow::Result;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::history::{History, Needle};
use crate::query::{
    BlameQuestion, ChangeFilter, Depth, DiffQuestion, FindingsQuestion, Freshness, Inquiry, LogQuestion,
    SearchQuestion, Secrets, ShowQuestion, TraceQuestion,
};
use crate::render::terminal::{Link, Spot, View};
use crate::render::{BOLD, CYAN, Fullness, LogView, PLAIN, Screen, TraceView, YELLOW};
use crate::store::Position;
use crate::terraform::AddressPattern;
use crate::time::{Period, Time};
use crate::words;
use crate::words::Voice;

/// A longer answer is asked for on the command line.
const MOST_ROWS: usize = 500;
const MOST_NAMED_RESOURCES: usize = 12;
const KEYS: [(&str, &str); 12] = [
    ("Up, Down, j, k", "Move. Page Up, Page Down, Home, End and the mouse wheel work too."),
    ("Enter", "Open the line. A line with › leads somewhere."),
    ("Esc", "Go back to where you were."),
    ("Tab", "Move between the findings, the log of all states, and the states' resources."),
    ("[ and ]", "Go to the earlier or later version. On a resource, only to one that changed it, which ~ marks."),
    ("b", "Blame: who last changed each attribute of the resource."),
    ("t", "Trace: every change to the resource, with the state beside reality."),
    ("e", "On a trace: show or hide the lines of evidence."),
    ("/", "Search for a value, a resource's name, a commit or a person."),
    ("y", "Copy the command that prints this view."),
    ("r", "Read the database again."),
    ("q", "Quit."),
];
const STRIP: &str = "The strip at the top is one state's history. | is a version, x a failed run, and ━ a span in which the state \
                     was wrong, with ┃ for its versions. ▲ is where you are. In a resource or a trace, ! marks a value that is not the real one.";

#[derive(Default)]
pub struct Sheet {
    pub(super) lines: Vec<Line<'static>>,
    /// Each with its first line, in their order.
    pub(super) links: Vec<(usize, Link)>,
    /// The view's own place on the strip: the state's row, and the moment.
    pub(super) place: Option<(i64, Option<Time>)>,
    /// The resource that it is about, as of which version.
    pub(super) subject: Option<(Spot, String)>,
    /// The same view of the version before, and in the one after.
    pub(super) steps: [Option<View>; 2],
}

impl Sheet {
    pub fn of(view: &View, inquiry: &Inquiry, voice: &Voice, width: usize) -> Result<Self> {
        let (mut sheet, mut screen) = (Self::default(), Screen::new(width, voice.audience.clone()).with_links());
        let freshness = sheet.ask(view, inquiry, voice, &mut screen)?;
        words::staleness(&freshness).iter().for_each(|staleness| screen.paragraph(0, YELLOW, staleness));
        let (text, links) = screen.into_linked_text();
        let (mut links, mut offset, mut style) = (links.into_iter().peekable(), 0, Style::new());
        for line in text.lines() {
            offset += line.len() + 1;
            // Of two links to one line, the later is the more exact.
            let link = std::iter::from_fn(|| links.next_if(|(start, _)| *start < offset)).last();
            sheet.links.extend(link.map(|(_, link)| (sheet.lines.len(), link)));
            sheet.lines.extend(styled(line, &mut style, width));
        }
        Ok(sheet)
    }

    fn ask(&mut self, view: &View, inquiry: &Inquiry, voice: &Voice, screen: &mut Screen) -> Result<Freshness> {
        let (secrets, limit) = (Secrets::Masked, Some(MOST_ROWS));
        let (freshness, cut) = match view {
            View::Findings | View::States => {
                let answer = inquiry.status()?;
                if matches!(view, View::States) {
                    screen.state_list(&answer)
                } else {
                    screen.status(&answer, voice)
                }
                (answer.freshness, None)
            }
            View::Log { limit } => {
                let question = LogQuestion { limit: Some(*limit), ..LogQuestion::default() };
                let answer = inquiry.log(&question)?;
                LogView { inquiry, question: &question, is_patch: false, folds: true }.show(screen, &answer)?;
                if let Some((cut, last)) = answer.cut.zip(answer.entries.last()) {
                    screen.gap();
                    screen.link(|| {
                        Some(Link {
                            view: View::Log { limit: limit * 2 },
                            state: last.history.state.row,
                            time: Some(last.run.started),
                        })
                    });
                    screen.paragraph(
                        0,
                        CYAN,
                        format!("These are the newest {} of {} versions. Enter shows more.", cut.shown, cut.all),
                    );
                }
                (answer.freshness, None)
            }
            View::Search(text) => {
                let question = SearchQuestion {
                    text: text.clone(),
                    needle: Needle::new(text)?,
                    period: Period::default(),
                    limit,
                    drops_digits_in_words: true,
                };
                let answer = inquiry.search(&question)?;
                let named = inquiry.resources_named(text, MOST_NAMED_RESOURCES)?;
                screen.named_resources(&named);
                screen.search(&answer, &question.needle);
                if named.len() == MOST_NAMED_RESOURCES {
                    screen.hint(format!(
                        "Only the first {MOST_NAMED_RESOURCES} resources are listed. Type more of the name."
                    ));
                }
                if answer.matches.is_empty() && text.contains(' ') {
                    screen.hint("The text is looked for as a whole. Try one value, such as 22 for a port.");
                }
                (answer.freshness, answer.cut)
            }
            View::Finding(id) => {
                let answer =
                    inquiry.findings(&FindingsQuestion { id: Some(id.clone()), ..FindingsQuestion::default() })?;
                screen.findings(&answer, Fullness::Everything, voice)?;
                if let Some(finding) = answer.findings.first() {
                    self.place = Some((finding.state.row, finding.time()));
                    self.subject = finding
                        .main_address()
                        .map(|address| (Spot::latest(Some(finding.state.clone())), address.to_string()));
                }
                (answer.freshness, None)
            }
            View::Version(spot) => {
                let answer = inquiry.diff(&DiffQuestion {
                    versions: vec![spot.version.clone()],
                    filter: ChangeFilter { address: None, with_noise: false },
                })?;
                screen.diff(&answer, inquiry, secrets)?;
                if let Some((history, at)) = answer.parts.first().and_then(|part| Some((&part.history, part.to?))) {
                    self.place = Some((history.state.row, Some(history.versions[at].time)));
                    self.steps = neighbours(history, at).map(|spot| spot.map(View::Version));
                }
                (answer.freshness, None)
            }
            View::Resource(spot, address) => (self.resource(spot, address.as_deref(), inquiry, screen)?, None),
            View::Blame(spot, address) => {
                let answer = inquiry.blame(
                    &BlameQuestion { address: AddressPattern::new(address), attribute: None, at: spot.version.clone() },
                    secrets,
                )?;
                screen.blame(&answer);
                (self.place, self.subject) =
                    (Some((answer.history.state.row, None)), Some((spot.clone(), address.clone())));
                (answer.freshness, None)
            }
            View::Trace { state, address, attribute, with_evidence } => {
                let question = TraceQuestion {
                    address: AddressPattern::new(address),
                    attribute: attribute.clone().unwrap_or_default(),
                    period: Period::default(),
                    with_noise: false,
                    limit,
                    depth: Depth::Brief,
                };
                let answer = inquiry.trace(&question, secrets)?;
                TraceView::new(&answer, *with_evidence, inquiry.zone).show(screen, secrets)?;
                self.place = answer.journey.legs.first().map(|leg| (leg.history.state.row, None));
                self.subject = Some((Spot::latest(state.clone()), address.clone()));
                (answer.freshness, answer.cut)
            }
            View::Help => {
                KEYS.iter().for_each(|(keys, effect)| {
                    screen.hanging(0, 16, &[(BOLD, &format!("{keys:<16}")), (PLAIN, effect)])
                });
                screen.gap();
                screen.say(STRIP);
                (Freshness::default(), None)
            }
        };
        cut.iter().for_each(|cut| {
            screen.paragraph(
                0,
                YELLOW,
                format!("This shows {} of {}. The command that y copies shows all.", cut.shown, cut.all),
            )
        });
        Ok(freshness)
    }

    fn resource(
        &mut self,
        spot: &Spot,
        address: Option<&str>,
        inquiry: &Inquiry,
        screen: &mut Screen,
    ) -> Result<Freshness> {
        let mut answer =
            inquiry.show(&ShowQuestion { address: address.map(AddressPattern::new), at: spot.version.clone() })?;
        if let Some(address) = address {
            let steps = answer.find_changes(inquiry)?;
            self.steps = steps.map(|at| Some(View::Resource(Spot::of(&answer.history, at?), Some(address.to_owned()))));
            self.subject = Some((Spot::of(&answer.history, answer.at), address.to_owned()));
        } else {
            self.steps = neighbours(&answer.history, answer.at).map(|spot| spot.map(|spot| View::Resource(spot, None)));
        }
        self.place = Some((answer.history.state.row, Some(answer.history.versions[answer.at].time)));
        screen.show(&answer, Secrets::Masked)?;
        Ok(answer.freshness)
    }

    /// The link that this line is a part of.
    pub(super) fn link_at(&self, line: usize) -> Option<&Link> {
        let (first, link) = self.links.iter().rfind(|(first, _)| *first <= line)?;
        (*first..=line).all(|between| !self.is_blank(between)).then_some(link)
    }

    pub(super) fn is_blank(&self, line: usize) -> bool {
        self.lines.get(line).is_none_or(|line| line.width() == 0)
    }
}

/// The readable versions before and after one.
fn neighbours(history: &History, at: Position) -> [Option<Spot>; 2] {
    let is_readable = |other: &Position| history.versions[*other].is_readable();
    let earlier = history.positions().filter(|other| *other < at).rfind(is_readable);
    let later = history.positions().filter(|other| *other > at).find(is_readable);
    [earlier, later].map(|other| Some(Spot::of(history, other?)))
}

/// A `Screen` has escaped all outside text, so each escape sequence in it is one of our own styles. `style` is the one in
/// force, which goes on from line to line. What is too wide, as a command can be, goes on below.
fn styled(text: &str, style: &mut Style, width: usize) -> Vec<Line<'static>> {
    let (mut lines, mut line) = (Vec::new(), Line::default());
    for (index, stretch) in text.split("\x1b[").enumerate() {
        let (code, mut words) = if index == 0 { ("", stretch) } else { stretch.split_once('m').unwrap_or_default() };
        *style = match code {
            "0" => Style::new(),
            "1" => style.add_modifier(Modifier::BOLD),
            "2" => style.add_modifier(Modifier::DIM),
            "31" => style.fg(Color::Red),
            "32" => style.fg(Color::Green),
            "33" => style.fg(Color::Yellow),
            "36" => style.fg(Color::Cyan),
            _ => *style,
        };
        while !words.is_empty() {
            let mut used = line.width();
            let is_too_wide = |(_, c): &(usize, char)| {
                used += textwrap::core::display_width(c.encode_utf8(&mut [0; 4]));
                used > width.max(2)
            };
            let (fitting, rest) =
                words.split_at(words.char_indices().find(is_too_wide).map_or(words.len(), |(at, _)| at));
            line.push_span(Span::styled(fitting.to_owned(), *style));
            if !rest.is_empty() {
                lines.push(std::mem::take(&mut line));
            }
            words = rest;
        }
    }
    lines.push(line);
    lines
}
