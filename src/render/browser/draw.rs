//! Draws one frame: the tabs, the strip of time, the view and the keys. It uses only the terminal's own sixteen colours, so it
//! reads on light and dark ones, and nothing is told by colour alone.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph, Wrap};

use super::navigation::{Browser, FRAME_ROWS, Visit};
use crate::query::Strip;
use crate::render::terminal::View;
use crate::text::{printable, shorten};
use crate::time::Time;
use crate::time_zone::Tz;

const TABS: [&str; 3] = ["Findings", "Log", "Resources"];

impl Browser<'_> {
    pub fn draw(&self, frame: &mut Frame, has_colour: bool) {
        let area = frame.area();
        let (width, rows) = (usize::from(area.width), usize::from(area.height).saturating_sub(FRAME_ROWS));
        let strip = self.place().and_then(|(state, time)| Some((self.strips.get(&state)?, time)));
        let mut lines = vec![self.tabs(strip.map(|(strip, _)| strip), width)];
        lines
            .extend(strip.map(|(strip, time)| strip_lines(strip, time, self.audience.zone, width)).unwrap_or_default());
        let Visit { view, sheet, cursor, top, .. } = self.visit();
        // A resource's first line says which version this is, so it stays in sight.
        let is_pinned = |number| number == *top && number != *cursor && matches!(view, View::Resource(_, Some(_)));
        for number in (*top..top + rows).map(|number| if is_pinned(number) { 0 } else { number }) {
            let mut line = sheet.lines.get(number).cloned().unwrap_or_default();
            let starts_link = sheet.links.binary_search_by_key(&number, |(first, _)| *first).is_ok();
            line.spans.insert(0, Span::raw(if starts_link { "› " } else { "  " }).dim());
            if number == *cursor {
                line = Line::raw(format!("{line}{}", " ".repeat(width.saturating_sub(line.width())))).reversed();
            }
            lines.push(line);
        }
        lines.push(self.keys(width));
        frame.render_widget(Paragraph::new(lines), area);
        if let Some(message) = &self.message {
            let message = printable(message);
            let height = (textwrap::wrap(&message, width.max(1)).len() as u16).min(area.height);
            let bottom = Rect { y: area.bottom() - height, height, ..area };
            frame.render_widget(Clear, bottom);
            frame.render_widget(Paragraph::new(message).bold().wrap(Wrap { trim: true }), bottom);
        }
        if !has_colour {
            frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset));
        }
    }

    fn tabs(&self, strip: Option<&Strip>, width: usize) -> Line<'static> {
        let tab = |(index, name): (usize, &&str)| match index == self.tab {
            true => Span::raw(format!("[{name}]")).bold(),
            false => Span::raw(format!(" {name} ")).dim(),
        };
        let mut line = Line::from_iter(TABS.iter().enumerate().map(tab));
        let room = width.saturating_sub(line.width());
        let state = strip
            .map(|strip| shorten(&printable(&strip.state), room.saturating_sub(2)).into_owned())
            .unwrap_or_default();
        line.push_span(format!("{state:>room$}"));
        line
    }

    fn keys(&self, width: usize) -> Line<'static> {
        if let Some(query) = &self.query {
            return Line::raw(format!("Search for a value, a name, a commit or a person: {}_", printable(query)));
        }
        let Visit { view, sheet, cursor, .. } = self.visit();
        let mut keys = Vec::from_iter(sheet.link_at(*cursor).map(|link| format!("Enter:{}", name_of(&link.view))));
        let mut add = |more: &[&str]| keys.extend(more.iter().map(ToString::to_string));
        add(&[if self.can_go_back() { "Esc:back" } else { "Tab:next tab" }]);
        match view {
            View::Resource(..) | View::Version(_) => add(&["[:earlier", "]:later"]),
            View::Trace { .. } => add(&["e:evidence"]),
            _ => {}
        }
        add(if sheet.subject.is_some() { &["b:blame", "t:trace"] } else { &["/:search"] });
        add(&["?:keys", "q:quit"]);
        let (keys, position) = (keys.join("  "), format!(" {}/{}", cursor + 1, sheet.lines.len()));
        let room = width.saturating_sub(keys.len());
        let position = if position.len() <= room { position } else { String::new() };
        Line::raw(format!("{keys}{position:>room$}")).dim()
    }
}

fn name_of(view: &View) -> &'static str {
    match view {
        View::Finding(_) => "finding",
        View::Version(_) => "changes",
        View::Resource(_, None) => "resources",
        View::Resource(..) => "resource",
        View::Trace { with_evidence: true, .. } => "evidence",
        View::Trace { .. } => "trace",
        _ => "more",
    }
}

/// The period as one row of marks, and below it the reader's place between its first and last date.
fn strip_lines(strip: &Strip, here: Option<Time>, zone: Tz, width: usize) -> [Line<'static>; 2] {
    let Some((first, last)) = strip.span.earliest.zip(strip.span.latest).filter(|_| width > 1) else {
        return Default::default();
    };
    // The last column is kept for what goes on.
    let column = |time: Time| {
        ((time - first) as f64 / (last - first).max(1) as f64 * (width - 2) as f64).clamp(0.0, (width - 2) as f64)
            as usize
    };
    let mut marks = vec![Span::raw("─").dim(); width];
    for (began, ended) in &strip.wrong {
        let end = ended.map_or(width - 1, column).max(column(*began));
        marks[column(*began)..=end].fill(Span::raw("━").red());
    }
    for time in &strip.versions {
        let mark = &mut marks[column(*time)];
        *mark = if mark.style.fg.is_some() { Span::raw("┃").red() } else { Span::raw("|") };
    }
    for time in &strip.failed_runs {
        marks[column(*time)] = Span::raw("x").red().bold();
    }
    let mut below = vec![' '; width];
    let mut write = |start: usize, text: &str| {
        let (start, length) = (start.min(width.saturating_sub(text.chars().count())), text.chars().count());
        let around = start.saturating_sub(1)..(start + length + 1).min(width);
        if length <= width && below[around].iter().all(|c| *c == ' ') {
            below.splice(start..start + length, text.chars());
        }
    };
    if let Some(time) = here {
        let (at, label) = (column(time), time.display(zone));
        match at.checked_sub(label.len() + 1).filter(|_| at > width / 2) {
            Some(start) => write(start, &format!("{label} ▲")),
            None => write(at, &format!("▲ {label}")),
        }
    }
    let name = |time: Time| if first.date(zone) == last.date(zone) { time.clock(zone) } else { time.date(zone) };
    write(0, &name(first));
    write(width, &name(last));
    [Line::from(marks), Line::raw(String::from_iter(below))]
}
