//! Finds the session that one run of another agent produced, and what that run added to it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::family::{Family, families};
use super::folders::{self, files_under};
use super::transcript::Transcript;
use crate::config::Environment;
use crate::files::Stamp;
use metrics_core::command::agents::{self, Launch};
use metrics_core::fact::{Detail, Settings};
use metrics_core::snapshot::{Attribution, ExternalRun, Millis, Step, Usage};
use metrics_core::source::printed;

/// File times come from a coarser clock than events do.
const CLOCK_SLACK: Millis = 20;
/// Some formats note whole seconds, which puts a record early but never late.
const RECORD_SLACK: Millis = 1000;
/// An agent's last write can trail its exit.
const SETTLING_TIME: Duration = Duration::from_millis(300);

/// The agent's folders as they were when its run began.
pub struct Watch {
    launch: Launch,
    roots: Vec<PathBuf>,
    /// The directory that its command line moved to, and the one that it started in. Both are tried, because a `cd` may
    /// have applied only to a subshell.
    directories: [Option<PathBuf>; 2],
    started: Millis,
    before: HashMap<PathBuf, Stamp>,
    /// Whether `before` was taken before the run could write anything.
    is_exact: bool,
}

/// The changed files of one root session.
struct Candidate {
    id: String,
    paths: Vec<PathBuf>,
    family: Option<Family>,
}

impl Watch {
    /// Notes the size and time of the agent's files. It may be called after the run began at `started`, or even after
    /// it ended, because a file modified since `started` also counts as changed.
    pub fn begin(
        launch: Launch,
        extra_roots: &[PathBuf],
        directory: Option<&Path>,
        started: Millis,
        environment: &Environment,
    ) -> Self {
        let is_known = launch.folders.iter().all(|folder| folder != "-" && !folder.contains(['$', '%', '`']));
        let moved = directory
            .filter(|_| is_known)
            .map(|start| launch.folders.iter().fold(start.to_owned(), |from, to| environment.resolve(to, &from)));
        let chosen = launch.session_folder.as_deref().zip(moved.as_deref().or(directory));
        let chosen = chosen.map(|(folder, from)| environment.resolve(folder, from));
        let roots =
            [folders::roots(&launch.provider, environment), extra_roots.to_vec(), Vec::from_iter(chosen)].concat();
        Self {
            before: fingerprints(&roots),
            launch,
            roots,
            directories: [moved, directory.map(Path::to_owned)],
            started,
            is_exact: false,
        }
    }

    /// Says that the run starts after `begin`, so the sizes noted there are exactly those from before the run.
    pub fn starting_at(self, started: Millis) -> Self {
        Self { started, is_exact: true, ..self }
    }

    /// Finds the run's session and usage, given what it printed. The caller fills in the ids of the call that ran it.
    pub fn finish(&self, ended: Millis, output: &str) -> ExternalRun {
        let named = [agents::ids_in_output(output), self.launch.ids.clone()].concat();
        let mut candidates = self.candidates();
        if candidates.is_empty() {
            std::thread::sleep(SETTLING_TIME);
            candidates = self.candidates();
        }
        let is_named = |candidate: &Candidate, id: &String| {
            candidate.id == *id
                || candidate.family.iter().flat_map(|family| &family.0).any(|file| file.identity.id == *id)
        };
        // One command line may run several sessions.
        let by_name: Vec<&Candidate> =
            candidates.iter().filter(|candidate| named.iter().any(|id| is_named(candidate, id))).collect();
        let fitting = |directory: &Option<PathBuf>| -> Vec<&Candidate> {
            candidates
                .iter()
                .filter(|candidate| by_name.is_empty() && self.is_plausible(candidate, directory.as_deref(), ended))
                .collect()
        };
        let plausible = self.directories.iter().map(fitting).find(|found| !found.is_empty()).unwrap_or_default();
        let printed = printed::usage(output, self.launch.resumes);
        let (status, found) = match (by_name.first(), &plausible[..]) {
            (Some(first), _) => (Attribution::Named, Some(*first)),
            // The output names a session that has no changed file. Any other session that changed belongs to another
            // run.
            _ if !agents::ids_in_output(output).is_empty()
                && agents::provider_named(&self.launch.provider).is_some() =>
            {
                (if printed.is_some() { Attribution::Named } else { Attribution::NotObserved }, None)
            }
            (None, []) => (Attribution::NotObserved, None),
            (None, [only]) if only.paths.len() == 1 => (Attribution::SingleArtifact, Some(*only)),
            (None, [only]) => (Attribution::CorrelatedArtifacts, Some(*only)),
            (None, _) => (Attribution::Ambiguous, None),
        };
        let usage = (found.iter().chain(by_name.iter().skip(1)))
            .filter_map(|found| self.added_usage(found.family.as_ref()?, ended))
            .reduce(Usage::plus)
            .or(printed)
            .unwrap_or(Usage::UNKNOWN);
        let session_ref = found.map(|found| {
            found.family.as_ref().map_or(&found.paths[0], |family| &family.root().path).display().to_string()
        });
        ExternalRun {
            provider: self.launch.provider.clone(),
            session_ref,
            session_status: status,
            usage,
            ..ExternalRun::default()
        }
    }

    /// A file's length when the run began, or `None` if the run may have written to it before `begin` looked.
    fn length_before(&self, path: &Path) -> Option<u64> {
        match self.before.get(path) {
            None => Some(0),
            Some(stamp) if self.is_exact || stamp.modified.is_some_and(|time| self.is_before_start(time)) => {
                Some(stamp.length)
            }
            Some(_) => fs::metadata(path)
                .and_then(|metadata| metadata.created())
                .ok()
                .filter(|time| !self.is_before_start(*time))
                .map(|_| 0),
        }
    }

    fn is_before_start(&self, time: SystemTime) -> bool {
        time.duration_since(UNIX_EPOCH).is_ok_and(|since| (since.as_millis() as Millis) < self.started - CLOCK_SLACK)
    }

    fn candidates(&self) -> Vec<Candidate> {
        let is_changed = |path: &PathBuf, stamp: &Stamp| {
            self.before.get(path) != Some(stamp)
                || !self.is_exact && stamp.modified.is_some_and(|time| !self.is_before_start(time))
        };
        let mut changed: Vec<PathBuf> = fingerprints(&self.roots)
            .into_iter()
            .filter(|(path, stamp)| is_changed(path, stamp))
            .map(|(path, _)| path)
            .collect();
        changed.sort();
        let (mut transcripts, mut others) = (Vec::new(), BTreeMap::<String, Vec<PathBuf>>::new());
        for path in &changed {
            if let Ok(Some(transcript)) = Transcript::recognise(path, None) {
                transcripts.push(transcript);
            } else if let Some(chat) = folders::cursor_chat(path) {
                others.entry(chat.into()).or_default().push(path.clone());
            } else if agents::provider_named(&self.launch.provider).is_none()
                && path.extension().is_some_and(|extension| extension == "jsonl")
            {
                // An agent that we don't know can still be pointed to.
                others
                    .entry(path.file_stem().unwrap_or_default().to_string_lossy().into())
                    .or_default()
                    .push(path.clone());
            }
        }
        let known = families(transcripts).into_iter().map(|family| {
            let paths = family.paths().filter(|path| changed.contains(path)).cloned().collect();
            Candidate { id: family.root().identity.id.clone(), paths, family: Some(family) }
        });
        known.chain(others.into_iter().map(|(id, paths)| Candidate { id, paths, family: None })).collect()
    }

    /// Whether a session's own record of where and when it ran fits the run.
    fn is_plausible(&self, candidate: &Candidate, directory: Option<&Path>, ended: Millis) -> bool {
        let Some(family) = &candidate.family else { return true };
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let directories = family.root().identity.directory.as_deref().zip(directory);
        if directories.is_some_and(|(recorded, expected)| !real(Path::new(recorded)).starts_with(real(expected))) {
            return false;
        }
        let Ok(ledger) = family.fold(figures_only(), &|_| u64::MAX, &|_| {}) else { return false };
        // Every run sends a prompt. A session with no prompt during the run belongs to another run that is still
        // working.
        let window = self.started - RECORD_SLACK..=ended + CLOCK_SLACK;
        if ledger.rounds.is_empty() {
            return ledger.last_work.is_none_or(|last| last >= *window.start());
        }
        ledger.rounds.values().any(|round| window.contains(&round.start))
    }

    fn added_usage(&self, family: &Family, ended: Millis) -> Option<Usage> {
        let after = family.fold(figures_only(), &|_| u64::MAX, &|_| {}).ok()?;
        let before = family.fold(figures_only(), &|path| self.length_before(path).unwrap_or(0), &|_| {}).ok();
        let mut terms = Vec::new();
        for file in &family.0 {
            let steps = after.sessions.get(&file.identity.id).into_iter().flat_map(|session| session.steps.values());
            let earlier = before.as_ref().and_then(|before| before.sessions.get(&file.identity.id));
            // Where the file's earlier length is unknown, its records' times must tell old from new.
            let is_cut_known = file.paths().all(|path| self.length_before(path).is_some());
            let is_in_run = |step: &Step| {
                is_cut_known
                    || step.end_time() >= self.started - if step.end_time() % 1000 == 0 { RECORD_SLACK } else { 0 }
            };
            for step in steps
                .map(|record| &*record.step)
                .filter(|step| is_in_run(step) && step.start_time <= ended + CLOCK_SLACK)
            {
                match earlier.and_then(|session| session.steps.get(&step.id)) {
                    Some(old) if old.step.usage == step.usage => {}
                    Some(old) => terms.push(step.usage.minus(old.step.usage)),
                    None => terms.push(step.usage),
                }
            }
        }
        // A bill has no time of its own, so its overhead counts for this run only if the file's earlier length is
        // known.
        if let Some(before) = before.filter(|_| family.root().paths().all(|path| self.length_before(path).is_some())) {
            let added = after.root_session().bill.overhead.minus(before.root_session().bill.overhead);
            terms.extend((!added.is_nothing()).then_some(added));
        }
        // If any step has no cost, the run's cost is unknown.
        let is_priced = !terms.is_empty() && terms.iter().all(|term| term.cost.is_some() || term.is_nothing());
        let sum: Usage = terms.into_iter().sum();
        Some(Usage { cost: sum.cost.filter(|_| is_priced), ..sum })
    }
}

fn figures_only() -> Settings {
    Settings { detail: Detail::Figures, ..Settings::default() }
}

fn fingerprints(roots: &[PathBuf]) -> HashMap<PathBuf, Stamp> {
    roots.iter().flat_map(|root| files_under(root)).filter_map(|path| Some((path.clone(), Stamp::at(&path)?))).collect()
}
