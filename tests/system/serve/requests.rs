//! What a request can ask for, and what is refused.

use std::io::{Read, Write};

use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::{Server, TOKEN, about_a_bag, dialogue, send, with, with_models};
use crate::harness::{assert_has, until};

const TEXT: &str = "the bag arrives on Thursday";

#[test]
fn a_request_chooses_its_model_and_what_the_answer_holds() {
    let workdir = with_models();
    workdir.write("line", TEXT);
    workdir.write("terms.csv", "en,de\nlamp,Leuchte\n");
    let server = Server::start(
        &workdir,
        "--model desk=en-de --reverse-model desk=de-en --model en-fr --glossary terms.csv",
    );
    let models = server.get("/models").1["models"].take();
    assert_eq!([&models[0]["name"], &models[1]["name"]], ["desk", "en-fr"]);
    assert_eq!(models[0]["directions"][1]["source"], "de");
    assert_ne!(models[0]["directions"][0]["version"], models[1]["directions"][0]["version"]);

    let plain = |target: &str| json!({"text": TEXT, "source": "en", "target": target, "id": 7});
    for (place, target) in ["de", "fr"].into_iter().enumerate() {
        let answer = server.ok(plain(target));
        let offline = workdir.json(&format!("translate --model en-{target} line"));
        assert_eq!((&answer["translation"], &answer["language"]), (&offline, &json!(target)));
        assert_eq!((&answer["model"], &answer["id"]), (&models[place]["name"], &json!(7)));
        assert_eq!(answer["version"], models[place]["directions"][0]["version"]);
        assert!((0.0..1.0).contains(&answer["confidence"].as_f64().unwrap()));
    }
    let opening = dialogue(&[("en", TEXT)]);
    assert_eq!(server.ok(with(opening.clone(), json!({"target": "fr"})))["model"], "en-fr");
    assert_eq!(server.ok(with(opening.clone(), json!({"model": "desk"})))["language"], "de");
    assert_has(&server.post(opening).1.to_string(), "choose among en to de, en to fr");

    let items = [plain("fr"), about_a_bag(), plain("de"), json!({"text": "Hallo", "source": "de"})];
    assert_eq!(server.ok(json!(items)), json!(items.map(|item| server.ok(item))));
    assert_eq!(server.ok("[]"), json!([]));

    let wishes = json!({"id": "c-1", "source": "email", "ticket": {"open": true},
        "alternatives": 2, "show_context": true});
    let mut chat = with(about_a_bag(), wishes);
    chat["turns"][0]["translation"] = "Hey, does the bag arrive?".into();
    chat["turns"][1] = with(chat["turns"][1].take(), json!({"id": u64::MAX, "time": "9:00"}));
    let answer = server.ok(chat);
    assert_eq!((&answer["id"], &answer["dialogue_id"]), (&json!(u64::MAX), &json!("c-1")));
    assert_eq!(answer["ignored_fields"], json!(["source", "ticket", "turns.time"]));
    assert_eq!(answer["context"], json!(["Hey, does the bag arrive?"]));
    assert!(answer["alternatives"][0]["text"].is_string(), "{answer}");
    assert_ne!(answer["alternatives"][0]["text"], answer["translation"]);

    let message =
        json!({"text": "The lamp and the bag:\n- https://a.example/x 👍", "target": "de"});
    let translate = |body| server.ok(body)["translation"].as_str().unwrap().to_owned();
    let terms = json!({"glossary": [{"en": "bag", "de": "Sackerl"}]});
    let translation = translate(with(message.clone(), terms));
    for kept in ["Leuchte", "Sackerl", "\n- https://a.example/x 👍"] {
        assert_has(&translation, kept);
    }
    assert!(!translate(message).contains("Sackerl"));
}

#[test]
fn bad_requests_are_refused_and_no_text_is_recorded() {
    let workdir = with_models();
    for (options, problem) in [
        ("--model en-de --model en-de", "two models are called en-de"),
        ("--model en-de --languages en,fr", "translates en to de"),
        ("--model nowhere", "nowhere/config.json"),
    ] {
        assert_has(&workdir.fails(2, &format!("serve --listen 127.0.0.1:0 {options}")), problem);
    }
    let server = Server::start(&workdir, "--model en-de --timeout 2");
    let bag = |more: Value| with(about_a_bag(), more).to_string();
    let plain = |more: Value| with(json!({"text": TEXT}), more).to_string();
    let cases = [
        (String::new(), 400, "not one request"),
        (bag(json!({})).repeat(2), 400, "not one request"),
        ("[".repeat(100_000), 400, "not one request"),
        (bag(json!({})).replace("text", "txet"), 400, "turns[0]: missing field `text`"),
        (bag(json!({})).replace("speaker", "translaton"), 400, "did you mean `translation`"),
        (bag(json!({"target": "fr"})), 400, "into \"fr\", only en to de"),
        (bag(json!({"source": "fr"})), 400, "the last turn is in \"en\""),
        (bag(json!({"model": "other"})), 400, "there is no model \"other\""),
        (plain(json!({"taget": "fr"})), 400, "unknown field `taget`"),
        (plain(json!({"alternatives": 17})), 400, "the most is 16"),
        (plain(json!({"id": 1.5})), 400, "an id is a text"),
        (plain(json!({"glossary": [{"fr": "sac", "it": "borsa"}]})), 400, "glossary"),
        (format!("[{}, 3]", plain(json!({}))), 400, "item 2"),
        ("q=Hi&source=en&target=de&formality=less".into(), 400, "unknown field `formality`"),
        ("q=Hi&source=en&target=en&model=other".into(), 400, "there is no model"),
        ("q=sch%F6n&source=en&target=de".into(), 400, "UTF-8"),
        ("q=Hi&q=Ho&source=en&target=de".into(), 400, "twice"),
        (dialogue(&[]).to_string(), 400, "no turns"),
        (dialogue(&[("fr", "Salut"), ("en", "Hi")]).to_string(), 400, "turn 1 is in \"fr\""),
        (dialogue(&[("de", "Hallo")]).to_string(), 400, "needs a --reverse-model"),
        (dialogue(&[("en", "Hi"); 1001]).to_string(), 413, "1001 turns"),
        (json!(vec![json!({"text": ""}); 1001]).to_string(), 413, "1001 items"),
        (" ".repeat((1 << 20) + 1), 413, "1048576 bytes"),
    ];
    for (body, code, cause) in cases {
        let (found, answer) = server.post(body);
        assert_eq!(found, code, "{cause}: {answer}");
        assert_has(answer["error"].as_str().unwrap(), cause);
    }
    assert_eq!(send(server.request("").body(&b"{\"text\": \"sch\xf6n\"}"[..])).0, 400);
    assert_eq!(send(server.request(about_a_bag()).header("origin", "https://a.example")).0, 403);
    for (host, status) in [("a.example:7072", 403), ("localhost:7072", 200), ("[::1]", 200)] {
        assert_eq!(send(server.asking("/models").header("host", host)).0, status, "{host}");
    }
    let in_url = server.client.post(format!("{}/translate?target=Thursday", server.url));
    assert_eq!(send(in_url.body(plain(json!({})))).0, 400);
    assert_eq!([server.get("/translate").0, server.get("/Thursday").0], [405, 404]);
    assert_eq!(server.ok(dialogue(&[("en", "")]))["translation"], "");
    assert_eq!(server.ok(about_a_bag())["missing_context"], true);
    let version = server.ok(dialogue(&[("en", &"word ".repeat(1100))]))["version"].take();

    let mut stalled = server.connect().unwrap();
    stalled.write_all(b"POST /translate HTTP/1.1\r\ncontent-length: 9\r\n\r\n{").unwrap();
    let mut status = [0; 12];
    stalled.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 408");

    let log = until("the log", || Some(workdir.read("serve.log")).filter(|it| it.contains(":408")));
    let served = log.lines().find(|line| line.contains(r#""/translate","status":200"#)).unwrap();
    let served: Value = serde_json::from_str(served).unwrap();
    assert_eq!([&served["client"], &served["path"]], ["127.0.0.1", "/translate"]);
    assert_eq!(served["models"], json!([format!("en-de@{}", version.as_str().unwrap())]));
    // The client's own connection has been idle for as long, and is being closed.
    let server = Server { client: Client::builder().no_proxy().build().unwrap(), ..server };
    let metrics = server.metrics();
    assert_has(&metrics, "mmt_serve_requests_total{path=\"/translate\",status=\"413\"} 3\n");
    assert_has(&metrics, "translations_total{model=\"en-de\",source=\"en\",target=\"de\"} 3\n");
    for text in ["Thursday", "Tasche", "Salut", "taget"] {
        assert!(!log.contains(text) && !metrics.contains(text), "{text}");
    }
}

#[test]
fn a_token_guards_it() {
    let workdir = with_models();
    let open = "serve --model en-de --listen 0.0.0.0:0";
    workdir.write("token", format!("\u{feff}{TOKEN}\r\n"));
    assert_has(&workdir.fails(2, open), "--token-file");
    assert_has(&workdir.fails(2, &format!("{open} --token-file token")), "--tls-cert");

    workdir.ok("certs tls --host workdir");
    let tls = "--tls-cert tls/coordinator.pem --tls-key tls/coordinator.key";
    let options = format!("--model en-de --token-file token {tls} --access-log requests.log");
    let server = Server::start(&workdir, &options);
    assert!(server.url.starts_with("https://"));
    let keyed = |key| format!("q=Hi&source=en&target=de&api_key={key}");
    for body in [about_a_bag().to_string(), "{".into(), keyed(""), keyed(&TOKEN[1..])] {
        assert_eq!(server.post(body).0, 401);
    }
    assert_eq!(send(server.request(about_a_bag()).bearer_auth(&TOKEN[1..])).0, 401);
    assert_eq!(send(server.request(about_a_bag()).bearer_auth(TOKEN)).0, 200);
    server.ok(keyed(TOKEN));
    let paths = ["/models", "/metrics", "/health", "/languages", "/openapi.json"];
    assert_eq!(paths.map(|path| server.get(path).0), [401, 401, 200, 200, 200]);
    assert_eq!(send(server.asking("/models").bearer_auth(TOKEN)).0, 200);

    let preflight = server.client.request(Method::OPTIONS, format!("{}/translate", server.url));
    let preflight = preflight.header("origin", "https://a.example").send().unwrap();
    assert_eq!(preflight.headers()["access-control-allow-origin"], "*");
    let read = || Some(workdir.read("requests.log")).filter(|log| log.contains("OPTIONS"));
    assert!(!until("the log", read).contains(&TOKEN[1..]));
}
