//! From the `AWS_*` variables to a client's settings.

use std::io;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{ClientConfigKey, RetryConfig};

use super::{invalid, is_plain};

/// The most that one HTTP request may take, unless `AWS_TIMEOUT` says otherwise.
const REQUEST_TIMEOUT: &str = "120s";

/// Each set of settings tells the client who it is. With none, it would ask a cloud's metadata
/// address, and off that cloud wait long for a puzzling error.
const CREDENTIALS: [&[Key]; 5] = [
    &[Key::AccessKeyId],
    &[Key::WebIdentityTokenFile, Key::RoleArn],
    &[Key::ContainerCredentialsRelativeUri],
    &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    &[Key::MetadataEndpoint],
];

pub fn from_environment() -> io::Result<AmazonS3Builder> {
    let variables = std::env::vars_os();
    parse(
        variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
    )
}

pub fn parse(variables: impl IntoIterator<Item = (String, String)>) -> io::Result<AmazonS3Builder> {
    let mut builder = AmazonS3Builder::new()
        // The client mends a hiccup by itself. `request.rs` waits out anything longer.
        .with_retry(RetryConfig { max_retries: 1, ..RetryConfig::default() })
        .with_config(Key::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
        // Only an endpoint that the user wrote with `http://` is affected.
        .with_allow_http(true);
    for (name, value) in variables {
        // A secret that came from a file often ends in a line break.
        let value = value.trim();
        let key = name.to_ascii_lowercase().parse().ok().filter(|_| name.starts_with("AWS_"));
        if let Some(key) = key.filter(|_| !value.is_empty()) {
            check(key, value).map_err(|problem| invalid(format!("{name} {problem}")))?;
            builder = builder.with_config(key, value);
        }
    }
    let is_given = |keys: &[Key]| keys.iter().all(|key| builder.get_config_value(key).is_some());
    let anonymous = builder.get_config_value(&Key::SkipSignature).is_some_and(|on| on == "true");
    if anonymous || CREDENTIALS.into_iter().any(is_given) {
        return Ok(builder);
    }
    Err(invalid("no keys for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"))
}

/// The client panics on a value that cannot go into a request.
fn check(key: Key, value: &str) -> Result<(), &'static str> {
    let is_url = || {
        let uri = value.parse::<http::Uri>();
        uri.is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
            && url::Url::parse(value).is_ok()
    };
    match key {
        Key::Endpoint | Key::S3Endpoint if !is_url() => {
            Err("must be a URL, as in https://HOST:PORT")
        }
        Key::Region | Key::DefaultRegion if !is_plain(value) => {
            Err("must be a name, as in eu-west-1")
        }
        Key::AccessKeyId | Key::Token if value.contains(char::is_control) => {
            Err("must be one line")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::{Key, parse};

    /// The key's id, or the problem. No client is built.
    fn outcome(variables: &[(&str, &str)]) -> String {
        match parse(variables.iter().map(|&(name, value)| (name.into(), value.into()))) {
            Ok(builder) => builder.get_config_value(&Key::AccessKeyId).unwrap_or_default(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn values_are_trimmed_and_checked() {
        let key = ("AWS_ACCESS_KEY_ID", "id\r\n");
        assert_eq!(outcome(&[key, ("AWS_REGION", ""), ("REGION", "not ours")]), "id");
        for (name, value) in [
            ("AWS_ENDPOINT_URL", "minio:9000"),
            ("AWS_ENDPOINT_URL", "http://minio:99999"),
            ("AWS_ENDPOINT_URL_S3", "http://minio/a b"),
            ("AWS_REGION", "eu west"),
            ("AWS_SESSION_TOKEN", "two\nlines"),
        ] {
            assert!(outcome(&[key, (name, value)]).starts_with(&format!("{name} must")), "{value}");
        }
    }

    #[test]
    fn without_whole_credentials_there_is_no_client() {
        for name in ["AWS_REGION", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"] {
            assert!(outcome(&[(name, "some")]).starts_with("no keys for S3"));
        }
        assert_eq!(outcome(&[("AWS_SKIP_SIGNATURE", "true")]), "");
    }
}
