//! The firmware's part of L1, and the launch message in it. `hostdev/dev_msgs.h` of TT-Metalium declares both.

use super::Installation;
use crate::code::Code;
use crate::launch::{Buffer, Launch, LaunchProtocol, Order, OrderedKernel};
use crate::types::Types;
use std::ops::Range;
use ttsim_base::{CoreKind, Site};
use ttsim_chip::TileView;
use ttsim_isa::formats::DataFormat;

/// The cores in the order of a launch message's arrays and masks.
const PROCESSORS: [CoreKind; 5] =
    [CoreKind::Brisc, CoreKind::Ncrisc, CoreKind::Trisc0, CoreKind::Trisc1, CoreKind::Trisc2];
/// The boot code, and words that only the host and the NoC use.
const NULL_BYTES: u32 = 16;
/// ARC's words, which kernels read, end here. From here to the mailboxes, their API keeps data for inline writes.
const ARC_END: u32 = 32;
/// A buffer's entry in the kernel configuration: address, size, pages and page size.
const BUFFER_ENTRY_BYTES: u32 = 16;
const SEMAPHORES: u32 = 16;
/// The code of a buffer that the kernel does not have.
const NO_FORMAT: u8 = 0xFF;
/// `RUN_MSG_GO`.
const GO: u8 = 0x80;
/// `DM_DYNAMIC_NOC`.
const DYNAMIC_NOC: u8 = 1;
/// The block of zeros that follows the mailboxes.
const ZEROS_BYTES: u32 = 512;

pub(crate) struct Firmware {
    /// From the first instruction of BRISC's firmware to the last of any core's.
    pub(crate) text: Range<u32>,
    mailboxes: Range<u32>,
    /// Where a launch is started, and reported done.
    pub(crate) go_messages: Range<u32>,
    /// The mailboxes through which a running kernel talks to the host: the watcher's, DPRINT's and the profiler's.
    pub(crate) host_mailboxes: Vec<Range<u32>>,
    /// Whether each list of arguments begins with its length, against which the watcher checks every index.
    checks_arguments: bool,
    types: Types,
}

fn read<const BYTES: usize>(l1: &[u8], address: u32) -> Option<[u8; BYTES]> {
    l1.get(address as usize..)?.first_chunk().copied()
}

fn word(l1: &[u8], address: u32) -> Option<u32> {
    read(l1, address).map(u32::from_le_bytes)
}

impl Firmware {
    pub(super) fn new(brisc: &Code, others: &[Code]) -> Option<Self> {
        let types = Types::of(&brisc.image)?;
        let base = types.constant("mailboxes")?;
        let mailbox = |name| {
            let member = types.member("mailboxes_t", name)?;
            Some(base.checked_add(member.start)?..base.checked_add(member.end)?)
        };
        let end = others.iter().chain([brisc]).flat_map(Code::text).map(|text| text.end).max()?;
        Some(Self {
            text: brisc.text().next()?.start..end,
            mailboxes: base..base.checked_add(types.size("mailboxes_t")?)?,
            go_messages: mailbox("go_messages")?,
            host_mailboxes: ["watcher", "dprint_buf", "profiler"].into_iter().filter_map(mailbox).collect(),
            checks_arguments: brisc.image.symbol("rta_count").is_some(),
            types,
        })
    }

    fn protected(&self) -> Vec<(Range<u32>, &'static str)> {
        let mut open = self.host_mailboxes.clone();
        open.sort_by_key(|range| range.start);
        let starts = [self.mailboxes.start].into_iter().chain(open.iter().map(|range| range.end));
        let ends = open.iter().map(|range| range.start).chain([self.mailboxes.end]);
        let mailboxes = starts.zip(ends).map(|(start, end)| (start..end, "the firmware's mailboxes"));
        let zeros = self.mailboxes.end..self.text.start.min(self.mailboxes.end.saturating_add(ZEROS_BYTES));
        mailboxes
            .chain([
                (NULL_BYTES..ARC_END.min(self.mailboxes.start), "the memory reserved for ARC"),
                (zeros, "the firmware's block of zeros"),
                (self.text.clone(), "the firmware's code"),
            ])
            .collect()
    }

    pub(crate) fn mailbox(&self, name: &str) -> Option<u32> {
        self.mailboxes.start.checked_add(self.types.member("mailboxes_t", name)?.start)
    }

    /// A kernel prepares itself, and then waits for the go message. The vendor's profiler times it from there.
    pub(crate) fn launch_protocol(&self) -> Option<LaunchProtocol> {
        let slot = self.mailbox("launch_msg_rd_ptr")?;
        Some(LaunchProtocol { firmware: self.text.clone(), go: self.go_messages.clone(), go_value: GO, slot })
    }

    /// The address of a field of the launch message in a slot.
    fn field(&self, slot: u32, name: &str) -> Option<u32> {
        let message = self.mailbox("launch")?.checked_add(slot.checked_mul(self.types.size("launch_msg_t")?)?)?;
        message.checked_add(self.types.member("kernel_config_msg_t", name)?.start)
    }

    /// The address of a part of the kernels' configuration, by the field that holds its offset.
    fn part(&self, l1: &[u8], slot: u32, name: &str) -> Option<u32> {
        Some(self.base(l1, slot)? + u32::from(u16::from_le_bytes(read(l1, self.field(slot, name)?)?)))
    }

    fn base(&self, l1: &[u8], slot: u32) -> Option<u32> {
        word(l1, self.field(slot, "kernel_config_base")?).filter(|&base| (base as usize) < l1.len())
    }

    /// The slot of the launch that the tile is running, or is about to.
    fn present_slot(&self, l1: &[u8]) -> Option<u32> {
        word(l1, self.mailbox("launch_msg_rd_ptr")?)
    }

    /// The host's number for the kernel of a processor. It gives one whether or not the watcher is on.
    fn number(&self, l1: &[u8], slot: u32, processor: u32) -> Option<u16> {
        read(l1, self.field(slot, "watcher_kernel_ids")?.checked_add(2 * processor)?).map(u16::from_le_bytes)
    }

    pub(super) fn present_number(&self, l1: &[u8], core: CoreKind) -> Option<u16> {
        self.number(l1, self.present_slot(l1)?, PROCESSORS.iter().position(|&it| it == core)? as u32)
    }

    /// What the launch message in a slot says of a core's kernel, whether or not it enables that core.
    pub(crate) fn ordered_kernel(&self, l1: &[u8], slot: u32, core: CoreKind) -> Option<OrderedKernel> {
        let index = PROCESSORS.iter().position(|&it| it == core)? as u32;
        let offset = word(l1, self.field(slot, "kernel_text_offset")?.checked_add(4 * index)?)?;
        Some(OrderedKernel { address: self.base(l1, slot)?.wrapping_add(offset), number: self.number(l1, slot, index) })
    }

    /// What the launch message in a slot says.
    pub(crate) fn order(&self, tile: TileView, slot: u32) -> Option<Order> {
        let (l1, field) = (tile.l1(), |name| self.field(slot, name));
        let mut order = Order { id: word(l1, field("host_assigned_id")?)?, ..Order::default() };
        let enables = word(l1, field("enables")?)?;
        for (_, core) in (0..).zip(PROCESSORS).filter(|(index, _)| enables >> index & 1 != 0) {
            order.kernels[core.index()] = Some(self.ordered_kernel(l1, slot, core)?);
        }
        let table = self.part(l1, slot, "local_cb_offset")?;
        let mask_bits = 8 * self.types.member("kernel_config_msg_t", "local_cb_mask")?.len().min(8);
        let mask = u64::from_le_bytes(read(l1, field("local_cb_mask")?)?);
        for index in (0..mask_bits as u8).filter(|index| mask >> index & 1 != 0) {
            let entry = |nth: u32| word(l1, table + BUFFER_ENTRY_BYTES * u32::from(index) + 4 * nth);
            order.buffers.push(Buffer {
                index,
                memory: entry(0)?..entry(0)?.saturating_add(entry(1)?),
                pages: entry(2)?.min(l1.len() as u32),
                page_bytes: entry(3)?,
                format: None,
            });
        }
        Some(order)
    }

    fn slots(&self) -> Option<u32> {
        (self.types.member("mailboxes_t", "launch")?.len() as u32).checked_div(self.types.size("launch_msg_t")?)
    }

    /// The launch messages that the tile still has, each with the host's number for its launch.
    pub(crate) fn recent_launches(&self, l1: &[u8]) -> Vec<(u32, u32)> {
        let numbered = |slot| Some((slot, word(l1, self.field(slot, "host_assigned_id")?)?));
        (0..self.slots().unwrap_or(0)).filter_map(numbered).collect()
    }

    /// The host's number for the launch in which a core runs `code`, or else for the tile's present launch.
    pub(crate) fn launch_number(&self, l1: &[u8], core: CoreKind, code: Option<&Code>) -> Option<u32> {
        word(l1, self.field(self.slot_of(l1, core, code)?, "host_assigned_id")?)
    }

    /// The L1 that has the arguments of that launch and, unless the watcher checks them, where the core's own list and
    /// its common list begin.
    pub(crate) fn arguments(&self, l1: &[u8], core: CoreKind, code: Option<&Code>) -> Option<(Range<u32>, Vec<u32>)> {
        let (slot, index) = (self.slot_of(l1, core, code)?, PROCESSORS.iter().position(|&it| it == core)? as u32);
        let (base, offsets) =
            (self.base(l1, slot)?, word(l1, self.field(slot, "rta_offset")?.checked_add(4 * index)?)?);
        let starts = [offsets & 0xFFFF, offsets >> 16].into_iter().filter(|_| !self.checks_arguments);
        Some((base..self.part(l1, slot, "sem_offset")?, starts.map(|offset| base + offset).collect()))
    }

    fn slot_of(&self, l1: &[u8], core: CoreKind, code: Option<&Code>) -> Option<u32> {
        let last = self.slots()?.checked_sub(1)?;
        let present = self.present_slot(l1)?;
        // In instant mode a short kernel has ended before it is heard of, and the tile is at the next message.
        let runs_it = |&slot: &u32| {
            let kernel = self.ordered_kernel(l1, slot, core).filter(|_| slot != present || self.has_kernels(l1));
            code.zip(kernel).is_some_and(|(code, kernel)| code.contains(kernel.address))
        };
        let slot = [present, present.checked_sub(1).unwrap_or(last)].into_iter().find(runs_it);
        slot.or(self.has_kernels(l1).then_some(present))
    }

    /// Whether the present launch message has a kernel. It keeps them after a launch that the host has started itself.
    pub(crate) fn has_kernels(&self, l1: &[u8]) -> bool {
        let enables = || word(l1, self.field(self.present_slot(l1)?, "enables")?);
        enables().is_some_and(|enables| enables != 0)
    }

    /// The launch that the tile is running, or is about to.
    pub(crate) fn launch(&self, host: &mut Installation, tile: TileView) -> Option<Launch> {
        let l1 = tile.l1();
        let slot = self.present_slot(l1)?;
        let (semaphores, table) = (self.part(l1, slot, "sem_offset")?, self.part(l1, slot, "local_cb_offset")?);
        let semaphores_end = semaphores + SEMAPHORES * Launch::SEMAPHORE_BYTES;
        let Order { kernels, buffers, .. } = self.order(tile, slot)?;
        let mut launch = Launch {
            buffers,
            semaphores: semaphores..if table > semaphores { semaphores_end.min(table) } else { semaphores_end },
            null_bytes: NULL_BYTES.min(self.mailboxes.start),
            protected: self.protected(),
            shares_noc_counts: self.field(slot, "brisc_noc_mode").and_then(|at| read(l1, at)) == Some([DYNAMIC_NOC]),
            ..Launch::default()
        };
        let mut formats = None;
        for (core, kernel) in PROCESSORS.into_iter().filter_map(|core| Some((core, kernels[core.index()]?))) {
            launch.cores.push(core);
            let Some(code) = host.code(tile, Site { core, pc: kernel.address }, kernel.number) else {
                continue;
            };
            launch.protected.extend(code.text().map(|text| (text, Launch::CODE)));
            launch.stack_floors[core.index()].extend(code.image.symbol("__stack_base"));
            formats = formats.or_else(|| Some(host.declared_formats(&code.image)).filter(|codes| !codes.is_empty()));
        }
        for buffer in &mut launch.buffers {
            let code = formats.as_ref().and_then(|codes| codes.get(usize::from(buffer.index)));
            buffer.format =
                code.filter(|&&code| code != NO_FORMAT).and_then(|&code| DataFormat::from_code(code.into()));
        }
        Some(launch)
    }
}
