use super::*;

const BRISC: Client = Client::Core(CoreKind::Brisc);
const TRISC1: Client = Client::Core(CoreKind::Trisc1);

#[test]
fn of_two_reads_of_one_bank_in_one_cycle_the_second_waits_a_cycle() {
    for (second_address, finish, conflicts) in [(0x1000 + 512, 12, 1), (0x1010, 11, 0)] {
        let mut banks = Banks::new(L1Timing::BLACKHOLE);
        assert_eq!(banks.book(BRISC, Access::Read, Cycle(10), 0x1000, 4), Cycle(11));
        assert_eq!(banks.book(TRISC1, Access::Read, Cycle(10), second_address, 4), Cycle(finish));
        assert_eq!(banks.counters.bank_conflicts, conflicts);
    }
}

#[test]
fn a_narrow_write_holds_its_port_and_bank_for_five_cycles() {
    let mut banks = Banks::new(L1Timing::BLACKHOLE);
    assert_eq!(banks.book(BRISC, Access::ReadModifyWrite, Cycle(10), 0, 4), Cycle(15));
    assert_eq!(banks.book(TRISC1, Access::Read, Cycle(11), 0, 4), Cycle(16));
    assert_eq!(banks.book(BRISC, Access::Read, Cycle(11), 16, 4), Cycle(16));
}

#[test]
fn clients_of_one_port_wait_for_each_other_whatever_their_banks() {
    use CoreKind::*;
    let cases = [(Brisc, Ncrisc, 16), (Brisc, Trisc0, 16), (Trisc1, Trisc2, 16), (Trisc0, Trisc1, 11)];
    for (first, second, finish) in cases {
        let mut banks = Banks::new(L1Timing::WORMHOLE);
        banks.book(Client::Core(first), Access::ReadModifyWrite, Cycle(10), 0, 4);
        assert_eq!(banks.book(Client::Core(second), Access::Read, Cycle(10), 16, 4), Cycle(finish));
    }
}

#[test]
fn two_cores_that_queue_stores_on_one_port_take_turns() {
    let mut banks = Banks::new(L1Timing::WORMHOLE);
    let mut store = |core, row: u32| banks.book(Client::Core(core), Access::ReadModifyWrite, Cycle(0), 16 * row, 4);
    assert_eq!(store(CoreKind::Trisc2, 0), Cycle(5));
    assert_eq!([1, 2, 3].map(|row| store(CoreKind::Trisc1, row).0), [10, 20, 30]);
    assert_eq!([4, 5].map(|row| store(CoreKind::Trisc2, row).0), [15, 25]);
}

#[test]
fn a_narrow_write_does_not_wait_for_the_end_of_a_burst() {
    let mut banks = Banks::new(L1Timing::WORMHOLE);
    assert_eq!(banks.book(Client::Unpacker(0), Access::Read, Cycle(0), 0, 8192), Cycle(128));
    assert_eq!(banks.book(BRISC, Access::ReadModifyWrite, Cycle(0), 0, 4), Cycle(10));
    assert_eq!(banks.book(BRISC, Access::ReadModifyWrite, Cycle(10), 0, 4), Cycle(15), "now it is its turn");
}

#[test]
fn stores_give_way_to_the_polls_of_a_core_on_the_same_port() {
    for (poller, cycles) in [(CoreKind::Trisc2, 5 * 64 + 20), (CoreKind::Trisc0, 5 * 64)] {
        let mut banks = Banks::new(L1Timing::WORMHOLE);
        banks.set_poll_rates([(poller, WHOLE / 16)].into_iter());
        let end = (0..64).fold(Cycle(0), |at, row| banks.book(TRISC1, Access::ReadModifyWrite, at, 16 * row, 4));
        assert_eq!(end, Cycle(cycles));
    }
}

#[test]
fn a_burst_loses_a_cycle_to_half_of_the_polls_that_meet_it() {
    // With four banks of 32 in use, one poll in eight meets the burst.
    for (polls_in_16_cycles, cycles) in [(0, 1024), (4, 1024 + 16), (8, 1024 + 32)] {
        let mut banks = Banks::new(L1Timing::BLACKHOLE);
        banks.set_poll_rates([(CoreKind::Brisc, polls_in_16_cycles * WHOLE / 16)].into_iter());
        let read = |_| banks.book(Client::Noc(0, Default::default()), Access::Read, Cycle(0), 0, 1024);
        assert_eq!((0..64).map(read).max(), Some(Cycle(cycles)));
    }
}

#[test]
fn a_burst_books_what_its_beats_would_one_by_one() {
    for (banks, noc_width) in [(32, 4), (16, 2), (16, 3), (4, 8), (1, 1)] {
        let timing = L1Timing { banks, noc_width, ..L1Timing::WORMHOLE };
        let (mut whole, mut by_beats) = (Banks::new(timing), Banks::new(timing));
        for round in 0..200 {
            let (client, at) = (Client::Noc(round as u8 % 2, Default::default()), Cycle(u64::from(round / 2) * 100));
            let (address, bytes, beat) = (round * round * 48, (1 + round * 7 % 40) * 16, noc_width.min(banks) * 16);
            let book = |done| by_beats.book(client, Access::Read, at, address + done, beat.min(bytes - done));
            let end = (0..bytes).step_by(beat as usize).map(book).max();
            assert_eq!(Some(whole.book(client, Access::Read, at, address, bytes)), end);
        }
        assert!(whole.counters == by_beats.counters && whole.counters.bank_conflicts > 0);
    }
}

#[test]
fn an_niu_moves_a_flit_each_way_in_every_cycle() {
    let mut banks = Banks::new(L1Timing::BLACKHOLE);
    assert_eq!(banks.book(Client::Noc(0, Default::default()), Access::Read, Cycle(0), 0, 2048), Cycle(32));
    assert_eq!(banks.book(Client::Noc(0, Default::default()), Access::Write, Cycle(0), 0x1040, 2048), Cycle(32));
}
