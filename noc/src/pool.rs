//! The buffer that the virtual channels of a router's input share. Spec: `DRAMTile/README.md#performance`.
//!
//! A channel that finds the pool low can hold only a few flits. It then sends that many and waits for their credits.

use crate::Network;
use crate::channel::{Channel, Train};
use crate::grid::{ChannelId, Port};

impl Network {
    /// The flits that a channel can hold now: fewer than `channel_flits` if the others have used up the pool.
    #[inline(always)]
    pub(crate) fn depth(&self, id: ChannelId) -> u32 {
        let (channel, most) = (&self.channels[id as usize], self.timing.channel_flits);
        let others = self.links[channel.link as usize].pooled - channel.pooled(most);
        most.min(1 + self.timing.pool_flits.saturating_sub(others))
    }

    /// How many flits go ahead of a train that `onward` has room for, if the pool is too low for all of it.
    #[inline(always)]
    pub(crate) fn part_that_fits(&self, onward: ChannelId, count: u16) -> Option<u16> {
        let (channel, depth) = (&self.channels[onward as usize], self.depth(onward));
        let room = depth - u32::from(channel.held);
        (depth < self.timing.channel_flits && channel.port.is_hop() && room < count.into()).then_some(room as u16)
    }

    /// Sends the first `count` flits of a channel's front train as a train of their own.
    #[cold]
    pub(crate) fn forward_part(&mut self, id: ChannelId, onward: ChannelId, class: u8, count: u16) {
        let Channel { front, clear_at, .. } = self.channels[id as usize];
        let rest = &mut self.trains[front];
        let part = Train { count, last: false, ..*rest };
        (rest.first, rest.count, rest.arrival) =
            (rest.first + count, rest.count - count, rest.arrival + u32::from(count));
        let start = self.book(onward, part.arrival.max(clear_at), count);
        let part = self.trains.insert(part);
        self.send(onward, part, class, start);
        self.dequeue(id, front, count, start);
    }

    /// Adds flits to those that a channel holds, or takes some away.
    #[inline(always)]
    pub(crate) fn hold(&mut self, id: ChannelId, flits: i16) {
        let (channel, depth) = (&mut self.channels[id as usize], self.timing.channel_flits);
        // An injection buffer has no limit.
        if channel.port != Port::Injection {
            let before = channel.pooled(depth);
            channel.held = channel.held.wrapping_add_signed(flits);
            let link = &mut self.links[channel.link as usize];
            link.pooled = link.pooled + channel.pooled(depth) - before;
        }
    }
}
