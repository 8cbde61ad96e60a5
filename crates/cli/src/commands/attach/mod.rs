//! `attach`: records a running server from its event stream.

mod gaps;
mod joins;
mod relay;
mod server;
mod stop;
mod stream;
mod trust;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::builder::PossibleValuesParser;

use self::relay::Relay;
use self::server::Server;
use self::stream::News;
use crate::context::Context;
use crate::ending::Ending;
use crate::error::{Error, Result};
use metrics_core::fact::Detail;
use metrics_core::hosts::App;
use metrics_store::config::Config;

const EXAMPLES: &str = "\
The password comes from OPENCODE_PASSWORD or OPENCODE_SERVER_PASSWORD, as opencode's own does.
With --host, it comes from that fork's own variable.

Example:
  opencode-metrics attach http://127.0.0.1:4096";

const POLL: Duration = Duration::from_millis(100);
/// Events that may wait, already stamped with their arrival, while a session is looked up.
const BACKLOG: usize = 4096;

/// Record a running `opencode serve` that has no plugin, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Attach {
    /// The URL that the server printed
    url: String,
    /// The program that serves [default: opencode]
    #[arg(long, value_parser = PossibleValuesParser::new(App::all().map(|app| app.name)))]
    host: Option<String>,
}

impl Attach {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let app = self.host.as_deref().and_then(App::named).unwrap_or_default();
        let server = Server::new(app, &self.url, &context.environment)?;
        if trust::trusts_anyone(&context.environment) {
            context.console.warn(&"NODE_TLS_REJECT_UNAUTHORIZED is 0, so the server's certificate is not checked");
        }
        let registered = Config::as_registered(app, &context.directory, &context.environment);
        let config = Config { folders: context.config.folders.clone(), ..registered };
        config.warnings.iter().for_each(|warning| context.console.warn(warning));
        if !config.enabled || config.detail == Detail::Figures {
            return Err(Error(format!(
                "{} turns recording off or can't be read: mend it first",
                config.source_of("enabled")
            )));
        }
        (context.launcher.hold_signals)();
        stop::listen().map_err(|error| Error(format!("cannot listen for Ctrl-C: {error}")))?;

        let mut relay = Relay::start(app, config, context.environment.clone());
        let is_refused = self.follow(&server, &mut relay, context);
        let is_saved = relay.finish();
        if !is_saved {
            context
                .console
                .warn(&"not everything could be written: `opencode-metrics doctor` shows the folders and the log");
        }
        Ok(Ending::Exit(if is_refused { 2 } else { i32::from(!is_saved) }))
    }

    /// Records until a signal comes or the server refuses, and returns whether it refused.
    fn follow(&self, server: &Server, relay: &mut Relay, context: &Context) -> bool {
        let (sender, news) = mpsc::sync_channel(BACKLOG);
        let listener = server.clone();
        std::thread::spawn(move || stream::listen(&listener, &sender));
        let (mut generation, mut last_problem) = (None, String::new());
        while !stop::is_asked() {
            match news.recv_timeout(POLL) {
                Ok(News::Connected(found)) => {
                    let title = server.app.title;
                    let host = if server.app.is_fork() { title.into() } else { format!("{title} {found}") };
                    context.console.warn(&format_args!("recording {host} at {}; Ctrl-C ends it", self.url));
                    (generation, last_problem) = (Some(found), String::new());
                }
                Ok(News::Event { data, at }) => {
                    relay.hear(data, at, &|id| server.session(generation?, id));
                    // By the present time, each delta of a backlog would be overdue, and none would be joined.
                    relay.send_due_text(at);
                }
                Ok(News::Lost { problem, at }) => {
                    if generation.take().is_some() {
                        relay.note_gap(at);
                    }
                    if problem != last_problem {
                        context.console.warn(&format_args!("{}: {problem}; will keep trying", self.url));
                    }
                    last_problem = problem;
                }
                Ok(News::Refused(cause)) => {
                    context.console.warn(&format_args!("{}: {cause}", self.url));
                    return true;
                }
                Err(RecvTimeoutError::Timeout) => relay.send_due_text(metrics_store::now()),
                Err(RecvTimeoutError::Disconnected) => return true,
            }
        }
        // What has arrived is kept, without waiting for the server again.
        for news in news.try_iter().take(BACKLOG) {
            if let News::Event { data, at } = news {
                relay.hear(data, at, &|_| None);
            }
        }
        false
    }
}
