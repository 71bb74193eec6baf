//! `mmtctl serve`, called over HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::thread;

use nix::sys::signal::Signal;
use reqwest::Certificate;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{BOTH, FORWARD};
use crate::harness::{Process, Workdir, assert_has, signal, until};

const TOKEN: &str = "a-token-of-enough-characters";

struct Server {
    process: Process,
    url: String,
    client: Client,
}

impl Server {
    fn start(workdir: &Workdir, options: &str) -> Self {
        let mut command = workdir.mmtctl(&format!("serve --listen 127.0.0.1:0 {options}"));
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let ca = std::fs::read(workdir.path("tls/ca.pem")).ok();
        let trusted = ca.map(|pem| Certificate::from_pem(&pem).unwrap());
        let client = Client::builder().no_proxy().timeout(None).tls_certs_only(trusted);
        Self { process, url, client: client.build().unwrap() }
    }

    fn request(&self, body: impl Into<Vec<u8>>) -> RequestBuilder {
        self.client.post(format!("{}/translate", self.url)).body(body.into())
    }

    fn post(&self, body: impl Into<Vec<u8>>) -> (u16, Value) {
        send(self.request(body))
    }

    fn queued(&self) -> Value {
        send(self.client.get(format!("{}/health", self.url))).1["queued"].clone()
    }

    fn worker(&self, workdir: &Workdir) -> u32 {
        let mut processes = workdir.processes().into_iter();
        processes.find(|(_, parent)| *parent == self.process.0.id()).unwrap().0
    }
}

fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().unwrap()).unwrap())
}

fn dialogue(turns: &[(&str, &str)]) -> String {
    let turns = turns.iter().map(|(language, text)| json!({"language": language, "text": text}));
    json!({"turns": Vec::from_iter(turns)}).to_string()
}

fn about_a_bag() -> String {
    let question = json!({"speaker": "customer", "language": "de",
        "text": "Hey, kommt die Tasche am Donnerstag?"});
    let answer = json!({"speaker": "agent", "language": "en",
        "text": "Certainly, it arrives on Thursday."});
    json!({"turns": [question, answer]}).to_string()
}

pub fn check(workdir: &Workdir) {
    concurrent_answers_equal_those_of_translate(workdir);
    bad_requests_are_refused_and_the_next_is_served(workdir);
    a_full_queue_refuses_and_a_stop_answers_the_rest(workdir);
    it_ends_with_its_worker(workdir);
    a_token_guards_it(workdir);
}

fn concurrent_answers_equal_those_of_translate(workdir: &Workdir) {
    let server = Server::start(workdir, BOTH);
    let expected = json!({"translation": "Gewiss, sie kommt am Donnerstag.", "language": "de",
        "missing_context": false});
    assert_eq!(server.post(about_a_bag()), (200, expected.clone()));
    assert_eq!(server.post(format!("\u{feff}{}\r\n", about_a_bag())), (200, expected.clone()));
    for code in ["de-DE", "DE", "deu"] {
        let body = about_a_bag().replace("\"de\"", &format!("{code:?}"));
        let mut expected = expected.clone();
        expected["language"] = code.into();
        assert_eq!(server.post(body.replace("\"en\"", "\"en-US\"")), (200, expected));
    }
    let (_, back) = server.post(dialogue(&[("de", "Hey, kommt die Tasche am Donnerstag?")]));
    assert_eq!(back["translation"], "Hey, does the bag arrive on Thursday?");

    // Each of the test set's dialogues, up to each of its English turns.
    let mut openings = Vec::new();
    for line in workdir.read("demo/data/test.jsonl").lines() {
        let whole: Value = serde_json::from_str(line).unwrap();
        let turns = whole["turns"].as_array().unwrap();
        let ends = (0..turns.len()).filter(|&at| turns[at]["language"] == "en");
        openings.extend(ends.map(|end| json!({"turns": turns[..=end]}).to_string()));
    }
    let scored = workdir.read("out/translations/test.txt");
    assert_eq!(openings.len(), scored.lines().count());
    let cases: Vec<_> = openings.iter().zip(scored.lines()).collect();
    thread::scope(|clients| {
        for share in cases.chunks(cases.len().div_ceil(32)) {
            let server = &server;
            clients.spawn(move || {
                for (opening, expected) in share {
                    assert_eq!(server.post(opening.as_str()).1["translation"], *expected);
                }
            });
        }
    });
}

fn bad_requests_are_refused_and_the_next_is_served(workdir: &Workdir) {
    let server = Server::start(workdir, &format!("{FORWARD} --timeout 5"));
    let cases: [(Vec<u8>, _, _); 10] = [
        ("".into(), 400, "not one dialogue"),
        (about_a_bag().repeat(2).into(), 400, "not one dialogue"),
        (b"{\"turns\": [{\"language\": \"en\", \"text\": \"sch\xf6n\"}]}".into(), 400, "UTF-8"),
        (about_a_bag().replace("text", "txet").into(), 400, "txet"),
        (dialogue(&[]).into(), 400, "no turns"),
        (dialogue(&[("fr", "Salut"), ("en", "Hi")]).into(), 400, "turn 1 is in \"fr\""),
        (dialogue(&[("de", "Hallo")]).into(), 400, "needs a --reverse-model"),
        (dialogue(&[("en", &"word ".repeat(5000))]).into(), 413, "send it in parts"),
        (dialogue(&[("en", "Hi"); 1001]).into(), 413, "1001 turns"),
        (vec![b' '; (1 << 20) + 1], 413, "1048576 bytes"),
    ];
    for (body, code, cause) in cases {
        let (found, answer) = server.post(body);
        assert_eq!(found, code, "{answer}");
        assert_has(answer["error"].as_str().unwrap(), cause);
    }
    assert_eq!(send(server.request(about_a_bag()).header("origin", "https://a.example")).0, 403);
    assert_eq!(send(server.client.get(format!("{}/translate", server.url))).0, 405);
    assert_eq!(server.post(dialogue(&[("en", " ")])).1["translation"], "");
    assert_eq!(server.post(about_a_bag()).1["missing_context"], true);

    let mut stalled = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stalled.write_all(b"POST /translate HTTP/1.1\r\ncontent-length: 9\r\n\r\n{").unwrap();
    let mut status = [0; 12];
    stalled.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 408");
}

fn a_full_queue_refuses_and_a_stop_answers_the_rest(workdir: &Workdir) {
    let mut server = Server::start(workdir, &format!("{FORWARD} --queue 2 --timeout 300"));
    let worker = server.worker(workdir);
    signal(worker, Signal::SIGSTOP);
    until("a frozen worker", || is_frozen(worker).then_some(()));
    let mut callers = Vec::new();
    for queued in [None, Some(1), Some(2)] {
        let call = server.request(about_a_bag());
        callers.push(thread::spawn(|| send(call).0));
        match queued {
            None => until("a batch", || has_input(worker).then_some(())),
            Some(count) => until("a longer queue", || (server.queued() == count).then_some(())),
        }
    }
    assert_eq!(server.post(about_a_bag()), (503, json!({"error": "the queue is full"})));

    signal(server.process.0.id(), Signal::SIGTERM);
    let address = server.url.trim_start_matches("http://");
    until("a closed port", || TcpStream::connect(address).err());
    signal(worker, Signal::SIGCONT);
    assert!(callers.into_iter().all(|caller| caller.join().unwrap() == 200));
    assert_eq!(server.process.exit_code(), Some(0));
}

fn is_frozen(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/status")).unwrap().contains("T (stopped)")
}

/// Whether something waits in a process's standard input.
fn has_input(process: u32) -> bool {
    let ask = format!("read -t 0 </proc/{process}/fd/0");
    Command::new("bash").args(["-c", &ask]).status().unwrap().success()
}

fn it_ends_with_its_worker(workdir: &Workdir) {
    let mut server = Server::start(workdir, FORWARD);
    signal(server.worker(workdir), Signal::SIGKILL);
    assert_eq!(server.process.exit_code(), Some(1));
}

fn a_token_guards_it(workdir: &Workdir) {
    let open = format!("serve {FORWARD} --listen 0.0.0.0:0");
    workdir.write("token", format!("\u{feff}{TOKEN}\r\n"));
    assert_has(&workdir.fails(2, &open), "--token-file");
    assert_has(&workdir.fails(2, &format!("{open} --token-file token")), "--tls-cert");

    workdir.ok("certs tls --host workdir");
    let tls = "--tls-cert tls/coordinator.pem --tls-key tls/coordinator.key";
    let server = Server::start(workdir, &format!("{FORWARD} --token-file token {tls}"));
    assert!(server.url.starts_with("https://"));
    assert_eq!(server.post(about_a_bag()).0, 401);
    assert_eq!(send(server.request(about_a_bag()).bearer_auth(&TOKEN[1..])).0, 401);
    assert_eq!(send(server.request(about_a_bag()).bearer_auth(TOKEN)).0, 200);
}
