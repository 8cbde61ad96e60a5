//! Keeps the server's event stream open, and splits it into events.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::server::{self, Failure, Generation, Server};
use metrics_core::snapshot::Millis;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MAX_EVENT_BYTES: usize = 256 << 20;

pub enum News {
    Connected(Generation),
    Event {
        data: String,
        at: Millis,
    },
    Lost {
        problem: String,
        at: Millis,
    },
    /// An answer that trying again won't change. It is the last news.
    Refused(String),
}

/// Runs until the server refuses, or nobody takes the news.
pub fn listen(server: &Server, news: &SyncSender<News>) -> Option<()> {
    let app = server.app;
    let no_stream = format!("no {} event stream here: give the URL that `{} serve` printed", app.title, app.command);
    let wrong_password =
        format!("the password is wrong or missing. Set {} to the server's", app.variable("SERVER_PASSWORD"));
    let (mut pause, mut has_connected) = (FIRST_PAUSE, false);
    loop {
        let problem = match server.connect() {
            Ok((generation, body)) => {
                has_connected = true;
                news.send(News::Connected(generation)).ok()?;
                let (mut body, mut count) = (BufReader::new(body), 0);
                loop {
                    match next_event(&mut body) {
                        Ok(Some(data)) => news.send(News::Event { data, at: metrics_store::now() }).ok()?,
                        Ok(None) => break "the server ended the stream".into(),
                        Err(error) => break server::describe(&error.into()),
                    }
                    // A server that only greets and hangs up must not be asked at full speed.
                    count += 1_u64;
                    if count > 1 {
                        pause = FIRST_PAUSE;
                    }
                }
            }
            Err(Failure::Passing(problem)) => problem,
            // A restarting server, or the proxy before it, may say this for a while.
            Err(Failure::NoStream) if has_connected => no_stream.clone(),
            Err(Failure::NoStream) => return news.send(News::Refused(no_stream)).ok(),
            Err(Failure::WrongPassword) => return news.send(News::Refused(wrong_password)).ok(),
        };
        news.send(News::Lost { problem, at: metrics_store::now() }).ok()?;
        std::thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// The data of the next server-sent event. One that the end of the stream cuts off doesn't count.
fn next_event(stream: &mut impl BufRead) -> io::Result<Option<String>> {
    let (mut data, mut line) = (Vec::new(), Vec::new());
    loop {
        line.clear();
        if stream.take((MAX_EVENT_BYTES + 1 - data.len()) as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if data.len() + line.len() > MAX_EVENT_BYTES {
            return Err(io::Error::other(format!("an event is larger than {} MiB", MAX_EVENT_BYTES >> 20)));
        }
        if let Some(more) = line.strip_prefix(b"data:") {
            data.extend(more);
        } else if line.trim_ascii().is_empty() && !data.is_empty() {
            return Ok(Some(String::from_utf8_lossy(data.trim_ascii()).into_owned()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;
    use std::sync::mpsc;

    use super::*;
    use metrics_store::config::Environment;

    #[test]
    fn events_may_have_comments_other_fields_several_lines_and_crlf() {
        let mut stream = ": beat\n\nid: 1\r\ndata: [1,\r\ndata:2]\r\n\r\ndata: 说\n\ndata: cut off\n".as_bytes();
        let events: Vec<_> = std::iter::from_fn(|| next_event(&mut stream).unwrap()).collect();
        assert_eq!(events, ["[1,\r\n2]", "说"]);
    }

    #[test]
    fn a_silent_server_is_given_up_and_tried_again() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Server::with_silence(
            metrics_core::hosts::App::OPENCODE,
            &url,
            &Environment::default(),
            Duration::from_millis(500),
        )
        .unwrap();
        let (sender, news) = mpsc::sync_channel(8);
        std::thread::spawn(move || listen(&server, &sender));

        let (mut socket, _) = listener.accept().unwrap();
        BufReader::new(&socket).lines().map(Result::unwrap).find(String::is_empty);
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
        let loss =
            news.iter().find_map(|news| if let News::Lost { problem, .. } = news { Some(problem) } else { None });
        assert_eq!(loss.as_deref(), Some("the server fell silent"));
        listener.accept().unwrap();
    }
}
