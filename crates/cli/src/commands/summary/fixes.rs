//! What got rid of a summary's build errors.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::language::{word, words};
use crate::night::build_errors::{BuildError, JobFix};
use crate::night::summary::Summary;
use crate::view::{Cell, Row, Section, UNKNOWN, text, units};

/// Errors that went away together share a row.
pub fn table(summary: &Summary) -> Section {
    let mut together: IndexMap<_, (&JobFix, Vec<&str>)> = IndexMap::new();
    for error in &summary.build_errors {
        for fix in &error.fixes {
            let (_, errors) = together.entry((&fix.session_id, &fix.edits.call_ids)).or_insert((fix, Vec::new()));
            errors.push(error.code.as_deref().or(fix.message.as_deref()).unwrap_or(UNKNOWN));
        }
    }
    let rows = together.into_values().map(|(fix, errors)| {
        let files: Vec<_> = fix.edits.files.iter().map(|file| within(fix.directory.as_deref(), file)).collect();
        let [edits, count] =
            [fix.edits.call_ids.len(), errors.len()].map(|count| Cell::number(units::count(count as u64)));
        Row {
            cells: vec![Cell::text(fixer(fix)), edits, count, Cell::excerpt(&errors.join(word("; ", "；")))],
            note: (!files.is_empty()).then(|| Cell::text(files.join(", "))),
        }
    });
    Section {
        title: word("What was edited before errors went", "错误消失前的修改").into(),
        headers: word(["job", "edits", "errors", "which"], ["任务", "修改次数", "错误数", "错误"]).into(),
        rows: rows.collect(),
    }
}

/// Leads from the jobs that still have an error to the one that got rid of it with the fewest edits.
pub fn pointer(error: &BuildError) -> Option<Cell> {
    let fix = error.best_fix().filter(|_| !error.stalled_jobs.is_empty())?;
    let (job, edits) = (fixer(fix), units::counted(fix.edits.call_ids.len() as u64, "edit", "次修改"));
    Some(Cell::text(if fix.applies_to.is_empty() {
        let stalled = briefly(&error.stalled_jobs);
        words!(
            "still in {stalled}; {job} fixed another error with this code",
            "{stalled} 仍有此错误；{job} 解决的是同一错误码的另一个错误"
        )
    } else {
        let stalled = briefly(&fix.applies_to);
        words!("still in {stalled}; {job} fixed it with {edits}", "{stalled} 仍有此错误；{job} 用 {edits}解决了它")
    }))
}

fn within<'a>(directory: Option<&str>, file: &'a str) -> &'a str {
    directory.and_then(|directory| file.strip_prefix(directory)?.strip_prefix(['/', '\\'])).unwrap_or(file)
}

fn fixer(fix: &JobFix) -> &str {
    fix.job.as_ref().unwrap_or(&fix.session_id)
}

fn briefly(jobs: &BTreeSet<String>) -> String {
    text::shorten(&jobs.iter().map(String::as_str).collect::<Vec<_>>().join(", "), 40).into_owned()
}
