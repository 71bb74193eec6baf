//! `--details`: what tells a reader how far to trust a translation.

use mmt_translate_protocol::{Alternative, Translate, Translation};
use serde::Serialize;

/// With the usual beam of four, these are all the other hypotheses.
const ALTERNATIVES: usize = 3;

#[derive(Clone, Copy, clap::Args)]
pub struct DetailsArgs {
    /// Print JSON with each translation's confidence, its alternatives and the context that it used
    #[arg(long)]
    pub details: bool,
}

impl DetailsArgs {
    /// Adds to a call what is needed to fill [`Details`], if they are wanted.
    pub fn ask(self, call: Translate) -> Translate {
        match self.details {
            true => Translate { alternatives: ALTERNATIVES, shows_context: true, ..call },
            false => call,
        }
    }
}

#[derive(Serialize)]
pub struct Details<'a> {
    confidence: f32,
    alternatives: &'a [Alternative],
    context: &'a [String],
}

impl<'a> From<&'a Translation> for Details<'a> {
    fn from(Translation { confidence, alternatives, context, .. }: &'a Translation) -> Self {
        Self { confidence: *confidence, alternatives, context }
    }
}
