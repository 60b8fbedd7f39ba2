//! A multicast's receivers, and the shape of the tree that reaches them. Spec: `NoC/RoutingPaths.md`.

use crate::grid::Grid;
use crate::{Axis, Node};
use borsh::{BorshDeserialize, BorshSerialize};

/// The receivers of a multicast. Spec: `NoC/MemoryMap.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Rectangle {
    /// The first corner.
    pub start: Node,
    /// The last corner. A span whose end is less than its start wraps around the torus.
    pub end: Node,
    /// The axis of the way to the rectangle and of the tree's branches; its trunk runs along the other.
    pub major: Axis,
    /// Whether a source inside the rectangle receives its own packet.
    pub include_source: bool,
    /// Whether the whole tree is reserved before a flit leaves the source.
    pub reserve_path: bool,
    /// A corner that is left out.
    pub exclude: Option<Exclusion>,
}

/// A quadrant that a multicast leaves out. Spec: `PCIExpressTile/HostToDeviceTLBs.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Exclusion {
    /// The quadrant's corner, which is part of it.
    pub corner: Node,
    /// Whether it holds the columns from the corner up, or those from the corner down.
    pub x_upwards: bool,
    /// Whether it holds the rows from the corner up, or those from the corner down.
    pub y_upwards: bool,
}

impl Exclusion {
    fn contains(&self, node: Node) -> bool {
        let beyond = |at: u8, corner: u8, upwards: bool| if upwards { at >= corner } else { at <= corner };
        beyond(node.x, self.corner.x, self.x_upwards) && beyond(node.y, self.corner.y, self.y_upwards)
    }
}

/// The hops of a multicast's tree, which visits no router twice.
///
/// Its approach leads along the major axis to the rectangle, and its trunk from there along the minor axis. A branch
/// leads along the major axis again, from each router of the trunk that is level with the rectangle.
pub(crate) struct Shape {
    pub approach: u8,
    pub trunk: u8,
    pub branch: u8,
}

impl Rectangle {
    /// Whether a row or column is one of the rectangle's.
    pub(crate) fn spans(&self, axis: Axis, at: u8) -> bool {
        let (start, end) = (self.start.along(axis), self.end.along(axis));
        if start <= end { start <= at && at <= end } else { at <= end || start <= at }
    }

    /// Whether `node` is inside the rectangle and outside its excluded corner.
    pub fn covers(&self, node: Node) -> bool {
        self.spans(Axis::X, node.x)
            && self.spans(Axis::Y, node.y)
            && !self.exclude.is_some_and(|exclusion| exclusion.contains(node))
    }

    /// The tree from `source`, or `None` if the rectangle lies outside the grid.
    pub(crate) fn shape(&self, grid: Grid, source: Node) -> Option<Shape> {
        let distances = |axis: Axis| {
            let (from, length) = (u16::from(source.along(axis)), grid.length(axis));
            (0..length).filter(move |&hops| self.spans(axis, ((from + u16::from(hops)) % u16::from(length)) as u8))
        };
        let approach = distances(self.major).next()?;
        Some(Shape {
            approach,
            trunk: distances(self.major.other()).next_back()?,
            branch: distances(self.major).next_back()? - approach,
        })
    }
}
