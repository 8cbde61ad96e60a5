//! Imports a whole history on all cores, and reads only the runs that have changed since the last time.

use std::collections::HashMap;
use std::path::Path;

use super::importer::{ImportResult, Importer};
use super::source::Source;
use super::tally::{Added, Fate, Rest, Tally};
use crate::context::Context;
use crate::night::studied;
use metrics_core::hash;
use metrics_core::snapshot::StopCause;
use metrics_store::cache;
use metrics_store::files::Stamp;
use metrics_store::runs::Files;

/// Holds, by run, a hash of its source and its snapshot as they were after its last import, and what became of it.
const CACHE: &str = "imports";

struct Done {
    fate: Fate,
    /// What to put in the cache. The run is not read again while it stays the same.
    version: Option<(String, Rest)>,
}

pub fn import(sources: &[Source], importer: &Importer, context: &Context) -> Tally {
    let (folders, prices) = (&context.config.folders, context.prices());
    let mut known: HashMap<String, (String, Rest)> =
        cache::read(&folders.metrics, CACHE).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let program = (metrics_core::VERSION, Stamp::at(Path::new(context.launcher.addon)));
    let maker = hash::of_text(&format!("{program:?}"));

    let studies = studied::cache(context);
    let results = context.map_in_parallel("importing", sources, |source| {
        // The version is taken before reading, so that anything written meanwhile is picked up by the next import.
        let (id, source_version) = (source.id(), source.version() + &importer.terms(source));
        let home = importer.home_of(source);
        let stamp = || Stamp::at(&home.snapshot(id));
        let version = |stamp| hash::of_text(&format!("{maker} {source_version} {stamp:?}"));
        if let Some((_, rest)) = known.get(id).filter(|(known, _)| *known == version(stamp())) {
            return Done::only(Fate::AtRest(*rest));
        }
        let settled = |fate: Fate| Done { version: Some((version(stamp()), fate.next_time())), fate };
        match importer.import(source, &|_| {}) {
            Ok(ImportResult::Imported(snapshot)) => {
                let explanation = studied::remember(&studies, &Files::of(folders, id), &snapshot, prices);
                let fate = Fate::Imported(Added::of(&snapshot, explanation.list_cost));
                // A store need not show that the step which was open has ended, so such a run is read again.
                if snapshot.digest.stop_cause.is_some_and(StopCause::may_be_undone) && source.files().is_empty() {
                    Done::only(fate)
                } else {
                    settled(fate)
                }
            }
            Ok(ImportResult::Unchanged(_)) => settled(Fate::AtRest(Rest::Unchanged)),
            Ok(ImportResult::Completed(..)) => settled(Fate::Completed),
            Ok(ImportResult::Excluded) => settled(Fate::AtRest(Rest::Excluded)),
            Ok(ImportResult::Pruned) => settled(Fate::AtRest(Rest::Pruned)),
            Ok(ImportResult::Empty) => settled(Fate::AtRest(Rest::Empty)),
            Ok(ImportResult::Recorded) => settled(Fate::AtRest(Rest::Recorded)),
            Ok(ImportResult::Skipped(reason)) => Done::only(Fate::Kept(format!("skipped {id}: {reason}"))),
            Err(error) => Done::only(Fate::Failed(format!("skipped {id} in {}: {error}", source.path().display()))),
        }
    });

    let (mut tally, mut has_news) = (Tally::default(), false);
    for (source, Done { fate, version }) in sources.iter().zip(results) {
        has_news |= version.is_some();
        known.extend(version.map(|version| (source.id().into(), version)));
        tally.add(source.format(), fate);
    }
    // Without the cache, the next import is only slower.
    if let Some(content) = has_news.then(|| serde_json::to_vec(&known).ok()).flatten() {
        let _ = cache::write(&folders.metrics, CACHE, &content);
    }
    studies.save();
    tally.notes().for_each(|note| context.console.warn(&note));
    tally
}

impl Done {
    fn only(fate: Fate) -> Self {
        Self { fate, version: None }
    }
}
