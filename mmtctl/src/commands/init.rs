//! `init`, `schema` and `completions`: what a new user sets up once.

use std::path::PathBuf;

use clap_complete::Shell;
use mmt_spec::{Job, Source};

use crate::Global;
use crate::failure::Result;
use crate::new_files::{self, NewFile};
use crate::terminal::{json, note, own_name, print, print_json, printable, shell_word};

const QUICK_START: &str = include_str!("../../../configs/quickstart.yaml");
const JOB: &str = "job.yaml";
const SCHEMA: &str = "job.schema.json";
/// It takes the place of the quick start's own opening comment.
const PREFACE: &str = "\
# The paper's three stages and five losses, on a model that two cores train in under a minute.
#
#   mmtctl submit job.yaml --local --output out
#
# The files in data/ are synthetic shop chats, one dialogue a line. To learn from your own, replace
# them, and raise `vocabulary`, `model` and `steps`.
";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write; no file in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, global: &Global) -> Result {
    let files = files()?.into_iter().map(|(name, text)| NewFile::new(folder.join(name), text));
    let files: Vec<_> = files.collect();
    new_files::write_all(&files)?;

    let names = new_files::paths(&files);
    if global.json { print_json(&names) } else { print(printable(&names.join("\n"))) }?;
    let job = shell_word(&folder.join(JOB).to_string_lossy());
    note(format!("Train it with: {} submit {job} --local --output out", own_name()));
    Ok(())
}

/// The name and text of each file: the quick start, with its generated corpora written out.
fn files() -> Result<Vec<(String, String)>> {
    let job: Job = serde_yaml::from_str(QUICK_START).expect("the quick start is a job");
    let mut text = format!("# yaml-language-server: $schema={SCHEMA}\n{PREFACE}");
    let mut files = vec![(SCHEMA.into(), format!("{:#}\n", mmt_spec::schema()))];
    // Line by line, so that the comments and the layout stay.
    for line in QUICK_START.lines().skip_while(|line| line.starts_with('#')) {
        let Some((key, rest)) = line.split_once("[{format: synthetic") else {
            text += &format!("{line}\n");
            continue;
        };
        let name = key.trim().trim_end_matches(':');
        let (_, comment) = rest.split_once(']').expect("a corpus is written on one line");
        let path = format!("data/{name}.jsonl");
        text += &format!("{key}[{{format: jsonl, path: {path}}}]{comment}\n");
        files.push((path, jsonl(&job.data[name])?));
    }
    files.push((JOB.into(), text));
    Ok(files)
}

fn jsonl(sources: &[Source]) -> Result<String> {
    let mut text = String::new();
    for source in sources {
        for dialogue in mmt_dialogue::read(source)? {
            text += &json(&dialogue)?;
            text.push('\n');
        }
    }
    Ok(text)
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
