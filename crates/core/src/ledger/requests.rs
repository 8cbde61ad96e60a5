//! Keeps what requests held, each distinct thing once.

use std::sync::Arc;

use crate::snapshot::Requests;

#[derive(Clone, Debug, Default)]
pub struct RequestBook {
    pub public: Arc<Requests>,
}

impl RequestBook {
    pub(super) fn restore(public: Arc<Requests>) -> Self {
        Self { public }
    }
}
