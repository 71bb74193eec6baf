//! A model's card: the `README.md` whose YAML header names its licence.

use serde_yaml::Value;

pub(crate) const FILE: &str = "README.md";

/// The licence that a card names, such as `apache-2.0`. Several are joined by commas.
pub(crate) fn licence(card: &str) -> Option<String> {
    let mut lines = card.trim_start_matches('\u{feff}').trim_start().lines();
    let is_border = |line: &str| line.trim_end() == "---";
    lines.next().filter(|line| is_border(line))?;
    let header: Vec<_> = lines.take_while(|line| !is_border(line)).collect();
    let header: Value = serde_yaml::from_str(&header.join("\n")).ok()?;
    let names: Vec<_> = match &header["license"] {
        Value::Sequence(names) => names.iter().filter_map(Value::as_str).collect(),
        name if name == "other" => vec![header["license_name"].as_str().unwrap_or("other")],
        name => name.as_str().into_iter().collect(),
    };
    Some(names.join(", ").replace(char::is_control, " ")).filter(|names| !names.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_licence_comes_from_the_header_alone() {
        for (card, expected) in [
            ("---\nlanguage:\n- en\nlicense: apache-2.0\n---\n# A model", Some("apache-2.0")),
            ("\u{feff}---\r\nlicense: \"cc-by-nc-4.0\"\r\n---\r\n", Some("cc-by-nc-4.0")),
            ("---\nlicense: [mit, cc0-1.0]\n---\n", Some("mit, cc0-1.0")),
            ("---\nlicense: other\nlicense_name: house-rules\n---\n", Some("house-rules")),
            ("---\ntags: [translation]\n---\nlicense: mit\n", None),
            ("license: mit\n", None),
            ("---\n[\n---\n", None),
            ("", None),
        ] {
            assert_eq!(licence(card).as_deref(), expected, "{card:?}");
        }
    }
}
