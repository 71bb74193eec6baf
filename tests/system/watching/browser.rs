//! Headless Chromium, driven through WebDriver.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::harness::{Process, Workdir, until};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
    --disable-background-networking --disable-component-update --disable-sync \
    --disable-dev-shm-usage --window-size=1280,1000";

pub struct Browser {
    client: Client,
    /// The URL of its session.
    url: String,
    _driver: Process,
}

impl Browser {
    pub fn start(workdir: &Workdir) -> Self {
        let log = File::create(workdir.path("driver.log")).unwrap();
        let driver = workdir.command("chromedriver", "--port=0").stdout(log).spawn();
        let _driver = Process(driver.expect("chromedriver is on the PATH"));
        let port = until("chromedriver", || {
            let log = workdir.read("driver.log");
            Some(log.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let client = Client::builder().no_proxy().timeout(None).build().unwrap();
        let mut browser = Self { client, url: format!("http://127.0.0.1:{port}/session"), _driver };

        // Chromium's sandbox does not start as root.
        let is_root = workdir.path("driver.log").metadata().unwrap().uid() == 0;
        let flags = FLAGS.split(' ').chain(is_root.then_some("--no-sandbox"));
        // Each test over TLS makes a CA of its own.
        let options = json!({"goog:chromeOptions": {"args": Value::from_iter(flags)}, "acceptInsecureCerts": true});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": options}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Starts one that is signed in to the folder's dashboard, at the address's part after `#`.
    pub fn signed_in(workdir: &Workdir, place: &str) -> Self {
        let browser = Self::start(workdir);
        browser.open(&format!("{}/#{place}", workdir.read("state/dashboard").trim()));
        browser.enter("#token", workdir.read("state/user.token").trim());
        browser.wait_for("main h1", "");
        browser
    }

    /// Sends a command of Chromium's DevTools protocol.
    pub fn emulate(&self, command: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.emulate("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn wait_until(&self, condition: &str) {
        until(condition, || (self.evaluate(condition) == true).then_some(()));
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.url)).body(body.to_string());
        let mut answer: Value = serde_json::from_reader(request.send().unwrap()).unwrap();
        assert!(answer["value"]["error"].is_null(), "{path} {body}: {answer}");
        answer["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Gives the text of every visible element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let texts = format!("{all}.filter(it => it.checkVisibility()).map(it => it.textContent)");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    pub fn wait_for(&self, selector: &str, text: &str) {
        let is_there = || self.texts(selector).iter().any(|found| found.contains(text));
        until(&format!("{text:?} in {selector}"), || is_there().then_some(()));
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    /// Types `text` and presses Enter.
    pub fn enter(&self, selector: &str, text: &str) {
        let keys = json!({"text": format!("{text}\u{e007}")});
        self.post(&format!("{}/value", self.element(selector)), keys);
    }

    /// The console's errors and warnings since the last call.
    pub fn complaints(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"}))
    }

    fn element(&self, selector: &str) -> String {
        self.wait_for(selector, "");
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }
}

impl Drop for Browser {
    /// Chromium would outlive its driver.
    fn drop(&mut self) {
        self.client.delete(&self.url).send().ok();
    }
}
