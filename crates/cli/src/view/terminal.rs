//! Sections as aligned columns that fit a terminal.

use unicode_width::UnicodeWidthStr;

use super::{Cell, Kind, Section, Tone, text};
use crate::language::words;

const INDENT: &str = "  ";
const GAP: usize = 2;
/// Text is not squeezed below this; columns are dropped from the right instead.
const NARROWEST: usize = 8;

pub fn render(sections: &[Section], width: Option<usize>, has_colour: bool) -> String {
    let screen = Screen { width: width.unwrap_or(usize::MAX).max(20), has_colour };
    let shown = sections.iter().filter(|section| !section.rows.is_empty());
    shown.map(|section| screen.section(section)).collect::<Vec<_>>().join("\n")
}

/// `rendered` as what overwrites a screen with `room` for so many lines.
pub fn frame(rendered: &str, room: usize) -> String {
    let mut lines: Vec<String> = rendered.lines().map(str::to_owned).collect();
    if lines.len() > room {
        let more = lines.split_off(room - 1).len();
        lines.push(words!("… {more} more lines", "… 还有 {more} 行"));
    }
    // Erasing line by line flickers less than clearing the screen.
    format!("\x1b[H{}\x1b[J", lines.iter().flat_map(|line| ["\x1b[K", line, "\n"]).collect::<String>())
}

/// Takes columns out of a table until it fits into `width`, in the order of `dispensable`.
pub fn make_room(section: &mut Section, width: usize, dispensable: &[&str]) {
    let room = width.saturating_sub(if section.title.is_empty() { 0 } else { INDENT.len() });
    for name in dispensable {
        if fit(section, room).len() == section.columns() {
            return;
        }
        section.remove_column(name);
    }
}

struct Screen {
    width: usize,
    has_colour: bool,
}

impl Screen {
    fn section(&self, section: &Section) -> String {
        let indent = if section.title.is_empty() { "" } else { INDENT };
        let header: Vec<Cell> =
            section.headers.iter().map(|name| Cell::text(name.to_uppercase()).toned(Tone::Muted)).collect();
        let widths = fit(section, self.width - indent.len());
        let numeric: Vec<bool> = (0..widths.len()).map(|column| section.is_numeric(column)).collect();
        let line = |cells: &[Cell]| {
            let padded = cells.iter().zip(&widths).zip(&numeric).map(|((cell, &width), &is_numeric)| {
                let content = text::shorten(&cell.text, width);
                let (padding, painted) =
                    (" ".repeat(width.saturating_sub(content.width())), self.paint(&content, cell.tone));
                if is_numeric { padding + &painted } else { painted + &padding }
            });
            format!("{indent}{}", padded.collect::<Vec<_>>().join(&" ".repeat(GAP))).trim_end().to_owned() + "\n"
        };

        let mut out = self.prose("", &Cell::text(&section.title).toned(Tone::Strong));
        if !header.is_empty() {
            out += &line(&header);
        }
        for row in &section.rows {
            match &row.cells[..] {
                // A fact is often a path or an instruction, so it is wrapped rather than cut.
                [label, value] if header.is_empty() => {
                    let padding = " ".repeat((widths[0] + GAP).saturating_sub(label.text.width()));
                    let lead = format!("{indent}{}{padding}", label.text);
                    out += &self.prose(&lead, value);
                }
                [remark] if header.is_empty() => out += &self.prose(indent, remark),
                cells => out += &line(cells),
            }
            if let Some(note) = &row.note {
                out += &self.prose(&format!("{indent}  ↳ "), note);
            }
        }
        out
    }

    /// `cell` after `lead`, on as many lines as it takes.
    fn prose(&self, lead: &str, cell: &Cell) -> String {
        let room = self.width.saturating_sub(lead.width()).max(NARROWEST);
        let (mut out, mut rest, mut lead) = (String::new(), cell.text.as_str(), lead.to_owned());
        while !rest.is_empty() {
            let mut end = text::start_within(rest, room).len();
            if end < rest.len() {
                // An id or a command that is cut in two can't be copied.
                let stays_whole = |space: usize| {
                    rest[space + 1..].split(' ').next().is_some_and(|next| next.is_ascii() && next.len() <= room)
                };
                end = rest[..end]
                    .rfind(' ')
                    .filter(|&space| space > end / 2 || space > 0 && stays_whole(space))
                    .unwrap_or(end);
            }
            out.extend([self.paint(&lead, Tone::Muted), self.paint(&rest[..end], cell.tone), "\n".into()]);
            (rest, lead) = (rest[end..].trim_start(), " ".repeat(lead.width()));
        }
        out
    }

    fn paint(&self, content: &str, tone: Tone) -> String {
        let code = match tone {
            _ if !self.has_colour || content.trim().is_empty() => return content.into(),
            Tone::Plain => return content.into(),
            Tone::Strong => 1,
            Tone::Muted => 2,
            Tone::Bad => 31,
            Tone::Good => 32,
            Tone::Warning => 33,
        };
        format!("\x1b[{code}m{content}\x1b[0m")
    }
}

/// The widths of the columns that fit into `room`.
fn fit(section: &Section, room: usize) -> Vec<usize> {
    let count = section.columns();
    let measure = |column: usize| {
        let cells = || section.rows.iter().filter_map(|row| row.cells.get(column));
        let header = section.headers.get(column).map_or(0, |name| name.width());
        let whole = cells().filter(|cell| cell.kind != Kind::Text).map(|cell| cell.text.width()).max().unwrap_or(0);
        let full = cells().map(|cell| cell.text.width()).fold(header, usize::max);
        (full.min(NARROWEST.max(whole).max(header)), full)
    };
    let mut bounds: Vec<(usize, usize)> = (0..count).map(measure).collect();
    let at_cap = |bounds: &[(usize, usize)], cap: usize| -> Vec<usize> {
        bounds.iter().map(|&(least, full)| cap.clamp(least, full)).collect()
    };
    let fits = |widths: &[usize]| widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP) <= room;
    while bounds.len() > 1 && !fits(&at_cap(&bounds, 0)) {
        bounds.pop();
    }
    let widest = bounds.iter().map(|&(_, full)| full).max().unwrap_or(0).min(room);
    (0..=widest).rev().map(|cap| at_cap(&bounds, cap)).find(|widths| fits(widths)).unwrap_or_else(|| vec![room])
}
