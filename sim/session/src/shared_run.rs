//! What the sessions of one run have in common, whichever processes they are in: the numbers of their launches, their
//! output files, what the user has been told, and the closing lines.

use crate::config::HostConfig;
use crate::console;
use crate::output_files::{OutputFile, OutputFiles};
use crate::region_patterns::RegionPatterns;
use crate::run_folder::{self, Counters, RunFolder};
use crate::status::Status;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use ttsim_debug::Finding;
use ttsim_job::Error;
use ttsim_reports::top::Top;
use ttsim_reports::{Report, Totals};
use ttsim_traces::whole_file;

#[derive(Clone, Copy)]
enum Counter {
    Openings,
    Launches,
    Errors,
    /// 1 once SIGTERM has ended the command of `ttsim exec`.
    Terminated,
    /// Those that hosts have let pass, in all openings.
    Cycles,
    /// 1 once any of those has passed in instant mode.
    Nominal,
}

/// How far the hosts of a run have come, in all their openings of the device.
#[derive(Clone, Copy)]
pub struct Advance {
    /// The cycles that have passed.
    pub cycles: u64,
    /// Whether any of them has passed in instant mode.
    pub is_nominal: bool,
    /// The launches that have begun, if any output follows them.
    pub launches: u64,
}

/// How long `ttsim exec` waits for other processes' outputs after SIGTERM, which is Slurm's default `KillWait`.
const TERMINATION_TIME: Duration = Duration::from_secs(30);
const TERMINATION_PERIOD: Duration = Duration::from_millis(10);

#[derive(Default, Serialize, Deserialize)]
struct State {
    outputs: OutputFiles,
    top: Option<Top>,
    /// The keys of the notes and warnings that have been shown or counted.
    seen: BTreeSet<u64>,
    vendor_notes: u64,
    known_faults: u64,
    /// The start of the last range of `--timed`.
    last_wanted: Option<u64>,
    patterns: RegionPatterns,
}

enum Store {
    /// No other process takes part.
    Private(Counters, Box<Mutex<State>>),
    Shared(RunFolder),
}

/// One `ttsim exec` with all its processes, one `ttsim run`, or the processes that use the library with the same
/// outputs at the same time.
pub struct SharedRun {
    store: Store,
    /// The [`name`] that it was joined by.
    name: Option<OsString>,
}

/// What tells the run of a host program from others: the folder of its `ttsim exec`, and its outputs.
fn name(config: &HostConfig) -> Option<OsString> {
    let identity = match run_folder::inherited() {
        Some(folder) => (Some(folder), Vec::new()),
        None => (None, Some(config.outputs()).filter(|outputs| !outputs.is_empty())?),
    };
    Some(format!("host-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(identity)).into())
}

fn no_folder(error: io::Error) -> Error {
    let folder = run_folder::root();
    Error::new(format_args!("cannot use {}: {error}; set TMPDIR to another directory", folder.display()))
}

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::new(format_args!("cannot write {}: {error}", path.display()))
}

fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl SharedRun {
    fn private() -> Store {
        Store::Private(Counters::default(), Box::default())
    }

    /// The run of a command that simulates by itself: that of the `ttsim exec` around it, or else a new one.
    pub fn of_command() -> Self {
        let folder = run_folder::inherited().and_then(|path| RunFolder::join(path).ok());
        Self { store: folder.map_or_else(Self::private, Store::Shared), name: None }
    }

    /// The run of a host program. It lasts at least until this is dropped.
    pub fn of_host(config: &HostConfig) -> Result<Self, Error> {
        let name = name(config);
        let (folder, is_late) = match run_folder::inherited().map(RunFolder::join) {
            Some(Ok(folder)) => (folder, false),
            _ if config.outputs().is_empty() => return Ok(Self { store: Self::private(), name }),
            gone => (RunFolder::open(name.clone()).map_err(no_folder)?, gone.is_some()),
        };
        let run = Self { store: Store::Shared(folder), name };
        if is_late {
            run.update(|state| state.outputs.keeps_existing = true).map_err(no_folder)?;
        }
        Ok(run)
    }

    /// Whether [`Self::of_host`] would give this run again.
    pub fn serves(&self, config: &HostConfig) -> bool {
        self.name == name(config)
    }

    /// Begins the run of `ttsim exec`. Its processes append to the file that is returned whatever a test runner would
    /// keep from this process's stderr.
    pub fn supervise() -> Result<(Self, File), Error> {
        let begin = || {
            let folder = RunFolder::open(None)?;
            if let Ok((_, stderr)) = console::file_of(io::stderr()) {
                File::create(run_folder::stderr_marker(&folder.path, &stderr))?;
            }
            let messages = File::create_new(run_folder::messages(&folder.path))?;
            Ok((Self { store: Store::Shared(folder), name: None }, messages))
        };
        begin().map_err(no_folder)
    }

    /// The variable by which other processes join the run.
    pub fn variable(&self) -> Option<(&'static str, &OsStr)> {
        self.folder().map(|folder| (run_folder::VARIABLE, folder.as_os_str()))
    }

    /// Whether a `ttsim exec` waits for the run's end, to give the closing lines and the status.
    pub fn is_supervised(&self) -> bool {
        self.folder().is_some_and(|folder| run_folder::messages(folder).exists())
    }

    /// Asks the processes that have the device open to act as on SIGTERM, and waits until they have written their outputs.
    ///
    /// A shell or a test runner dies of that signal at once. Its children would run on for ever if they have not had
    /// it too, and else be killed with the job as soon as `ttsim exec` has ended.
    pub fn terminate(&self) {
        self.counter(Counter::Terminated).store(1, SeqCst);
        let Some(Ok(sessions)) = self.folder().map(run_folder::sessions) else { return };
        let began = Instant::now();
        while matches!(sessions.try_lock(), Err(fs::TryLockError::WouldBlock)) && began.elapsed() < TERMINATION_TIME {
            std::thread::sleep(TERMINATION_PERIOD);
        }
    }

    /// Whether SIGTERM has ended the command of `ttsim exec`, so that this process is to act as if it had had it too.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.counter(Counter::Terminated).load(SeqCst) != 0
    }

    /// A lock for a session to hold while [`Self::terminate`] is to wait for it. A session can do without.
    pub(crate) fn lock_open(&self) -> Option<File> {
        run_folder::sessions(self.folder()?).ok().filter(|file| file.lock_shared().is_ok())
    }

    /// A file that keeps the run going while it is open, and that stays open in the program which replaces this one.
    pub(crate) fn hold_across_exec(&self) -> Option<std::os::fd::OwnedFd> {
        if let Store::Shared(folder) = &self.store { rustix::io::dup(&folder.held).ok() } else { None }
    }

    /// Ends the run of `ttsim exec`, with its closing lines.
    pub fn end_supervision(self) {
        // A process that outlives the command speaks for itself from now on.
        let _ = self.folder().map(|folder| fs::remove_file(run_folder::messages(folder)));
        self.say_closing_lines(true);
        drop(self);
        let _ = run_folder::remove_finished();
    }

    /// The errors that `--check` has found, in all processes.
    pub fn errors(&self) -> u64 {
        self.counter(Counter::Errors).load(SeqCst)
    }

    /// How far the run has come.
    pub fn advance(&self) -> Advance {
        let [cycles, nominal, launches] =
            [Counter::Cycles, Counter::Nominal, Counter::Launches].map(|counter| self.counter(counter).load(SeqCst));
        Advance { cycles, is_nominal: nominal != 0, launches }
    }

    /// Counts cycles that a host has let pass.
    #[inline]
    pub(crate) fn add_cycles(&self, cycles: u64, is_nominal: bool) {
        if is_nominal {
            self.counter(Counter::Nominal).store(1, Relaxed);
        }
        self.counter(Counter::Cycles).fetch_add(cycles, SeqCst);
    }

    /// Says why a host program that has not failed by itself fails now, and returns its status.
    pub fn fail_for_errors(errors: u64) -> Status {
        let errors = plural(errors, "error");
        console::error(format_args!("--check found {errors}; use --check-warn to keep the program's own exit status"));
        Status::FAULT
    }

    /// The temporary folder that lasts as long as the run, if other processes can take part.
    pub fn folder(&self) -> Option<&Path> {
        match &self.store {
            Store::Private(..) => None,
            Store::Shared(folder) => Some(&folder.path),
        }
    }

    fn counter(&self, counter: Counter) -> &AtomicU64 {
        match &self.store {
            Store::Private(counters, _) => &counters[counter as usize],
            Store::Shared(folder) => &folder.counters()[counter as usize],
        }
    }

    /// Changes the state, while other processes wait.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> io::Result<T> {
        let folder = match &self.store {
            Store::Private(_, state) => return Ok(change(&mut state.lock().unwrap_or_else(PoisonError::into_inner))),
            Store::Shared(folder) => folder,
        };
        let mut result = None;
        let updated = folder.update(|stored| {
            let mut state = if stored.is_empty() { State::default() } else { serde_json::from_slice(stored)? };
            let before = serde_json::to_vec(&state)?;
            result = Some(change(&mut state));
            Ok(Some(serde_json::to_vec(&state)?).filter(|after| *after != before).unwrap_or_else(|| stored.into()))
        });
        let in_folder = |error| io::Error::other(format!("{error}, in {}", folder.path.display()));
        updated.map_err(in_folder).map(|()| result.expect("the state was changed"))
    }

    pub(crate) fn next_opening(&self) -> u32 {
        self.counter(Counter::Openings).fetch_add(1, SeqCst) as u32
    }

    /// Gives back the number of an opening in which nothing ran, unless a later one has been taken.
    pub(crate) fn return_opening(&self, opening: u32) {
        let _ =
            self.counter(Counter::Openings).compare_exchange(u64::from(opening) + 1, opening.into(), SeqCst, SeqCst);
    }

    pub(crate) fn next_launch(&self) -> u64 {
        self.counter(Counter::Launches).fetch_add(1, SeqCst)
    }

    pub(crate) fn count_error(&self) {
        self.counter(Counter::Errors).fetch_add(1, SeqCst);
    }

    /// Whether a note or warning is to be shown: it is new to the run, and is not just counted for the closing line.
    pub(crate) fn should_show(&self, finding: &Finding, folds: bool) -> bool {
        let shown = self.update(|state| {
            let is_new = state.seen.insert(finding.key);
            let count = if finding.name.is_some() { &mut state.known_faults } else { &mut state.vendor_notes };
            *count += u64::from(is_new && folds);
            is_new && !folds
        });
        // It is better shown twice than never.
        shown.unwrap_or(true)
    }

    /// Writes an opening's report, together with those of the run's earlier openings on the same kind of chip.
    pub(crate) fn write(
        &self,
        requested: &Path,
        chip: &str,
        totals: &Totals,
        report: &mut dyn Report,
    ) -> io::Result<()> {
        self.update(|state| {
            let mut file = state.outputs.choose(requested, Some(chip));
            let totals = file.totals.as_ref().map_or_else(|| totals.clone(), |earlier| earlier.plus(totals));
            let mut earlier = (file.openings > 0).then(|| File::open(file.path()).map(BufReader::new)).transpose()?;
            let earlier = earlier.as_mut().map(|earlier| earlier as &mut dyn BufRead);
            whole_file::write(file.path(), |to| report.write(&totals, earlier, to))?;
            file.totals = Some(totals);
            state.outputs.insert(file.finished());
            Ok(())
        })?
    }

    /// Takes a file that grows as the session goes. With a `kind`, it may be an earlier opening's, to be appended to.
    pub(crate) fn begin_stream(&self, requested: &Path, kind: Option<&str>) -> io::Result<OutputFile> {
        self.update(|state| {
            let file = state.outputs.choose(requested, kind).in_progress();
            state.outputs.insert(file.clone());
            file
        })
    }

    /// Says that such a file is complete or, if it was not `written`, that it is as the session found it.
    pub(crate) fn end_stream(&self, file: OutputFile, written: bool) -> io::Result<()> {
        let is_ours = written || file.openings > 0;
        self.update(|state| if is_ours { state.outputs.insert(file.finished()) } else { state.outputs.remove(&file) })
    }

    pub(crate) fn add_noc_traces(&self, folder: &Path, files: &[std::path::PathBuf]) -> io::Result<()> {
        self.update(|state| state.outputs.add_noc_traces(folder, files))
    }

    pub(crate) fn add_top(&self, top: Top) -> io::Result<()> {
        self.update(|state| match &mut state.top {
            Some(earlier) => earlier.append(&top),
            none => *none = Some(top),
        })
    }

    /// Has the closing lines warn if the run never gets to the launch with this index.
    pub(crate) fn expect_launch(&self, index: u64) -> io::Result<()> {
        self.update(|state| state.last_wanted = state.last_wanted.max(Some(index)))
    }

    /// Has the closing lines warn of the patterns that match no region of any opening.
    pub(crate) fn expect_regions(&self, patterns: &[String], names: &[&str]) -> io::Result<()> {
        self.update(|state| state.patterns.add(patterns, names))
    }

    pub(crate) fn remove_stale_files(&self) {
        if let Err(error) = self.update(|state| state.outputs.remove_stale()).and_then(|removed| removed) {
            console::say(format_args!("warning: cannot remove an earlier run's numbered files or NoC traces: {error}"));
        }
    }

    /// Tells of the run so far: the tables of `--top`, what was folded away and, if `names_files`, what was written.
    pub(crate) fn say_closing_lines(&self, names_files: bool) {
        // A process that was killed has not done this.
        self.remove_stale_files();
        let lines = self.update(|state| {
            let counts = [(state.vendor_notes, "note"), (state.known_faults, "known fault")];
            let counts: Vec<_> =
                counts.into_iter().filter(|it| it.0 > 0).map(|(count, noun)| plural(count, noun)).collect();
            let folded =
                || format!("note: TT-NN's own kernels have {}; --vendor-notes lists them", counts.join(" and "));
            let files = Some(state.outputs.descriptions()).filter(|files| names_files && !files.is_empty());
            let table = state.top.as_ref().and_then(Top::text);
            let launches = self.advance().launches;
            let unreached = state.last_wanted.filter(|&index| index >= launches).map(|index| {
                let had = launches
                    .checked_sub(1)
                    .map_or("had no launches".into(), |last| format!("ended with launch {last}"));
                format!("warning: --timed names launch {index}, but the run {had}")
            });
            [
                table,
                unreached,
                state.patterns.warning(),
                (!counts.is_empty()).then(folded),
                files.map(|files| format!("wrote {}", files.join(", "))),
            ]
        });
        match lines {
            Ok(lines) => lines.into_iter().flatten().for_each(console::say),
            Err(error) => console::say(format_args!("warning: cannot print the run's summary: {error}")),
        }
    }
}
