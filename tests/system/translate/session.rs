//! How `mmt-worker session` shares a model's time among requests.

use std::io::Lines;
use std::process::{ChildStdin, ChildStdout};

use mmt_dialogue::Dialogue;
use mmt_translate::protocol::*;

use super::*;
use crate::harness::until;

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/trained");

struct Session {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    sent: u64,
}

impl Session {
    fn send(&mut self, call: impl Into<Call>) -> u64 {
        self.sent += 1;
        writeln!(self.input, "{}", json!([Request { id: self.sent, call: call.into() }])).unwrap();
        self.sent
    }

    /// The next response must be the one to `id`.
    #[track_caller]
    fn receive(&mut self, id: u64) -> Result<Answer, Refusal> {
        let response: Response =
            serde_json::from_str(&self.output.next().unwrap().unwrap()).unwrap();
        assert_eq!(response.id, id);
        response.result
    }

    #[track_caller]
    fn call<M: Method>(&mut self, call: M) -> M::Output {
        let id = self.send(call);
        M::output(self.receive(id).unwrap()).unwrap()
    }
}

#[test]
fn a_short_request_overtakes_a_long_one_whose_work_ends_when_it_is_cancelled() {
    let workdir = Workdir::new();
    let mut command = workdir.command(env!("CARGO_BIN_EXE_mmt-worker"), "session --shortest-first");
    let mut worker = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let output = BufReader::new(worker.0.stdout.take().unwrap()).lines();
    let mut session = Session { input: worker.0.stdin.take().unwrap(), output, sent: 0 };
    let english = |text: &str| Translate::file(Dialogue::pair("en", text, ""));
    session.call(Load { beam: 16, ..Load::new(MODEL.into(), Device::Cpu) });
    let alone = session.call(english(CHAT[0]));

    const SENTENCES: u64 = 3000;
    let before = session.call(Ping {}).progress;
    let long = english(&"The bag arrives on Thursday. ".repeat(SENTENCES as usize));
    let [begun, waiting] = [long.clone(), long].map(|request| session.send(request));
    until("the search to begin", || (session.call(Ping {}).progress > before + 200).then_some(()));
    assert!(session.call(Ping {}).is_translating);
    assert_eq!(session.call(english(CHAT[0])), alone);

    let cancel = session.send(Cancel { ids: vec![begun, waiting] });
    assert_eq!(
        [begun, waiting].map(|id| session.receive(id)),
        [const { Err(Refusal::Cancelled) }; 2]
    );
    session.receive(cancel).unwrap();
    // A call that is no translation waits for all the work before it.
    session.call(Score { dialogue: Dialogue::pair("en", "Thank you.", "Danke.") });
    // Each sentence would have taken at least five steps.
    assert!(session.call(Ping {}).progress < before + 5 * SENTENCES);

    let Session { input, mut output, .. } = session;
    drop(input);
    assert!(output.next().is_none());
    assert_eq!(worker.exit_code(), Some(0));
}
