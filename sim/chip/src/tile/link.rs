//! An Ethernet tile as one end of a link.

use super::turns::TENSIX;
use super::{Start, Tile};
use crate::bus::{BASE_FIRMWARE, LinkPacket};
use crate::setup::Setup;
use crate::spec::Link;
use ttsim_base::{Breach, CoreKind, EventLog, Origin, TileId};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

impl Tile {
    /// It goes by the count of cores, which every turn has in the host's cache anyway.
    #[inline(always)]
    pub(super) fn is_ethernet(&self) -> bool {
        !self.cores.is_full()
    }

    /// Connects an Ethernet tile to `peer` before the first cycle. On Wormhole its core then runs the base firmware.
    pub fn connect(&mut self, setup: &Setup, link: &Link, peer: TileId) -> Result<(), Breach> {
        let ethernet = self.io.ethernet.as_mut().ok_or_else(|| Breach::rule("only an Ethernet tile has a link"))?;
        if setup.spec.arch == Arch::Wormhole {
            self.io.l1.write(&mut EventLog::default(), Origin::HOST, 0, BASE_FIRMWARE)?;
        }
        ethernet.connect(&setup.spec, link, [self.id, peer], &mut self.io.l1)?;
        if setup.spec.arch == Arch::Wormhole {
            self.start(setup, CoreKind::Erisc0, &Start::default(), Cycle::ZERO)?;
        }
        Ok(())
    }

    /// The least cycles in which the tile can affect another chip, if it has a link.
    pub fn link_latency(&self) -> Option<u32> {
        self.io.ethernet.as_ref()?.latency()
    }

    #[inline]
    pub(super) fn has_sent(&self) -> bool {
        self.is_ethernet() && self.io.ethernet.as_ref().is_some_and(|ethernet| ethernet.has_sent())
    }

    /// Takes the packets that the tile has sent since the last call, with the tile that they go to.
    pub fn take_sent(&mut self) -> Option<(TileId, Vec<LinkPacket>)> {
        self.io.ethernet.as_mut()?.take_sent()
    }

    /// Takes packets that the other end has sent, none of which arrives before `now`. Returns when the link is due.
    pub fn deliver_from_link(&mut self, packets: Vec<LinkPacket>, now: Cycle) -> Cycle {
        self.io.ethernet.as_mut().expect("a link ends in an Ethernet tile").deliver(packets);
        self.dues[TENSIX] = self.io.link_due().max(now);
        self.dues[TENSIX]
    }

    #[inline(never)]
    pub(super) fn run_link_instantly(&mut self, setup: &Setup, now: Cycle) -> Result<(), Breach> {
        // A packet can write to a TX queue's registers.
        while self.io.link_due() != Cycle::NEVER {
            self.port(setup, now).step_link(true)?;
        }
        self.dues[TENSIX] = Cycle::NEVER;
        Ok(())
    }
}
