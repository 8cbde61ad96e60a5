//! `run`: runs any command, and notes which agent session it produced.

mod process;
mod pump;
mod supervise;

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use self::supervise::{CommandEnd, Limits, Output};
use crate::console::Console;
use crate::context::Context;
use crate::ending::Ending;
use crate::error::{Error, Result};
use metrics_core::command::agents::{self, Launch};
use metrics_core::snapshot::{Attribution, ExternalRun, Millis};
use metrics_core::source::printed;
use metrics_store::external::Watch;
use metrics_store::files;

const EXAMPLES: &str = "\
Ends as the command did, or exits 124 after a timeout and 127 when it can't start.

Example:
  opencode-metrics run --seat reviewer --first-event 60 --idle 240 --total 900 -- codex exec --json 'Review this'";

/// Run another agent's command line, and journal its session and tokens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunCommand {
    #[arg(long, value_name = "P", help = provider_help())]
    provider: Option<String>,
    /// A label for the journal, such as the role that the agent plays
    #[arg(long, value_name = "NAME")]
    seat: Option<String>,
    /// One more folder to look for session files in
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<String>,
    #[command(flatten)]
    limits: Limits,
    /// Where to append the record [default: external-runs.jsonl in the base folder]
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

impl RunCommand {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let environment = &context.environment;
        let path = self
            .journal
            .as_ref()
            .map_or_else(|| environment.base_folder().join("external-runs.jsonl"), |path| context.directory.join(path));
        // The journal is opened first, so that no money is spent on a run that can't be recorded.
        let mut journal = files::open_to_append(&path)
            .map_err(|error| Error(format!("cannot open the journal {}: {error}", path.display())))?;

        let mut launch = Launch::of_program(&self.command);
        let provider = self.provider.clone().unwrap_or_else(|| launch.provider.clone());
        launch.provider = agents::provider_named(&provider).unwrap_or(&provider).into();
        let configured = context.config.external_agents.iter().flat_map(|agents| agents.roots.iter().cloned());
        let roots: Vec<PathBuf> =
            self.roots.iter().map(|root| environment.resolve(root, &context.directory)).chain(configured).collect();
        let watch = Watch::begin(launch, &roots, Some(&context.directory), 0, environment);

        (context.launcher.hold_signals)();
        let started = metrics_store::now();
        let supervised = supervise::supervise(&self.command, &self.limits, &context.console);
        let ended = metrics_store::now();
        let (end, lag, found) = match supervised {
            Ok((mut end, Output { text: output, failure, lag })) => {
                if let Some(error) = failure {
                    let message = format!("some of the output of {} could not be written: {error}", self.command[0]);
                    warn_briefly(&context.console, message);
                }
                if end.error == "none" && printed::reports_failure(&output) {
                    end.error = "provider-error";
                }
                (end, lag.as_millis() as Millis, watch.starting_at(started).finish(ended, &output))
            }
            Err(error) => {
                context.console.warn(&format_args!("cannot start {}: {error}", self.command[0]));
                (
                    CommandEnd { ending: Ending::Exit(127), error: "provider-start-failed" },
                    0,
                    ExternalRun { session_status: Attribution::NotObserved, ..ExternalRun::default() },
                )
            }
        };
        let record = json!({
            "kind": "subagent-attribution", "runId": metrics_store::unique_id(), "provider": provider, "seat": self.seat,
            "error": end.error, "sessionRef": found.session_ref, "sessionStatus": found.session_status,
            "exitCode": end.ending.exit_code(), "startTime": started, "durationMs": ended - lag - started,
            "tokens": found.usage.tokens, "cost": found.usage.cost,
        });
        // One write, so that lines of runs in parallel stay whole.
        if let Err(error) = journal.write_all(format!("{record}\n").as_bytes()) {
            warn_briefly(
                &context.console,
                format!("cannot write the journal {}: {error}; the record was {record}", path.display()),
            );
        }
        if end.is_timeout() {
            warn_briefly(&context.console, format!("{} was ended: {}", self.command[0], end.error));
        }
        Ok(end.ending)
    }
}

fn provider_help() -> String {
    let names: Vec<_> = agents::programs().map(|program| program.name).collect();
    format!("One of {} [default: as the command says]", names.join(", "))
}

/// Prints a warning, but waits at most a second, in case nobody is reading standard error.
fn warn_briefly(console: &Console, message: String) {
    let (console, (done, answer)) = (console.clone(), mpsc::channel());
    std::thread::spawn(move || {
        console.warn(&message);
        done.send(())
    });
    let _ = answer.recv_timeout(Duration::from_secs(1));
}
