//! The configuration that shapes a packer's pipeline, decoded once for each change.

use super::fields::*;
use super::variant::Variant;
use crate::config::{Field, View};
use ttsim_base::{Breach, EventLog, Site};
use ttsim_isa::formats::DataFormat;
use ttsim_isa::formats::packing::{Adder, Conversion, Settings};
use ttsim_isa::matrix::COLUMNS;

/// The words that a [`Plan`] depends on. Addresses, strides and edge masks change too often to be among them.
type Key = [u32; 10];

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    key: Key,
    pub(super) input: DataFormat,
    pub(super) output: DataFormat,
    /// The logarithm of the bytes that the input address generator counts for a datum.
    pub(super) datum_shift: u32,
    /// Bytes of output for a whole row, without any exponent.
    pub(super) row_bytes: usize,
    pub(super) shares_exponents: bool,
    /// Datums wait until 16 of them can share an exponent.
    pub(super) gathers_blocks: bool,
    pub(super) conversion: Conversion,
    pub(super) reads_32b: bool,
    /// The high bits of the input's address, if that is in L1 and not in Dst.
    pub(super) l1_source: Option<u32>,
    pub(super) stochastic_early: bool,
    pub(super) stochastic_late: bool,
    pub(super) compresses: bool,
    pub(super) adder: Option<Adder>,
    /// The columns that downsampling keeps, counted from the first of the X range.
    pub(super) kept: u16,
    /// What takes the place of every edge mask.
    pub(super) forced_mask: Option<u16>,
    /// Nothing here needs a look at single datums.
    pub(super) works_on_rows: bool,
}

impl Plan {
    #[inline]
    fn key(config: View, context: ConfigContext) -> Key {
        let word = |field| config.word_of(field);
        [
            config.get(DSTACC_OVERRIDE) * word(DSTACC_VAL),
            config.get(GASKET_SRND_EN),
            config.get(PACKER_SRND_EN),
            word(APPLY_RELU),
            word(READ_32B_DATA),
            word(context.in_data_format()),
            word(context.l1_acc()),
            config.get(context.lf8_4b_exp()),
            config.get(DSTACC),
            context.compresses(config).into(),
        ]
    }

    #[inline]
    pub(super) fn is_current(&self, config: View, context: ConfigContext) -> bool {
        self.key.iter().zip(Self::key(config, context)).fold(0, |differs, (old, new)| differs | old ^ new) == 0
    }

    #[cold]
    pub(super) fn decode(
        config: View,
        context: ConfigContext,
        site: Site,
        events: &mut EventLog,
    ) -> Result<Self, Breach> {
        let input = format(config, context.in_data_format(), "In_data_format")?;
        let output = format(config, context.out_data_format(), "Out_data_format")?;
        if output.is_bfp() && config.is(context.dis_shared_exp_assembler()) {
            return Err(Breach::not_modelled("packing with Dis_shared_exp_assembler, which is undocumented,"));
        }
        let undescribed = [
            (context.force_pack_per_max_xy_plane(), "Force_pack_per_max_xy_plane"),
            (context.downsample_shift_count(), "Downsample_rate"),
            (context.read_mode(), "Read_mode"),
        ];
        if let Some((_, name)) = undescribed.into_iter().find(|&(field, _)| config.is(field)) {
            return Err(Breach::not_modelled(format!("packing with {name}, which is undocumented,")));
        }
        let variant = Variant::of(config.arch);
        let l1_source = config.is(context.source_interface_selection()).then(|| config.get(context.l1_source_addr()));
        let intermediate = if config.is(DSTACC_OVERRIDE) {
            format(config, DSTACC_VAL, "Dstacc_val")?
        } else if variant.follows_dstacc && l1_source.is_none() {
            format(config, DSTACC, "Dstacc")?
        } else {
            input
        };
        let settings = Settings {
            arch: config.arch,
            intermediate,
            output,
            read_32b_data: config.is(READ_32B_DATA),
            read_raw: config.is(READ_RAW),
            read_unsigned: config.is(READ_UNSIGNED),
            round_10b_mant: config.is(ROUND_10B_MANT),
            lf8_4b_exp: config.is(context.lf8_4b_exp()),
            apply_relu: config.get(APPLY_RELU),
            relu_threshold: config.get(RELU_THRESHOLD) as u16,
            exp_threshold: (config.get(context.exp_threshold_en()) * config.get(context.exp_threshold())) as u8,
        };
        let conversion = Conversion::new(&if l1_source.is_some() { settings.without_early_stages() } else { settings });
        let downsample_mask = config.get(context.downsample_mask()) as u16;
        let mut plan = Self {
            key: Self::key(config, context),
            input,
            output,
            datum_shift: 2_u32.saturating_sub(input.code() & 3),
            row_bytes: COLUMNS * output.bits() as usize / 8,
            shares_exponents: output.is_bfp(),
            gathers_blocks: output.is_bfp() && variant.blocks_span_rows,
            conversion,
            reads_32b: settings.read_32b_data,
            l1_source,
            stochastic_early: config.is(GASKET_SRND_EN),
            stochastic_late: config.is(PACKER_SRND_EN) && output.is_bfp(),
            compresses: context.compresses(config),
            adder: config.is(context.l1_acc()).then(|| Adder::of(config.arch, output, settings.read_unsigned)),
            kept: if downsample_mask == 0 { u16::MAX } else { downsample_mask },
            forced_mask: config.is(context.downsample_rate()).then_some(downsample_mask),
            works_on_rows: false,
        };
        let stochastic = plan.stochastic_early || plan.stochastic_late;
        let single_datums = plan.kept != u16::MAX || stochastic || plan.compresses || l1_source.is_some();
        plan.works_on_rows = conversion.works_on_rows() && !single_datums;

        const CONVERSION: &str = "Packers/FormatConversion.md";
        let remarks = [
            (CONVERSION, conversion.undefined()),
            (CONVERSION, (intermediate != input).then_some("a packer's Dstacc format differs from In_data_format")),
            (
                "Packers/Accumulation.md",
                (plan.adder.is_some() && output.is_bfp() && variant.forbids_bfp_accumulation)
                    .then_some("a packer accumulates into a BFP format"),
            ),
        ];
        for (page, what) in remarks {
            what.into_iter().for_each(|what| events.undefined(site, page, what));
        }
        if stochastic {
            events.unmodelled(site, "a packer rounds stochastically; a card draws different random bits from ttsim's");
        }
        Ok(plan)
    }

    /// How many of a run of datums downsampling keeps.
    #[inline]
    pub(super) fn downsampled(&self, count: u32) -> u32 {
        if self.kept == u16::MAX {
            return count;
        }
        let (rows, rest) = (count / COLUMNS as u32, count % COLUMNS as u32);
        rows * self.kept.count_ones() + (self.kept & !(u16::MAX << rest)).count_ones()
    }

    /// Whether `In_data_format` has 32 bits.
    #[inline]
    pub(super) fn has_wide_input(&self) -> bool {
        self.datum_shift == 2
    }
}

fn format(config: View, field: Field, name: &str) -> Result<DataFormat, Breach> {
    let code = config.get(field);
    DataFormat::from_code(code)
        .ok_or_else(|| Breach::rule(format!("the packer's {name} is {code}, which is not a valid data format")))
}
