//! A Tensix tile's programmable interrupt controller. `PIC.md`

use super::{Io, Signals};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind};

/// The cores that can be interrupted, in the order of their registers.
const CORES: [CoreKind; 2] = [CoreKind::Brisc, CoreKind::Ncrisc];

// Registers, by word. Each core has the first three.
const SW_INT_EN: usize = 0;
const HW_INT_EN: usize = 1;
const INT_NO: usize = 2;
const CORE_WORDS: usize = 3;
const SW_INT: usize = CORES.len() * CORE_WORDS;
const HW_INT: usize = SW_INT + SOFTWARE_IRQS;
const INT_PC: usize = SW_INT + IRQS;
const WORDS: usize = INT_PC + IRQS;

const SOFTWARE_IRQS: usize = 32;
const IRQS: usize = SOFTWARE_IRQS + 4;
/// The IRQ of NoC 0's NIU; NoC 1's is the next. Nothing in the model raises the other two of the hardware's.
const NIU_IRQ: usize = SOFTWARE_IRQS + 1;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Pic {
    /// Whether any IRQ is enabled for either core.
    pub(crate) in_use: bool,
    /// For each core, the IRQ that comes first in the next arbitration.
    turns: [usize; 2],
    registers: [u32; WORDS],
}

impl Pic {
    pub(crate) fn new() -> Self {
        Self { in_use: false, turns: [0; 2], registers: [0; WORDS] }
    }

    fn enabled(&self, target: usize) -> u64 {
        let registers = &self.registers[target * CORE_WORDS..];
        u64::from(registers[SW_INT_EN]) | u64::from(registers[HW_INT_EN]) << SOFTWARE_IRQS
    }
}

fn target(core: CoreKind) -> Option<usize> {
    CORES.iter().position(|&other| other == core)
}

impl Io {
    fn pic_word(&self, address: u32) -> Result<usize, Breach> {
        let word = (address & 0xFFF) as usize / 4;
        match (&self.ethernet, word) {
            _ if !self.variant().interrupts => Err(Breach::not_modelled(
                "Wormhole's interrupt controller (PIC), whose only sources are streams and the timestamper,",
            )),
            (None, ..WORDS) => Ok(word),
            (None, _) => Err(self.unmapped("load or store at", address)),
            _ => Err(Breach::not_modelled("an Ethernet tile's interrupt controller")),
        }
    }

    fn is_raised(&self, irq: usize) -> bool {
        match irq {
            ..SOFTWARE_IRQS => self.pic.registers[SW_INT + irq] != 0,
            _ => self.nius.get(irq.wrapping_sub(NIU_IRQ)).is_some_and(|niu| niu.interrupting() != 0),
        }
    }

    /// A software IRQ that is clear can be read with no effect, so a core that polls one can be parked.
    #[cold]
    pub(crate) fn peek_pic(&self, address: u32) -> Option<u32> {
        let word = (address & 0xFFF) as usize / 4;
        (self.ethernet.is_none()
            && self.variant().interrupts
            && (SW_INT..HW_INT).contains(&word)
            && self.pic.registers[word] == 0)
            .then_some(0)
    }

    pub(crate) fn load_pic(&mut self, address: u32) -> Result<u32, Breach> {
        Ok(match self.pic_word(address)? {
            word @ SW_INT..HW_INT => std::mem::take(&mut self.pic.registers[word]),
            word @ HW_INT..INT_PC => self.is_raised(word - SW_INT).into(),
            word => self.pic.registers[word],
        })
    }

    pub(crate) fn store_pic(&mut self, address: u32, value: u32) -> Result<Signals, Breach> {
        match self.pic_word(address)? {
            HW_INT..INT_PC => {}
            word @ ..SW_INT if word % CORE_WORDS == INT_NO => {}
            word => self.pic.registers[word] = value,
        }
        self.pic.in_use = self.pic.enabled(0) | self.pic.enabled(1) != 0;
        Ok(Signals::CONTROL | Signals::INTERRUPTS)
    }

    /// The IRQ whose turn it is, of those that are raised and enabled for one of [`CORES`].
    fn pending_irq(&self, target: usize) -> Option<usize> {
        let (enabled, turn) = (self.pic.enabled(target), self.pic.turns[target]);
        (turn..turn + IRQS).map(|irq| irq % IRQS).find(|&irq| enabled >> irq & 1 != 0 && self.is_raised(irq))
    }

    /// Whether an IRQ is raised and enabled for a core.
    pub(crate) fn has_interrupt(&self, core: CoreKind) -> bool {
        target(core).is_some_and(|target| self.pending_irq(target).is_some())
    }

    /// Gives a core its next interrupt, if one is still pending, and returns the address of the handler.
    pub(crate) fn accept_interrupt(&mut self, core: CoreKind) -> Option<u32> {
        let target = target(core)?;
        let irq = self.pending_irq(target)?;
        (self.pic.turns[target], self.pic.registers[target * CORE_WORDS + INT_NO]) = (irq + 1, irq as u32);
        Some(self.pic.registers[INT_PC + irq])
    }

    /// A core has left its handler, and can take another interrupt.
    pub(crate) fn finish_interrupt(&mut self) {
        self.signal(Signals::INTERRUPTS);
    }
}
