//! Which notes and findings are shown, which fail the run, and what goes to `--check-log`.

use crate::config::Checking;
use crate::console;
use crate::shared_run::{SharedRun, cannot_write};
use crate::test_runner::RunningTest;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use ttsim_debug::{Checker, Finding, NoteReporter, Severity, Sources};
use ttsim_job::Error;
use ttsim_machine::{Machine, Subscription};

pub(crate) struct Findings {
    notes: Subscription<NoteReporter>,
    checker: Option<Checker>,
    only_warns: bool,
    lists_vendor_notes: bool,
    log: Option<(PathBuf, File)>,
    /// The last test that an error has failed.
    failed_test: Option<RunningTest>,
    pub(crate) errors: u64,
}

impl Findings {
    pub(crate) fn attach(checking: &Checking, machine: &mut Machine, sources: &Sources) -> Result<Self, Error> {
        let open_log = |path: &PathBuf| match File::options().append(true).create(true).open(path) {
            Ok(file) => Ok((path.clone(), file)),
            Err(error) => Err(cannot_write(path, &error)),
        };
        let (log, checks) = (checking.check_log.as_ref().map(open_log).transpose()?, checking.is_on());
        let notes = NoteReporter::attach(machine, sources, &checking.suppress, checks);
        let checker = checks.then(|| Checker::attach(machine, sources, &checking.suppress));
        checker.iter().filter(|_| checking.check_nan).for_each(|checker| checker.find_non_finite(machine));
        Ok(Self {
            log,
            notes,
            checker,
            only_warns: checking.check_warn,
            lists_vendor_notes: checking.vendor_notes,
            failed_test: None,
            errors: 0,
        })
    }

    /// A finding is reported once, but it must fail each test that meets it. So this forgets them after a failed test.
    #[inline]
    pub(crate) fn follow_tests(&mut self, machine: &mut Machine) {
        if self.failed_test.take_if(|test| test.is_over()).is_some() {
            machine.subscriber(&self.notes).forget_findings();
            self.checker.iter().for_each(|checker| checker.forget_findings(machine));
        }
    }

    /// Shows an error of the guest's, and fails the test that is running, if any.
    fn fail(&mut self, text: impl Display) {
        let message = format!("ttsim: {text}\n");
        self.failed_test = RunningTest::find().and_then(|test| test.fail(&message));
        if self.failed_test.is_some() { console::write_failure(&message) } else { console::write(message.as_bytes()) }
    }

    /// Shows what has been found since the last call, each message after a call of `before`.
    pub(crate) fn report(&mut self, machine: &mut Machine, run: &SharedRun, before: impl FnMut()) -> Result<(), Error> {
        let mut findings = machine.subscriber(&self.notes).take_findings();
        findings.extend(self.checker.iter().flat_map(|checker| checker.take_findings(machine)));
        self.show_all(findings, run, before)
    }

    pub(crate) fn show_all(
        &mut self,
        findings: Vec<Finding>,
        run: &SharedRun,
        mut before: impl FnMut(),
    ) -> Result<(), Error> {
        findings.into_iter().try_for_each(|finding| self.show(finding, run, &mut before))
    }

    fn show(&mut self, mut finding: Finding, run: &SharedRun, before: impl FnOnce()) -> Result<(), Error> {
        if self.only_warns {
            finding.severity = finding.severity.min(Severity::Warning);
        }
        if finding.severity == Severity::Error {
            self.errors += 1;
            run.count_error();
        } else if !run.should_show(&finding, finding.is_vendors && !self.lists_vendor_notes) {
            return Ok(());
        }
        before();
        match finding.severity {
            Severity::Error => self.fail(&finding),
            _ => console::say(&finding),
        }
        if finding.severity == Severity::Note { Ok(()) } else { self.append_to_log(&finding) }
    }

    /// Shows and logs the error that ends the session.
    pub(crate) fn report_end(&mut self, is_fault: bool, text: impl Display) {
        match is_fault {
            true => self.fail(format_args!("error: {text}")),
            false => console::error(&text),
        }
        if let Err(error) = self.append_to_log(format_args!("error: {text}")) {
            console::error(error);
        }
    }

    /// Processes may share the log, so a message is one write. A log that fails is given up.
    fn append_to_log(&mut self, text: impl Display) -> Result<(), Error> {
        let Some((path, file)) = &mut self.log else { return Ok(()) };
        let written = file.write_all(format!("ttsim: {text}\n").as_bytes());
        written.map_err(|error| cannot_write(path, &error)).inspect_err(|_| self.log = None)
    }
}
