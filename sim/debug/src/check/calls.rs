//! Call stacks, as nodes of one tree, so that any access can remember its whole backtrace in a word.

use super::clock::CoreIndex;
use crate::code::Code;
use crate::image::Frame;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use ttsim_traces::Cycle;

/// Calls beyond these limits are left out of backtraces.
const MOST_DEPTH: u32 = 32;
const MOST_NODES: usize = 1 << 20;
/// More than a Tensix thread's FIFOs hold.
const MOST_PUSHES: usize = 128;
/// More than the sites whose instructions can be in the coprocessor's units at once.
const ISSUED_SITES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Stack(u32);

/// Who did something, where and when.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trace {
    pub(super) core: CoreIndex,
    pub(super) pc: u32,
    pub(super) stack: Stack,
    pub(super) at: Cycle,
}

impl Trace {
    /// The same for the same line of the same kernel, reached through the same calls.
    pub(super) fn line(&self) -> (Stack, u32) {
        (self.stack, self.pc)
    }
}

enum Node {
    Entry(Option<Code>),
    Call { caller: Stack, pc: u32 },
}

pub(super) struct Calls {
    nodes: Vec<Node>,
    calls: HashMap<(Stack, u32), Stack>,
    /// By the address of the image, which its node keeps alive, and the offset.
    entries: HashMap<(usize, u32), Stack>,
}

/// Where one core is in the tree.
pub(super) struct Position {
    pub(super) stack: Stack,
    /// Calls in progress, and how many of them the stack holds.
    depth: u32,
    held: u32,
    /// A core runs ahead of its Tensix thread. These are the PCs and stacks of pushes that have yet to issue.
    pushes: VecDeque<(u32, Stack)>,
    issued: [(u32, Stack); ISSUED_SITES],
}

impl Default for Calls {
    fn default() -> Self {
        Self { nodes: vec![Node::Entry(None)], calls: HashMap::new(), entries: HashMap::new() }
    }
}

fn add(nodes: &mut Vec<Node>, node: Node) -> Stack {
    nodes.push(node);
    Stack(nodes.len() as u32 - 1)
}

impl Calls {
    /// The stack of a core that has just entered this program.
    pub(super) fn entry(&mut self, code: Option<Code>) -> Stack {
        let Some(code) = code else { return Stack::default() };
        let key = (Arc::as_ptr(&code.image).addr(), code.offset);
        *self.entries.entry(key).or_insert_with(|| add(&mut self.nodes, Node::Entry(Some(code))))
    }

    pub(super) fn call(&mut self, position: &mut Position, pc: u32) {
        if position.depth == position.held && position.held < MOST_DEPTH && self.nodes.len() < MOST_NODES {
            let caller = position.stack;
            let node = || add(&mut self.nodes, Node::Call { caller, pc });
            (position.stack, position.held) = (*self.calls.entry((caller, pc)).or_insert_with(node), position.held + 1);
        }
        position.depth = position.depth.saturating_add(1);
    }

    /// Tells whether there was a call to return from.
    pub(super) fn leave(&self, position: &mut Position) -> bool {
        let Some(depth) = position.depth.checked_sub(1) else { return false };
        position.depth = depth;
        if depth < position.held
            && let Node::Call { caller, .. } = self.nodes[position.stack.0 as usize]
        {
            (position.stack, position.held) = (caller, depth);
        }
        true
    }

    /// The program, and the calls in progress from the innermost out.
    pub(super) fn callers(&self, mut stack: Stack) -> (Option<&Code>, Vec<u32>) {
        let mut pcs = Vec::new();
        loop {
            match &self.nodes[stack.0 as usize] {
                &Node::Call { caller, pc } => {
                    pcs.push(pc);
                    stack = caller;
                }
                Node::Entry(code) => return (code.as_ref(), pcs),
            }
        }
    }

    /// The program, and the frames from the innermost out.
    pub(super) fn frames(&self, trace: &Trace) -> (Option<&Code>, Vec<Frame>) {
        let (Some(code), callers) = self.callers(trace.stack) else { return (None, Vec::new()) };
        (Some(code), [trace.pc].into_iter().chain(callers).flat_map(|pc| code.frames(pc)).collect())
    }
}

impl Position {
    pub(super) fn new(stack: Stack) -> Self {
        Self { stack, depth: 0, held: 0, pushes: VecDeque::new(), issued: [(0, stack); ISSUED_SITES] }
    }

    pub(super) fn push(&mut self, pc: u32) {
        if self.pushes.len() == MOST_PUSHES {
            self.pushes.pop_front();
        }
        self.pushes.push_back((pc, self.stack));
    }

    /// Pushes before it were for the expanders, and never issue.
    pub(super) fn issue(&mut self, pc: u32) {
        if let Some(index) = self.pushes.iter().position(|push| push.0 == pc) {
            self.issued[pc as usize / 4 % ISSUED_SITES] = self.pushes[index];
            self.pushes.drain(..=index);
        }
    }

    /// The stack from which the instruction at `pc` was pushed.
    pub(super) fn pushed_from(&self, pc: u32) -> Stack {
        Some(self.issued[pc as usize / 4 % ISSUED_SITES]).filter(|issued| issued.0 == pc).map_or(self.stack, |it| it.1)
    }
}
