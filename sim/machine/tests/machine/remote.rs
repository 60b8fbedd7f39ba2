//! A host's way to a chip that is not on PCIe. `WormholeB0/EthernetTile/BaselineDataMovementService.md`

use crate::ethernet::{bytes, cluster};
use ttsim_base::{Breach, ChipId, TileId};
use ttsim_chip::{HostMemory, Options};
use ttsim_machine::{HostPoll, HostPort, Machine};
use ttsim_traces::TranslatedCoord;

const REQUESTS: u32 = 0x1_1080;
const RESPONSES: u32 = 0x1_1200;
const BUFFERS: u32 = 0x1_2000;
const WORKER: TranslatedCoord = TranslatedCoord { x: 18, y: 18 };
/// Channel 8 of the first chip.
const GATEWAY: (ChipId, TranslatedCoord) = (ChipId::FIRST, TranslatedCoord { x: 25, y: 17 });
/// `WORKER` of the chip at x = 1.
const TARGET: u64 = 1 << 48 | 18 << 42 | 18 << 36;

struct Memory(Vec<u8>);

impl HostMemory for Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        into.copy_from_slice(&self.0[address as usize..][..into.len()]);
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.0[address as usize..][..data.len()].copy_from_slice(data);
        Ok(())
    }
}

struct Host {
    machine: Machine,
    port: HostPort,
    memory: Memory,
    gateway: TileId,
    remote: TileId,
}

impl Host {
    fn new(changes: &[&str]) -> Self {
        let machine = Machine::new(cluster("n300", changes), Options::default()).unwrap();
        let (gateway, remote) = (machine.chip(GATEWAY.0).resolve(GATEWAY.1), machine.chip(ChipId(1)).resolve(WORKER));
        let memory = Memory(Vec::from_iter((0..8192).map(|index| (index % 251) as u8)));
        Self { machine, port: HostPort::default(), memory, gateway: gateway.unwrap(), remote: remote.unwrap() }
    }

    fn word(&self, address: u32) -> u32 {
        self.machine.tile(self.gateway).unwrap().peek(address).unwrap()
    }

    fn write(&mut self, address: u32, data: &[u8]) -> Result<(), Breach> {
        self.port.write_tile(&mut self.machine, GATEWAY, address.into(), data)?;
        self.port.serve_remote(&mut self.machine, &mut self.memory)
    }

    fn request(&mut self, target: u64, data: u32, flags: u32, in_host: u32) -> Result<(), Breach> {
        let (index, entry) =
            (self.word(REQUESTS + 0x20), [target as u32, (target >> 32) as u32, data, flags, 0, 0, 0, in_host]);
        self.write(REQUESTS + 0x40 + 32 * (index % 4), entry.map(u32::to_le_bytes).as_flattened())?;
        self.write(REQUESTS + 0x20, &((index + 1) % 8).to_le_bytes())
    }

    /// The data and the flags of the next response.
    fn response(&mut self) -> [u32; 2] {
        let index = self.word(RESPONSES + 0x30);
        assert_ne!(index, self.word(RESPONSES + 0x20));
        let fields = [8, 12].map(|field| self.word(RESPONSES + 0x40 + 32 * (index % 4) + field));
        self.write(RESPONSES + 0x30, &((index + 1) % 8).to_le_bytes()).map(|()| fields).unwrap()
    }
}

#[test]
fn an_ethernet_tile_tells_of_both_ends_of_its_link_and_its_heartbeat_advances_with_each_read() {
    let mut host = Host::new(&[]);
    // The chip's own x and the other's, and the channels at the two ends.
    assert_eq!([0x1108, 0x1124].map(|address| host.word(address) >> 16), [0, 1]);
    assert_eq!([0x1FD0, 0x1FF0].map(|address| host.word(address)), [8, 0]);
    let (bar, aim) = (1 << 32, u64::from(GATEWAY.1.y) << 22 | u64::from(GATEWAY.1.x) << 16);
    host.port.write(&mut host.machine, ChipId::FIRST, bar + 0x1FC0_0000, &aim.to_le_bytes()).unwrap();
    for count in [0xABCD_0001_u32, 0xABCD_0002] {
        let mut word = [0; 4];
        host.port.read(&mut host.machine, ChipId::FIRST, bar + 0x1C, &mut word).unwrap();
        assert_eq!(word, count.to_le_bytes());
    }
}

#[test]
fn a_dma_engine_copies_either_way_through_a_window_and_then_writes_its_completion() {
    let Host { mut machine, mut port, mut memory, .. } = Host::new(&[]);
    let sent = memory.0[0x100..0x500].to_vec();
    let aim = [(0x1FC0_0008, (18 << 6 | 18) << 16)];
    // Enable, control, size, source, destination, the completion's address and word, and the doorbell, in BAR 2.
    let to_chip =
        [(0x2C, 1), (0x300, 0x10), (0x308, 0x400), (0x30C, 0x100), (0x314, 0x10_0040), (0xCC, 8), (0xDC, 7), (0x30, 0)];
    let to_host = [
        (0x0C, 1),
        (0x200, 0x10),
        (0x208, 0x400),
        (0x20C, 0x10_0040),
        (0x214, 0x1000),
        (0x60, 12),
        (0x70, 9),
        (0x10, 0),
    ];
    let in_bar_2 = to_chip.into_iter().chain(to_host).map(|(offset, word)| (0x2000_0000 + offset, word));
    for (offset, word) in aim.into_iter().chain(in_bar_2) {
        port.write(&mut machine, ChipId::FIRST, (1 << 32) + offset, &u32::to_le_bytes(word)).unwrap();
        port.serve_dma(&mut machine, ChipId::FIRST, &mut memory).unwrap();
    }
    assert_eq!((&memory.0[0x1000..0x1400], &memory.0[8..16]), (&sent[..], &[7, 0, 0, 0, 9, 0, 0, 0][..]));
    let other_channel = port.write(&mut machine, ChipId::FIRST, 0x1_2000_0030, &1_u32.to_le_bytes());
    assert!(other_channel.unwrap_err().to_string().contains("not modelled"));
}

#[test]
fn a_host_can_size_and_move_a_bar_and_cannot_change_the_ids() {
    let mut machine = Host::new(&[]).machine;
    let mut exchange = |offset, word| {
        HostPort::set_config_word(&mut machine, 0, offset, word);
        HostPort::config_word(&machine, 0, offset)
    };
    // BARs 0, 2 and 4 have 512, 1 and 32 MiB.
    let sized = [0, 0x10, 0x14, 0x18, 0x20, 0x100].map(|offset| exchange(offset, u32::MAX));
    assert_eq!(sized, [0x401E_1E52, 0xE000_0004, u32::MAX, 0xFFF0_0004, 0xFE00_0004, 0]);
    assert_eq!(
        [(0x10, 0x4000_0000), (0x14, 7), (4, 2)].map(|(offset, word)| exchange(offset, word)),
        [0x4000_0004, 7, 2]
    );
    assert_eq!(HostPort::locate(&machine, 0x7_4000_0008).unwrap(), (ChipId::FIRST, 0x1_0000_0008));
    assert!(HostPort::locate(&machine, 0x1_0000_0008).is_err());
}

#[test]
fn only_the_first_chip_of_an_n300_is_a_pci_device_and_each_of_a_p300_has_its_own_bars() {
    let [n300, p300] = ["n300", "p300"].map(|board| Machine::new(cluster(board, &[]), Options::default()).unwrap());
    let present = |machine| [0, 1, 8, 16].map(|function| HostPort::config_word(machine, function, 0) != u32::MAX);
    assert_eq!((present(&n300), present(&p300)), ([true, false, false, false], [true, false, true, false]));
    let bar = |function| u64::from(HostPort::config_word(&p300, function, 0x14)) << 32;
    assert_eq!(HostPort::locate(&p300, bar(8) + 4).unwrap(), (ChipId(1), bar(0) + 4));
}

#[test]
fn words_and_blocks_reach_a_remote_chip_and_come_back() {
    let mut host = Host::new(&[]);
    host.request(TARGET | 0x1000, 0xCAFE, 0x01, 0).unwrap();
    host.write(BUFFERS + 1024, &[7; 64]).and_then(|()| host.request(TARGET | 0x2000, 64, 0x41, 0)).unwrap();
    host.request(TARGET | 0x3000, 4096, 0x51, 32).unwrap();
    assert_eq!(bytes(&mut host.machine, host.remote, 0x3000, 4096), host.memory.0[32..4128]);

    host.request(TARGET | 0x1000, 4, 0x04, 0).unwrap();
    assert_eq!(host.response(), [0xCAFE, 0x08]);
    host.request(TARGET | 0x2000, 64, 0x44, 0).unwrap();
    assert_eq!(host.response(), [64, 0x48]);
    assert_eq!(bytes(&mut host.machine, host.gateway, BUFFERS + 1024, 64), [7; 64]);
    host.request(TARGET | 0x2000, 64, 0x54, 0).unwrap();
    assert_eq!((host.response(), &host.memory.0[..64]), ([64, 0x58], &[7; 64][..]));
    assert_eq!([0, 4, 8, 12, 16].map(|counter| host.word(REQUESTS + counter)), [3, 3, 3, 3, 0]);
    assert_eq!(host.port.poll(), HostPoll::Tile(host.remote, 0x2000));
}

#[test]
fn a_read_waits_for_room_for_its_response() {
    let mut host = Host::new(&[]);
    (0..5).for_each(|_| host.request(TARGET, 4, 0x04, 0).unwrap());
    assert_eq!(host.word(REQUESTS + 12), 4);
    host.response();
    assert_eq!(host.word(REQUESTS + 12), 5);
}

#[test]
fn a_broadcast_reaches_the_chips_rows_and_columns_that_it_does_not_leave_out() {
    let mut host = Host::new(&[]);
    // The chip at x = 1, and of its Tensix tiles all but those of the first column.
    let header = [0, 0, 0, !(1 << 8), 1 << 15 | 0x41 | 0x23 << 16, 0, 0, 0, 0xBEEF_u32];
    host.memory.0[..36].copy_from_slice(header.map(u32::to_le_bytes).as_flattened());
    host.request(0x1000, 36, 0xD1, 0).unwrap();
    let reached = Vec::from_iter(host.machine.tiles().filter(|tile| tile.peek(0x1000) == Some(0xBEEF)));
    assert!(reached.iter().all(|tile| tile.id().chip == ChipId(1) && tile.logical().is_some_and(|it| it.column > 0)));
    assert_eq!(reached.len(), 7 * 8);
}

#[test]
fn a_chip_that_no_link_leads_to_is_unreachable_and_a_bad_request_is_refused() {
    let mut host = Host::new(&["0-1,down=0"]);
    host.request(TARGET, 4, 0x04, 0).unwrap();
    assert_eq!((host.response()[1], host.word(REQUESTS + 16)), (1 << 31 | 0x08, 1));
    assert!(Host::new(&[]).request(TARGET, 2048, 0x41, 0).unwrap_err().to_string().contains("the limit is 1024"));
    assert!(Host::new(&[]).request(TARGET, 64, 0x2041, 0).unwrap_err().to_string().contains("is not modelled"));
}

#[test]
fn with_every_chip_on_pcie_the_queues_are_plain_memory() {
    let (mut host, mut cluster) = (Host::new(&[]), cluster("n300", &[]));
    cluster.put_all_on_pcie();
    host.machine = Machine::new(cluster, Options::default()).unwrap();
    host.write(0x1_1000, &[1; 0x1000]).and_then(|()| host.request(TARGET, 0, 0, 0)).unwrap();
    assert_eq!([REQUESTS, REQUESTS + 0x30].map(|address| host.word(address)), [0x0101_0101; 2]);
}
