//! The chip's whole state as bytes, for checkpoints.

use crate::chip::Chip;
use crate::scheduler::Groups;
use borsh::{BorshDeserialize, BorshSerialize};
use std::io;

impl Chip {
    /// Writes all that decides the rest of a run.
    pub fn save(&self, writer: &mut impl io::Write) -> io::Result<()> {
        let Self { setup, now, tiles, dram, pcie, arc, fabric, schedule, .. } = self;
        (&setup.spec.timings, now, tiles, dram, pcie, arc, fabric, schedule).serialize(writer)
    }

    /// Takes the state that [`Self::save`] wrote for a chip of the same kind and options. The caller has made sure of
    /// that, and that the bytes are intact.
    pub fn restore(&mut self, reader: &mut impl io::Read) -> io::Result<()> {
        let Self { setup, now, tiles, dram, pcie, arc, fabric, schedule, .. } = self;
        (setup.spec.timings, *now, *tiles, *dram, *pcie, *arc, *fabric, *schedule) =
            BorshDeserialize::deserialize_reader(reader)?;
        self.groups = Groups::new(self.pool.threads(), &setup.spec.layout, tiles, dram, pcie.due());
        Ok(())
    }
}
