//! The options of a source.

use serde_json::{Value, json};

use crate::Folder;

/// The source as the job stores it, without its path.
fn stored(written: &str) -> Result<Value, String> {
    let plan = Folder::new().load("job.yaml", &[&format!("data.chat=[{written}]")])?;
    let source = &plan.job().data["chat"][0];
    let mut value = json!(source);
    assert_eq!(&serde_json::from_value::<mmt_spec::Source>(value.clone()).unwrap(), source);
    value.as_object_mut().unwrap().retain(|key, _| key != "path" && key != "clean");
    Ok(value)
}

#[test]
fn a_path_needs_no_format_and_numbers_and_bare_values_are_understood() {
    let written = "{path: a.xlsx, sheet: 2, columns: {dialogue: 1, en: 3, de: German}, \
                   where: {Client: 7, language: [en, de], Bot: {not: true}, At: {from: 2024-01-01}}}";
    let conditions = json!({
        "Client": {"is": ["7"]}, "language": {"is": ["en", "de"]},
        "Bot": {"not": ["true"]}, "At": {"from": "2024-01-01"},
    });
    let columns = json!({"dialogue": "1", "en": "3", "de": "German"});
    assert_eq!(
        stored(written).unwrap(),
        json!({"format": "auto", "columns": columns, "sheet": "2", "where": conditions})
    );
}

#[test]
fn options_that_would_be_ignored_or_misread_are_refused() {
    for (options, expected) in [
        ("format: csv, sheet: 1", "sheet: not an option of csv"),
        ("format: bcontrast, where: {a: b}", "where: not an option of bcontrast"),
        ("where: {At: {after: 2024}}", "where.At: unknown key `after`"),
        ("where: {At: []}", "where.At: a condition is a value"),
        ("columns: {en: 1, fr: 2}", "columns: must name the job's two languages"),
        ("columns: {en: 1, text: 2}", "columns: name the columns of two languages"),
        ("clean: {max_ratio: 0.5}", "clean.max_ratio: must be 1 or more"),
    ] {
        let error = stored(&format!("{{path: a.csv, {options}}}")).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
