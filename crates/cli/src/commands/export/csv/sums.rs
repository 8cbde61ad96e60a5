//! The rows that `summary` adds up. They rest on text, so they are drawn from the stored run, and then cleaned.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::row::{Record, Row, columns, labels, tags, usage};
use crate::clock;
use crate::night::studied::{Slice, slices};
use metrics_core::hash;
use metrics_core::night::errors::RunError;
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::Header;
use metrics_core::why::explain;
use metrics_store::runs::{Run, Scope};

type Clean<'a> = &'a dyn Fn(Value) -> Value;

pub fn spend(run: &Run, prices: Prices, clean: Clean) -> Vec<Row> {
    let slices_of = |run: &Run| slices(&run.snapshot, &explain(&run.snapshot, prices), prices);
    let (header, whole) = (&run.snapshot.header, slices_of(run));
    if header.batches.is_empty() {
        return whole.iter().map(|slice| of_slice(run, slice, clean)).collect();
    }
    let batches: BTreeSet<_> = header.batches.iter().map(|start| start.batch.clone().unwrap_or_default()).collect();
    let parts = batches.into_iter().filter_map(|batch| {
        Run::within(&Scope { batch: Some(batch), ..Scope::default() }, run.snapshot.clone(), prices, clock::now())
    });
    let rows = parts.flat_map(|mut part| {
        // Spend outside steps stays on the whole run's first day, whichever batch it is in.
        part.snapshot.header.start_time = header.start_time;
        let mut slices = slices_of(&part);
        // A batch that spent nothing must not add the run to another day, model or agent.
        for slice in slices.iter_mut().filter(|slice| slice.usage.is_nothing()) {
            let Slice { day, model, agent, .. } = &whole[0];
            (slice.day, slice.model, slice.agent) = (day.clone(), model.clone(), agent.clone());
        }
        slices.iter().map(|slice| of_slice(&part, slice, clean)).collect::<Vec<_>>()
    });
    rows.collect()
}

/// `part` is the run as far as it is in the slice's batch.
fn of_slice(part: &Run, slice: &Slice, clean: Clean) -> Row {
    let (header, digest) = (&part.snapshot.header, &part.snapshot.digest);
    let labels = clean(labels(header, header.batch.as_deref()));
    let place = clean(json!({ "day": slice.day, "model": slice.model, "agent": slice.agent }));
    let identity = [&labels["batch"], &place["day"], &place["model"], &place["agent"]].map(Value::clone);
    let standing = json!({
        "batch_outcome": part.outcome(), "batch_has_built": digest.last_build.is_some(),
        "batch_has_gap": !digest.gaps.is_empty(),
    });
    let record = [
        columns(labels),
        columns(place),
        usage(slice.usage),
        list_cost(slice.list_cost),
        columns(standing),
        columns(clean(tags(header))),
    ];
    (identity.into(), record.concat())
}

pub fn errors(header: &Header, errors: &[RunError], with_text: bool, clean: Clean) -> Vec<Row> {
    let rows = errors.iter().map(|error| {
        let (session, call) = &error.first_build;
        let found = clean(json!({
            "code": error.code, "count": error.count,
            "subagent_id": Some(session).filter(|id| **id != header.session_id), "call_id": call,
        }));
        // Without a code, the key is made of the message's words.
        let kind = if error.code.is_some() { found["code"].clone() } else { json!(hash::of_text(&error.key)) };
        let record = [
            columns(clean(labels(header, header.batch.as_deref()))),
            columns(json!({ "error_key": kind })),
            columns(found),
            list_cost(error.list_cost),
            columns(if with_text { clean(json!({ "message": error.message })) } else { Value::Null }),
            columns(clean(tags(header))),
        ];
        (vec![kind], record.concat())
    });
    rows.collect()
}

fn list_cost(cost: Cost) -> Record {
    columns(json!({
        "list_cost_usd": cost, "list_cost_is_estimate": cost.is_estimate, "list_cost_is_partial": cost.is_partial,
    }))
}
