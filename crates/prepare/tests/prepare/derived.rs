use std::fs;

use mmt_dialogue::{Dialogue, Result, read};
use mmt_spec::files::DIALOGUES;
use mmt_spec::{RetrieveTask, Role, Source, Turns};
use serde_json::json;
use tempfile::TempDir;

use crate::{assert_refused, dialogue, pairs, preparation::Job, source, trained, written};

/// Each dialogue that is retrieved, as its texts between bars.
fn retrieve(
    news: &[Dialogue],
    like: &[Dialogue],
    top: usize,
    limit: Option<usize>,
) -> Result<Vec<String>> {
    let (data, output) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let jobs = [("news", news), ("like", like)].map(|(name, dialogues)| {
        let job = Job::start(&[written(data.path(), dialogues, json!({}))]);
        job.prepare();
        (Role::Corpus(name.into()), job)
    });
    let inputs = jobs.iter().map(|(role, job)| (role.clone(), job.output().into())).collect();
    let task = RetrieveTask { corpus: "news".into(), like: "like".into(), top, limit };
    mmt_prepare::retrieve(&task, &inputs, output.path(), &|_, _| {})?;
    assert_eq!(fs::read_dir(output.path()).unwrap().count(), 1, "the index is gone");

    let found = read(&source(output.path(), json!({"format": "jsonl", "path": DIALOGUES})))?;
    let show = |found: &Dialogue| {
        let texts = found.turns.iter().flat_map(|turn| turn.sides("en"));
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("|")
    };
    Ok(found.iter().map(show).collect())
}

#[test]
fn retrieval_takes_each_querys_best_pairs_once_with_the_line_before() {
    let news = pairs(&[
        "the rain:der Regen",
        "the rain:der Regen",
        "a hot Pizza:eine heiße Pizza",
        "the pizza was sold in the city:verkauft",
        "the vote:die Wahl",
        "a cab:ein Taxi",
    ]);
    let like = [dialogue(&["A:en:One pizza!:Bitte", "B:de:Taxi?:Car", "A:en:hot rain:Regen"])];
    let expected = [
        "the rain|a hot Pizza|eine heiße Pizza",
        "a hot Pizza|the pizza was sold in the city|verkauft",
        "the vote|a cab|ein Taxi",
        "the rain|der Regen",
    ];
    assert_eq!(retrieve(&news, &like, 2, None).unwrap(), expected);
    assert_eq!(retrieve(&news, &like, 2, Some(3)).unwrap(), expected[..3]);
    assert_eq!(retrieve(&news, &like, 1, Some(2)).unwrap(), [expected[0], expected[2]]);
    assert_refused(retrieve(&news, &pairs(&["?:xyz"]), 2, None), "nothing to retrieve");
}

#[test]
fn retrieval_finds_chinese_words_and_takes_no_text_for_syntax() {
    // The first has the characters of 北京 (Beijing), but in other words.
    let news = pairs(&["x:东北的南京", "y:他昨天在北京开会讨论了很多问题。", "not tea:茶"]);
    let found = retrieve(&news, &pairs(&["z:我爱北京！"]), 2, None).unwrap();
    assert_eq!(found, ["x|y|他昨天在北京开会讨论了很多问题。"]);
    let found = retrieve(&news, &pairs(&["NOT -tea AND (\"[* TO:target:^2~"]), 2, None).unwrap();
    assert_eq!(found, ["y|not tea|茶"]);
}

#[test]
fn derived_parts_pool_with_other_sources_and_count_as_spoken() {
    let data = TempDir::new().unwrap();
    let own = written(data.path(), &[dialogue(&["A:en:a:A", "B:de:B:b"])], json!({}));
    let mut job = Job::start(&[own]);
    let tokenizer = job.vocabulary(261).unwrap();
    job.sources.push(Source { translate: Some("mono".into()), ..Source::default() });
    assert_refused(job.corpus(), "not given its input derived:1:0");

    let parts =
        [vec![dialogue(&["A:de:C:c", "B:de:D:d"])], vec![], vec![dialogue(&[":en:e:", ":en:f:F"])]];
    for (part, dialogues) in parts.iter().enumerate() {
        let folder = data.path().join(format!("part{part}"));
        fs::create_dir(&folder).unwrap();
        let file = written(&folder, dialogues, json!({})).path.unwrap();
        fs::rename(file, folder.join(DIALOGUES)).unwrap();
        job.inputs.insert(Role::Derived { source: 1, part }, folder);
    }
    job.corpus().unwrap();
    let corpus = mmt_corpus::Corpus::open(job.output()).unwrap();
    assert_eq!(trained(&corpus, Turns::Spoken, &tokenizer), ["*c|d>D", "a>A", "c>C", "e|f>F"]);
}
