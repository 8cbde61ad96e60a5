//! Sections as Markdown, in which recorded text stays text.

use std::fmt::Write;

use super::{Section, text};

pub fn render(sections: &[Section]) -> String {
    let mut out = String::new();
    for section in sections.iter().filter(|section| !section.rows.is_empty()) {
        let _ = write!(out, "\n## {}\n\n", escape(&section.title));
        let columns = section.columns();
        if !section.headers.is_empty() {
            let rules = (0..columns).map(|column| if section.is_numeric(column) { "--:" } else { "---" });
            let _ = writeln!(
                out,
                "| {} |\n| {} |",
                section.headers[..columns].join(" | "),
                rules.collect::<Vec<_>>().join(" | ")
            );
        }
        for row in &section.rows {
            let cells: Vec<String> = row.cells.iter().take(columns).map(|cell| escape(&cell.text)).collect();
            let _ = if section.headers.is_empty() {
                writeln!(out, "- {}", cells.join(": "))
            } else {
                writeln!(out, "| {} |", cells.join(" | "))
            };
        }
    }
    out
}

/// Covers Obsidian's additions too: links, tags, comments, highlights and mathematics.
pub fn escape(line: &str) -> String {
    let mut out = String::new();
    let characters: Vec<char> = line.chars().collect();
    for (index, &character) in characters.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|index| characters[index]), characters.get(index + 1).copied());
        let is_markup = match character {
            '_' => !(before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphanumeric)),
            '%' | '=' | '~' => before == Some(character) || after == Some(character),
            _ => "\\`*[]|#$".contains(character),
        };
        match character {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            _ if is_markup => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out
}

/// A block whose fence is longer than any inside it.
pub fn fenced(content: &str) -> String {
    let longest = content.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}text\n{}\n{fence}\n", text::inert(content).trim_end())
}
