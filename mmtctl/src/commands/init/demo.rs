//! The quick start, which needs no data and no download.

use mmt_spec::Job;

use super::{JOB, jsonl};
use crate::failure::Result;

const QUICK_START: &str = include_str!("../../../../configs/quickstart.yaml");
/// It takes the place of the quick start's own opening comment.
const PREFACE: &str = "\
# The paper's three stages and five losses, on a model that two cores train in under a minute.
#
#   mmtctl submit job.yaml --local --output out
#
# The files in data/ are synthetic shop chats, one dialogue a line. To learn from your own, replace
# them, and raise `vocabulary`, `model` and `steps`.
";

/// The name and text of each file: the quick start, with its generated corpora written out.
pub fn files() -> Result<Vec<(String, String)>> {
    let job: Job = serde_yaml::from_str(QUICK_START).expect("the quick start is a job");
    let (mut text, mut files) = (PREFACE.to_owned(), Vec::new());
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
        let mut dialogues = Vec::new();
        for source in &job.data[name] {
            dialogues.extend(mmt_dialogue::read(source)?);
        }
        files.push((path, jsonl(&dialogues)?));
    }
    files.push((JOB.into(), text));
    Ok(files)
}
