//! The README of an exported model: a model card, with Python that translates in each direction.

use mmt_model::Config;
use mmt_spec::Published;
use mmt_tokenizer::{Tokenizer, Usage};
use mmt_translate::protocol::Tool;

pub(super) fn write(
    config: &Config,
    tokenizer: &Tokenizer,
    tool: Tool,
) -> mmt_dialogue::Result<String> {
    let directions = config.directions();
    let mut code = match tool {
        Tool::Transformers => LOAD_TRANSFORMERS,
        Tool::CTranslate2 => LOAD_CTRANSLATE2,
    }
    .to_owned();
    for (languages, name) in directions.iter().zip(["translate", "translate_back"]) {
        let summary = quoted(&format!("Translates a sentence from {languages}."));
        code += &format!("\n\ndef {name}(text: str) -> str:\n    \"\"{summary}\"\"\n");
        code.extend(
            body(&tokenizer.usage(languages)?, tool).iter().map(|it| format!("    {it}\n")),
        );
    }

    let languages = [&config.languages.source, &config.languages.target].map(|it| quoted(it));
    let mut card = format!("language: [{}]\npipeline_tag: translation\n", languages.join(", "));
    let mut notes = String::new();
    if let Some(Published { name, revision, license }) = &config.published {
        card += &format!("base_model: {}\n", quoted(name));
        card.extend(license.iter().map(|license| format!("license: {}\n", quoted(license))));
        notes +=
            &format!("It derives from {name} at revision {revision}, whose licence applies.\n");
    }
    if config.reads_targets() {
        notes += "It was trained to continue from earlier turns, which it does not get here.\n";
    } else if config.context.is_some() {
        notes +=
            "It was trained to read earlier turns, and the parts that read them were dropped.\n";
    }
    let title: Vec<_> = directions.iter().map(ToString::to_string).collect();
    let title = title.join(" and ");
    Ok(format!(
        "---\n{card}---\n\n# A translator from {title}\n\n\
         mmt exported this model for {tool}.\n{notes}\n\
         Give it one sentence at a time. Nothing here protects links, numbers or markup, as mmt does.\n\n\
         ```python\n{code}```\n"
    ))
}

const LOAD_TRANSFORMERS: &str = r#"from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

FOLDER = "."  # The folder that holds this file.
BEAM = 4
tokenizer = AutoTokenizer.from_pretrained(FOLDER)
model = AutoModelForSeq2SeqLM.from_pretrained(FOLDER)
"#;

const LOAD_CTRANSLATE2: &str = r#"import ctranslate2
from transformers import AutoTokenizer

FOLDER = "."  # The folder that holds this file.
BEAM = 4
tokenizer = AutoTokenizer.from_pretrained(FOLDER)
model = ctranslate2.Translator(FOLDER)
"#;

/// The lines of a function that translates `text`.
fn body(Usage { prefix, source_language, target_tag }: &Usage, tool: Tool) -> Vec<String> {
    let text = if prefix.is_empty() { "text".into() } else { format!("{} + text", quoted(prefix)) };
    let choose =
        source_language.iter().map(|code| format!("tokenizer.src_lang = {}", quoted(code)));
    let lines: &[String] = match (tool, target_tag.as_deref().map(quoted)) {
        (Tool::Transformers, None) => &[
            format!("inputs = tokenizer({text}, return_tensors=\"pt\")"),
            "output = model.generate(**inputs, num_beams=BEAM)[0]".into(),
            "return tokenizer.decode(output, skip_special_tokens=True)".into(),
        ],
        (Tool::Transformers, Some(tag)) => &[
            format!("inputs = tokenizer({text}, return_tensors=\"pt\")"),
            format!("tag = tokenizer.convert_tokens_to_ids({tag})"),
            "output = model.generate(**inputs, forced_bos_token_id=tag, num_beams=BEAM)[0]".into(),
            "return tokenizer.decode(output, skip_special_tokens=True)".into(),
        ],
        // Ids cannot be turned back into tokens where sources have a vocabulary of their own.
        (Tool::CTranslate2, None) => &[
            format!("tokens = [*tokenizer.tokenize({text}), tokenizer.eos_token]"),
            "result = model.translate_batch([tokens], beam_size=BEAM)[0]".into(),
            "return tokenizer.convert_tokens_to_string(result.hypotheses[0])".into(),
        ],
        (Tool::CTranslate2, Some(tag)) => &[
            format!("tokens = tokenizer.convert_ids_to_tokens(tokenizer.encode({text}))"),
            format!("result = model.translate_batch([tokens], [[{tag}]], beam_size=BEAM)[0]"),
            "return tokenizer.convert_tokens_to_string(result.hypotheses[0][1:])".into(),
        ],
    };
    choose.chain(lines.iter().cloned()).collect()
}

/// A string in JSON is one in Python and in YAML too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
