//! JSON, as the job store and the messages hold it.

pub fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).expect("records hold only what JSON can express")
}
