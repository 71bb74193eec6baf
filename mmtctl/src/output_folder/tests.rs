use std::fs;
use std::path::Path;

use mmt_spec::{Report, StageReport};
use sha2::{Digest, Sha256};

use super::*;

const WEIGHTS: &str = "model/model.safetensors";

/// The files of a job whose one stage left `weights`, and which translated `corpus`.
fn job(settings: &str, weights: &str, corpus: &str) -> Vec<(String, String)> {
    let stage = StageReport {
        name: "train".into(),
        weights_sha256: Some(hex::encode(Sha256::digest(weights))),
        ..StageReport::default()
    };
    let report = Report {
        job: "job-1".into(),
        stages: vec![stage],
        scores: [(corpus.into(), Default::default())].into(),
        ..Report::default()
    };
    vec![
        (
            files::JOB.into(),
            format!("name: {settings}\nseed: 1\nkernels: fused\ncheckpoint: {{}}\ngraphs: true\n"),
        ),
        (files::REPORT.into(), serde_json::to_string(&report).unwrap()),
        (files::translations(corpus), format!("by {weights}")),
        (WEIGHTS.into(), weights.into()),
    ]
}

fn stage(folder: &OutputFolder, files: &[(String, String)]) -> Staging {
    let mut staging = folder.stage().unwrap();
    files.iter().for_each(|(name, text)| fs::write(staging.add(name), text).unwrap());
    staging
}

fn download(path: &Path, files: &[(String, String)], replaces: bool) -> Result {
    let folder = OutputFolder::open(path, replaces)?;
    let staging = stage(&folder, files);
    folder.commit(staging).map(drop)
}

#[track_caller]
fn assert_refused(outcome: Result, wanted: &str) {
    let failure = outcome.unwrap_err();
    assert!(failure.message().unwrap().contains(wanted), "{failure:?}");
}

#[track_caller]
fn assert_holds(path: &Path, files: &[(String, String)]) {
    for (name, text) in files {
        assert_eq!(&fs::read_to_string(path.join(name)).unwrap(), text, "{name}");
    }
    assert!(!path.join(STAGING).exists());
}

#[test]
fn a_job_of_the_same_id_and_settings_is_known_by_its_weights() {
    let folder = tempfile::tempdir().unwrap();
    let (path, first, second) = (folder.path(), job("a", "1", "dev"), job("a", "2", "test"));
    download(path, &first, false).unwrap();
    download(path, &first, false).unwrap();
    assert_refused(download(path, &second, false), "a job with other weights");
    assert_holds(path, &first);

    fs::write(path.join("translations/notes.txt"), "mine").unwrap();
    download(path, &second[..3], true).unwrap();
    assert_holds(path, &second[..3]);
    assert!(!path.join("model").exists() && !path.join("translations/dev.txt").exists());
    assert!(path.join("translations/notes.txt").exists());
}

#[test]
fn damaged_weights_do_not_land() {
    let folder = tempfile::tempdir().unwrap();
    let mut files = job("a", "1", "test");
    files[3].1 = "damaged".into();
    assert_refused(download(folder.path(), &files, true), "arrived damaged");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn an_edited_file_is_replaced_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let (path, files) = (folder.path(), job("a", "1", "test"));
    download(path, &files, false).unwrap();
    fs::write(path.join("translations/test.txt"), "post-edited").unwrap();
    assert_refused(download(path, &files, false), "test.txt has changed");
    download(path, &files, true).unwrap();
    assert_holds(path, &files);
}

#[test]
fn a_download_cut_short_at_any_file_leaves_no_mixture_and_can_be_repeated() {
    let (first, second) = (job("a", "1", "test"), job("b", "2", "test"));
    for (lost, _) in &second {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        download(path, &first, false).unwrap();

        let output = OutputFolder::open(path, true).unwrap();
        let staging = stage(&output, &second);
        let sum =
            |name: &String| (name.clone(), checksum(&staging.path_of(name)).unwrap().unwrap());
        let files: Checksums = staging.names.iter().map(sum).collect();
        let outdated = output.check_files(BTreeSet::new(), &files, &Checksums::new()).unwrap();
        let mut job = Identity::default();
        job.settings.insert(files[files::JOB].clone());
        fs::remove_file(staging.path_of(lost)).unwrap();
        output.swap(&outdated, &Record { job, files }, &staging).unwrap_err();
        // A process that is killed cleans nothing up.
        std::mem::forget(staging);
        drop(output);

        assert!(!path.join(files::JOB).exists());
        for (name, text) in &second {
            assert!(fs::read_to_string(path.join(name)).ok().is_none_or(|found| found == *text));
        }
        download(path, &second, false).unwrap();
        assert_holds(path, &second);
    }
}

#[test]
fn a_folder_without_a_record_is_known_by_its_report() {
    let folder = tempfile::tempdir().unwrap();
    let (path, first, second) = (folder.path(), job("a", "1", "dev"), job("b", "2", "test"));
    let forget = || fs::remove_file(path.join(record::FILE)).unwrap();
    download(path, &first, false).unwrap();
    forget();
    download(path, &first[..3], false).unwrap();
    assert_holds(path, &first);
    forget();
    assert_refused(download(path, &second, false), "a job with other");

    let annotated = format!("# Mine.\n{}", first[0].1);
    for (name, own) in
        [(files::JOB, "name: a\n"), (files::JOB, &annotated), (WEIGHTS, "another job's")]
    {
        let before = fs::read(path.join(name)).unwrap();
        fs::write(path.join(name), own).unwrap();
        assert_refused(download(path, &second, true), &format!("{name} is in the way"));
        fs::write(path.join(name), before).unwrap();
    }
    download(path, &second, true).unwrap();
    assert!(!path.join("translations/dev.txt").exists());
}

#[test]
fn only_names_under_the_folder_are_taken() {
    let folder = tempfile::tempdir().unwrap();
    assert!(require_inside(folder.path(), "model/config.json").is_ok());
    for name in ["", ".", "../beside", "model/../..", "/absolute"] {
        assert!(require_inside(folder.path(), name).is_err(), "{name}");
    }
}
