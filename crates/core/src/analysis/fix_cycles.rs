//! Fix cycles, and the summary of hvigor's builds.

use std::collections::HashMap;

use crate::command::build::HVIGOR;
use crate::snapshot::{Build, BuildResult, FixCycle, HvigorSummary, Millis, Step, add_counts};

/// `builds` come in order of time, each with the instant it ended. An open cycle lasts until `now`.
pub fn fix_cycles(builds: &[(Build, Millis)], mut steps: Vec<&Step>, now: Millis) -> Vec<FixCycle> {
    let mut cycles: Vec<FixCycle> = Vec::new();
    let mut open: HashMap<&str, usize> = HashMap::new();
    for (build, ended) in builds {
        match build.result {
            BuildResult::Failed => {
                let index = *open.entry(&build.tool).or_insert_with(|| {
                    let (tool, start_time) = (build.tool.clone(), build.at);
                    cycles.push(FixCycle {
                        tool,
                        start_time,
                        duration: (now - start_time).max(0),
                        ..FixCycle::default()
                    });
                    cycles.len() - 1
                });
                cycles[index].failed_builds += 1;
                add_counts(&mut cycles[index].error_codes, &build.error_codes);
            }
            // After a build without a verdict, nothing says that the work still goes into this failure.
            result => {
                if let Some(cycle) = open.remove(build.tool.as_str()).map(|index| &mut cycles[index]) {
                    (cycle.resolved, cycle.duration) =
                        (result == BuildResult::Success, (ended - cycle.start_time).max(0));
                }
            }
        }
    }
    steps.sort_by_key(|step| step.start_time);
    for cycle in &mut cycles {
        // The step that ran the failing build was paid for before it failed.
        let first = steps.partition_point(|step| step.start_time <= cycle.start_time);
        let end = cycle.start_time + cycle.duration + i64::from(!cycle.resolved);
        cycle.usage = steps[first..].iter().take_while(|step| step.start_time < end).map(|step| step.usage).sum();
    }
    cycles
}

pub fn summarise_hvigor(builds: &[Build], cycles: &[FixCycle]) -> HvigorSummary {
    let fix_cycles = cycles.iter().filter(|cycle| cycle.tool == HVIGOR).count() as u64;
    let mut summary = HvigorSummary { fix_cycles, ..HvigorSummary::default() };
    for build in builds.iter().filter(|build| build.tool == HVIGOR) {
        summary.builds += 1;
        summary.succeeded += u64::from(build.result == BuildResult::Success);
        summary.failed += u64::from(build.result == BuildResult::Failed);
        summary.duration_ms = summary.duration_ms.saturating_add(build.duration_ms.unwrap_or(0));
        summary.error_count = summary.error_count.saturating_add(build.error_count.unwrap_or(0));
        summary.warning_count = summary.warning_count.saturating_add(build.warning_count.unwrap_or(0));
        add_counts(&mut summary.error_codes, &build.error_codes);
        add_counts(&mut summary.module_ms, &build.module_ms);
    }
    summary
}
