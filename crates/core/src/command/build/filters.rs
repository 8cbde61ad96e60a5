//! What the filters after a build may keep from view.

use serde::{Deserialize, Serialize};

use super::exit::split_pipeline;
use super::passive::is_reader;
use crate::command::shell::{Command, Joint, is_among};

/// These let the end of an output through.
const TRANSPARENT: &str =
    "cat gc get-content iconv nl out-host out-string tail tee tee-object tr ts type xcbeautify xcpretty";
const SEARCHERS: &str = "egrep fgrep findstr grep rg select-string sls";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum View {
    /// A failure would have shown.
    #[default]
    Clear,
    /// It would have, unless the output has this many lines.
    Head(u64),
    Blind,
}

/// `onwards` starts with the build, whose failure would print lines like those of `failures`.
pub fn view(onwards: &[Command], failures: &[&str]) -> View {
    let (pipeline, after) = split_pipeline(onwards);
    let is_in_a_file = pipeline.iter().any(|command| command.is_redirected);
    let filters = pipeline[1..].iter().chain(after.iter().filter(|command| is_in_a_file && is_reader(command)));
    filters.fold(View::Clear, |view, filter| {
        let program = filter.program();
        let takes_first =
            |word: &String| word.eq_ignore_ascii_case("-first") || word.eq_ignore_ascii_case("-totalcount");
        match view {
            View::Clear if program == "head" || filter.arguments.iter().any(takes_first) => head(filter),
            View::Clear if is_among(TRANSPARENT, program) || is_among("select select-object", program) => view,
            View::Clear if is_searcher(filter) && failures.iter().any(|line| lets_through(filter, line)) => view,
            _ => View::Blind,
        }
    })
}

/// Whether silence after these filters means that the build printed no error. `error` is a piece of every error's line,
/// for a tool that has one.
pub fn would_show_errors(onwards: &[Command], error: Option<&str>) -> bool {
    let (pipeline, _) = split_pipeline(onwards);
    let is_diverted = |command: &Command| {
        command.is_redirected || command.hides_errors || command.is_detached || command.then == Joint::Background
    };
    let keeps_some = |filter: &Command| {
        let program = filter.program();
        let finds = |error| lets_through(filter, error) && !lets_through(filter, "") && !filter.has_any(&["-q"]);
        is_among(TRANSPARENT, program)
            || is_among("head select select-object", program) && !filter.has_any(&["-Skip"])
            || is_searcher(filter) && error.is_some_and(finds)
    };
    !pipeline.iter().any(is_diverted) && pipeline[1..].iter().all(keeps_some)
}

/// Whether all that the line prints of its build is the number of TypeScript's errors.
pub fn counts_type_errors(onwards: &[Command]) -> bool {
    let finds_them =
        |filter: &Command| is_searcher(filter) && filter.has_any(&["error TS"]) && lets_through(filter, "error TS");
    match onwards {
        [build, filter] => build.then.is_pipe() && finds_them(filter) && filter.has_any(&["-c"]),
        [build, filter, counter] => {
            build.then.is_pipe()
                && filter.then.is_pipe()
                && finds_them(filter)
                && filter.arguments.len() == 1
                && counter.program() == "wc"
                && counter.has_any(&["-l"])
        }
        _ => false,
    }
}

fn head(filter: &Command) -> View {
    if filter.arguments.iter().any(|word| word.starts_with("-c") || word.starts_with("--bytes")) {
        return View::Blind;
    }
    let number = |word: &String| word.trim_start_matches(|first: char| !first.is_ascii_digit()).parse().ok();
    View::Head(filter.arguments.iter().find_map(number).unwrap_or(10))
}

/// Reads patterns as alternatives of plain words, which is how agents write them; anything cleverer finds nothing.
fn lets_through(searcher: &Command, line: &str) -> bool {
    let has_flag = |letter: char| {
        searcher.arguments.iter().any(|word| {
            word.starts_with(['-', '/']) && word.len() <= 5 && !word.starts_with("--") && word.contains(letter)
        })
    };
    let program = searcher.program();
    let ignores_case = has_flag('i') || has_flag('I') || is_among("select-string sls", program);
    let fold = |text: &str| if ignores_case { text.to_lowercase() } else { text.into() };
    let line = fold(line);
    let patterns = searcher.arguments.iter().filter(|word| !word.starts_with('-') && word.parse::<u64>().is_err());
    let mut alternatives =
        patterns.flat_map(|pattern| pattern.split(|next| next == '|' || next == ' ' && program == "findstr"));
    let is_found = alternatives.any(|alternative| {
        let (text, is_anchored) = (fold(alternative.trim_matches(['^', '(', ')', '\\'])), alternative.contains('^'));
        !text.is_empty() && if is_anchored { line.starts_with(&text) } else { line.contains(&text) }
    });
    let is_inverted = has_flag('v') || searcher.has_any(&["--invert-match", "-NotMatch"]);
    is_found != is_inverted && !has_flag('m') && !has_flag('o')
}

pub fn is_searcher(command: &Command) -> bool {
    is_among(SEARCHERS, command.program())
}
