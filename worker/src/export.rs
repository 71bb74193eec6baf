//! The tensor half of `mmtctl export`.

mod readme;

use std::{fs, path::Path};

use mmt_convert::Error;
use mmt_model::Config;
use mmt_spec::files;
use mmt_tokenizer::Tokenizer;
use mmt_translate::protocol::{Export, Exported, Refusal, Tool};

/// Writes a saved model for another tool, with a README that shows how to run it there.
pub fn answer(Export { model, output, tool, drop_context }: Export) -> Result<Exported, Refusal> {
    let (folder, output) = (Path::new(&model), Path::new(&output));
    let config = Config::read(folder).map_err(bad_input)?;
    if config.context.is_some() && !drop_context {
        return Err(bad_input(what_would_be_lost(folder, &config, tool)));
    }
    let tokenizer = Tokenizer::load(&folder.join(files::TOKENIZER)).map_err(bad_input)?;
    let readme = readme::write(&config, &tokenizer, tool).map_err(bad_input)?;
    let form = match tool {
        Tool::Transformers => mmt_convert::Tool::Transformers,
        Tool::CTranslate2 => mmt_convert::Tool::CTranslate2,
    };
    let exported = mmt_convert::export(folder, output, form).map_err(|error| match error {
        Error::Input(problem) => Refusal::BadInput(problem),
        other => Refusal::Failed(other.to_string()),
    })?;
    let path = output.join("README.md");
    fs::write(&path, readme)
        .map_err(|cause| Refusal::Failed(format!("cannot write {}: {cause}", path.display())))?;
    Ok(Exported {
        directions: config.directions(),
        parameters: exported.parameter_count(),
        dropped_context: config.context.is_some(),
    })
}

fn what_would_be_lost(folder: &Path, config: &Config, tool: Tool) -> String {
    let earlier = match config.context_turns() {
        1 => "the turn".to_owned(),
        turns => format!("the {turns} turns"),
    };
    let weights = match config.reads_targets() {
        true => "It would keep all its weights, and translate each sentence as a chat's first",
        false => "Without the context encoder, even a lone sentence may come out differently",
    };
    format!(
        "{}: this model reads {earlier} before each one, and {tool} translates a sentence alone. \
         An export would lose the pronouns, forms of address and words that depend on earlier \
         turns. {weights}. Add --drop-context to export it anyway, or train a model with no \
         `context`",
        folder.display()
    )
}

fn bad_input(problem: impl ToString) -> Refusal {
    Refusal::BadInput(problem.to_string())
}
