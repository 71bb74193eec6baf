//! LibreTranslate's contract, the OpenAPI document, and the manual's example.

use serde_json::json;

use super::{Server, TOKEN, send, with_models};
use crate::harness::{assert_has, ended};

const ENGLISH: &str = "Is the bag & the lamp here on Thursday?";
const GERMAN: &str = "Ich habe meine Bestellung noch nicht erhalten und möchte wissen, wo sie ist.";

#[test]
fn libretranslates_requests_work_in_every_encoding() {
    let workdir = with_models();
    let server = Server::start(&workdir, "--model en-de --reverse-model de-en");
    let own =
        |text, source| server.ok(json!({"text": text, "source": source}))["translation"].take();
    let (german, english) = (own(ENGLISH, "en"), own(GERMAN, "de"));

    let fields = [("q", ENGLISH), ("source", "en"), ("target", "de"), ("alternatives", "2")];
    let part = |(name, value)| {
        format!("--x\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let encode = |(name, value): (_, &str)| {
        format!("{name}={}", value.replace('&', "%26").replace(' ', "+"))
    };
    let form = fields.map(encode).join("&");
    let expected = server.ok(json!({"q": ENGLISH, "source": "en", "target": "de",
        "alternatives": 2, "format": "text", "api_key": ""}));
    assert_eq!(expected["translatedText"], german);
    assert!(expected["alternatives"][0].is_string() && expected.get("detectedLanguage").is_none());
    for request in [
        server.request(&form),
        server.client.post(format!("{}/translate?{form}", server.url)),
        (server.request(fields.map(part).concat() + "--x--\r\n"))
            .header("content-type", "multipart/form-data; boundary=x"),
    ] {
        assert_eq!(send(request), (200, expected.clone()));
    }

    let batch = server.ok(json!({"q": [GERMAN, "👍"], "source": "auto", "target": "en"}));
    assert_eq!(batch["translatedText"], json!([english, "👍"]));
    assert_eq!(batch["detectedLanguage"][1]["language"], "de");
    let same = server.ok(json!({"q": GERMAN, "source": "auto", "target": "de"}));
    assert_eq!(same["translatedText"], GERMAN);
    let html =
        json!({"q": "<p>The <b>bag</b></p>", "source": "en", "target": "de", "format": "html"});
    assert_has(server.ok(html)["translatedText"].as_str().unwrap(), "</b>");
    assert_eq!(server.post(json!({"q": GERMAN, "source": "auto", "target": "fr"})).0, 400);
    assert_eq!(
        server.get("/languages").1[1],
        json!({"code": "de", "name": "German", "targets": ["en"]})
    );
}

/// Calls the server through LibreTranslate's client. Then it checks requests and their answers
/// against the OpenAPI document.
const CLIENT: &str = r#"
import json, sys, urllib.request
from jsonschema import Draft202012Validator
from libretranslatepy import LibreTranslateAPI
url, token, english, german = sys.argv[1:]
client = LibreTranslateAPI(url, token)
print(json.dumps([client.translate(english, "en", "de"), client.detect(german)[0]["language"],
                  [language["code"] for language in client.languages()]]))

def call(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url + path, data, {"Authorization": "Bearer " + token})
    return json.load(urllib.request.urlopen(request))

document = call("/openapi.json")
def schema(message):
    own = message["content"]["application/json"]["schema"]
    return Draft202012Validator(own | {"components": document["components"]})

turn = {"language": "en", "text": english, "id": 1, "time": "9:00"}
chat = {"turns": [turn], "alternatives": 1, "show_context": True}
libre = {"q": [english], "source": "auto", "target": "de", "alternatives": 1}
bodies = [chat, {"text": german, "target": "en"}, [chat], libre]
calls = [("/translate", body) for body in bodies] + [("/detect", {"q": german})]
for path, body in calls + [(path, None) for path in ("/models", "/health", "/languages")]:
    operation = document["paths"][path]["post" if body else "get"]
    answers = schema(operation["responses"]["200"])
    answers.validate(call(path, body))
    assert not answers.is_valid({})
    if body:
        schema(operation["requestBody"]).validate(body)
        assert not schema(operation["requestBody"]).is_valid({"text": "", "taget": "de"})
"#;

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with libretranslatepy and jsonschema"]
fn libretranslates_client_the_openapi_document_and_the_manuals_chat_work() {
    let workdir = with_models();
    let python = |arguments: &[&str]| {
        let mut python = workdir.command(&std::env::var("MMT_TEST_PYTHON").unwrap(), "-c");
        ended(python.args(arguments).env("no_proxy", "*").output().unwrap(), 0).0
    };
    let models = "--model en-de --reverse-model de-en";
    let open = Server::start(&workdir, models);
    let manual = include_str!("../../../docs/serving.md");
    let example = manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(example.lines().count() <= 10);
    let printed = python(&[&example.replace("http://127.0.0.1:7072", &open.url)]);
    assert_eq!(printed.lines().count(), 2, "{printed}");
    assert_has(&open.metrics(), "{model=\"en-de\",source=\"de\",target=\"en\"} 1\n");

    let expected = open.ok(json!({"text": ENGLISH, "source": "en"}))["translation"].take();
    workdir.write("token", TOKEN);
    let guarded = Server::start(&workdir, &format!("{models} --token-file token"));
    let found = python(&[CLIENT, &guarded.url, TOKEN, ENGLISH, GERMAN]);
    assert_eq!(found.parse::<serde_json::Value>().unwrap(), json!([expected, "de", ["en", "de"]]));
}
