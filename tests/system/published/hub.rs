//! A stand-in for the Hugging Face Hub, on loopback.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::json;

use crate::harness::Workdir;

/// It has `acme/tiny`, and `acme/gated`, whose files it refuses.
pub struct Hub(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// The commit that `main` is.
    pub commit: String,
    pub files: BTreeMap<&'static str, String>,
    /// The file that is sent without its end.
    pub damaged: Option<&'static str>,
    pub is_down: bool,
    /// The method and the path of each request so far.
    pub requests: Vec<String>,
}

impl Hub {
    /// Starts it, and has the commands of `workdir` use it, with a cache of their own.
    pub fn start(workdir: &mut Workdir, state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let folder = |name| workdir.path(name).display().to_string();
        workdir.environment = vec![
            ("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap())),
            ("HF_HOME", folder("hf")),
            ("HF_HUB_CACHE", folder("hf/hub")),
            ("HF_ASSETS_CACHE", folder("hf/assets")),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1".into()),
            ("HF_HUB_OFFLINE", "0".into()),
            ("NO_PROXY", "127.0.0.1".into()),
        ];
        let state = Arc::new(Mutex::new(state));
        let hub = Self(state.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(request) = head.first() else { continue };
                let _ = stream.write_all(state.lock().unwrap().respond(request).as_bytes());
            }
        });
        hub
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// How often a file has been downloaded.
    pub fn downloads(&self, file: &str) -> usize {
        let is_download = |request: &&String| request.starts_with("GET") && request.ends_with(file);
        self.state().requests.iter().filter(is_download).count()
    }
}

impl State {
    fn respond(&mut self, request: &str) -> String {
        let words: Vec<_> = request.split([' ', '?']).collect();
        let (method, path) = (words[0], words[1]);
        self.requests.push(format!("{method} {path}"));
        let (status, mut body) = self.content(path);
        let etag = BuildHasherDefault::<DefaultHasher>::default().hash_one(&body);
        if self.damaged.is_some_and(|file| path.ends_with(file)) {
            body.pop();
        }
        format!(
            "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nETag: \"{etag:x}\"\r\n\
             X-Repo-Commit: {}\r\nConnection: close\r\n\r\n{}",
            body.len(),
            self.commit,
            if method == "HEAD" { "" } else { &body }
        )
    }

    fn content(&self, path: &str) -> (u16, String) {
        let entry = |(path, text): (_, &String)| json!({"type": "file", "oid": "0", "size": text.len(), "path": path});
        match Vec::from_iter(path.split('/').skip(1))[..] {
            _ if self.is_down => (503, String::new()),
            ["api", "models", "acme", "tiny" | "gated", "revision", "main"] => {
                (200, json!({"sha": self.commit}).to_string())
            }
            ["api", "models", "acme", "tiny" | "gated", "tree", commit]
                if commit == self.commit =>
            {
                (200, json!(Vec::from_iter(self.files.iter().map(entry))).to_string())
            }
            ["api", "models", "acme", "tiny", ..] => (404, String::new()),
            ["acme", "tiny", "resolve", _, file] => (200, self.files[file].clone()),
            ["acme", "gated", ..] => (403, String::new()),
            _ => (401, String::new()),
        }
    }
}
