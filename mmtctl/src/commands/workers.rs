//! `workers`.

use mmt_proto::{Device, Empty, WorkerStatus};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::terminal::{note, print, print_json};
use crate::{Global, view};

pub async fn run(global: &Global) -> Result {
    let workers = global.target.connect().await?.jobs.workers(Empty {}).await?.into_inner().workers;
    if global.json {
        print_json(&workers.iter().map(worker_json).collect::<Value>())
    } else if workers.is_empty() {
        note("No workers. Start one with: mmt-worker --coordinator URL --token-file worker.token");
        Ok(())
    } else {
        print(view::workers(&workers))
    }
}

fn worker_json(worker: &WorkerStatus) -> Value {
    let devices: Value = worker.devices.iter().map(device_json).collect();
    json!({"name": worker.name, "devices": devices})
}

fn device_json(device: &Device) -> Value {
    json!({
        "name": device.name,
        "model": device.model,
        "memory_total_bytes": device.memory_total_bytes,
        "memory_used_bytes": device.memory_used_bytes,
        "utilization_percent": device.utilization_percent,
        "task": (!device.task.is_empty()).then_some(&device.task),
    })
}
