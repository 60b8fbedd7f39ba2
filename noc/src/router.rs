//! What a router does with the train at the front of a channel: route it, assign it a virtual channel, send it on.

use crate::channel::{Channel, NO_TRAIN, Route, Train};
use crate::grid::{ChannelId, NONE, Port};
use crate::packet::RESPONSE_CLASS;
use crate::{Axis, Event, Network, Node};
use std::hint::select_unpredictable;
use ttsim_traces::Cycle;

impl Network {
    /// Forwards a channel's front train, or leaves the channel waiting for what that train lacks.
    #[inline(always)]
    pub(crate) fn forward(&mut self, id: ChannelId) {
        let Channel { front, onward: assigned, clear_at, .. } = self.channels[id as usize];
        let Train { route, count, last, arrival, next, .. } = self.trains[front];
        let (to, class, buddy) = match route {
            Route::Unicast { to, class, buddy, .. } => (to, class, buddy),
            Route::Multicast { tree, include_source } => {
                return self.forward_multicast(id, u32::from_le_bytes(tree), include_source);
            }
        };
        let mut onward = assigned;
        if onward == NONE {
            let buddies = self.next_hop(id, to, class);
            let Some(free) = self.free_buddy(buddies, buddy, id) else { return self.wait_for_channel(id, buddies) };
            onward = free;
        }
        if !self.has_room(id, onward, class, count) {
            return self.assign(id, onward);
        }
        if let Some(part) = self.part_that_fits(onward, count) {
            self.assign(id, onward);
            return self.forward_part(id, onward, class, part);
        }
        let start = self.book(onward, arrival.max(clear_at), count);
        self.send(onward, front, class, start);
        let gone = self.dequeue(id, next, count, start);
        // A transaction of one train that has not had to wait needs no assignment.
        match (last, assigned) {
            (false, NONE) => self.assign(id, onward),
            (false, _) | (true, NONE) => {}
            (true, _) => self.reassign(id, onward, gone),
        }
    }

    /// Keeps `onward` for the transaction at the front of channel `id`.
    #[inline(always)]
    fn assign(&mut self, id: ChannelId, onward: ChannelId) {
        self.channels[onward as usize].assigned = true;
        self.channels[id as usize].onward = onward;
    }

    /// The pair of buddies for a unicast's next hop.
    #[inline(always)]
    fn next_hop(&self, id: ChannelId, to: Node, class: u8) -> ChannelId {
        let channel = &self.channels[id as usize];
        let node = channel.node;
        let (along_x, along_y) = (node.x != to.x, node.y != to.y);
        // Where a route turns is hard to predict.
        let axis = select_unpredictable(along_y & (!along_x | (self.first_axis == Axis::Y)), Port::Y, Port::X);
        let port = select_unpredictable(along_x | along_y, axis, Port::Ejection);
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
    fn free_buddy(&self, buddies: ChannelId, fixed: Option<bool>, from: ChannelId) -> Option<ChannelId> {
        let id = buddies + select_unpredictable(fixed.is_none(), from & 1, ChannelId::from(fixed == Some(true)));
        let usual = &self.channels[id as usize];
        if (usual.assigned | (u32::from(usual.held) >= self.timing.channel_flits)) && fixed.is_none() {
            let buddy = &self.channels[id as usize ^ 1];
            if !buddy.assigned && (usual.assigned || buddy.held < usual.held) {
                return Some(id ^ 1);
            }
        }
        (!usual.assigned).then_some(id)
    }

    /// Queues a channel for a pair of buddies, behind those that already wait.
    #[inline(never)]
    fn wait_for_channel(&mut self, id: ChannelId, buddies: ChannelId) {
        self.next_waiter[id as usize] = NONE;
        let mut place = &mut self.channels[buddies as usize].first_waiter;
        while *place != NONE {
            let ahead = *place;
            place = &mut self.next_waiter[ahead as usize];
        }
        *place = id;
    }

    /// Takes a channel from `holder`, for the channel that has waited longest, unless another outranks that one.
    #[inline(never)]
    fn reassign(&mut self, holder: ChannelId, freed: ChannelId, at: Cycle) {
        self.channels[holder as usize].onward = NONE;
        self.channels[freed as usize].assigned = false;
        let buddies = freed as usize & !1;
        let mut winner: Option<(ChannelId, ChannelId, u8)> = None;
        let (mut ahead, mut id) = (NONE, self.channels[buddies].first_waiter);
        while id != NONE {
            if let Route::Unicast { buddy, priority, .. } = self.trains[self.channels[id as usize].front].route
                && buddy.is_none_or(|buddy| ChannelId::from(buddy) == freed & 1)
                && winner.is_none_or(|(_, _, best)| 0 < best && best < priority)
            {
                winner = Some((ahead, id, priority));
            }
            (ahead, id) = (id, self.next_waiter[id as usize]);
        }
        let Some((ahead, id, _)) = winner else { return };
        let behind = self.next_waiter[id as usize];
        match ahead {
            NONE => self.channels[buddies].first_waiter = behind,
            _ => self.next_waiter[ahead as usize] = behind,
        }
        self.assign(id, freed);
        // The gap that follows the buffered flits is put ahead of them, which costs the link as much. Cards show it
        // only between routers.
        let flits = u32::from(self.trains[self.channels[id as usize].front].count);
        let gap = flits.min(self.timing.restart_cycles).saturating_sub(self.timing.channel_flits);
        self.schedule(id, if self.channels[freed as usize].port.is_hop() { at + gap } else { at });
    }

    /// Whether `onward` takes a train of `count` flits. If not, channel `id` is woken when there is more room.
    #[inline(always)]
    pub(crate) fn has_room(&mut self, id: ChannelId, onward: ChannelId, class: u8, count: u16) -> bool {
        let (front, depth) = (self.channels[id as usize].front, self.depth(onward));
        let channel = &mut self.channels[onward as usize];
        if channel.port == Port::Ejection {
            let buffer = &mut self.receive_buffers[self.grid.lane(channel.node, class == RESPONSE_CLASS)];
            if buffer.room < buffer.room_for(self.trains[front].first, count) {
                buffer.awaiting_credits.push(id);
                return false;
            }
        } else if u32::from(channel.held) >= depth {
            channel.awaiting_credits = id;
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
        match self.channels[onward as usize] {
            Channel { port: Port::Ejection, node, .. } => self.eject(node, train, class == RESPONSE_CLASS, start),
            _ => self.enqueue(onward, train, start + self.timing.hop_cycles),
        }
    }

    #[inline(never)]
    fn eject(&mut self, node: Node, train: u32, response: bool, at: Cycle) {
        let Train { tag, class, first, count, .. } = self.trains[train];
        let buffer = &mut self.receive_buffers[self.grid.lane(node, response)];
        buffer.room -= buffer.room_for(first, count);
        if count > 0 {
            self.events.push(Event::Delivered { node, at, tag, class, first, count });
        }
        self.trains.remove(train);
    }

    /// Returns room to a receive buffer, and lets the trains that did not fit try again.
    pub(crate) fn return_credits(&mut self, node: Node, response: bool, room: u32) {
        let buffer = &mut self.receive_buffers[self.grid.lane(node, response)];
        buffer.room = buffer.room.saturating_add(room);
        for id in buffer.awaiting_credits.drain(..) {
            self.ready_queue.push(self.now, self.now, id);
        }
    }

    /// Has the router look at a channel's front train at `at`.
    #[inline(always)]
    pub(crate) fn schedule(&mut self, channel: ChannelId, at: Cycle) {
        self.ready_queue.push(self.now, at, channel);
    }

    /// Puts a train that arrives at `arrival` at the back of a channel.
    #[inline(always)]
    pub(crate) fn enqueue(&mut self, id: ChannelId, train: u32, arrival: Cycle) {
        self.hold(id, self.trains[train].count.cast_signed());
        if let Some(at) = self.channels[id as usize].push(&mut self.trains, train, arrival) {
            self.schedule(id, at);
        }
    }

    /// Takes away a channel's front train, which starts to leave at `start`, and tells when it has gone.
    #[inline(always)]
    pub(crate) fn dequeue(&mut self, id: ChannelId, next: u32, count: u16, start: Cycle) -> Cycle {
        self.hold(id, -count.cast_signed());
        let channel = &mut self.channels[id as usize];
        let gone = start + u32::from(count.max(1));
        (channel.front, channel.clear_at) = (next, gone);
        if channel.awaiting_credits != NONE {
            self.ready_queue.push(self.now, start + self.timing.credit_cycles, channel.awaiting_credits);
            channel.awaiting_credits = NONE;
        }
        if channel.port == Port::Injection && count > 0 {
            self.events.push(Event::Drained { node: channel.node, at: gone, response: id & 1 == 1, count });
        }
        if next != NO_TRAIN {
            self.schedule(id, gone.max(self.trains[next].arrival));
        }
        gone
    }
}
