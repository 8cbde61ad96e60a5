//! Sections as HTML, in which recorded text stays text.

use std::fmt::Write;

use super::{Cell, Kind, Section, Tone};

pub fn render(sections: &[Section]) -> String {
    let mut out = String::new();
    for section in sections.iter().filter(|section| !section.rows.is_empty()) {
        let columns = section.columns();
        let class = if section.headers.is_empty() {
            "facts"
        } else if columns > 4 {
            "wide"
        } else {
            ""
        };
        let _ =
            write!(out, r#"<section class="{class}"><h2>{}</h2><div class="scroll"><table>"#, escape(&section.title));
        if !section.headers.is_empty() {
            out += "<thead><tr>";
            for (column, name) in section.headers.iter().take(columns).enumerate() {
                let _ = write!(
                    out,
                    r#"<th class="{}">{name}</th>"#,
                    if section.is_numeric(column) { "number" } else { "" }
                );
            }
            out += "</tr></thead>";
        }
        for row in &section.rows {
            let _ = writeln!(out, "<tr>{}</tr>", row.cells.iter().take(columns).map(cell).collect::<String>());
        }
        out += "</table></div></section>\n";
    }
    out
}

fn cell(cell: &Cell) -> String {
    let kind = match cell.kind {
        Kind::Text => "",
        Kind::Whole => "whole",
        Kind::Number => "number",
    };
    let tone = match cell.tone {
        Tone::Plain => "",
        Tone::Good => "good",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
        Tone::Muted => "muted",
        Tone::Strong => "strong",
    };
    format!(r#"<td class="{kind} {tone}">{}</td>"#, escape(&cell.text))
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
