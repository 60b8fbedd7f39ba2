//! The torus's geometry, and the numbering of its routers, links and virtual channels.

use borsh::{BorshDeserialize, BorshSerialize};

/// A router and its NIU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Node {
    /// The column.
    pub x: u8,
    /// The row.
    pub y: u8,
}

/// A direction of travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub enum Axis {
    /// Along a row.
    X,
    /// Along a column.
    Y,
}

impl Axis {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::X => Self::Y,
            Self::Y => Self::X,
        }
    }
}

impl Node {
    pub(crate) fn along(self, axis: Axis) -> u8 {
        match axis {
            Axis::X => self.x,
            Axis::Y => self.y,
        }
    }
}

/// One of a router's links: three that leave it, and the one from its NIU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub enum Port {
    /// To the next router of its row.
    X,
    /// To the next router of its column.
    Y,
    /// To its NIU.
    Ejection,
    /// From its NIU.
    Injection,
}

impl Port {
    pub(crate) const ALL: [Self; 4] = [Self::X, Self::Y, Self::Ejection, Self::Injection];

    /// Whether the link leads to another router.
    pub fn is_hop(self) -> bool {
        matches!(self, Self::X | Self::Y)
    }
}

impl From<Axis> for Port {
    fn from(axis: Axis) -> Self {
        match axis {
            Axis::X => Self::X,
            Axis::Y => Self::Y,
        }
    }
}

/// A virtual channel of one link. Buddies differ in the lowest bit.
pub(crate) type ChannelId = u16;

/// Ends a list, or stands for no channel.
pub(crate) const NONE: ChannelId = ChannelId::MAX;

/// The size of the torus.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Grid {
    pub width: u8,
    pub height: u8,
    routers: u16,
}

impl Grid {
    pub fn new(width: u8, height: u8) -> Self {
        let routers = u16::from(width) * u16::from(height);
        assert!(routers < 1024, "channels are numbered in 16 bits");
        Self { width, height, routers }
    }

    #[inline]
    pub fn routers(self) -> usize {
        self.routers.into()
    }

    /// Every node, in the order of [`Grid::router`].
    pub fn nodes(self) -> impl Iterator<Item = Node> {
        (0..self.height).flat_map(move |y| (0..self.width).map(move |x| Node { x, y }))
    }

    pub fn contains(self, node: Node) -> bool {
        node.x < self.width && node.y < self.height
    }

    pub fn length(self, axis: Axis) -> u8 {
        Node { x: self.width, y: self.height }.along(axis)
    }

    /// The node at which a link ends.
    pub fn beyond(self, node: Node, port: Port) -> Node {
        match port {
            Port::X => Node { x: if node.x + 1 == self.width { 0 } else { node.x + 1 }, ..node },
            Port::Y => Node { y: if node.y + 1 == self.height { 0 } else { node.y + 1 }, ..node },
            Port::Ejection | Port::Injection => node,
        }
    }

    /// Whether a link crosses its ring's dateline, which lies where the torus wraps.
    #[inline]
    pub fn wraps(self, node: Node, port: Port) -> bool {
        (port == Port::X) & (node.x + 1 == self.width) | (port == Port::Y) & (node.y + 1 == self.height)
    }

    #[inline]
    pub fn router(self, node: Node) -> usize {
        usize::from(node.y) * usize::from(self.width) + usize::from(node.x)
    }

    /// Numbers a node's lanes, or its receive buffers.
    #[inline]
    pub fn lane(self, node: Node, response: bool) -> usize {
        self.router(node) * 2 + usize::from(response)
    }

    #[inline]
    pub fn link(self, node: Node, port: Port) -> usize {
        port as usize * self.routers() + self.router(node)
    }

    pub fn links(self) -> usize {
        Port::ALL.len() * self.routers()
    }

    /// The first of a pair of buddies. Like channels of neighbouring routers lie together, as a route visits them.
    #[inline]
    pub fn buddies(self, link: usize, class: u8, dateline: bool) -> ChannelId {
        (((usize::from(class) * 2 + usize::from(dateline)) * self.links() + link) * 2) as ChannelId
    }

    /// The channel that is a lane's injection buffer.
    #[inline]
    pub fn injection(self, node: Node, response: bool) -> ChannelId {
        self.buddies(self.link(node, Port::Injection), 0, false) + ChannelId::from(response)
    }
}
