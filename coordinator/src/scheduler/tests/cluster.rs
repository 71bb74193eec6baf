//! The workers' side of a cluster, which holds every decision to what real workers rely on.

use super::*;

pub struct Cluster {
    pub state: ClusterState,
    pub now_ms: u64,
    /// The workers that are up.
    pub workers: BTreeMap<String, Hello>,
    /// The running ranks, by their worker and device.
    pub processes: BTreeMap<(String, u32), Process>,
    /// The last report from each device whose process has ended.
    pub ended: BTreeMap<(String, u32), RankReport>,
    /// Rank 0 of every attempt so far.
    pub launched: Vec<Process>,
    pub removed: BTreeSet<String>,
    pub probed: Vec<ProbeReply>,
    /// What the ranks have written, one file to a folder.
    pub files: BTreeSet<String>,
}

impl Cluster {
    pub fn new(workers: &[(&str, DeviceKind, usize)]) -> Self {
        let store = Store::open(Path::new(":memory:")).unwrap();
        let mut cluster = Self {
            state: ClusterState::new(store, PATIENCE_MS, StdRng::seed_from_u64(0), 0).unwrap(),
            now_ms: 0,
            workers: BTreeMap::new(),
            processes: BTreeMap::new(),
            ended: BTreeMap::new(),
            launched: Vec::new(),
            removed: BTreeSet::new(),
            probed: Vec::new(),
            files: BTreeSet::new(),
        };
        for &(name, kind, count) in workers {
            cluster.start_worker(hello(name, kind, count));
        }
        cluster.pass_ms(1_000);
        cluster
    }

    pub fn apply(&mut self, event: Event) {
        let decisions = self.state.apply(event, self.now_ms).unwrap();
        self.removed.extend(decisions.remove);
        self.probed.extend(decisions.probed.into_iter().map(|(_, reply)| reply));
        for (worker, message) in decisions.send {
            if !self.scheduler().is_attached(&worker) {
                continue;
            }
            let here = self.processes.values_mut().filter(|process| process.worker == worker);
            match message {
                coordinator_message::Body::Launch(launch) => self.launch(worker, *launch),
                coordinator_message::Body::Contacts(all) => here
                    .filter(|process| process.launch.attempt == all.attempt)
                    .for_each(|process| process.contacts = Some(all.contacts.clone())),
                coordinator_message::Body::Kill(kill) => here
                    .filter(|process| process.launch.attempt == kill.attempt)
                    .for_each(|process| process.told_to_die = true),
                coordinator_message::Body::Stop(stop) => here
                    .filter(|process| process.launch.attempt == stop.attempt)
                    .for_each(|process| process.told_to_stop = true),
                coordinator_message::Body::Welcome(_) | coordinator_message::Body::Question(_) => {
                    panic!("the service sends that")
                }
            }
        }
    }

    fn launch(&mut self, worker: String, launch: Launch) {
        let device = &self.workers[&worker].devices[launch.device as usize];
        if let Some(execution) = &launch.work.as_ref().unwrap().execution_json {
            assert_eq!(execution.contains("cuda"), device.kind() == DeviceKind::Cuda);
        }
        for folder in launch.resume.iter().chain(launch.inputs.values()) {
            assert!(!self.was_removed(folder), "{folder} is needed, and was removed");
        }
        let is_probe = launch.output.starts_with("tasks/probe/");
        assert!(is_probe || self.scheduler().serves(&worker), "{worker} is out of service");
        let process = Process {
            worker: worker.clone(),
            launch,
            contacts: None,
            told_to_stop: false,
            told_to_die: false,
        };
        if process.launch.rank == 0 {
            let last = self.launched.last().map_or(0, |last| last.launch.attempt);
            assert!(process.launch.attempt > last, "an attempt's number is used again");
            self.launched.push(process.clone());
        }
        let place = (worker, process.launch.device);
        self.ended.remove(&place);
        let before = self.processes.insert(place, process);
        assert!(before.is_none(), "a device is given twice");
    }

    pub fn was_removed(&self, folder: &str) -> bool {
        Path::new(folder).ancestors().any(|around| self.removed.contains(around.to_str().unwrap()))
    }

    /// Ticks only when the scheduler has asked for it.
    pub fn pass_ms(&mut self, duration_ms: u64) {
        let end_ms = self.now_ms + duration_ms;
        while let Some(at_ms) = self.scheduler().wake_at_ms().filter(|&at_ms| at_ms <= end_ms) {
            self.now_ms = self.now_ms.max(at_ms);
            self.apply(Event::Tick);
        }
        self.now_ms = end_ms;
    }

    pub fn start_worker(&mut self, hello: Hello) {
        self.workers.insert(hello.name.clone(), hello.clone());
        self.attach(&hello.name);
    }

    /// Lists the worker's ranks and repeats their last reports, as the daemon does.
    pub fn attach(&mut self, name: &str) {
        let ended: Vec<_> =
            self.ended.clone().into_iter().filter(|((w, _), _)| w == name).collect();
        let running = self.processes.values().filter(|process| process.worker == name);
        let ranks = (running
            .map(|Process { launch, .. }| (launch.attempt, launch.rank, launch.device)))
        .chain(ended.iter().map(|((_, device), last)| (last.attempt, last.rank, *device)))
        .map(|(attempt, rank, device)| HeldRank { attempt, rank, device });
        self.apply(Event::Attach(Hello { ranks: ranks.collect(), ..self.workers[name].clone() }));
        for ((worker, _), report) in ended {
            self.apply(Event::Report { worker, report });
        }
    }

    /// Breaks a worker's stream, while its processes live on.
    pub fn cut_off(&mut self, name: &str) {
        if self.scheduler().is_attached(name) {
            self.apply(Event::Detach { worker: name.into() });
        }
    }

    pub fn kill_worker(&mut self, name: &str) {
        self.workers.remove(name);
        self.processes.retain(|(worker, _), _| worker != name);
        self.ended.retain(|(worker, _), _| worker != name);
        self.cut_off(name);
    }

    /// The coordinator is killed, and a new one starts from the store, with no worker attached.
    pub fn restart(&mut self) {
        let random = StdRng::seed_from_u64(self.now_ms);
        self.state.store.commit().unwrap();
        self.state.reload(random, self.now_ms).unwrap();
    }

    /// The event's write fails, as on a full disk, so none of its decisions is carried out.
    pub fn fail_to_write(&mut self, event: Event) {
        self.state.store.commit().unwrap();
        self.state.apply(event, self.now_ms).unwrap();
        self.state.reload(StdRng::seed_from_u64(self.now_ms), self.now_ms).unwrap();
    }

    pub fn attach_all(&mut self) {
        for name in self.workers.clone().keys() {
            if !self.scheduler().is_attached(name) {
                self.attach(name);
            }
        }
    }

    pub fn submit(&mut self, changes: &[(&str, Value)]) -> JobId {
        self.submit_at(0, changes)
    }

    pub fn submit_at(&mut self, priority: i32, changes: &[(&str, Value)]) -> JobId {
        self.submit_plan(priority, Plan::new(job(changes)).unwrap())
    }

    pub fn submit_plan(&mut self, priority: i32, plan: Plan) -> JobId {
        self.submit_as(mmt_spec::ADMINISTRATOR, priority, plan)
    }

    pub fn submit_as(&mut self, owner: &str, priority: i32, plan: Plan) -> JobId {
        let mut job = Job::new(plan, priority, self.scheduler().saved().last_job.0.to_string());
        job.record.owner = owner.into();
        self.apply(Event::Submit(Box::new(job)));
        self.scheduler().saved().last_job
    }

    /// Says whether the probe has started.
    pub fn probe(&mut self, kind: ProbeKind, devices: &[&str]) -> bool {
        let devices: Vec<_> = devices.iter().map(|&name| name.to_owned()).collect();
        let order = self.scheduler().order_probe(kind, &devices, "/artifacts".into());
        order.map(|order| self.apply(Event::Probe(order))).is_ok()
    }

    pub fn report(&mut self, from: &Process, body: Body) {
        let Launch { attempt, rank, device, .. } = from.launch;
        match &body {
            Body::Checkpoint(written) => self.files.insert(format!("{}/file", written.folder)),
            Body::Finished(_) => self.files.insert(format!("{}/file", from.launch.output)),
            _ => false,
        };
        let report = RankReport { attempt, rank, body: Some(body) };
        let place = (from.worker.clone(), device);
        if report.is_last() && self.processes.get(&place).is_some_and(|p| p.launch == from.launch) {
            self.processes.remove(&place);
            self.ended.insert(place, report.clone());
        }
        if self.scheduler().is_attached(&from.worker) {
            self.apply(Event::Report { worker: from.worker.clone(), report });
        }
    }

    /// Ends processes as healthy ones do, until none is left that `chosen` picks.
    pub fn finish(&mut self, chosen: impl Fn(&Process) -> bool) {
        while let Some(process) = self.processes.values().find(|p| chosen(p)).cloned() {
            let last = if process.told_to_stop { stopped() } else { process.finished() };
            self.report(&process, if process.told_to_die { killed() } else { last });
        }
    }

    /// Has the ranks that were told to stop do so, with a checkpoint at `step`. There must be some.
    pub fn obey_stop(&mut self, step: u64) {
        let told: Vec<_> = self.processes.values().filter(|p| p.told_to_stop).cloned().collect();
        assert!(!told.is_empty(), "no rank was told to stop");
        for process in told {
            self.report(&process, process.checkpoint(step));
            self.report(&process, stopped());
        }
    }

    pub fn is_any_told_to_stop(&self) -> bool {
        self.processes.values().any(|process| process.told_to_stop)
    }

    pub fn resume(&mut self, id: JobId) {
        let (job, record) = self.state.store.job(id).unwrap();
        let job = Box::new(Job::restore(job, record).unwrap());
        self.apply(Event::Resume { id, job, priority: None });
    }

    /// Gives the folders that it removes.
    pub fn gc(&mut self, discard: &[JobId], dry_run: bool) -> Vec<String> {
        let discard = Discard { jobs: discard.iter().copied().collect(), ..Discard::default() };
        let needs = self.state.find_needs(&discard).unwrap();
        if !dry_run {
            self.state.forget_unneeded(&needs).unwrap();
        }
        let files: Vec<_> = self.files_left().into_iter().map(|file| (file, 1)).collect();
        let garbage: Vec<_> = needs.unneeded(&files).own.into_keys().collect();
        self.removed.extend(garbage.iter().filter(|_| !dry_run).cloned());
        garbage
    }

    pub fn files_left(&self) -> Vec<String> {
        self.files.iter().filter(|file| !self.was_removed(file)).cloned().collect()
    }

    pub fn log(&self, job: JobId) -> String {
        let lines = self.state.store.log(job, 0, u32::MAX).unwrap().into_iter();
        lines.map(|line| format!("[{}] {}\n", line.task, line.text)).collect()
    }

    pub fn finish_all(&mut self) {
        self.finish(|_| true);
    }

    /// Finishes everything but `stage`, and gives the ranks that then run it.
    pub fn reach(&mut self, stage: &str) -> Vec<Process> {
        self.finish(|process| process.told_to_die || !process.trains(stage));
        let mut ranks: Vec<_> = self.processes.values().cloned().collect();
        ranks.sort_by_key(|process| (process.launch.attempt, process.launch.rank));
        ranks
    }

    pub fn status(&self, job: JobId) -> JobStatus {
        self.state.status(job).unwrap()
    }

    pub fn scheduler(&self) -> &Scheduler {
        self.state.scheduler()
    }

    pub fn job_report(&self, job: JobId) -> mmt_spec::Report {
        serde_json::from_str(&self.status(job).report_json).unwrap()
    }

    pub fn task(&self, job: JobId, name: &str) -> TaskStatus {
        self.status(job).tasks.into_iter().find(|task| task.name == name).unwrap()
    }

    pub fn attempts_at(&self, stage: &str) -> usize {
        self.launched.iter().filter(|process| process.trains(stage)).count()
    }
}
