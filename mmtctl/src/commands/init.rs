//! `init`, `schema` and `completions`: what a new user sets up once.

mod demo;
mod fine_tuning;
mod job_file;
mod split;
mod start;

use std::path::PathBuf;

use clap_complete::Shell;
use mmt_dialogue::Dialogue;

use crate::Global;
use crate::failure::Result;
use crate::new_files::{self, NewFile};
use crate::terminal::{json, note, own_name, print, print_json, printable, shell_word};

const JOB: &str = "job.yaml";
const SCHEMA: &str = "job.schema.json";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write; no file in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    own_data: fine_tuning::Options,
}

pub async fn run(Args { folder, own_data }: Args, global: &Global) -> Result {
    let mut files = vec![(SCHEMA.into(), format!("{:#}\n", mmt_spec::schema()))];
    files.extend(match &own_data.languages {
        Some(languages) => fine_tuning::files(&own_data, languages, &folder, global).await?,
        None => demo::files()?,
    });
    let files = files.into_iter().map(|(name, text): (String, String)| {
        let for_editors = format!("# yaml-language-server: $schema={SCHEMA}\n");
        NewFile::new(folder.join(&name), if name == JOB { for_editors + &text } else { text })
    });
    let files: Vec<_> = files.collect();
    new_files::write_all(&files)?;

    let names = new_files::paths(&files);
    if global.json { print_json(&names) } else { print(printable(&names.join("\n"))) }?;
    let job = shell_word(&folder.join(JOB).to_string_lossy());
    note(format!("Train it with: {} submit {job} --local --output out", own_name()));
    Ok(())
}

fn jsonl(dialogues: &[Dialogue]) -> Result<String> {
    dialogues.iter().map(|dialogue| Ok(json(dialogue)? + "\n")).collect()
}

pub fn schema() -> Result {
    print(format_args!("{:#}", mmt_spec::schema()))
}

pub fn completions(shell: Shell, mut command: clap::Command) -> Result {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "mmtctl", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}
