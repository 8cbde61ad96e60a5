//! What the runs of one batch have spent, whichever processes run them.
//!
//! The runs' own files say it, but slowly and up to two seconds late. So a recorder with a limit on the batch also keeps
//! a tally for each run: a file with one number, which is deleted once the other files have long caught up.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use metrics_core::hash;
use metrics_core::price::Prices;

use crate::files::{self, Stamp};
use crate::runs::Files;
use crate::{Folders, labels};

const TALLY_LIFETIME: Duration = Duration::from_secs(120);
/// A survey that is older may lack what a deleted tally said.
pub const SURVEY_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Batch {
    pub name: String,
    folders: Folders,
    /// For each run in the folder: how its files stood at the last survey, and its USD in this batch.
    surveyed: HashMap<String, ([Option<Stamp>; 4], f64)>,
    /// Those of them that spent anything in it.
    members: HashMap<String, f64>,
}

impl Batch {
    pub fn new(name: &str, folders: &Folders) -> Self {
        Self { name: name.into(), folders: folders.clone(), surveyed: HashMap::new(), members: HashMap::new() }
    }

    /// Reads the runs whose files have changed, apart from `own`. It may take long.
    pub fn survey(&mut self, own: &str, prices: Prices) {
        let ids_in = |folder: PathBuf, ending: &'static str| {
            files::entries(&folder).filter_map(move |(name, _)| Some(name.strip_suffix(ending)?.to_owned()))
        };
        let live = self.folders.live(own).with_file_name("");
        let ids: BTreeSet<String> =
            ids_in(self.folders.metrics.clone(), ".json").chain(ids_in(live, ".live")).collect();
        let earlier = std::mem::take(&mut self.surveyed);
        for id in ids.into_iter().filter(|id| id != own) {
            let run = Files::of(&self.folders, &id);
            let stamps = [&run.snapshot, &run.live, &run.log, &labels::path(&run.snapshot)].map(|path| Stamp::at(path));
            let unchanged = earlier.get(&id).filter(|(before, _)| *before == stamps).map(|(_, usd)| *usd);
            let usd = unchanged.or_else(|| self.spent_by(run, prices)).unwrap_or(0.0);
            self.surveyed.insert(id, (stamps, usd));
        }
        self.members =
            self.surveyed.iter().filter(|(_, (_, usd))| *usd > 0.0).map(|(id, (_, usd))| (id.clone(), *usd)).collect();
        for (_, path) in files::entries(&self.tallies()).filter(|(_, path)| files::is_older_than(path, TALLY_LIFETIME))
        {
            let _ = fs::remove_file(path);
        }
    }

    /// The USD of all runs but `own`, at list prices.
    pub fn spent_beside(&self, own: &str) -> f64 {
        let prefix = self.tally_prefix();
        let beyond_survey = |(name, path): (String, PathBuf)| {
            let id = name.strip_prefix(&prefix).filter(|id| *id != own)?;
            let usd: f64 = fs::read_to_string(path).ok()?.parse().ok()?;
            Some((usd - self.members.get(id).unwrap_or(&0.0)).max(0.0))
        };
        self.members.values().copied().chain(files::entries(&self.tallies()).filter_map(beyond_survey)).sum()
    }

    pub fn write_tally(&self, own: &str, usd: f64) -> io::Result<()> {
        let folder = self.tallies();
        files::create_folder(&folder)?;
        let mut file = files::temporary(&folder, ".")?;
        file.write_all(usd.to_string().as_bytes())?;
        files::move_into_place(file.into_temp_path(), &folder.join(self.tally_prefix() + own))
    }

    fn spent_by(&self, mut run: Files, prices: Prices) -> Option<f64> {
        let now = crate::now();
        let entry = run.entry(prices, now).ok()??;
        run.scope.batch = Some(self.name.clone());
        if run.scope.spans(&entry.head.header).is_empty() {
            None
        } else if run.scope.takes_all(&entry.head.header) {
            entry.list_cost().usd()
        } else {
            run.load_if_in_scope(prices, now).ok()??.snapshot.digest.list_cost.usd
        }
    }

    fn tallies(&self) -> PathBuf {
        self.folders.metrics.join(".tallies")
    }

    /// A batch's name need not be fit for a file.
    fn tally_prefix(&self) -> String {
        format!("{}-", hash::of_text(&self.name))
    }
}
