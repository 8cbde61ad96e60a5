//! Says where `maxRepeats` would have stopped stored runs: `cargo run --example loop-stops METRICS_FOLDER`.
#![allow(clippy::print_stdout, reason = "this program is run by hand, outside any host")]

use std::path::PathBuf;

use metrics_core::loops;
use metrics_core::price::Prices;
use metrics_store::runs::Files;
use metrics_store::{Folders, files};

fn main() {
    let folders = Folders::around(&PathBuf::from(std::env::args_os().nth(1).unwrap_or_default()));
    let (mut runs, mut requests) = (0, 0);
    for (name, _) in files::entries(&folders.metrics) {
        let load = |id| Files::of(&folders, id).load(Prices::default(), metrics_store::now()).ok();
        let Some(run) = name.strip_suffix(".json").and_then(load) else { continue };
        runs += 1;
        for steps in [&run.snapshot.steps].into_iter().chain(run.snapshot.subagents.iter().map(|child| &child.steps)) {
            requests += steps.len();
            for (end, found) in (1..=steps.len()).filter_map(|end| Some((end, loops::at_end(&steps[..end])?))) {
                println!("{name}, step {end}: {found:?}");
            }
        }
    }
    println!("{runs} runs, {requests} steps");
}
