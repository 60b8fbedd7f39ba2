//! The parameter tables of all the units.

use crate::config_unit::ConfigTiming;
use crate::fpu::FpuTiming;
use crate::frontend::FrontendTiming;
use crate::mover::MoverTiming;
use crate::pack::PackTiming;
use crate::scalar::ScalarTiming;
use crate::sfpu::SfpuTiming;
use crate::unpack::UnpackTiming;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::{Parameter, Parameters};

/// The parameters of the frontends and of every unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct TensixTiming {
    /// Each thread's frontend.
    pub frontend: FrontendTiming,
    /// The Configuration Unit.
    pub config: ConfigTiming,
    /// The Scalar Unit.
    pub scalar: ScalarTiming,
    /// The Mover.
    pub mover: MoverTiming,
    /// The unpackers.
    pub unpack: UnpackTiming,
    /// The Matrix Unit.
    pub fpu: FpuTiming,
    /// The Vector Unit.
    pub sfpu: SfpuTiming,
    /// The packers.
    pub pack: PackTiming,
}

impl TensixTiming {
    /// Blackhole's values.
    pub const BLACKHOLE: Self = Self {
        frontend: FrontendTiming::BLACKHOLE,
        config: ConfigTiming::BLACKHOLE,
        scalar: ScalarTiming::BLACKHOLE,
        mover: MoverTiming::BLACKHOLE,
        unpack: UnpackTiming::BLACKHOLE,
        fpu: FpuTiming::BLACKHOLE,
        sfpu: SfpuTiming::BLACKHOLE,
        pack: PackTiming::BLACKHOLE,
    };
    /// Wormhole's values.
    pub const WORMHOLE: Self = Self {
        frontend: FrontendTiming::WORMHOLE,
        config: ConfigTiming::WORMHOLE,
        scalar: ScalarTiming::WORMHOLE,
        mover: MoverTiming::WORMHOLE,
        unpack: UnpackTiming::WORMHOLE,
        fpu: FpuTiming::WORMHOLE,
        sfpu: SfpuTiming::WORMHOLE,
        pack: PackTiming::WORMHOLE,
    };
}

impl Parameters for TensixTiming {
    fn visit(&mut self, visit: &mut dyn FnMut(&Parameter, &mut u32)) {
        let Self { frontend, config, scalar, mover, unpack, fpu, sfpu, pack } = self;
        let tables: [&mut dyn Parameters; 8] = [frontend, config, scalar, mover, unpack, fpu, sfpu, pack];
        tables.into_iter().for_each(|table| table.visit(visit));
    }
}
