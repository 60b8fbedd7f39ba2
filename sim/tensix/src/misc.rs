//! The Miscellaneous Unit: one instruction of each thread in every cycle. `MiscellaneousUnit.md`

use crate::adc::{Adcs, Axis, Channel};
use crate::unit::{Issued, Shared};
use crate::unpack::fields::FIELDS;
use ttsim_isa::tensix::control::{MiscInstruction, SetAdc, SetAdcXx, SetAdcXy, SetDValid};

const XY: [Axis; 2] = [Axis::X, Axis::Y];
const ZW: [Axis; 2] = [Axis::Z, Axis::W];

#[inline]
pub(crate) fn execute(Issued { word, thread, .. }: Issued, shared: &mut Shared) {
    use MiscInstruction as I;
    let adcs = &mut shared.adcs;
    // The six instructions on pairs of counters have one layout; the increments have no mask.
    let pairs = SetAdcXy::decode(word);
    let unmasked = SetAdcXy { mask: 0xF, ..pairs };
    match I::decode(word).expect("only the Miscellaneous Unit's opcodes are routed to it") {
        I::SetAdc(SetAdc { new_value, xyzw, channel, units }) => {
            let thread = overridden(thread, new_value as usize >> 16);
            selected(units).for_each(|unit| adcs.of_mut(thread, unit)[channel].set(Axis::ALL[xyzw], new_value));
        }
        I::SetAdcXx(SetAdcXx { x0, x1, units }) => {
            for unit in selected(units) {
                let [first, last] = adcs.of_mut(thread, unit);
                first.set(Axis::X, x0);
                last.set(Axis::X, x1);
            }
        }
        I::SetAdcXy(_) => apply(adcs, thread, pairs, XY, Channel::set),
        I::SetAdcZw(_) => apply(adcs, thread, pairs, ZW, Channel::set),
        I::IncAdcXy(_) => apply(adcs, thread, unmasked, XY, Channel::increment),
        I::IncAdcZw(_) => apply(adcs, thread, unmasked, ZW, Channel::increment),
        I::AddrCrXy(_) => apply(adcs, thread, pairs, XY, Channel::carriage_return),
        I::AddrCrZw(_) => apply(adcs, thread, pairs, ZW, Channel::carriage_return),
        I::SetDValid(SetDValid { flip_src_a, flip_src_b }) => {
            for (index, _) in [flip_src_a, flip_src_b].into_iter().enumerate().filter(|&(_, flip)| flip) {
                shared.src[index].hand_to_fpu();
                let first_face = shared.config.view(thread).own(FIELDS[index].src_set_base);
                shared.src[index].unpacker_row[thread] = 16 * first_face as u8;
            }
        }
        I::Nop(_) => {}
        I::RstDma(_) | I::TBufCmd(_) => unreachable!("what is not modelled is routed to no unit"),
    }
}

#[inline]
fn overridden(thread: usize, thread_override: usize) -> usize {
    thread_override.checked_sub(1).unwrap_or(thread)
}

#[inline]
fn selected(units: u8) -> impl Iterator<Item = usize> {
    (0..3).filter(move |unit| units >> unit & 1 != 0)
}

#[inline]
fn apply(adcs: &mut Adcs, thread: usize, fields: SetAdcXy, axes: [Axis; 2], change: impl Fn(&mut Channel, Axis, u32)) {
    let thread = overridden(thread, fields.thread_override);
    for unit in selected(fields.units) {
        let adc = adcs.of_mut(thread, unit);
        for (index, value) in [fields.x0, fields.y0, fields.x1, fields.y1].into_iter().enumerate() {
            if fields.mask >> index & 1 != 0 {
                change(&mut adc[index / 2], axes[index % 2], value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsim_isa::tensix::control::{AddrCrZw, IncAdcXy, IncAdcZw, SetAdcZw};

    /// Runs the instructions on thread 1.
    fn run(words: &[u32]) -> Box<Shared> {
        let mut shared = Box::<Shared>::default();
        words.iter().for_each(|&word| execute(Issued { word, thread: 1, ..Issued::default() }, &mut shared));
        shared
    }

    fn counters(shared: &Shared, thread: usize, unit: usize) -> [[u32; 4]; 2] {
        shared.adcs.of(thread, unit).map(|channel| Axis::ALL.map(|axis| channel.get(axis)))
    }

    #[test]
    fn a_set_changes_the_masked_counters_of_the_selected_units() {
        let set = SetAdcZw { mask: 0b1001, z0: 1, w0: 2, z1: 3, w1: 4, thread_override: 0, units: 0b101 };
        let shared = run(&[set.encode(), SetAdcXx { x0: 5, x1: 1023, units: 0b100 }.encode()]);
        let expected = [[[0, 0, 1, 0], [0, 0, 0, 4]], [[0; 4]; 2], [[5, 0, 1, 0], [1023, 0, 0, 4]]];
        assert_eq!([0, 1, 2].map(|unit| counters(&shared, 1, unit)), expected);
    }

    #[test]
    fn a_carriage_return_starts_from_the_last_set_and_not_from_the_increments() {
        let shared = run(&[
            SetAdc { new_value: 10, xyzw: 2, channel: 0, units: 1 }.encode(),
            IncAdcZw { z0: 7, w0: 7, units: 1, ..IncAdcZw::default() }.encode(),
            AddrCrZw { mask: 1, z0: 2, w0: 2, units: 1, ..AddrCrZw::default() }.encode(),
        ]);
        assert_eq!(counters(&shared, 1, 0)[0], [0, 0, 12, 7]);
    }

    #[test]
    fn an_override_names_another_threads_counters() {
        let shared = run(&[
            SetAdc { new_value: 3 << 16 | 9, xyzw: 1, channel: 1, units: 1 }.encode(),
            IncAdcXy { y1: 1, thread_override: 3, units: 1, ..IncAdcXy::default() }.encode(),
        ]);
        assert_eq!([1, 2].map(|thread| counters(&shared, thread, 0)[1][1]), [0, 10]);
    }
}
