use super::*;

fn chip(board: &str, harvest: &str) -> Result<ChipSpec, String> {
    let (board, harvest) = (Some(board.into()), (!harvest.is_empty()).then(|| harvest.into()));
    Choice { arch: None, board, harvest }.spec().map_err(|error| error.to_string())
}

#[test]
fn each_board_has_the_tiles_that_it_is_sold_with() {
    for (board, grid, dram, ethernet) in [("p100", (12, 10), 7, 0), ("P150a", (12, 10), 8, 12), ("n150", (8, 9), 6, 16)]
    {
        let spec = ChipSpec::on_board(board).unwrap();
        assert_eq!((spec.worker_grid(), spec.dram_channels(), spec.layout.ethernet.len()), (grid, dram, ethernet));
    }
    assert_eq!(ChipSpec::named("WORMHOLE_B0").unwrap().worker_grid(), (8, 10));
}

#[test]
fn wormhole_numbers_its_rows_as_in_the_manuals_example() {
    let layout = chip("n150", "rows=7,10").unwrap().layout;
    assert_eq!(layout.numbered[0][16..26], [0, 5, 1, 2, 3, 4, 6, 7, 8, 9].map(Some));
    assert_eq!(layout.numbered[1][16..28], [0, 6, 1, 2, 3, 4, 5, 8, 9, 11, 7, 10].map(Some));
}

#[test]
fn what_blackhole_lacks_has_the_highest_numbers() {
    let spec = ChipSpec::on_board("p100").unwrap();
    let translated = |x, y| spec.layout.translated(at(x, y));
    let named = |x, y| TranslatedCoord { x, y };
    assert_eq!([6, 11, 16, 10, 7].map(|x| translated(x, 2).x), [6, 7, 14, 15, 16]);
    assert_eq!((spec.logical(at(11, 3)), spec.logical(at(10, 3))), (Some(LogicalCoord { column: 6, row: 1 }), None));
    // Channel 3 is fused off, so its column comes second.
    assert_eq!([translated(9, 0), translated(0, 0), translated(0, 5)], [named(17, 12), named(18, 12), named(18, 21)]);
    let spec = chip("p100", "dram=5").unwrap();
    assert_eq!(
        [1, 2, 5, 6].map(|channel| spec.dram_endpoint(channel, 0)),
        [named(17, 21), named(17, 15), named(18, 15), named(18, 18)]
    );
}

#[test]
fn a_mask_and_a_list_say_the_same_and_a_choice_gives_its_chip_back() {
    let cases = [("p150", "0xC0", "Columns = 10, 7"), ("n150", "0b10_0000_0100", "rows=3,11"), ("p100", "0", "none")];
    for (board, mask, list) in cases {
        let spec = chip(board, list).unwrap();
        assert_eq!(chip(board, mask).unwrap().layout.harvesting, spec.layout.harvesting);
        assert_eq!(spec.choice().spec().unwrap().layout.harvesting, spec.layout.harvesting);
    }
}

#[test]
fn a_p150_of_version_1_has_all_its_columns_unless_it_names_some() {
    let cases = [
        ("P150a", None, Some("columns=none")),
        ("p150", Some("dram=3"), Some("columns=none,dram=3")),
        ("p150", Some("columns=1"), None),
        ("p150", Some("0xC0"), None),
        ("p100", None, None),
    ];
    for (board, harvest, then) in cases {
        let choice = Choice { arch: None, board: Some(board.into()), harvest: harvest.map(String::from) };
        assert_eq!(choice.in_version_1().and_then(|it| it.harvest).as_deref(), then, "{choice:?}");
    }
}

#[test]
fn impossible_harvesting_is_refused_with_its_cause() {
    let cases = [
        ("p150", "rows=3", "the choices are: columns="),
        ("p150", "columns=8", "1, 2, 3, 4, 5, 6, 7, 10"),
        ("p150", "7,10", "expected one bit mask"),
        ("p150", "0x4000", "14 bits"),
        ("p150", "dram=1,2", "no more than 1"),
        ("p150", "ethernet=none", "2 or 14"),
        ("n150", "rows=all", "at least one Tensix tile"),
        ("n999", "", "blackhole (p100, p150, p300, quietbox, galaxy-blackhole), wormhole (n150, n300, t3k, galaxy)"),
    ];
    for (board, harvest, cause) in cases {
        let error = chip(board, harvest).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
