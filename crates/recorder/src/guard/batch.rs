//! Follows what the other runs of a tree's batch spend. The slow part is done on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};

use metrics_core::ledger::Ledger;
use metrics_core::limits::Spending;
use metrics_store::batch::{Batch, SURVEY_LIFETIME};

use crate::clock::Now;
use crate::instance::Instance;

/// How late the spend of a run that keeps no tally may be noticed.
const SURVEY_PAUSE: Duration = Duration::from_secs(10);

/// Makes the worker look at the questions again.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
pub struct BatchWatch {
    batch: Option<Arc<Batch>>,
    /// When the latest finished survey ended.
    surveyed: Option<Instant>,
    wants_survey: bool,
    survey: Option<mpsc::Receiver<(Batch, Instant)>>,
    tallied: f64,
}

impl BatchWatch {
    pub fn is_followed(&self) -> bool {
        self.batch.is_some()
    }

    /// Starts afresh if `name` is another batch than before.
    pub fn follow(&mut self, name: Option<&str>, instance: &Instance) {
        if self.batch.as_ref().map(|batch| batch.name.as_str()) != name {
            let batch = name.map(|name| Arc::new(Batch::new(name, &instance.config.folders)));
            *self = Self { batch, ..Self::default() };
        }
    }

    /// The USD of the other runs in the batch. `None` until a survey is done.
    pub fn spent_beside(&mut self, root: &str, now: Now) -> Option<f64> {
        match self.survey.as_ref().map(mpsc::Receiver::try_recv) {
            Some(Ok((batch, at))) => (self.batch, self.surveyed, self.survey) = (Some(Arc::new(batch)), Some(at), None),
            Some(Err(TryRecvError::Disconnected)) => self.survey = None,
            Some(Err(TryRecvError::Empty)) | None => {}
        }
        let Some(batch) = &self.batch else { return Some(0.0) };
        let is_within = |age| self.surveyed.is_some_and(|at| now.instant.saturating_duration_since(at) < age);
        self.wants_survey = self.survey.is_none() && !is_within(SURVEY_PAUSE);
        is_within(SURVEY_LIFETIME).then(|| batch.spent_beside(root))
    }

    pub fn survey_if_wanted(&mut self, instance: &Arc<Instance>, root: &str, wake: &Wake) {
        let Some(batch) = self.batch.clone().filter(|_| std::mem::take(&mut self.wants_survey)) else { return };
        let (instance, root, wake, (done, survey)) = (instance.clone(), root.to_owned(), wake.clone(), mpsc::channel());
        self.survey = Some(survey);
        let _ = std::thread::Builder::new().name("metrics-batch".into()).spawn(move || {
            let mut batch = Arc::unwrap_or_clone(batch);
            batch.survey(&root, instance.config.prices());
            let _ = done.send((batch, Instant::now()));
            wake();
        });
    }

    /// Tells the other processes what this tree has spent.
    pub fn tally(&mut self, instance: &Instance, ledger: &Ledger, spending: &Spending) {
        let usd = spending.in_batch.usd().unwrap_or(0.0);
        let Some(batch) =
            self.batch.as_ref().filter(|batch| usd > self.tallied && Some(&batch.name) == ledger.batch().as_ref())
        else {
            return;
        };
        self.tallied = usd;
        if let Err(error) = batch.write_tally(&ledger.root, usd) {
            instance.alert(
                "tally",
                &format!("cannot tell the batch what this run has spent, so it may overspend: {error}"),
            );
        }
    }
}
