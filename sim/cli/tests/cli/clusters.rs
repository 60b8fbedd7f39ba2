//! Boards with several chips, `--cluster` and `--link`.

use crate::support::Sandbox;
use ttsim_job::{Choice, Descriptor};

/// In the style in which tt-umd writes it.
const TWO_CHIPS: &str = "\
arch:
  3: Wormhole
  7: Wormhole
chips:
  3: [0, 0, 0, 0]
  7: [1, 0, 0, 0]
chip_unique_ids: {3: 17643214858228908955, 7: 2}
ethernet_connections:
  - [{chip: 3, chan: 8}, {chip: 7, chan: 0}, {routing_enabled: true}]
  - [{chip: 7, chan: 1}, {chip: 3, chan: 9}]
  - [{chip: 7, chan: 0}, {chip: 3, chan: 8}]
ethernet_connections_to_remote_devices:
  - [{chip: 3, chan: 6}, {remote_chip_id: 99, chan: 6}]
chips_with_mmio: [{3: 0}]
harvesting:
  3: {noc_translation: true, harvest_mask: 65}
  7: {noc_translation: true, harvest_mask: 5}
boards:
  - [{board_id: 72058994491072686}, {board_type: n300}, {chips: [3, 7]}]
";

#[test]
fn each_board_has_the_chips_links_and_tiles_of_a_real_one_and_survives_its_descriptor() {
    let boards = [
        ("p300", 2, 2, (12, 10)),
        ("quietbox", 4, 8, (12, 10)),
        ("galaxy-blackhole", 32, 140, (13, 10)),
        ("n300", 2, 2, (8, 8)),
        ("t3k", 8, 20, (8, 8)),
        ("galaxy", 32, 208, (8, 10)),
    ];
    for (board, chips, links, grid) in boards {
        let mut cluster = Choice { board: Some(board.into()), ..Choice::default() }.cluster().unwrap();
        assert_eq!((cluster.chips().len(), cluster.links().len()), (chips, links), "{board}");
        assert!(cluster.chips().iter().all(|chip| chip.worker_grid() == grid), "{board}");
        for _ in 0..2 {
            let read = Descriptor::Cluster.parse(&Descriptor::of_cluster(&cluster)).unwrap();
            assert_eq!((read.wiring(), read.sockets()), (cluster.wiring(), cluster.sockets()), "{board}");
            cluster.put_all_on_pcie();
        }
    }
}

#[test]
fn info_draws_the_wiring_and_any_chip() {
    let sandbox = Sandbox::new();
    let text = sandbox.ttsim("info --board T3K --chip 4 --link 4-5,gbit=10").stdout;
    let picture = " [4]--2-- [0]--2-- [2]--2-- [6]\n  |2       |2       |2       |2\n [5]--2-- [1]--2-- [3]--2-- [7]\n";
    for part in [
        picture,
        "4     remote  8x8     0,1 > 0:8,9   6,7 > 5:6,7",
        "--link 4:7,gbit=10",
        "Chip 4: wormhole with rows=8,11",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    for board in ["galaxy", "galaxy-blackhole"] {
        let text = sandbox.ttsim(&format!("info --board {board}")).stdout;
        assert_eq!(text.lines().filter(|line| line.matches('[').count() == 8).count(), 4, "{text}");
    }
    sandbox.ttsim("info --board n300 --chip 2").assert_fails(2, &["no chip 2"]);
}

#[test]
fn a_descriptor_gives_the_same_chips_however_it_is_saved() {
    let sandbox = Sandbox::new();
    let board = sandbox.ttsim("info --board n300").stdout;
    let own = sandbox.ttsim("info --board n300 --descriptor").stdout;
    for text in [TWO_CHIPS.into(), format!("\u{feff}{}", TWO_CHIPS.replace('\n', "\r\n")), own] {
        sandbox.write("two.yaml", text);
        assert_eq!(Some(sandbox.ttsim("info --cluster two.yaml").stdout.as_str()), board.strip_prefix("n300: "));
    }
}

#[test]
fn a_descriptor_that_contradicts_itself_or_is_too_large_is_refused_with_the_cause() {
    let cases = [
        ("{chip: 7, chan: 1}", "{chip: 7, chan: 0}", "channel 0 of chip 1 is already used by another link"),
        ("{chip: 7, chan: 1}", "{chip: 7, chan: 16}", "chip 1 has 16 Ethernet channels"),
        ("{chip: 7, chan: 1}", "{chip: 5, chan: 1}", "has chip 5, which is not listed in `arch`"),
        ("{chip: 7, chan: 1}", "{chip: 3, chan: 1}", "from a chip to itself"),
        ("{chip: 7, chan: 1}", "{chip: 7, chan: -1}", "a `chan` in `ethernet_connections`"),
        ("7: Wormhole", "7: blackhole", "chip 7 is a blackhole, but its board has a wormhole"),
        ("7: Wormhole", "7: grayskull", "chip 7: unknown chip"),
        ("7: [1, 0, 0, 0]", "7: [0, 0, 0, 0]", "the same coordinates"),
        ("  7: [1, 0, 0, 0]\n", "", "chip 7 is not on PCIe"),
        ("7: 2}", "7: 17643214858228908955}", "the same unique ID"),
        ("[{3: 0}]", "[]", "the host cannot reach any chip"),
        ("chips: [3, 7]", "chips: [3, 7, 7]", "`boards` has chip 7 twice"),
        ("boards:", "asic_locations: {3: 1, 7: 1}\nboards:", "the same board and location"),
        ("harvest_mask: 5", "harvest_mask: 1023", "chip 7: wormhole has invalid harvesting"),
        ("n300}", "\"n300}]\"}", "is not a valid `board_type`"),
    ];
    let sandbox = Sandbox::new();
    for (right, wrong, cause) in cases {
        sandbox.write("bad.yaml", TWO_CHIPS.replace(right, wrong));
        sandbox.ttsim("info --cluster bad.yaml").assert_fails(2, &["bad.yaml", cause]);
    }
    sandbox.write(
        "many.yaml",
        String::from_iter((0..257).map(|chip| format!("  {chip}: blackhole\n"))).replacen(' ', "arch:\n ", 1),
    );
    sandbox.ttsim("info --cluster many.yaml").assert_fails(2, &["257 chips", "1 to 256"]);
}

#[test]
fn options_that_do_not_fit_the_chips_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("two.yaml", TWO_CHIPS);
    let cases = [
        ("--cluster two.yaml --board n300", "cannot be used with --board"),
        ("--cluster two.yaml --arch blackhole", "not blackhole"),
        ("--cluster none.yaml", "none.yaml"),
        ("--board p300 --harvest ethernet=all", "chip 0 has 0 Ethernet channels"),
        ("--board n300 --link 0:7,gbit=10", "matches no link"),
        ("--board t3k --link 0-7,down=5", "matches no link"),
        ("--link 0-1,down=5", "choose a board with several chips"),
        ("--board n300 --link 0:8", "as in 0:8,gbit=10"),
        ("--board n300 --link 0:8,gbit=0", "from 1 to 10000"),
        ("--board n300 --link 0:8,speed=1", "gbit=RATE"),
    ];
    for (options, cause) in cases {
        sandbox.ttsim(&format!("info {options}")).assert_fails(2, &[cause]);
    }
}
