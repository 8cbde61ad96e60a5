//! Tells apart the jobs that nobody named, and whose folders have the same name.

use std::collections::{BTreeSet, HashMap, HashSet};

use metrics_core::snapshot::Header;
use metrics_store::runs::Entry;

/// A directory's folders, the innermost first.
type Folders = Vec<String>;

/// Runs with the same key are reruns of one job. A name that is only a folder's proves that within one directory alone,
/// and a run without a job is nobody's rerun.
pub fn rerun_key(header: &Header) -> Option<(String, Option<Folders>)> {
    let directory = header.naming_directory().map(folders);
    Some((if directory.is_some() { String::new() } else { header.job.clone()? }, directory))
}

/// For each of `all`, a longer name if it needs one, such as `notes/harmony`.
///
/// Two directories in one batch are two projects. In two batches they may be `monday/shop` and `tuesday/shop`, which keep
/// their name and so are paired.
pub fn distinct_names(all: &[Entry]) -> Vec<Option<String>> {
    let headers = || all.iter().map(|entry| &entry.head.header);
    let directories: Vec<Option<Folders>> = headers().map(|header| header.naming_directory().map(folders)).collect();
    let mut namesakes: HashMap<(Option<&str>, &str), BTreeSet<&[String]>> = HashMap::new();
    for (header, directory) in headers().zip(&directories) {
        let Some(directory @ [name, ..]) = directory.as_deref() else { continue };
        for (batch, _) in header.batch_spans() {
            namesakes.entry((batch, name)).or_default().insert(directory);
        }
    }
    // A name that one batch needs holds in all, so that a night with only one of the projects still pairs.
    let (mut in_batches, mut outside) = (HashSet::new(), HashSet::new());
    for ((batch, _), group) in namesakes {
        let sorted: Vec<_> = group.into_iter().collect();
        for pair in sorted.windows(2) {
            let shared = pair[0].iter().zip(pair[1]).take_while(|(left, right)| left == right).count();
            let names = pair.iter().map(|&directory| &directory[..directory.len().min(shared + 1)]);
            if batch.is_some() { &mut in_batches } else { &mut outside }.extend(names);
        }
    }
    let name = |(header, directory): (&Header, &Option<Folders>)| {
        let directory = directory.as_ref()?;
        let is_needed = |name: &[String]| in_batches.contains(name) || header.batch.is_none() && outside.contains(name);
        let depth = (2..=directory.len()).rfind(|&depth| is_needed(&directory[..depth]))?;
        let mut written: Vec<_> = split(header.directory.as_deref()?).take(depth).collect();
        written.reverse();
        Some(written.join("/"))
    };
    headers().zip(&directories).map(name).collect()
}

fn folders(directory: &str) -> Folders {
    split(directory)
        .map(|name| if crate::paths::is_of_windows(directory) { name.to_lowercase() } else { name.into() })
        .collect()
}

fn split(directory: &str) -> impl Iterator<Item = &str> {
    directory.rsplit(['/', '\\']).filter(|name| !name.is_empty())
}
