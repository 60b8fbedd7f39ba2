//! The ioctls, with the errors that tt-kmd gives.

use super::abi::{self, *};
use super::dma::{PAGE_BYTES, Region, Request, Side, Source};
use super::{BUFFER_STRIDE, BUFFERS, Handle, Kmd, OpenFile, PART_BYTES};
use crate::{host_memory, memory_map, root};
use bytemuck::Pod;
use rustix::io::Errno;
use ttsim_devfs::{DRIVER_VERSION, PciAddress};

const DMA_BUFFER_BITS: u16 = 28;
const LOCKS: u8 = 64;
/// No caller has an output this large, so a larger `room` is a stray value.
const MOST_ROOM: usize = 1 << 20;

fn require(condition: bool) -> Result<(), Errno> {
    if condition { Ok(()) } else { Err(Errno::INVAL) }
}

/// The address of an ioctl's argument.
#[derive(Clone, Copy)]
struct Argument(u64);

impl Argument {
    fn input<I: Pod>(self) -> Result<I, Errno> {
        host_memory::read_value(self.0)
    }

    /// Puts the output after an input of type `I`.
    fn reply<I, O: Pod>(self, output: O) -> Result<(), Errno> {
        self.reply_within::<I, O>(size_of::<O>(), output)
    }

    /// The same for a caller that tells the size of its output, which is cut or filled with zeros to fit.
    fn reply_within<I, O: Pod>(self, room: usize, output: O) -> Result<(), Errno> {
        let mut bytes = bytemuck::bytes_of(&output).to_vec();
        bytes.resize(Some(room).filter(|&room| room <= MOST_ROOM).ok_or(Errno::FAULT)?, 0);
        host_memory::write(self.0.wrapping_add(size_of::<I>() as u64), &bytes)
    }
}

impl Kmd {
    /// Answers a request. [`Errno::AGAIN`] means that it waits for a lock, and is to be made again.
    pub(crate) fn ioctl(&mut self, handle: Handle, request: u8, argument: u64) -> Result<(), Errno> {
        if [ALLOCATE_DMA_BUF, PIN_PAGES].contains(&request) {
            self.release_closed_files();
        }
        self.open(handle)?;
        let argument = Argument(argument);
        match request {
            GET_DEVICE_INFO => self.device_info(handle, argument),
            GET_DRIVER_INFO => driver_info(argument),
            QUERY_MAPPINGS => self.query_mappings(handle, argument),
            ALLOCATE_DMA_BUF => self.allocate_buffer(handle, argument),
            PIN_PAGES => self.pin(handle, argument),
            UNPIN_PAGES => self.unpin(handle, argument.input()?),
            ALLOCATE_TLB => self.allocate_window(handle, argument).or_else(|_| {
                self.release_closed_files();
                self.allocate_window(handle, argument)
            }),
            CONFIGURE_TLB => self.configure_window(handle, argument.input()?),
            FREE_TLB => self.free_window(handle, argument.input()?),
            LOCK_CTL => self.lock(handle, argument),
            RESET_DEVICE => self.reset(handle, argument),
            SET_NOC_CLEANUP => self.set_cleanup(handle, argument.input()?),
            SET_POWER_STATE => set_power(argument.input()?),
            MAP_PEER_BAR => self.simulator.refuse("the ioctl MAP_PEER_BAR, for DMA from one chip to another's BAR"),
            _ => Err(Errno::INVAL),
        }
    }

    fn device_info(&mut self, handle: Handle, argument: Argument) -> Result<(), Errno> {
        let (_, chip) = self.open(handle)?;
        let address = root::root().and_then(|root| ttsim_devfs::pci_address(root, handle.device));
        let PciAddress { bus, slot } = address.ok_or(Errno::NODEV)?;
        let info = DeviceInfo {
            own_bytes: size_of::<DeviceInfo>() as u32,
            ids: chip.config_word(0),
            subsystem_ids: chip.config_word(0x2C),
            bus_slot_function: u16::from_be_bytes([bus, slot << 3]),
            dma_buffer_bits: DMA_BUFFER_BITS,
            domain: PciAddress::DOMAIN.into(),
        };
        argument.reply_within::<u32, _>(argument.input::<u32>()? as usize, info)
    }

    fn query_mappings(&mut self, handle: Handle, argument: Argument) -> Result<(), Errno> {
        let (MappingsQuery { room, .. }, sizes) = (argument.input()?, self.open(handle)?.1.variant.bar_bytes);
        let mappings = [0, 1, 2, 3, 4, 5].map(|part| BarMapping {
            kind: part + 1,
            offset: part * PART_BYTES,
            bytes: sizes[part as usize / 2],
        });
        argument.reply_within::<MappingsQuery, _>(room as usize * size_of::<BarMapping>(), mappings)
    }

    fn allocate_buffer(&mut self, Handle { file, device }: Handle, argument: Argument) -> Result<(), Errno> {
        const ON_NOC: u8 = 2;
        let DmaBufferRequest { bytes, index, flags, .. } = argument.input()?;
        let (bytes, side) = (u64::from(bytes), (flags & ON_NOC != 0).then_some(Side::Top));
        let has_index = |region: &Region| matches!(region.source, Source::Buffer { index: used, .. } if used == index);
        require(bytes.is_multiple_of(PAGE_BYTES) && (1..=1 << DMA_BUFFER_BITS).contains(&bytes))?;
        require(!self.regions.of(file).any(has_index))?;
        let request = Request { file, device, chip: &self.chips[usize::from(device)], bytes, side };
        let region = self.regions.allocate(&request, index)?;
        let (bus_address, noc_address) = (region.bus.start, region.noc_address());
        let offset = BUFFERS + u64::from(index) * BUFFER_STRIDE;
        argument.reply::<DmaBufferRequest, _>(DmaBufferReply { bus_address, offset, bytes, noc_address, _padding: 0 })
    }

    fn pin(&mut self, Handle { file, device }: Handle, argument: Argument) -> Result<(), Errno> {
        const ON_NOC: u32 = 2;
        const FROM_TOP: u32 = 4;
        const READ_ONLY: u32 = 8;
        let PinRequest { room, flags, address, bytes } = argument.input()?;
        require(flags < 2 * READ_ONLY && bytes != 0 && (address | bytes).is_multiple_of(PAGE_BYTES))?;
        if self.regions.of(file).any(|region| has_pages(region, address, bytes)) {
            return Err(Errno::EXIST);
        }
        let side = if flags & FROM_TOP != 0 { Some(Side::Top) } else { (flags & ON_NOC != 0).then_some(Side::Bottom) };
        let request = Request { file, device, chip: &self.chips[usize::from(device)], bytes, side };
        let region = self.regions.pin(&request, address, flags & READ_ONLY == 0)?;
        let reply = PinReply { bus_address: region.bus.start, noc_address: region.noc_address() };
        argument.reply_within::<PinRequest, _>(room as usize, reply)
    }

    fn unpin(&mut self, handle: Handle, UnpinRequest { address, bytes, zero }: UnpinRequest) -> Result<(), Errno> {
        let is_it = |region: &Region| region.file == handle.file && has_pages(region, address, bytes);
        require(zero == 0 && self.regions.remove(&self.chips, is_it) != 0)
    }

    fn allocate_window(&mut self, handle: Handle, argument: Argument) -> Result<(), Errno> {
        let WindowRequest { bytes, .. } = argument.input()?;
        let used = Vec::from_iter(self.files_of(handle.device).flat_map(|file| &file.windows).map(|window| window.id));
        let (file, chip) = self.open(handle)?;
        require(chip.windows().any(|window| window.bytes == bytes))?;
        let window = chip.windows().find(|it| it.bytes == bytes && !used.contains(&it.id)).ok_or(Errno::NOMEM)?;
        let offset = Self::window_offset(chip, &window);
        let reply = WindowReply { id: window.id.into(), offsets: [offset, offset + PART_BYTES], _padding: 0 };
        argument.reply::<WindowRequest, _>(reply).map(|()| file.windows.push(window))
    }

    fn configure_window(&mut self, handle: Handle, request: ConfigureRequest) -> Result<(), Errno> {
        let (file, chip) = self.open(handle)?;
        chip.point_window(
            *file.windows.iter().find(|window| window.id == request.id).ok_or(Errno::PERM)?,
            &request.target,
        )
    }

    fn free_window(&mut self, handle: Handle, id: u32) -> Result<(), Errno> {
        let (file, _) = self.open(handle)?;
        let index = file.windows.iter().position(|window| window.id == id).ok_or(Errno::PERM)?;
        if memory_map::lock().mappings.iter().any(|(_, it)| (it.file, it.window) == (handle.file, Some(id))) {
            return Err(Errno::BUSY);
        }
        file.windows.remove(index);
        Ok(())
    }

    fn lock(&mut self, handle: Handle, argument: Argument) -> Result<(), Errno> {
        const TRY: u32 = 0;
        const RELEASE: u32 = 1;
        const TEST: u32 = 2;
        const WAIT: u32 = 3;
        let LockRequest { room, action, index, .. } = argument.input()?;
        require(index < LOCKS)?;
        if self.files.iter().any(|(&id, file)| id != handle.file && file.locks >> index & 1 != 0) {
            self.release_closed_files();
        }
        let is_held = self.files_of(handle.device).any(|file| file.locks >> index & 1 != 0);
        let locks = &mut self.open(handle)?.0.locks;
        let is_own = *locks >> index & 1 != 0;
        let (answer, is_own) = match action {
            WAIT if is_held => return Err(Errno::AGAIN),
            TRY | WAIT => (u32::from(!is_held), is_own || !is_held),
            RELEASE => (is_own.into(), false),
            TEST => (u32::from(is_held) << 1 | u32::from(is_own), is_own),
            _ => return Err(Errno::INVAL),
        };
        *locks = *locks & !(1 << index) | u64::from(is_own) << index;
        argument.reply_within::<LockRequest, _>(room as usize, answer)
    }

    fn reset(&mut self, handle: Handle, argument: Argument) -> Result<(), Errno> {
        let ResetRequest { room, kind } = argument.input()?;
        match kind {
            // The steps around a reset: restoring the PCI state, retraining the link, and the check afterwards.
            0 | 1 | 6 => {}
            // By a write to the configuration space, by the user's own means, of the chip, or of the whole card.
            2..=5 => self.reset_chips(handle),
            _ => return Err(Errno::INVAL),
        }
        let reply = ResetReply { own_bytes: size_of::<ResetReply>() as u32, has_failed: 0 };
        argument.reply_within::<ResetRequest, _>(room as usize, reply)
    }

    /// The simulator can only make all its chips anew. No mapping and no other file outlasts that.
    fn reset_chips(&mut self, handle: Handle) {
        self.regions.remove(&self.chips, |_| true);
        memory_map::lock().mappings.clear();
        for (&id, file) in &mut self.files {
            *file = OpenFile { device: file.device, is_stale: id != handle.file, ..OpenFile::default() };
        }
        self.simulator.reset();
    }

    fn set_cleanup(&mut self, handle: Handle, cleanup: abi::Cleanup) -> Result<(), Errno> {
        let abi::Cleanup { own_bytes, zero, is_on, tile, noc, address, .. } = cleanup;
        require(own_bytes as usize == size_of_val(&cleanup) && zero == 0 && is_on <= 1 && noc <= 1)?;
        require(address.is_multiple_of(4) && tile.iter().all(|&coordinate| coordinate < 64))?;
        self.open(handle)?.0.cleanup = (is_on == 1).then_some(cleanup);
        Ok(())
    }
}

fn has_pages(region: &Region, address: u64, bytes: u64) -> bool {
    matches!(region.source, Source::Pages(pinned) if pinned == address) && region.bytes() == bytes
}

fn driver_info(argument: Argument) -> Result<(), Errno> {
    let own_bytes = size_of::<DriverInfo>() as u32;
    let info = DriverInfo { own_bytes, api_version: API_VERSION, release: DRIVER_VERSION, _padding: 0 };
    argument.reply_within::<u32, _>(argument.input::<u32>()? as usize, info)
}

/// Power is not modelled, and no state of it changes a cycle count. So a request is only checked.
fn set_power(request: PowerRequest) -> Result<(), Errno> {
    let settings = usize::from(request.counts >> 4);
    require(request.own_bytes as usize == size_of_val(&request) && request.zero == [0; 5])?;
    require(settings <= request.settings.len())
}
