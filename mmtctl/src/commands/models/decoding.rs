//! The options that say how translations are searched for, and what they must keep.

use std::path::{Path, PathBuf};

use mmt_spec::Languages;
use mmt_translate_protocol::{
    Device, Formality, Glossary, Load, MBR_CANDIDATES, Pattern, Precision,
};

use super::published::locate;
use super::summary::Summary;
use crate::commands::input::one_of;
use crate::failure::{Failure, Result};

#[derive(Clone, clap::Args)]
pub struct Decoding {
    /// How many hypotheses the search keeps; 1 is greedy
    #[arg(long, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
    beam: u8,
    /// Higher values favour longer translations
    #[arg(long, value_name = "X", default_value_t = 0.6, value_parser = length_penalty)]
    length_penalty: f32,
    /// Choose the candidate that agrees best with the others by chrF (minimum Bayes risk)
    #[arg(long)]
    mbr: bool,
    /// Sie or du, with a `concat` model [default: the form that the chat's earlier turns used]
    #[arg(long, value_parser = one_of::<Formality>(&["formal", "informal"]))]
    formality: Option<Formality>,
    /// Terms to translate as given: CSV or TSV, with the languages as its headers
    #[arg(long, value_name = "FILE")]
    pub glossary: Option<PathBuf>,
    /// Text that matches this regular expression comes out unchanged; may be repeated
    #[arg(long = "pattern", value_name = "REGEX", value_parser = Pattern::new, allow_hyphen_values = true)]
    patterns: Vec<Pattern>,
    /// Give the model each turn as it is, with no guarantee for links, numbers, markup or layout
    #[arg(long, conflicts_with_all = ["glossary", "patterns"])]
    no_protect: bool,
    /// Where to compute
    #[arg(long, default_value = "auto", value_parser = one_of::<Device>(&["auto", "cpu", "cuda"]))]
    device: Device,
    /// The numbers to multiply; int8 is the fastest on a CPU [default: f32 on a CPU, bf16 on a GPU]
    #[arg(long, value_parser = one_of::<Precision>(&["f32", "bf16", "int8"]))]
    precision: Option<Precision>,
}

fn length_penalty(text: &str) -> std::result::Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=10.0).contains(x)).ok_or("not a number from 0 to 10")
}

impl Decoding {
    /// The call that has a worker load these models. It reads the glossary, and imports each model
    /// that has an `hf:` name: `model` for `languages`, and the others to go with it.
    pub fn load(
        &self,
        model: &Path,
        reverse: Option<&Path>,
        ensemble: &[PathBuf],
        languages: Option<&Languages>,
    ) -> Result<Load> {
        let glossary = self.glossary.as_deref().map(Glossary::read).transpose()?;
        let model = locate(model, languages)?;
        let own = Summary::read(&model)?.languages;
        let beside = |other: &Path, languages| locate(other, Some(languages)).map(Into::into);
        let opposite = own.reversed();
        Ok(Load {
            reverse_model: reverse.map(|other| beside(other, &opposite)).transpose()?,
            ensemble: ensemble.iter().map(|other| beside(other, &own)).collect::<Result<_>>()?,
            beam: self.beam.into(),
            length_penalty: self.length_penalty,
            mbr: if self.mbr { MBR_CANDIDATES } else { 0 },
            protect: !self.no_protect,
            glossary: glossary.unwrap_or_default(),
            patterns: self.patterns.clone(),
            precision: self.precision,
            formality: self.formality,
            ..Load::new(model.into(), self.device)
        })
    }

    /// Refuses a glossary that could have no effect on `languages`.
    pub fn check_glossary(&self, load: &Load, languages: &Languages) -> Result {
        let Some(path) = &self.glossary else { return Ok(()) };
        let refuse = |problem| Failure::Input(format!("{}: {problem}", path.display()));
        load.glossary.check(languages).map_err(refuse)
    }
}
