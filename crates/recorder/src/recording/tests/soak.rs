//! Seeded faults at any moment. `SOAK_FAULTS` sets how many, and `SOAK_SEED` where they begin.
//!
//! Once a step's tokens are on the disk, which the test sees by searching the bytes there, the step is "owed": a reader
//! must find it exactly once. The soak also truncates logs. If that deletes the only record of a step, and the process
//! that wrote it is gone, the test doesn't expect the step back.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use metrics_core::snapshot::{MetricsOutput, Status};
use metrics_store::disk::Disk;
use metrics_store::runs::prune_log;
use serde_json::Value;

use super::host::{Host, ROOT, TEXT};
use super::world::{Process, USUAL, World};
use crate::recording::{Interval, Urgency};

const FAULTS_PER_SESSION: u64 = 10;
/// Each step has tokens of its own, all with seven digits.
const FIRST_TOKENS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Prune,
    PruneDuringAppend,
    CutLog,
    FullDisk,
    ClockJump,
    SameEvents,
    OtherHost,
    DamagedSnapshot,
}

/// A host with the recorders that hear it, and what each has yet to hear.
struct Job {
    host: Host,
    listeners: Vec<(Process, VecDeque<Value>)>,
}

struct Soak {
    world: World,
    random: u64,
    is_v2: bool,
    logs_events: bool,
    jobs: Vec<Job>,
    hosts: u64,
    next_tokens: u64,
    owed: BTreeSet<u64>,
    /// Per recorder, the steps whose tokens it has heard.
    heard: BTreeMap<String, BTreeSet<u64>>,
    /// The log alone could rebuild the session, or else the snapshot has never been damaged.
    is_log_whole: bool,
    was_damaged: bool,
}

#[test]
fn no_fault_loses_or_doubles_a_token() {
    let number = |name, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (wanted, first_seed) = (number("SOAK_FAULTS", 100), number("SOAK_SEED", 1));
    let (mut faults, mut steps) = (BTreeMap::<Fault, u64>::new(), 0);
    for seed in first_seed..first_seed + wanted.div_ceil(FAULTS_PER_SESSION) {
        let mut soak = Soak::new(seed);
        for _ in 0..FAULTS_PER_SESSION {
            (0..soak.below(25)).for_each(|_| soak.work());
            let fault = std::iter::repeat_with(|| soak.try_fault()).find_map(|fault| fault).unwrap();
            *faults.entry(fault).or_default() += 1;
            soak.check(&soak.world.read(), &format!("seed {seed}, after {fault:?}"));
        }
        steps += soak.finish(seed);
    }
    assert!(steps > wanted / 2, "too little work came through to prove anything: {steps} steps");
    #[expect(clippy::print_stdout, reason = "`npm run soak` shows it")]
    {
        println!("{} faults over {steps} steps: {faults:?}", faults.values().sum::<u64>());
    }
}

impl Soak {
    fn new(seed: u64) -> Self {
        let mut soak = Self {
            world: World::new(),
            random: seed,
            is_v2: seed.is_multiple_of(2),
            logs_events: !seed.is_multiple_of(5),
            jobs: Vec::new(),
            hosts: 0,
            next_tokens: FIRST_TOKENS,
            owed: BTreeSet::new(),
            heard: BTreeMap::new(),
            is_log_whole: true,
            was_damaged: false,
        };
        soak.start_job();
        let created = soak.jobs[0].host.create();
        soak.jobs[0].listeners[0].1.extend(created);
        soak
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % limit
    }

    fn start_process(&mut self) -> Process {
        let interval =
            [Interval::Budgeted, Interval::OnlyAtIdle, Interval::Fixed(Duration::from_millis(20))][self.below(3)];
        self.world.start(interval, self.logs_events)
    }

    fn start_job(&mut self) {
        self.hosts += 1;
        let host = Host::new(&self.hosts.to_string(), self.is_v2, self.world.now.wall);
        let listeners = vec![(self.start_process(), VecDeque::new())];
        self.jobs.push(Job { host, listeners });
    }

    fn pick(&mut self) -> (usize, usize) {
        let job = self.below(self.jobs.len());
        (job, self.below(self.jobs[job].listeners.len()))
    }

    /// One small move of one process.
    fn work(&mut self) {
        let ((job, listener), action, amount) = (self.pick(), self.below(8), self.below(8) + 1);
        self.world.pass(amount as u64 * 100);
        let (Job { host, listeners }, now) = (&mut self.jobs[job], self.world.now);
        if listeners[listener].1.is_empty() {
            host.now = now.wall;
            let mut events = host.prompt();
            for _ in 0..=amount % 3 {
                self.next_tokens += 1;
                events.extend(host.step(self.next_tokens));
            }
            events.extend(host.idle());
            for (_, unheard) in &mut *listeners {
                unheard.extend(events.clone());
            }
        }
        let (process, unheard) = &mut listeners[listener];
        match action {
            0 => process.run_job(),
            1 => process.finish_job(now),
            2 => process.settle(USUAL, now),
            _ => {
                let events: Vec<Value> = unheard.drain(..amount.min(unheard.len())).collect();
                self.heard
                    .entry(process.name.clone())
                    .or_default()
                    .extend(tokens_in(&Value::from(events.clone()).to_string()));
                process.hear(events, now);
                process.schedule(USUAL, now);
            }
        }
        self.owed.extend(self.on_disk());
        if self.below(6) == 0 {
            self.world.disk.files().free_bytes = None;
        }
    }

    /// `None` when the fault that came up has nothing to strike.
    fn try_fault(&mut self) -> Option<Fault> {
        use Fault::*;
        let fault =
            [Kill, Kill, Prune, PruneDuringAppend, CutLog, FullDisk, ClockJump, SameEvents, OtherHost, DamagedSnapshot]
                [self.below(10)];
        let (disk, (job, listener)) = (self.world.disk.clone(), self.pick());
        let has_log = disk.files().log.is_some();
        match fault {
            Kill => {
                let (process, _) = self.jobs[job].listeners.remove(listener);
                self.heard.remove(&process.name);
                self.world.kill(process);
                self.jobs.retain(|job| !job.listeners.is_empty());
                if self.jobs.is_empty() {
                    self.start_job();
                }
            }
            Prune if has_log && !self.was_damaged => {
                self.is_log_whole &= prune_log(&disk, ROOT).is_ok_and(|is_gone| !is_gone);
            }
            PruneDuringAppend if has_log && !self.was_damaged => {
                self.is_log_whole = false;
                self.world.disk.files().before_append = Some(Box::new(move || drop(prune_log(&disk, ROOT))));
            }
            CutLog if has_log && !self.was_damaged => {
                disk.cut_log(1 + self.below(4000));
                self.is_log_whole = false;
                self.owed = &self.owed & &self.on_disk();
            }
            FullDisk => disk.files().free_bytes = Some(self.below(3000)),
            ClockJump => self.world.now.wall += (self.below(2001) as i64 - 1000) * 100_000,
            SameEvents if self.jobs[job].listeners.len() == 1 => {
                let (process, unheard) = (self.start_process(), self.jobs[job].listeners[0].1.clone());
                self.jobs[job].listeners.push((process, unheard));
            }
            OtherHost if self.jobs.len() < 3 => self.start_job(),
            DamagedSnapshot if has_log && self.is_log_whole && disk.snapshot_stamp().is_some() => {
                // What a full disk kept out of the log has no other copy.
                tokens_in(&whole_lines(&disk.log_text())).is_superset(&self.owed).then_some(())?;
                disk.put_snapshot(b"{\"schemaVersion\":1,".to_vec());
                self.was_damaged = true;
            }
            _ => return None,
        }
        Some(fault)
    }

    fn on_disk(&self) -> BTreeSet<u64> {
        let snapshot = self.world.disk.files().snapshot.clone().map(|(bytes, _)| bytes).unwrap_or_default();
        let steps = String::from_utf8_lossy(&snapshot)
            .lines()
            .filter(|line| line.contains(r#"{"id":"step_"#))
            .collect::<String>();
        &tokens_in(&steps) | &tokens_in(&whole_lines(&self.world.disk.log_text()))
    }

    fn check(&self, snapshot: &MetricsOutput, when: &str) {
        let mut found = BTreeSet::new();
        for step in &snapshot.steps {
            assert!(step.text.len() <= TEXT.len(), "{when}: {} says {:?}", step.id, step.text);
            if let Some(tokens) = step.usage.total_tokens() {
                assert_eq!(step.id, format!("step_{tokens}"), "{when}");
                assert!(found.insert(tokens), "{when}: {tokens} twice");
            }
        }
        assert_eq!(snapshot.totals.usage.total_tokens().unwrap_or(0), found.iter().sum::<u64>(), "{when}");
        assert_eq!(&self.owed - &found, BTreeSet::new(), "{when}: lost");
    }

    /// Lets the survivors finish, after which the snapshot alone must hold all. Returns how many steps that is.
    fn finish(mut self, seed: u64) -> u64 {
        let mut files = self.world.disk.files();
        (files.free_bytes, files.before_append) = (None, None);
        drop(files);
        self.owed.extend(self.heard.values().flatten());
        self.start_job();
        self.next_tokens += 1;
        let last = self.jobs.last_mut().unwrap();
        last.listeners[0].1.extend(last.host.round(self.next_tokens));
        for (process, unheard) in self.jobs.iter_mut().flat_map(|job| &mut job.listeners) {
            self.owed.extend(tokens_in(&Value::from_iter(unheard.clone()).to_string()));
            process.hear(std::mem::take(unheard), self.world.now);
            // A job under way may have met the full disk.
            for _ in 0..2 {
                process.recording.lift_backoff();
                process.settle(Urgency::Flushing, self.world.now);
            }
            assert!(process.recording.is_saved(), "seed {seed}");
        }
        let snapshot = self.world.snapshot();
        self.check(&snapshot, &format!("seed {seed}, at the end"));
        self.world.disk.files().alive.clear();
        assert_ne!(self.world.read().status, Status::Running, "seed {seed}");
        self.owed.len() as u64
    }
}

fn whole_lines(log: &str) -> String {
    log.lines().filter(|line| serde_json::from_str::<Value>(line).is_ok()).collect()
}

fn tokens_in(text: &str) -> BTreeSet<u64> {
    let numbers = text.split(r#""input":"#).skip(1).filter_map(|rest| rest.get(..7)?.parse().ok());
    numbers.filter(|tokens| *tokens > FIRST_TOKENS).collect()
}
