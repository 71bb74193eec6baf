//! `mmtctl serve`, called over HTTP. The models are the tiny ones of release 0.1.0, so nothing is
//! trained here.

mod clients;
mod operating;
mod requests;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use reqwest::Certificate;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{Process, Workdir, until};

const TOKEN: &str = "a-token-of-enough-characters";

pub struct Server {
    process: Process,
    url: String,
    client: Client,
}

impl Server {
    /// Its standard error goes to `serve.log`.
    pub fn start(workdir: &Workdir, options: &str) -> Self {
        let mut command = workdir.mmtctl(&format!("serve --listen 127.0.0.1:0 {options}"));
        command.stdout(Stdio::piped()).stderr(File::create(workdir.path("serve.log")).unwrap());
        let mut process = Process(command.spawn().unwrap());
        let url = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
        let url = url.unwrap_or_else(|| panic!("{}", workdir.read("serve.log"))).unwrap();
        let ca = fs::read(workdir.path("tls/ca.pem")).ok();
        let trusted = ca.map(|pem| Certificate::from_pem(&pem).unwrap());
        let client = Client::builder().no_proxy().timeout(None).tls_certs_only(trusted);
        Self { process, url, client: client.build().unwrap() }
    }

    fn request(&self, body: impl ToString) -> RequestBuilder {
        self.client.post(format!("{}/translate", self.url)).body(body.to_string())
    }

    fn post(&self, body: impl ToString) -> (u16, Value) {
        send(self.request(body))
    }

    /// Posts a request that must succeed, and gives the answer.
    #[track_caller]
    pub fn ok(&self, body: impl ToString) -> Value {
        let (status, answer) = self.post(body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    fn asking(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    fn get(&self, path: &str) -> (u16, Value) {
        send(self.asking(path))
    }

    fn metrics(&self) -> String {
        self.asking("/metrics").send().unwrap().text().unwrap()
    }

    fn await_queue(&self, length: usize) {
        until("the queue's length", || (self.get("/health").1["queued"] == length).then_some(()));
    }

    fn connect(&self) -> std::io::Result<TcpStream> {
        TcpStream::connect(self.url.trim_start_matches("http://"))
    }

    /// Posts a request whose caller hangs up when the stream is dropped.
    fn begin(&self, body: impl ToString) -> TcpStream {
        let (mut stream, body) = (self.connect().unwrap(), body.to_string());
        let head = format!("POST /translate HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len());
        stream.write_all((head + &body).as_bytes()).unwrap();
        stream
    }

    /// Waits until the server has just one worker.
    fn worker(&self, workdir: &Workdir) -> u32 {
        until("a single worker", || {
            let mut workers = workdir.processes();
            workers.retain(|(_, parent)| *parent == self.process.0.id());
            (workers.len() == 1).then(|| workers[0].0)
        })
    }
}

fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().unwrap()).unwrap())
}

/// Copies a model of `tests/released` into `folder`, and relabels it with other languages.
fn put_model(workdir: &Workdir, released: &str, folder: &str, [source, target]: [&str; 2]) {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(released);
    fs::create_dir_all(workdir.path(folder)).unwrap();
    for name in ["model.safetensors", "tokenizer.json"] {
        workdir.write(&format!("{folder}/{name}"), fs::read(from.join(name)).unwrap());
    }
    let config = fs::read(from.join("config.json")).unwrap();
    let mut config: Value = serde_json::from_slice(&config).unwrap();
    config["languages"] = json!({"source": source, "target": target});
    workdir.write(&format!("{folder}/config.json"), config.to_string());
}

/// A folder with the models `en-de`, `de-en` and `en-fr`. The last has other weights.
fn with_models() -> Workdir {
    let workdir = Workdir::new();
    put_model(&workdir, "trained", "en-de", ["en", "de"]);
    put_model(&workdir, "trained", "de-en", ["de", "en"]);
    put_model(&workdir, "imported", "en-fr", ["en", "fr"]);
    workdir
}

pub fn dialogue(turns: &[(&str, &str)]) -> Value {
    let turns = turns.iter().map(|(language, text)| json!({"language": language, "text": text}));
    json!({"turns": Vec::from_iter(turns)})
}

pub fn about_a_bag() -> Value {
    let question = json!({"speaker": "customer", "language": "de",
        "text": "Hey, kommt die Tasche am Donnerstag?"});
    let answer = json!({"speaker": "agent", "language": "en",
        "text": "Certainly, it arrives on Thursday."});
    json!({"turns": [question, answer]})
}

/// The object `body` with more fields.
fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}
