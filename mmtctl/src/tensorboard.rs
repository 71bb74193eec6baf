//! Converts `metrics.jsonl` to TensorBoard's event files.
//!
//! A file is a series of TFRecords. Each holds an `Event` of TensorFlow's `event.proto`, of which
//! the messages here are the part that scalars need.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use mmt_spec::{StepMetrics, files};
use prost::Message;

const FILE_VERSION: &str = "brain.Event:2";
const CHECKSUM_MASK: u32 = 0xa282_ead8;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// It is optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

/// Writes each stage's events, at the path that `place` gives for their name in a download. A
/// stage's clock starts at zero, and counts the time of its steps.
pub fn convert(metrics: &Path, mut place: impl FnMut(String) -> PathBuf) -> io::Result<()> {
    let reader = BufReader::new(File::open(metrics)?);
    let mut steps = serde_json::Deserializer::from_reader(reader).into_iter::<StepMetrics>();
    let mut next = steps.next().transpose()?;
    while let Some(stage) = next.as_ref().map(|step| step.stage.clone()) {
        let mut file = BufWriter::new(File::create(place(files::events(&stage)))?);
        write(&mut file, &Event { file_version: Some(FILE_VERSION.into()), ..Event::default() })?;
        let mut wall_time = 0.0;
        while let Some(step) = next.take_if(|step| step.stage == stage) {
            wall_time += step.seconds;
            let summary = Some(summary(&step));
            write(&mut file, &Event { wall_time, step: step.step, file_version: None, summary })?;
            next = steps.next().transpose()?;
        }
        file.flush()?;
    }
    Ok(())
}

fn summary(step: &StepMetrics) -> Summary {
    let validation = step.validation.iter().flat_map(|it| {
        let accuracies = it.accuracies.iter();
        (accuracies.map(|(name, &share)| (format!("validation/accuracies/{name}"), share)))
            .chain([(format!("validation/{}", it.metric), it.value)])
    });
    let scalar = |(tag, value): (String, f64)| Scalar { tag, simple_value: Some(value as f32) };
    Summary { value: step.scalars().chain(validation).map(scalar).collect() }
}

/// A record is its length and then its data, each followed by a checksum.
fn write(file: &mut impl Write, event: &Event) -> io::Result<()> {
    let data = event.encode_to_vec();
    for part in [&(data.len() as u64).to_le_bytes()[..], &data] {
        let checksum = crc32c::crc32c(part).rotate_right(15).wrapping_add(CHECKSUM_MASK);
        file.write_all(part)?;
        file.write_all(&checksum.to_le_bytes())?;
    }
    Ok(())
}
