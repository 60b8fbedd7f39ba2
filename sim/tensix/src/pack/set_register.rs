//! `PACR_SETREG`, which writes a register once the packs before it have finished. `PACR_SETREG.md`

use super::fields::ConfigContext;
use super::stream::Stream;
use super::{Effect, Packers};
use crate::set_register::RegisterBases;
use crate::unit::{Context, Issued, Refusal};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::tensix::pack::{PacrSetReg, PacrSetRegWormhole};

const PAGE: &str = "PACR_SETREG.md";

/// What the instruction reads besides its own fields.
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct SetRegister {
    pub(super) bases: RegisterBases,
    /// Wormhole's `SetRegHiScaler`, by the low two bits of the output format.
    pub(super) scalers: [u16; 4],
    /// What Blackhole writes.
    value: u32,
}

impl Packers {
    /// The encoding is Blackhole's own, from `assembly.yaml`: the value is loaded beforehand, in halves.
    pub(super) fn set_loaded_register(
        &mut self,
        fields: PacrSetReg,
        issued: Issued,
        context: &mut Context,
    ) -> Result<(), Breach> {
        if fields.mode_sel {
            let (high, half) = PacrSetReg::value_half(issued.word);
            let (shift, value) = (if high { 16 } else { 0 }, &mut self.set_register.value);
            *value = *value & !(0xFFFF << shift) | u32::from(half) << shift;
        } else if fields.push && fields.addr_sel > 1 {
            return Err(Breach::not_modelled(
                "PACR_SETREG with an AddrSel above 1, whose base address is undocumented,",
            ));
        }
        self.occupy(issued.thread, 1, context);
        if !fields.mode_sel && fields.flush {
            self.packers[0].tile.placed |= self.packers[0].tile.datums != 0;
            let address = fields.push.then(|| self.set_register.bases.address(fields.addr_sel != 0, fields.stream_id));
            self.flush_and_write(address, self.set_register.value, issued, context);
        }
        Ok(())
    }

    /// Wormhole's: ten bits, and above them their product with a scaler.
    pub(super) fn set_scaled_register(
        &mut self,
        fields: PacrSetRegWormhole,
        issued: Issued,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        const ALL: u8 = 0b1111;
        self.wait_for_packers(ALL, context.now)?;
        if !(fields.push && fields.flush && fields.packer_mask == ALL) {
            return Err(Breach::not_modelled("PACR_SETREG without Push, Flush and all four packers").into());
        }
        let format = context.shared.config.view(issued.thread).get(ConfigContext::new(0).out_data_format());
        let high = fields.value * u32::from(self.set_register.scalers[format as usize & 3]);
        self.occupy(issued.thread, 1, context);
        self.packers.iter_mut().for_each(|packer| packer.free = self.reads_end);
        let address = self.set_register.bases.address(fields.addr_sel, fields.addr_mid);
        self.flush_and_write(Some(address), fields.value + ((high & 0x1_FFFF) << 12), issued, context);
        Ok(())
    }

    fn flush_and_write(&mut self, address: Option<u32>, value: u32, issued: Issued, context: &mut Context) {
        for index in 0..self.count() {
            if self.packers[index].tile.placed {
                self.packers[index].pipeline.streams.iter_mut().for_each(Stream::pad);
                self.send(index, issued, context);
            }
        }
        if let Some(address) = address.filter(|&it| RegisterBases::reaches(it, issued.site, PAGE, context.events)) {
            self.queue(Effect::SetRegister { site: issued.site, address, value });
        }
    }
}
