//! Picks jobs from a list by a few words, for `mmtctl status` and the dashboard.

use crate::JobSummary;

const FIELDS: [&str; 7] = ["owner", "state", "tag", "name", "languages", "set", "note"];
/// These fields must equal the word. The others need only contain it.
const WHOLE_FIELDS: [&str; 3] = ["owner", "state", "tag"];

/// Words that a job must all match, such as `owner:support tag:live desk`. Case does not matter.
pub struct JobFilter(Vec<String>);

impl JobFilter {
    pub fn new(text: &str) -> Self {
        Self(text.split_whitespace().map(str::to_lowercase).collect())
    }

    pub fn matches(&self, job: &JobSummary) -> bool {
        self.0.iter().all(|word| match word.split_once(':') {
            Some((field, wanted)) if FIELDS.contains(&field) => has(job, field, wanted),
            _ => job.id == *word || FIELDS.iter().any(|field| has(job, field, word)),
        })
    }
}

fn has(job: &JobSummary, field: &str, wanted: &str) -> bool {
    let state = job.state().word().to_owned();
    let values = match field {
        "owner" => std::slice::from_ref(&job.owner),
        "state" => std::slice::from_ref(&state),
        "name" => std::slice::from_ref(&job.name),
        "note" => std::slice::from_ref(&job.note),
        "tag" => &job.tags,
        "languages" => &job.languages,
        _ => &job.set,
    };
    let is_whole = WHOLE_FIELDS.contains(&field);
    let mut values = values.iter().map(|value| value.to_lowercase());
    values.any(|value| if is_whole { value == wanted } else { value.contains(wanted) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_must_match_its_field_or_any() {
        let job = JobSummary {
            id: "job-12".into(),
            name: "Desk".into(),
            owner: "support-2".into(),
            tags: vec!["live".into()],
            languages: vec!["en-de".into()],
            set: vec!["init=hf:google-t5/t5-base".into()],
            ..JobSummary::default()
        };
        let matches = |text| JobFilter::new(text).matches(&job);
        for text in ["", "desk", "job-12", "tag:LIVE state:queued", "hf:google", "languages:de"] {
            assert!(matches(text), "{text}");
        }
        for text in ["job-1", "owner:support", "tag:desk", "desk state:failed", "note:live"] {
            assert!(!matches(text), "{text}");
        }
    }
}
