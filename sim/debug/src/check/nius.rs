//! Commands that misuse an NIU: those of two cores that share its registers, and multicasts that reach nobody.

use super::calls::Trace;
use super::clock::{CoreIndex, Stamp};
use super::finding::Cause;
use super::transfers::{LINK, TransferId, transfer_name};
use super::{Kind, State};
use ttsim_base::{CoreKind, Request};
use ttsim_chip::Progress;

/// Who has used an NIU in the present launch.
#[derive(Default)]
pub(super) struct Users {
    /// The last command of each request initiator.
    initiators: [Option<(Trace, Stamp)>; 4],
    /// Each core's last command of each verb.
    commands: [[Option<TransferId>; 3]; 5],
    /// A bit for each core that has any.
    cores: u8,
}

fn both(a: CoreKind, b: CoreKind, noc: u8) -> String {
    let [first, second] = if a.index() < b.index() { [a, b] } else { [b, a] };
    format!("{first} and {second} both issue commands to NoC {noc} without synchronising")
}

impl State {
    pub(super) fn check_command(&mut self, id: TransferId, trace: Trace, request: &Request) {
        let (core, noc, stamp) = (trace.core, request.ticket.noc, self.stamp(trace.core));
        if noc == LINK || self.is_router(core) {
            return;
        }
        let side = (transfer_name(false, request.verb), trace);
        if request.ends.is_empty() {
            self.reports.report(Kind::EmptyMulticast, side, None, || {
                "no core receives a multicast: its rectangle holds no Tensix tile, or only the sender without loopback"
                    .into()
            });
        }
        let users = &mut self.tile_mut(core.tile).niu_users[usize::from(noc)];
        users.commands[core.kind.index()][request.verb as usize] = Some(id);
        users.cores |= 1 << core.kind.index();
        if let Some((other, stamp)) = users.initiators[usize::from(request.initiator) % 4].replace((trace, stamp))
            && !self.core(core).clock.knows(stamp)
        {
            self.reports.report_on(
                &[Cause::Niu(noc)],
                Kind::SharedNiu,
                side,
                Some(("the other core's command", other)),
                || {
                    let (both, initiator) = (both(core.kind, other.core.kind, noc), request.initiator);
                    format!("{both}, so they share its counters and the registers of request initiator {initiator}")
                },
            );
        }
    }

    /// A core reads a counter. If that counts another core's commands too, a barrier ends too early or never.
    #[inline]
    pub(super) fn check_counter(&mut self, trace: Trace, noc: u8, progress: Progress) -> Option<()> {
        let (CoreIndex { tile, kind }, state) = (trace.core, self.tile(trace.core.tile));
        let users = state.niu_users.get(usize::from(noc)).filter(|users| users.cores & !(1 << kind.index()) != 0)?;
        // A wait for no outstanding command is right whoever else has some.
        let is_total = matches!(progress, Progress::Answered(_) | Progress::Sent { .. });
        if !is_total || state.launch.as_ref()?.shares_noc_counts {
            return None;
        }
        let counted = |core: CoreKind| {
            let commands = users.commands[core.index()].into_iter().flatten();
            commands.filter_map(|id| self.transfer(id)).find(|transfer| transfer.is_counted_by(progress))
        };
        counted(kind)?;
        let clock = &self.core(CoreIndex { tile, kind }).clock;
        let mut others = CoreKind::ALL.into_iter().filter(|&other| other != kind).filter_map(counted);
        let other = others.find(|other| !clock.knows(other.issued()))?.trace;
        let sides = (("the barrier", trace), ("the other core's command", other));
        self.reports.report_on(&[Cause::Niu(noc)], Kind::SharedNiu, sides.0, Some(sides.1), || {
            format!(
                "{}, so a barrier waits on a counter that includes both cores' transfers",
                both(kind, other.core.kind, noc)
            )
        });
        Some(())
    }
}
