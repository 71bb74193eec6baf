//! `workers` lists the workers, or takes one out of service.

use mmt_proto::{Device, DrainRequest, Empty, WorkerStatus};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::terminal::{note, one_line, print, print_json};
use crate::{Global, view};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Move a worker's stages off it through a checkpoint, and give it no more work
    Drain {
        /// The worker's name, as `workers` lists it
        name: String,
    },
    /// Put a worker that was drained or set aside back to work
    Undrain {
        /// The worker's name, as `workers` lists it
        name: String,
    },
}

pub async fn run(args: Args, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let request = args.action.map(|action| match action {
        Action::Drain { name } => DrainRequest { worker: name, undo: false },
        Action::Undrain { name } => DrainRequest { worker: name, undo: true },
    });
    if let Some(request) = &request {
        client.jobs.drain(request.clone()).await?;
    }
    let workers = client.jobs.workers(Empty {}).await?.into_inner().workers;
    let Some(DrainRequest { worker: name, .. }) = request else { return list(&workers, global) };
    let worker = workers.iter().find(|worker| worker.name == name);
    let state = worker.map_or("absent", |worker| worker.state().word());
    if global.json {
        print_json(&json!({"name": name, "state": state}))
    } else {
        print(format!("Worker {name} is {state}"))
    }
}

fn list(workers: &[WorkerStatus], global: &Global) -> Result {
    if global.json {
        print_json(&workers.iter().map(worker_json).collect::<Value>())
    } else if workers.is_empty() {
        note(
            "No workers. Start one with: \
             mmt-worker --coordinator URL --token-file worker.token --data-root DIR",
        );
        Ok(())
    } else {
        print(view::workers(workers))?;
        let mut set_aside = workers.iter().filter(|worker| !worker.reason.is_empty());
        set_aside.try_for_each(|WorkerStatus { name, reason, .. }| {
            print(format!("\n{name} is set aside: {}", one_line(reason)))
        })
    }
}

fn worker_json(worker: &WorkerStatus) -> Value {
    let devices: Value = worker.devices.iter().map(device_json).collect();
    let (state, reason) = (worker.state().word(), Some(&worker.reason).filter(|it| !it.is_empty()));
    json!({"name": worker.name, "state": state, "reason": reason, "devices": devices})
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
