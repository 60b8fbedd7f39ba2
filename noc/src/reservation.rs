//! How a multicast gets the virtual channels of its tree, and how its trains fork.
//!
//! A transaction claims every channel of its tree at once, when it reaches the front of its lane, and each channel
//! serves its claims in order. All trees thus agree on who goes first, and none can deadlock with another. This stands
//! in for the hardware's retries with random backoff, and covers the multicasts that reserve no path as well: those
//! leave at once and wait for their turn at each router.

use crate::channel::{Channel, Route, Train};
use crate::grid::{ChannelId, NONE, Port};
use crate::packet::MULTICAST_CLASS;
use crate::tree::{Claim, Tree};
use crate::{Network, Node, Rectangle};
use std::collections::VecDeque;
use ttsim_traces::Cycle;

/// A place in a tree: the channel by which trains reach a router, and that router's hops from the source.
#[derive(Clone, Copy)]
struct TreeNode {
    channel: ChannelId,
    depth: u32,
}

impl Network {
    /// Forwards the front train of a channel along all its branches, once all can take it.
    #[inline(never)]
    pub(crate) fn forward_multicast(&mut self, id: ChannelId, tree: u32, include_source: bool) {
        let Channel { front, node, port, clear_at, .. } = self.channels[id as usize];
        let at_source = port == Port::Injection;
        if at_source && !self.may_leave_source(id, tree) {
            return;
        }
        let train: Train = self.trains[front];
        let held = self.trees[tree].forks[self.grid.router(node)];
        let mut used = held;
        if at_source && !include_source {
            used[Port::Ejection as usize] = NONE;
        }
        let all_granted = self.trees[tree].claims_queued == 0;
        if !(all_granted || branches(held).all(|onward| self.holds_channel(id, onward, tree)))
            || !branches(used).all(|onward| self.has_room(id, onward, MULTICAST_CLASS, train.count))
        {
            return;
        }
        let mut latest = self.now;
        for onward in branches(used) {
            let start = self.book(onward, train.arrival.max(clear_at), train.count);
            let copy = self.trains.insert(train);
            self.send(onward, copy, MULTICAST_CLASS, start);
            latest = latest.max(start);
        }
        let gone = self.dequeue(id, train.next, train.count, latest);
        self.trains.remove(front);
        if train.last {
            branches(held).for_each(|onward| self.release_claim(onward, gone));
            self.trees[tree].routers_left -= 1;
            if self.trees[tree].routers_left == 0 {
                self.trees.remove(tree);
            }
        }
    }

    /// Claims the tree at its first train, and holds that train back until a path reservation is complete.
    fn may_leave_source(&mut self, lane: ChannelId, tree: u32) -> bool {
        if self.trees[tree].forks.is_empty() {
            self.claim_tree(lane, tree);
        }
        let Tree { rectangle, claims_queued, reserved_at, .. } = self.trees[tree];
        if !rectangle.reserve_path {
            return true;
        }
        if claims_queued == 0 && reserved_at > self.now {
            self.schedule(lane, reserved_at);
        }
        claims_queued == 0 && reserved_at <= self.now
    }

    fn claim_tree(&mut self, lane: ChannelId, tree: u32) {
        let Tree { source, rectangle, .. } = self.trees[tree];
        self.trees[tree].forks.resize(self.grid.routers(), [NONE; 3]);
        let Some(shape) = rectangle.shape(self.grid, source) else { return };
        let (major, minor) = (rectangle.major, rectangle.major.other());
        let mut trunk = TreeNode { channel: lane, depth: 0 };
        for _ in 0..shape.approach {
            trunk = self.claim(tree, trunk, major.into());
        }
        for hops in 0..=shape.trunk {
            if hops > 0 {
                trunk = self.claim(tree, trunk, minor.into());
            }
            if !rectangle.spans(minor, self.channels[trunk.channel as usize].node.along(minor)) {
                continue;
            }
            let mut branch = trunk;
            for hops in 0..=shape.branch {
                if hops > 0 {
                    branch = self.claim(tree, branch, major.into());
                }
                let node = self.channels[branch.channel as usize].node;
                if self.accepts_multicast[self.grid.router(node)] && rectangle.covers(node) {
                    self.claim(tree, branch, Port::Ejection);
                }
            }
        }
        let depth = u64::from(shape.approach) + u64::from(shape.trunk) + u64::from(shape.branch);
        let outward = depth * u64::from(self.timing.hop_cycles);
        self.trees[tree].reserved_at = self.reply(Cycle(self.now.0 + outward), depth);
    }

    /// When the reply that a router `depth` hops away sends at `at` lets the source start.
    fn reply(&self, at: Cycle, depth: u64) -> Cycle {
        Cycle(at.0 + depth * u64::from(self.timing.reservation_reply_cycles)) + self.timing.reservation_cycles
    }

    /// Adds a branch to a tree, on the buddy with the shorter queue unless that bit is static.
    fn claim(&mut self, tree: u32, from: TreeNode, port: Port) -> TreeNode {
        let buddies = self.buddies_after(from.channel, port, MULTICAST_CLASS);
        let buddy =
            self.trees[tree].buddy.unwrap_or_else(|| self.claims(buddies + 1).len() < self.claims(buddies).len());
        let channel = buddies + ChannelId::from(buddy);
        let queue = self.claims(channel);
        let queued = !queue.is_empty();
        queue.push_back(Claim { tree, depth: from.depth, waiting: NONE });
        let tree = &mut self.trees[tree];
        tree.forks[self.grid.router(self.channels[from.channel as usize].node)][port as usize] = channel;
        tree.claims_queued += u32::from(queued);
        tree.routers_left += u32::from(port != Port::Ejection);
        TreeNode { channel, depth: from.depth + 1 }
    }

    fn claims(&mut self, channel: ChannelId) -> &mut VecDeque<Claim> {
        &mut self.claims[(channel - self.grid.buddies(0, MULTICAST_CLASS, false)) as usize]
    }

    /// Whether `tree` holds `onward`. If not, channel `id` is woken when it does.
    fn holds_channel(&mut self, id: ChannelId, onward: ChannelId, tree: u32) -> bool {
        let queued = self.claims(onward).iter_mut().skip(1).find(|claim| claim.tree == tree);
        queued.map(|claim| claim.waiting = id).is_none()
    }

    /// Ends a tree's hold on a channel at `at`, and grants the next claim.
    fn release_claim(&mut self, channel: ChannelId, at: Cycle) {
        let queue = self.claims(channel);
        queue.pop_front();
        let Some(&Claim { tree, depth, waiting }) = queue.front() else { return };
        let reply = self.reply(at, depth.into());
        let tree = &mut self.trees[tree];
        tree.claims_queued -= 1;
        tree.reserved_at = tree.reserved_at.max(reply);
        if tree.rectangle.reserve_path && tree.claims_queued == 0 {
            let (lane, at) = (self.grid.injection(tree.source, false), tree.reserved_at);
            self.schedule(lane, at);
        } else if waiting != NONE {
            self.schedule(waiting, at);
        }
    }

    /// The route of a multicast's first packet.
    pub(crate) fn new_tree(&mut self, source: Node, rectangle: Rectangle, buddy: Option<bool>) -> Route {
        let (forks, reserved_at) = (Vec::new(), Cycle::ZERO);
        let tree =
            self.trees.insert(Tree { source, rectangle, buddy, forks, routers_left: 1, claims_queued: 0, reserved_at });
        Route::Multicast { tree: tree.to_le_bytes(), include_source: rectangle.include_source }
    }
}

fn branches(fork: [ChannelId; 3]) -> impl Iterator<Item = ChannelId> {
    fork.into_iter().filter(|&channel| channel != NONE)
}
