//! What a router does with the train at the front of a channel: route it, assign it a virtual channel, send it on.

use crate::channel::{Channel, Route, Train};
use crate::grid::{ChannelId, NONE, Port};
use crate::packet::RESPONSE_CLASS;
use crate::{Axis, Event, Network, Node};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// An NIU's buffer for the flits of requests, or of responses.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct ReceiveBuffer {
    pub room: u32,
    /// The channels whose front trains did not fit, in order of arrival.
    pub starved: Vec<ChannelId>,
}

impl Network {
    /// Forwards a channel's front train, or leaves the channel waiting for what that train lacks.
    #[inline(always)]
    pub(crate) fn serve(&mut self, id: ChannelId) {
        let Channel { front, mut onward, clear_at, .. } = self.channels[id as usize];
        let Train { route, count, last, arrival, .. } = self.trains[front];
        let (to, class, buddy) = match route {
            Route::Unicast { to, class, buddy, .. } => (to, class, buddy),
            Route::Multicast { tree, include_source } => return self.serve_multicast(id, tree, include_source),
        };
        if onward == NONE {
            let buddies = self.next_hop(id, to, class);
            let Some(free) = self.free_buddy(buddies, buddy, id, count) else { return self.contend(id, buddies) };
            onward = free;
            self.channels[onward as usize].assigned = true;
            self.channels[id as usize].onward = onward;
        }
        if !self.has_room(id, onward, class, count) {
            return;
        }
        let start = self.book(onward, arrival.max(clear_at), count);
        let gone = self.dequeue(id, start);
        self.send(onward, front, class, start);
        if last {
            self.channels[id as usize].onward = NONE;
            self.channels[onward as usize].assigned = false;
            if self.channels[onward as usize & !1].first_contender != NONE {
                self.hand_over(onward, gone);
            }
        }
    }

    /// The pair of buddies for a unicast's next hop.
    #[inline(always)]
    fn next_hop(&self, id: ChannelId, to: Node, class: u8) -> ChannelId {
        let channel = &self.channels[id as usize];
        let node = channel.node;
        let port = match (node.x != to.x, node.y != to.y) {
            (false, false) => Port::Ejection,
            (true, false) => Port::X,
            (false, true) => Port::Y,
            (true, true) if self.first_axis == Axis::X => Port::X,
            (true, true) => Port::Y,
        };
        self.buddies_after(id, port, class)
    }

    /// The pair of buddies on `port` for a packet that came by channel `id`.
    ///
    /// The dateline bit is set from the wrap to the next turn, which keeps each ring's channels free of cycles.
    #[inline(always)]
    pub(crate) fn buddies_after(&self, id: ChannelId, port: Port, class: u8) -> ChannelId {
        let channel = &self.channels[id as usize];
        let dateline = (channel.dateline & (channel.port == port)) | self.grid.wraps(channel.node, port);
        self.grid.buddies(self.grid.link(channel.node, port), class, dateline)
    }

    /// A dynamic buddy bit stays as it came, unless that channel is taken or full and its buddy is free.
    #[inline(always)]
    fn free_buddy(&self, buddies: ChannelId, fixed: Option<bool>, from: ChannelId, count: u16) -> Option<ChannelId> {
        let id = buddies + fixed.map_or(from & 1, ChannelId::from);
        let usual = &self.channels[id as usize];
        if fixed.is_none() && (usual.assigned || usual.room < count.into()) {
            let buddy = &self.channels[id as usize ^ 1];
            if !buddy.assigned && (usual.assigned || buddy.room > usual.room) {
                return Some(id ^ 1);
            }
        }
        (!usual.assigned).then_some(id)
    }

    /// Queues a channel for a pair of buddies, behind those that already wait.
    fn contend(&mut self, id: ChannelId, buddies: ChannelId) {
        self.channels[id as usize].next_contender = NONE;
        let mut ahead = self.channels[buddies as usize].first_contender;
        if ahead == NONE {
            self.channels[buddies as usize].first_contender = id;
            return;
        }
        while self.channels[ahead as usize].next_contender != NONE {
            ahead = self.channels[ahead as usize].next_contender;
        }
        self.channels[ahead as usize].next_contender = id;
    }

    /// Assigns a freed channel to the contender that has waited longest, unless another outranks it.
    fn hand_over(&mut self, freed: ChannelId, at: Cycle) {
        let buddies = freed as usize & !1;
        let mut winner: Option<(ChannelId, ChannelId, u8)> = None;
        let (mut ahead, mut id) = (NONE, self.channels[buddies].first_contender);
        while id != NONE {
            let contender = &self.channels[id as usize];
            if let Route::Unicast { buddy, priority, .. } = self.trains[contender.front].route
                && buddy.is_none_or(|buddy| ChannelId::from(buddy) == freed & 1)
                && winner.is_none_or(|(_, _, best)| 0 < best && best < priority)
            {
                winner = Some((ahead, id, priority));
            }
            (ahead, id) = (id, contender.next_contender);
        }
        let Some((ahead, id, _)) = winner else { return };
        let behind = self.channels[id as usize].next_contender;
        match ahead {
            NONE => self.channels[buddies].first_contender = behind,
            _ => self.channels[ahead as usize].next_contender = behind,
        }
        self.channels[freed as usize].assigned = true;
        self.channels[id as usize].onward = freed;
        self.schedule(id, at);
    }

    /// Whether `count` flits fit in `onward`. If not, channel `id` is woken when there is more room.
    #[inline(always)]
    pub(crate) fn has_room(&mut self, id: ChannelId, onward: ChannelId, class: u8, count: u16) -> bool {
        let channel = &mut self.channels[onward as usize];
        if channel.port == Port::Ejection {
            let buffer = &mut self.receive_buffers[self.grid.lane(channel.node, class == RESPONSE_CLASS)];
            if buffer.room < count.into() {
                buffer.starved.push(id);
                return false;
            }
        } else if channel.room < count.into() {
            channel.starved = id;
            return false;
        }
        true
    }

    /// Books a channel's link for a train that has waited since `ready`.
    #[inline(always)]
    pub(crate) fn book(&mut self, onward: ChannelId, ready: Cycle, count: u16) -> Cycle {
        self.links[self.channels[onward as usize].link as usize].book(self.now, ready, count)
    }

    /// Sends a train into `onward` from `start`: to the next router, or out to the NIU.
    #[inline(always)]
    pub(crate) fn send(&mut self, onward: ChannelId, train: u32, class: u8, start: Cycle) {
        let channel = &mut self.channels[onward as usize];
        let count = self.trains[train].count;
        if channel.port != Port::Ejection {
            channel.room -= u32::from(count);
            return self.enqueue(onward, train, start + self.timing.hop_cycles);
        }
        let node = channel.node;
        self.receive_buffers[self.grid.lane(node, class == RESPONSE_CLASS)].room -= u32::from(count);
        if count > 0 {
            let Train { tag, class, first, .. } = self.trains[train];
            self.events.push(Event::Delivered { node, at: start, tag, class, first, count });
        }
        self.trains.remove(train);
    }

    /// Returns room to a receive buffer, and lets the trains that did not fit try again.
    pub(crate) fn make_room(&mut self, node: Node, response: bool, count: u16) {
        let buffer = &mut self.receive_buffers[self.grid.lane(node, response)];
        buffer.room = buffer.room.saturating_add(count.into());
        for id in buffer.starved.drain(..) {
            self.agenda.push(self.now, self.now, id);
        }
    }
}
