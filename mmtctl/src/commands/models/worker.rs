//! The client of `mmt-worker session`, which does for a command whatever needs tensor code.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::ops::Range;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use mmt_translate_protocol::{Answer, Load, Loaded, Method, Refusal, Request, Response};

use crate::failure::{Failure, Result};
use crate::local::sibling;
use crate::terminal::{note, printable};

/// A worker process. A command that sends and receives at the same time takes it apart.
pub struct Worker {
    pub process: Process,
    pub requests: Requests,
    pub responses: Responses,
}

/// What becomes of one call.
pub type Reply<M> = std::result::Result<<M as Method>::Output, Refusal>;

impl Worker {
    pub fn start() -> Result<Self> {
        Self::start_with(&[])
    }

    /// Starts a worker that lets short calls pass long ones. It leaves signals to the server,
    /// and ends when that does.
    pub fn start_for_serving() -> Result<Self> {
        Self::start_with(&["--supervised", "--shortest-first"])
    }

    fn start_with(options: &[&str]) -> Result<Self> {
        let mut command = sibling("mmt-worker")?;
        command.arg("session").args(options).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().map_err(Failure::cannot("run mmt-worker"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Self {
            process: Process(child),
            requests: Requests { input, sent: 0 },
            responses: Responses { lines: BufReader::new(output).lines(), early: HashMap::new() },
        })
    }

    /// Loads the models for the calls that follow, and shows any warning about them.
    pub fn load(&mut self, load: Load) -> Result<Loaded> {
        let loaded = self.call(load)?;
        loaded.warnings.iter().for_each(|warning| note(format!("warning: {}", printable(warning))));
        Ok(loaded)
    }

    /// Makes one call, and waits for its answer.
    pub fn call<M: Method>(&mut self, call: M) -> Result<M::Output> {
        Ok(self.try_call(call)??)
    }

    /// As [`Worker::call`], for a command that goes on after a refusal.
    pub fn try_call<M: Method>(&mut self, call: M) -> Result<Reply<M>> {
        let id = self.requests.send([call]).start;
        self.reply::<M>(id)
    }

    /// Has the calls computed together, and gives their answers in the order of the calls.
    pub fn call_all<M: Method>(
        &mut self,
        calls: impl IntoIterator<Item = M>,
    ) -> Result<Vec<M::Output>> {
        self.requests.send(calls).map(|id| Ok(self.reply::<M>(id)??)).collect()
    }

    fn reply<M: Method>(&mut self, id: u64) -> Result<Reply<M>> {
        self.responses.wait_for::<M>(id)?.ok_or_else(|| self.process.failure())
    }
}

/// The process is killed when this is dropped.
pub struct Process(Child);

impl Process {
    /// Says why the worker's output has ended before the command had all its answers.
    pub fn failure(&mut self) -> Failure {
        match self.0.wait() {
            Ok(status) => Failure::Operation(format!("mmt-worker ended early, with {status}")),
            Err(cause) => Failure::cannot("run mmt-worker")(cause),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The worker's input.
pub struct Requests {
    input: ChildStdin,
    sent: u64,
}

impl Requests {
    /// Sends calls to be computed together, and gives their ids. It waits while the worker is
    /// far behind.
    pub fn send(&mut self, calls: impl IntoIterator<Item: Method>) -> Range<u64> {
        let first = self.sent;
        let requests: Vec<_> =
            (first..).zip(calls).map(|(id, call)| Request { id, call: call.into() }).collect();
        self.sent += requests.len() as u64;
        self.write(&requests);
        first..self.sent
    }

    /// As [`Requests::send`], for a command that chooses all the ids itself.
    pub fn write(&mut self, requests: &[Request]) {
        let line = serde_json::to_string(requests).expect("a request is plain data") + "\n";
        // Writing fails only if the worker has ended, which whoever awaits a response will see.
        let _ = self.input.write_all(line.as_bytes());
    }
}

/// The worker's output.
pub struct Responses {
    lines: Lines<BufReader<ChildStdout>>,
    /// The responses that came before the one that was awaited, by their ids.
    early: HashMap<u64, Response>,
}

impl Responses {
    /// Gives the reply to the call of that id, or `None` if the worker ends first.
    pub fn wait_for<M: Method>(&mut self, id: u64) -> Result<Option<Reply<M>>> {
        loop {
            if let Some(response) = self.early.remove(&id) {
                return reply::<M>(response).map(Some);
            }
            let Some(response) = self.read()? else { return Ok(None) };
            self.early.insert(response.id, response);
        }
    }

    /// Gives the next response to any call, or `None` if the worker has ended.
    pub fn read(&mut self) -> Result<Option<Response>> {
        let parse = |line: std::io::Result<String>| Ok(serde_json::from_str(&line?)?);
        let response: std::io::Result<_> = self.lines.next().map(parse).transpose();
        response.map_err(Failure::cannot("read mmt-worker's answer"))
    }
}

/// Reads a response as one to a call of kind `M`.
pub fn reply<M: Method>(response: Response) -> Result<Reply<M>> {
    let output = |answer: Answer| {
        M::output(answer).ok_or(Failure::Operation("mmt-worker answered another call".into()))
    };
    response.result.map_or_else(|refusal| Ok(Err(refusal)), |answer| output(answer).map(Ok))
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::BadInput(problem) => Self::Input(problem),
            other => Self::Operation(other.to_string()),
        }
    }
}
