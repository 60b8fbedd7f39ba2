//! The lanes by which packets enter the network, where they are cut into trains and linked into transactions.

use crate::channel::{NO_TRAIN, Route, Train};
use crate::grid::Port;
use crate::packet::RESPONSE_CLASS;
use crate::{Axis, Destination, Header, Network, Node, Rectangle};
use ttsim_traces::Cycle;

impl Network {
    /// Moves a lane's next `count` flits into its injection buffer, starting now.
    pub(crate) fn inject(&mut self, node: Node, response: bool, mut count: u16) {
        let (index, buffer) = (self.grid.lane(node, response), self.grid.injection(node, response));
        // Both lanes share the link from the NIU.
        let mut arrival = self.links[self.grid.link(node, Port::Injection)].book(self.now, self.now, count);
        while count > 0 {
            let lane = &self.lanes[index];
            let header = *lane.packets.front().expect("an NIU supplies only the flits of packets that it has opened");
            let first = lane.injected;
            let route = match lane.transaction {
                Some((_, route)) if first > 0 => route,
                _ => self.begin_packet(&header, arrival),
            };
            let length = count.min(header.flits - first).min(self.timing.train_flits as u16);
            let ends_packet = first + length == header.flits;
            let last = ends_packet && !header.linked;
            let (tag, class) = (header.tag, header.class);
            let train =
                self.trains.insert(Train { arrival, tag, route, next: NO_TRAIN, first, count: length, class, last });
            self.enqueue(buffer, train, arrival);

            let lane = &mut self.lanes[index];
            lane.transaction = (!last).then_some((header.destination, route));
            lane.injected += length;
            if ends_packet {
                lane.injected = 0;
                lane.packets.pop_front();
                self.open_packets -= 1;
            }
            arrival += u32::from(length);
            count -= length;
        }
    }

    /// The route of a packet: that of the transaction which it continues, or else a new one.
    fn begin_packet(&mut self, header: &Header, arrival: Cycle) -> Route {
        let Header { source, destination, class, buddy, priority, .. } = *header;
        if let Some((held, route)) = self.lanes[self.grid.lane(source, header.is_response())].transaction {
            match (held, destination, route) {
                (Destination::Rectangle(held), Destination::Rectangle(new), Route::Multicast { tree, .. })
                    if held
                        == Rectangle {
                            include_source: held.include_source,
                            reserve_path: held.reserve_path,
                            ..new
                        } =>
                {
                    return Route::Multicast { tree, include_source: new.include_source };
                }
                _ if held == destination => return route,
                _ => {
                    let end = Train { arrival, tag: 0, route, next: NO_TRAIN, first: 0, count: 0, class, last: true };
                    let end = self.trains.insert(end);
                    self.enqueue(self.grid.injection(source, header.is_response()), end, arrival);
                }
            }
        }
        match destination {
            Destination::One(to) if self.grid.contains(to) => {
                let class = if header.is_response() { RESPONSE_CLASS } else { class & 1 };
                Route::Unicast { to, class, buddy, priority }
            }
            // A tree with no branches swallows the packet.
            Destination::One(to) => {
                let (major, exclude) = (Axis::X, None);
                let nowhere =
                    Rectangle { start: to, end: to, major, include_source: false, reserve_path: false, exclude };
                self.new_tree(source, nowhere, buddy)
            }
            Destination::Rectangle(rectangle) => self.new_tree(source, rectangle, buddy),
        }
    }
}
