//! A summary as Markdown that is short enough for a chat.

use super::screen;
use crate::night::summary::Summary;
use crate::view::{Section, markdown};

const MOST_CHARACTERS: usize = 3000;
const MOST_ROWS: usize = 20;

/// `remark` closes it. Tables lose rows until the whole fits.
pub fn render(summary: &Summary, remark: &str, has_text: bool) -> String {
    let mut post = String::new();
    for most in (1..=MOST_ROWS).rev() {
        let mut sections = screen::for_post(summary, has_text);
        for table in sections.iter_mut().filter(|section| !section.headers.is_empty()) {
            table.keep_rows(most);
            table.shorten_cells(80);
        }
        markdown::render(&sections).trim_start().clone_into(&mut post);
        let closing = [Section::remark(remark), screen::legend(summary)];
        for cell in closing.iter().flat_map(|section| &section.rows).flat_map(|row| &row.cells) {
            post.extend(["\n", &markdown::escape(&cell.text), "\n"]);
        }
        if post.chars().count() < MOST_CHARACTERS {
            break;
        }
    }
    post
}
