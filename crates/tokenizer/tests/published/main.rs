//! Published vocabularies, through the crate's public interface.

mod marian;
mod text;
mod transformers;

use mmt_spec::Languages;

fn languages(source: &str, target: &str) -> Languages {
    Languages { source: source.into(), target: target.into() }
}
