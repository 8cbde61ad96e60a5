//! The HTTP API of `opencode serve`, 1.x or 2.x, as far as `attach` needs it.

use std::fmt;
use std::io::Read;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::http::{Response, StatusCode, Uri};
use ureq::{Agent, Body};

use super::trust;
use crate::error::Error;
use metrics_core::hosts::App;
use metrics_core::source::opencode::Event;
use metrics_store::config::Environment;

/// Both generations send heartbeats, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);
const CONNECT: Duration = Duration::from_secs(10);
const LOOKUP: Duration = Duration::from_secs(2);
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

#[derive(Clone)]
pub struct Server {
    pub app: App,
    agent: Agent,
    url: String,
    authorization: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Generation {
    V1,
    V2,
}

pub enum Failure {
    WrongPassword,
    /// Something answered, but not with an event stream.
    NoStream,
    Passing(String),
}

impl Server {
    pub fn new(app: App, url: &str, environment: &Environment) -> Result<Self, Error> {
        Self::with_silence(app, url, environment, SILENCE)
    }

    pub(super) fn with_silence(
        app: App,
        url: &str,
        environment: &Environment,
        silence: Duration,
    ) -> Result<Self, Error> {
        let address = ["http://", "https://"].iter().find_map(|scheme| url.strip_prefix(scheme));
        if address.is_none_or(|address| address.contains(['@', '?', '#'])) || url.parse::<Uri>().is_err() {
            return Err(Error(format!(
                "expected a URL such as http://127.0.0.1:4096; a password belongs in {}",
                app.variable("SERVER_PASSWORD")
            )));
        }
        let user = environment.text(&app.variable("SERVER_USERNAME")).unwrap_or_else(|| app.into());
        let config = Agent::config_builder()
            // A redirect or a proxy would lead away from the URL that was given.
            .max_redirects(0)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT))
            .timeout_per_read(Some(silence))
            // Requests are rare, and the server may close a kept connection just as it is used again.
            .max_idle_connections(0)
            .tls_config(trust::as_node_does(environment));
        Ok(Self {
            app,
            agent: config.build().into(),
            url: url.trim_end_matches('/').into(),
            authorization: password(app, environment)
                .map(|secret| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{secret}")))),
        })
    }

    /// Opens the stream of all directories' events.
    pub fn connect(&self) -> Result<(Generation, impl Read + use<>), Failure> {
        // 1.x has a stream at 2.x's path too, with other events, so its own is tried first.
        for (generation, path) in [(Generation::V1, "global/event"), (Generation::V2, "api/event")] {
            let response = self.get(path, None).map_err(|error| Failure::Passing(describe(&error)))?;
            let status = response.status();
            if status.is_success() && response.body().mime_type() == Some("text/event-stream") {
                return Ok((generation, response.into_body().into_reader()));
            } else if status.is_server_error() {
                return Err(Failure::Passing(format!("HTTP {}", status.as_u16())));
            } else if status == StatusCode::UNAUTHORIZED {
                return Err(Failure::WrongPassword);
            }
        }
        Err(Failure::NoStream)
    }

    /// A session's record, in 2.x's shape.
    pub fn session(&self, generation: Generation, id: &str) -> Option<Value> {
        let id = utf8_percent_encode(id, PATH_SEGMENT);
        let path = match generation {
            Generation::V1 => format!("session/{id}"),
            Generation::V2 => format!("api/session/{id}"),
        };
        let mut response = self.get(&path, Some(LOOKUP)).ok().filter(|response| response.status().is_success())?;
        let info = Event::parse(response.body_mut().read_to_string().ok()?).ok()?.value;
        match generation {
            Generation::V1 => Some(json!({
                "parentID": info["parentID"], "title": info["title"], "location": { "directory": info["directory"] },
            })),
            Generation::V2 => info.get("data").cloned(),
        }
    }

    fn get(&self, path: &str, deadline: Option<Duration>) -> Result<Response<Body>, ureq::Error> {
        let mut request = self.agent.get(format!("{}/{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        request.config().timeout_global(deadline).build().call()
    }
}

fn password(app: App, environment: &Environment) -> Option<String> {
    app.password_variables.iter().find_map(|variable| environment.text(variable))
}

pub fn describe(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(ureq::Timeout::PerRead) => "the server fell silent".into(),
        ureq::Error::Io(error) => error.to_string(),
        _ => error.to_string(),
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::V1 => "1.x",
            Self::V2 => "2.x",
        })
    }
}
