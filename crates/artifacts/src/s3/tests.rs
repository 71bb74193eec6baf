//! The real client, before a server on loopback that follows a script.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;

use super::{Bucket, settings};

enum Reply {
    /// The connection stays open, and nothing comes.
    Stall,
    /// The connection closes with no answer.
    HangUp,
    Status(u16, &'static str),
    /// The answer stops before its body is whole.
    CutShort,
    /// It serves a request that is signed for this region, and redirects any other.
    InRegion(&'static str),
}

const TEXT: Reply = Reply::Status(200, "text");

/// A bucket whose server gives these replies in turn.
fn scripted(replies: Vec<Reply>) -> Bucket {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = (&mut stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            stream.read_exact(&mut vec![0; length.map_or(0, |n| n.parse().unwrap())]).unwrap();
            let mut region = "us-east-1";
            let (status, body, length) = match reply {
                Reply::Stall => {
                    stalled.push(stream);
                    continue;
                }
                Reply::HangUp => continue,
                Reply::Status(status, body) => (status, body, body.len()),
                Reply::CutShort => (206, "", 4),
                Reply::InRegion(own) => {
                    region = own;
                    let is_signed = head.iter().any(|line| line.contains(&format!("/{own}/s3/")));
                    (if is_signed { 200 } else { 301 }, "", 0)
                }
            };
            let answer = format!(
                "HTTP/1.1 {status} \r\ncontent-length: {length}\r\ncontent-range: bytes 0-3/4\r\n\
                 etag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\
                 x-amz-bucket-region: {region}\r\nconnection: close\r\n\r\n{body}"
            );
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
        }
    });
    let variables = [
        ("AWS_ENDPOINT_URL", &*endpoint),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_TIMEOUT", "2s"),
    ];
    let client = settings::parse(variables.map(|(name, value)| (name.into(), value.into())));
    Bucket::connect("b", client.unwrap()).unwrap()
}

#[test]
fn a_read_is_repeated_until_it_is_served() {
    use Reply::{CutShort, HangUp, Stall, Status};

    let bucket =
        scripted(vec![Stall, Status(503, ""), TEXT, CutShort, HangUp, Status(206, "text")]);
    let mut text = String::new();
    bucket.open("object").unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(text, "text");
}

#[test]
fn so_is_a_write() {
    use Reply::{HangUp, Stall, Status};

    let slow = Status(400, "<Error><Code>RequestTimeout</Code></Error>");
    let bucket = scripted(vec![Stall, slow, HangUp, Status(502, "<html>Bad Gateway</html>"), TEXT]);
    bucket.put("object", &b"text"[..], 4).unwrap();
}

#[test]
fn a_refusal_is_not_repeated_and_is_told_by_its_code() {
    use ErrorKind::{InvalidInput, NotFound, Other, PermissionDenied};

    for (status, xml, kind, message) in [
        (404, "<Error><Code>NoSuchKey</Code></Error>", NotFound, "no such object"),
        (404, "<Error><Code>NoSuchBucket</Code></Error>", InvalidInput, "bucket does not exist"),
        (403, "<Error><Code>InvalidAccessKeyId</Code></Error>", PermissionDenied, "ACCESS_KEY_ID"),
        (403, "", PermissionDenied, "denied access"),
        (400, "<Error><Code>Odd</Code><Message>a &amp; b</Message></Error>", Other, "Odd: a & b"),
        // Text that merely looks like a code decides nothing.
        (
            404,
            "<Error><Key><![CDATA[<Code>NoSuchBucket<]]></Key><Code>NoSuchKey</Code></Error>",
            NotFound,
            "no such object",
        ),
    ] {
        let bucket = scripted(vec![Reply::Status(status, xml), TEXT]);
        let error = bucket.put("object", &b""[..], 0).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(message), "{xml}: {error}");
    }
}

#[test]
fn a_bucket_in_another_region_is_followed_there() {
    let in_region =
        |region, replies| scripted((0..replies).map(|_| Reply::InRegion(region)).collect());
    // Only the first request is sent twice.
    let bucket = in_region("eu-west-1", 3);
    bucket.head("object").unwrap();
    bucket.put("object", &b"text"[..], 4).unwrap();
    in_region("ap-south-1", 2).put("object", &b"text"[..], 4).unwrap();

    let refusal = in_region("example.org", 2).put("object", &b"text"[..], 4).unwrap_err();
    assert!(refusal.to_string().contains("AWS_REGION"), "{refusal}");
}
