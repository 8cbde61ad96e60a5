//! What was going on when a recorder went away. Ending its work for it erases that from the ledger.

use serde::{Deserialize, Serialize};

use crate::analysis;
use crate::ledger::Ledger;
use crate::snapshot::{Activity, Digest, Loop, Millis};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Death {
    pub last_work: Option<Millis>,
    activity: Vec<Activity>,
    #[serde(default)]
    retries_in_a_row: u64,
    #[serde(default)]
    r#loop: Option<Loop>,
}

impl Death {
    /// `ledger` still has its work open.
    pub fn of(ledger: &Ledger) -> Self {
        let snapshot = analysis::assemble(ledger.clone());
        let Digest { retries_in_a_row, r#loop, .. } = snapshot.digest;
        Self { last_work: ledger.last_work, activity: snapshot.activity, retries_in_a_row, r#loop }
    }

    pub fn tell(self, digest: &mut Digest) {
        (digest.died_doing, digest.retries_in_a_row, digest.r#loop) =
            (self.activity, self.retries_in_a_row, self.r#loop);
    }
}
