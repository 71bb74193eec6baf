//! Times `mmtctl status` and watches the coordinator's memory, under simulated workers.
//!
//! Half the jobs finish at once. The others never do, so they fill the cluster and then the queue.

mod worker;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use mmt_proto::state_files::{USER_TOKEN, WORKER_TOKEN};
use mmt_proto::{Bearer, Connection, Empty, JobsClient, State, SubmitRequest};
use serde_json::json;

const PAUSE: Duration = Duration::from_millis(200);
const MEMORY_READINGS: u32 = 6;

#[derive(Parser)]
struct Options {
    /// The folder that holds mmt-coordinator and mmtctl
    programs: PathBuf,
    #[arg(long, default_value_t = 500)]
    workers: usize,
    #[arg(long, default_value_t = 10_000)]
    jobs: usize,
    /// How long to measure
    #[arg(long, default_value_t = 120)]
    seconds: u64,
}

fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(options.jobs >= 2 * options.workers, "give at least two jobs for each worker");
    let state = tempfile::tempdir()?;
    let mut coordinator = Command::new(options.programs.join("mmt-coordinator"))
        .args(["--listen", "127.0.0.1:0", "--exit-with-stdin", "--state"])
        .arg(state.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut lines = BufReader::new(coordinator.stdout.take().expect("it is piped")).lines();
    let url = lines.next().context("the coordinator did not start")??;

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(fill(&options, &url, state.path()))?;
    measure(&options, &url, state.path(), coordinator.id())?;
    ensure!(worker::ATTACHED.load(Relaxed) == options.workers, "the coordinator lost a worker");
    runtime.shutdown_background();
    coordinator.wait()?;
    Ok(())
}

async fn fill(options: &Options, url: &str, state: &Path) -> Result<()> {
    let connect = async |token| {
        anyhow::Ok(Connection::open(url, Bearer::from_file(&state.join(token))?).await?)
    };
    for number in 0..options.workers {
        tokio::spawn(worker::run(connect(WORKER_TOKEN).await?, number));
    }
    let (mut client, start) = (connect(USER_TOKEN).await?.jobs(), Instant::now());
    for number in 0..options.jobs {
        let steps = if number < options.jobs / 2 { 1 } else { worker::ENDLESS_STEPS };
        let request = SubmitRequest { job_json: job(number, steps), ..SubmitRequest::default() };
        client.submit(request).await?;
    }
    let wanted = [options.jobs / 2, options.workers];
    while census(&mut client).await? != wanted {
        tokio::time::sleep(PAUSE * 5).await;
    }
    let ([done, training], seconds) = (wanted, start.elapsed().as_secs());
    let queued = options.jobs - done - training;
    println!("after {seconds} s: {done} jobs done, {training} training, {queued} queued");
    Ok(())
}

fn job(seed: usize, steps: u64) -> String {
    let stage = json!({
        "name": "train", "steps": steps, "batch": {"tokens": 4096, "shards": worker::DEVICES},
        "losses": {"sent": {"task": "translate", "data": "news"}},
    });
    let job = json!({
        "name": "load", "seed": seed, "languages": {"source": "en", "target": "de"},
        "data": {"news": [{"format": "synthetic", "dialogues": 10}]},
        "stages": [stage], "resources": {"min": worker::DEVICES},
    });
    job.to_string()
}

/// How many jobs have succeeded, and how many have taken steps and go on.
async fn census(client: &mut JobsClient) -> Result<[usize; 2]> {
    let jobs = client.list(Empty {}).await?.into_inner().jobs;
    let done = jobs.iter().filter(|job| job.state() == State::Succeeded);
    let training = jobs.iter().filter(|job| job.step > 0);
    Ok([done.count(), training.count()])
}

fn measure(options: &Options, url: &str, state: &Path, coordinator: u32) -> Result<()> {
    let running = format!("status job-{}", options.jobs / 2 + 1);
    let queued = format!("status job-{}", options.jobs);
    let mut commands = ["status job-1", &running, &queued, "status", "status --json", "workers"]
        .map(|arguments| (arguments, Vec::new()));
    let (start, reports_before) = (Instant::now(), worker::REPORTS.load(Relaxed));
    let mut memory = vec![resident_mib(coordinator)?];
    for reading in 1..=MEMORY_READINGS {
        while start.elapsed() < Duration::from_secs(options.seconds) * reading / MEMORY_READINGS {
            for (arguments, times) in &mut commands {
                let mut mmtctl = Command::new(options.programs.join("mmtctl"));
                mmtctl.args(arguments.split(' ')).args(["--coordinator", url, "--token-file"]);
                let called = Instant::now();
                ensure!(mmtctl.arg(state.join(USER_TOKEN)).output()?.status.success());
                times.push(called.elapsed());
                std::thread::sleep(PAUSE);
            }
        }
        memory.push(resident_mib(coordinator)?);
    }

    let reports = worker::REPORTS.load(Relaxed) - reports_before;
    println!("{reports} reports in {} s", start.elapsed().as_secs());
    println!("the coordinator's resident MiB, at even intervals: {memory:.1?}");
    for (arguments, mut times) in commands {
        times.sort();
        let [median, most] = [times.len() / 2, times.len() - 1].map(|at| times[at].as_millis());
        println!("mmtctl {arguments}: median {median} ms, most {most} ms, of {} runs", times.len());
    }
    Ok(())
}

fn resident_mib(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    Ok(field.context("the coordinator has ended")?.trim().parse::<f64>()? / 1024.0)
}
