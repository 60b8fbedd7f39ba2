//! The process's one device. The interface cannot return an error, so an end other than closing ends the process.

use crate::dma::DmaCallbacks;
use crate::{descriptors, exit_status, signals};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use ttsim_chip::Speed;
use ttsim_job::Error;
use ttsim_session::{Annotator, End, HostConfig, HostSession, RunningTest, SharedRun, Status, console};

pub(crate) struct Library {
    pub(crate) session: Option<HostSession>,
    pub(crate) dma: DmaCallbacks,
    /// It outlasts the session, and the library too, so that later openings of the device belong to the same run.
    run: Option<Arc<SharedRun>>,
    /// Whether this is the child of a fork, which has not used its parent's device.
    pub(crate) is_inherited: bool,
    /// The session's errors that the exit status has been told of.
    counted_errors: u64,
    /// The speed that the host has asked for last. It holds for later openings too.
    speed: Option<Speed>,
    pub(crate) annotator: Annotator,
}

pub(crate) static LIBRARY: Mutex<Library> = Mutex::new(Library {
    session: None,
    dma: DmaCallbacks { read: None, write: None, allows: None },
    run: None,
    is_inherited: false,
    counted_errors: 0,
    speed: None,
    annotator: Annotator::INITIAL,
});

/// The threads that wait for [`LIBRARY`]. The lock is not fair, so the driver's clock thread stands back for them.
pub(crate) static WAITERS: AtomicU32 = AtomicU32::new(0);

/// Counts the caller among the [`WAITERS`] while it tries to `get` the library.
pub(crate) fn queue<T>(get: impl FnOnce() -> T) -> T {
    WAITERS.fetch_add(1, SeqCst);
    let library = get();
    WAITERS.fetch_sub(1, SeqCst);
    library
}

pub(crate) fn lock() -> MutexGuard<'static, Library> {
    queue(|| LIBRARY.lock().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) fn misuse(what: impl std::fmt::Display) -> End {
    End::Failed(Error::new(what))
}

/// Answers what has come while the host made no calls.
fn watch() {
    if let Ok(mut library) = LIBRARY.try_lock() {
        library.guard(|library| {
            library.answer_signals()?;
            library.session.as_mut().map_or(Ok(()), HostSession::poll)
        });
    }
}

fn exit(status: Status) -> ! {
    // SAFETY: neither call has preconditions. The host's exit handlers must not run: they would call the library.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status.0.into())
    }
}

fn exit_after_panic() -> ! {
    console::error("the simulator has a bug; please report it with the lines above");
    exit(Status::FAULT)
}

impl Library {
    /// Runs the body of an entry point, and counts its time as the simulator's.
    pub(crate) fn guard<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T, End>) -> T {
        let began = Instant::now();
        let result = self.contain(body);
        self.annotator.add_call(began);
        result
    }

    /// Takes an annotation. The host accounts for the time that this takes. A forked child that only annotates does
    /// not take over its parent's device.
    pub(crate) fn annotate(&mut self, bytes: Result<&[u8], End>) {
        self.contain(|it| it.annotator.add(bytes?, it.session.as_mut().filter(|_| !it.is_inherited)));
    }

    /// Runs `body` so that no end, and no panic, returns to the host.
    fn contain<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T, End>) -> T {
        let guarded = || body(self).unwrap_or_else(|end| self.end_process(end));
        catch_unwind(AssertUnwindSafe(guarded)).unwrap_or_else(|_| exit_after_panic())
    }

    fn end_process(&mut self, end: End) -> ! {
        // SAFETY: it has no preconditions. What the host has printed comes before the report.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        let restart = end.is_fault().then(RunningTest::abandon).flatten();
        if restart.is_none() {
            console::show_captured_stdout();
        }
        match (self.session.as_mut().filter(|_| !self.is_inherited), end) {
            (Some(session), end) => {
                let status = session.finish(end);
                if let Some(restart) = restart {
                    signals::unblock_all();
                    restart.exec(self.run.as_deref());
                }
                exit(status)
            }
            (None, End::Failed(error)) => console::error(error),
            (None, end) => unreachable!("{end:?} needs a session"),
        }
        exit(Status::BAD_INPUT)
    }

    /// Opens the device that the `TTSIM_*` variables ask for.
    pub(crate) fn open(&mut self) -> Result<(), End> {
        if self.session.is_some() {
            return Err(misuse("libttsim_init was called twice"));
        }
        let config = HostConfig::from_environment()?;
        let chips = &config.session.chip;
        let cluster = descriptors::choose_chips(chips.choice(), chips.described()?).map_err(misuse)?;
        let cluster = config.session.what_if.overrides()?.apply_to_all(chips.change_links(cluster)?)?;
        let run = match self.run.take().filter(|run| run.serves(&config)) {
            Some(run) => run,
            None => Arc::new(SharedRun::of_host(&config)?),
        };
        // `ttsim exec` has checked its command. A later process may be given an output's name on purpose.
        let command = Vec::from_iter(std::env::args_os().filter(|_| !run.is_supervised()));
        let mut files = config.file_roles(&command);
        files.input("a file of the simulator's library", descriptors::own_files()).check().map_err(misuse)?;
        let session = HostSession::open(&config, cluster, self.run.insert(run).clone())?;
        self.session.insert(session).stop_waiting_when(signals::asks_to_stop);
        self.annotator.reopen();
        self.adopt();
        self.speed.map_or(Ok(()), |speed| self.set_speed(speed))
    }

    /// Sets the speed of the device, if it is open, and of later ones.
    pub(crate) fn set_speed(&mut self, speed: Speed) -> Result<(), End> {
        self.speed = Some(speed);
        if self.session.is_none() {
            return Ok(());
        }
        self.call(|session, _| {
            session.set_speed(speed);
            Ok(())
        })
    }

    /// Makes the session this process's own.
    fn adopt(&mut self) {
        (self.is_inherited, self.counted_errors) = (false, 0);
        signals::listen(watch);
    }

    /// Makes one of the host's calls.
    pub(crate) fn call<T>(
        &mut self,
        body: impl FnOnce(&mut HostSession, &mut DmaCallbacks) -> Result<T, End>,
    ) -> Result<T, End> {
        let was_inherited = self.is_inherited && self.session.is_some();
        if was_inherited {
            self.adopt();
        }
        let session = self.session.as_mut().ok_or_else(|| misuse("the library was called before libttsim_init"))?;
        if was_inherited {
            session.continue_in_child()?;
        }
        self.annotator.deliver(session)?;
        let result = body(session, &mut self.dma)?;
        if session.errors() > self.counted_errors {
            let new = session.errors() - std::mem::replace(&mut self.counted_errors, session.errors());
            // `ttsim exec` fails for all of its processes, so that a script runs on as the host does.
            if !self.run.as_ref().is_some_and(|run| run.is_supervised()) {
                exit_status::add_errors(new);
            }
        }
        self.answer_signals().map(|()| result)
    }

    fn answer_signals(&mut self) -> Result<(), End> {
        if self.session.is_some() && self.run.as_ref().is_some_and(|run| run.is_terminated()) {
            signals::terminate_once();
        }
        while let Some(session) = &mut self.session
            && let Some((signal, host_handles_it)) = signals::take()
        {
            session.signal(signal, host_handles_it)?;
        }
        Ok(())
    }

    /// Writes the outputs, unless they are a parent's. The device stays usable.
    pub(crate) fn finish(&mut self) -> Result<(), End> {
        if !self.is_inherited {
            self.answer_signals()?;
            if let Some(session) = &mut self.session {
                session.flush()?;
                match session.finish(End::Exited(Status::SUCCESS)) {
                    Status::SUCCESS => {}
                    failure => exit(failure),
                }
            }
        }
        signals::stop_listening();
        Ok(())
    }
}
