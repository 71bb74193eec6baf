//! The session's input and output.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use mmt_translate::protocol::{Answer, Call, Refusal, Request, Response};

use super::work::Work;

/// The requests of one line of the input.
pub type Line = io::Result<Vec<Request>>;

/// Reads ahead of the model, by a bounded number of lines, and calls `at_end` after the last.
pub fn listen(
    work: Arc<Work>,
    lines_ahead: usize,
    at_end: impl FnOnce() + Send + 'static,
) -> Receiver<Line> {
    let (sender, receiver) = mpsc::sync_channel(lines_ahead);
    thread::spawn(move || {
        let unreadable = |cause| {
            let remedy = "build or install the three programs together";
            io::Error::other(format!("mmt-worker cannot read a request: {cause}; {remedy}"))
        };
        let parse = |line: io::Result<String>| serde_json::from_str(&line?).map_err(unreadable);
        io::stdin().lines().map(|line| answer_at_once(parse(line)?, &work)).all(|line| {
            // A line that is all answered must not wait for room behind the others.
            line.as_ref().is_ok_and(Vec::is_empty) || sender.send(line).is_ok()
        });
        at_end();
    });
    receiver
}

/// Answers the requests that must not wait for the model, and gives the others.
fn answer_at_once(requests: Vec<Request>, work: &Work) -> Line {
    let mut others = Vec::new();
    for request in requests {
        let answer = match &request.call {
            Call::Ping(_) => Answer::Ping(work.pong()),
            Call::Cancel(cancel) => {
                let open = cancel.ids.iter().filter(|&&id| work.cancel(id));
                respond(open.map(|&id| Response { id, result: Err(Refusal::Cancelled) }))?;
                Answer::Cancel(())
            }
            call => {
                if matches!(call, Call::Translate(_)) {
                    work.open(request.id);
                }
                others.push(request);
                continue;
            }
        };
        respond([Response { id: request.id, result: Ok(answer) }])?;
    }
    Ok(others)
}

pub fn respond(responses: impl IntoIterator<Item = Response>) -> io::Result<()> {
    let mut lines = Vec::new();
    for response in responses {
        serde_json::to_writer(&mut lines, &response)?;
        lines.push(b'\n');
    }
    io::stdout().write_all(&lines)
}
