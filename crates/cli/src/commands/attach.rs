//! `attach`: checks the request and settles the options. The connection itself is JavaScript's, in `js/attach.ts`.

use serde_json::json;

use crate::{Context, Ending, Error, Result, console};
use metrics_core::fact::Detail;

const EXAMPLES: &str = "\
The password comes from OPENCODE_PASSWORD or OPENCODE_SERVER_PASSWORD, as opencode's own does.

Example:
  opencode-metrics attach http://127.0.0.1:4096";

/// Record a running `opencode serve` that has no plugin, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Attach {
    /// The URL that the server printed
    url: String,
}

impl Attach {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let address = ["http://", "https://"].iter().find_map(|scheme| self.url.strip_prefix(scheme));
        if address.is_none_or(|address| address.is_empty() || address.contains(['@', '?', '#', ' '])) {
            return Err(Error(
                "expected a URL such as http://127.0.0.1:4096; a password belongs in OPENCODE_SERVER_PASSWORD".into(),
            ));
        }
        let config = &context.config;
        config.warnings.iter().for_each(|warning| console::warn(warning));
        if !config.enabled || config.detail == Detail::Figures {
            return Err(Error(format!("{} turns recording off or can't be read: mend it first", config.source)));
        }
        let text = |path: &std::path::Path| path.to_string_lossy().into_owned();
        let external = config.external_agents.as_ref().map_or(json!(false), |agents| {
            json!({ "tools": agents.tools, "roots": agents.roots.iter().map(|root| text(root)).collect::<Vec<_>>() })
        });
        let mut options = json!({
            "dirs": {
                "metricsDir": text(&config.folders.metrics),
                "eventsDir": text(&config.folders.events),
                // The log folder is `log/plugin` beside this file.
                "logFile": config.log_folder.parent().map(text),
            },
            "agents": config.agent_patterns, "eventLogging": config.logs_events(),
            "syncSnapshotToWorkspace": config.sync_to_workspace, "hangThresholdMs": config.hang_threshold_ms,
            "batch": config.batch, "job": config.job, "externalAgents": external,
        });
        if let Some(interval) = config.checkpoint_interval_ms {
            options["checkpointFlushIntervalMs"] = interval.into();
        }
        Ok(Ending::Attach { url: self.url.clone(), options })
    }
}
