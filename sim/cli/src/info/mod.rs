//! `ttsim info`.

mod wiring;

use crate::terminal::{self, Status};
use ttsim_chip::{ChipSpec, TileKind};
use ttsim_job::{Descriptor, Error};
use ttsim_session::ChipChoice;
use ttsim_traces::{Noc0Coord, TranslatedCoord, parse};

const LEGEND: &str = "\
x and y are NoC 0 coordinates. Under each tile are its translated coordinates, which kernels use to address it.
T: Tensix, with its logical column and row   D: DRAM channel   E: Ethernet   off: fused off   .: only a router
";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    chips: ChipChoice,
    /// Chip to draw, if the board has several
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse::number::<usize>)]
    chip: usize,
    /// Print the cluster descriptor (the YAML that --cluster reads) instead of the grid
    #[arg(long, conflicts_with = "chip")]
    descriptor: bool,
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let cluster = arguments.chips.cluster()?;
    if arguments.descriptor {
        return terminal::output(|stdout| write!(stdout, "{}", Descriptor::of_cluster(&cluster)));
    }
    let (number, count) = (arguments.chip, cluster.chips().len());
    let lacks = || Error::new(format_args!("there is no chip {number}: the last is chip {}", count - 1));
    let spec = cluster.chips().get(number).ok_or_else(lacks)?;
    let board = spec.board.map(|board| format!("{}: ", board.name)).unwrap_or_default();
    let heading =
        if count == 1 { board } else { format!("{board}{cluster}\n\n{}\nChip {number}: ", wiring::draw(&cluster)) };
    terminal::output(|stdout| write!(stdout, "{heading}{}\n{}\n{LEGEND}", summary(spec), grid(spec)))
}

fn summary(spec: &ChipSpec) -> String {
    let ((columns, rows), channels) = (spec.worker_grid(), spec.dram_channels());
    let (tiles, channel_gib) = (u32::from(columns) * u32::from(rows), spec.dram_channel_bytes >> 30);
    format!(
        "\
{spec}, at {} MHz
{tiles} Tensix tiles ({columns}x{rows}) with {} KiB of L1 each, {channels} DRAM channels of {channel_gib} GiB, \
{} Ethernet tiles
",
        spec.clock_mhz,
        spec.l1_bytes >> 10,
        spec.layout.ethernet.len(),
    )
}

/// The two lines of a tile.
fn cell(spec: &ChipSpec, place: Noc0Coord) -> [String; 2] {
    let name = match (spec.layout.kind(place), spec.logical(place)) {
        (_, Some(logical)) => format!("T{logical}"),
        (Some(TileKind::Dram(channel)), _) => format!("D{channel}"),
        (Some(TileKind::Ethernet(channel)), _) => format!("E{channel}"),
        (Some(TileKind::Pcie), _) => "PCIe".into(),
        (Some(TileKind::Arc), _) => "ARC".into(),
        (Some(TileKind::FusedOff), _) => return ["off".into(), String::new()],
        _ => return [".".into(), String::new()],
    };
    let TranslatedCoord { x, y } = spec.layout.translated(place);
    [name, format!("{x},{y}")]
}

fn grid(spec: &ChipSpec) -> String {
    let line = |label: String, cell: &dyn Fn(u8) -> String| {
        let cells: Vec<_> = (0..spec.layout.width).map(|x| format!("{:6}", cell(x))).collect();
        format!("{label:5}{}", cells.concat()).trim_end().to_owned() + "\n"
    };
    let row = |y: u8| {
        let part = |index: usize| move |x| cell(spec, Noc0Coord { x, y })[index].clone();
        line(format!("y={y}"), &part(0)) + &line(String::new(), &part(1))
    };
    line(String::new(), &|x| format!("x={x}")) + &(0..spec.layout.height).map(row).collect::<String>()
}
