//! One collective call drawn from a seed, and what a naive reference says of it.

use fastrand::Rng;
use tutti_core::coll::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Collective, Gather, Reduce, ReduceScatter, Root, Scan, Scatter,
};
use tutti_core::{Comm, Group, Request};

use crate::memory::{Element, Layout, Memory, Operation, UNTOUCHED, arrange};

#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray)]
pub enum Kind {
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
}

/// What all the ranks agree on.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub kind: Kind,
    seed: u64,
    count: usize,
    /// A rank of the world.
    root: u32,
    /// The `v` form; for a scan, the exclusive one.
    varies: bool,
    in_place: bool,
    operation: Operation,
}

impl Plan {
    pub fn new(kind: Kind, rng: &mut Rng, ranks: u32) -> Self {
        let has_blocks = !matches!(kind, Kind::Bcast | Kind::Reduce | Kind::Allreduce | Kind::Scan);
        let count = match rng.u8(..24) {
            // Up to three segments of a pipeline, or exactly one.
            0 | 1 => rng.usize(..40_000) / if has_blocks { ranks as usize } else { 1 },
            2 if !has_blocks => 16 << 10,
            2..12 => rng.usize(..4),
            _ => rng.usize(..150),
        };
        let operation = rng.choice(Operation::ALL).unwrap();
        Self {
            kind,
            seed: rng.u64(..),
            count,
            root: rng.u32(..ranks),
            varies: rng.bool(),
            in_place: rng.bool(),
            operation,
        }
    }

    /// This plan with `count` elements in a block or a vector.
    pub fn with_count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    fn rng(&self, from: u32, to: u32) -> Rng {
        Rng::with_seed(self.seed ^ u64::from(from) << 32 ^ u64::from(to) << 48)
    }

    fn elements(&self, count: usize, from: u32, to: u32) -> Vec<Element> {
        let mut rng = self.rng(from, to);
        (0..count).map(|_| [rng.u32(..) | 1, rng.u32(..)]).collect()
    }

    /// The same both ways, as an exchange in place needs. A third of those that vary are empty.
    fn count_between(&self, a: u32, b: u32) -> usize {
        let mut rng = self.rng(a.min(b), a.max(b));
        if self.varies { rng.usize(..=self.count) * rng.usize(..3).min(1) } else { self.count }
    }

    fn block(&self, from: u32, to: u32) -> Vec<Element> {
        self.elements(self.count_between(from, to), from, to)
    }

    fn reduced(&self, count: usize, ranks: &[u32]) -> Option<Vec<Element>> {
        self.operation.fold(ranks.iter().map(|&rank| self.elements(count, rank, 0)))
    }
}

/// Some memory, what it holds before the call, and what it must hold after.
struct Area {
    memory: Memory,
    before: Vec<Element>,
    after: Vec<Element>,
}

/// One rank's part in a plan.
pub struct Case {
    plan: Plan,
    comm: Comm,
    is_persistent: bool,
    /// This rank and the members of its groups, as ranks of the world.
    me: u32,
    ours: Vec<u32>,
    peers: Vec<u32>,
    root: Root,
    in_place: bool,
    /// Picks layouts, which differ between ranks.
    rng: Rng,
    areas: Vec<Area>,
}

fn blank(len: usize) -> Vec<Element> {
    vec![UNTOUCHED; len]
}

impl Case {
    pub fn new(plan: Plan, comm: &Comm, world: &Comm, is_persistent: bool) -> Self {
        let in_world = |group: &Group| group.addresses().map(|at| world.group().rank_of(at).unwrap()).collect();
        let (me, ours, peers): (_, Vec<_>, Vec<_>) = (world.rank(), in_world(comm.group()), in_world(comm.peers()));
        let elsewhere = if me == plan.root { Root::Here } else { Root::Null };
        let root = peers.iter().position(|&peer| peer == plan.root).map_or(elsewhere, |rank| Root::Rank(rank as u32));
        let (in_place, rng) = (plan.in_place && !comm.is_inter(), plan.rng(me, u32::MAX));
        Self { plan, comm: comm.clone(), is_persistent, me, ours, peers, root, in_place, rng, areas: Vec::new() }
    }

    /// Starts the call, or makes its persistent request.
    pub fn request(&mut self) -> Request {
        match self.plan.kind {
            Kind::Bcast => self.bcast(),
            Kind::Gather => self.gather(),
            Kind::Scatter => self.scatter(),
            Kind::Allgather => self.allgather(),
            Kind::Alltoall => self.alltoall(),
            Kind::Reduce | Kind::Allreduce | Kind::Scan => self.reduction(),
            Kind::ReduceScatter => self.reduce_scatter(),
        }
    }

    /// Checks all the memory, and puts it back as it was before the call.
    pub fn check(&mut self) {
        for (index, Area { memory, before, after }) in self.areas.iter_mut().enumerate() {
            assert!(
                memory.holds(after),
                "area {index} is wrong on rank {} of {:?}, in {:?}",
                self.me,
                self.ours,
                self.plan
            );
            memory.fill(before);
        }
    }

    fn launch(&self, operation: impl Collective) -> Request {
        if self.is_persistent { self.comm.init(operation) } else { self.comm.start(operation) }
    }

    fn area_in(&mut self, layout: Layout, before: Vec<Element>, after: Vec<Element>) -> &mut Memory {
        self.areas.push(Area { memory: Memory::new(layout, &before), before, after });
        &mut self.areas.last_mut().unwrap().memory
    }

    fn area(&mut self, before: Vec<Element>, after: Vec<Element>) -> &mut Memory {
        let layout = self.rng.choice(Layout::ALL).unwrap();
        self.area_in(layout, before, after)
    }

    fn source(&mut self, elements: Vec<Element>) -> &mut Memory {
        self.area(elements.clone(), elements)
    }

    fn blocks(&self, block: impl Fn(u32) -> Vec<Element>, is_significant: bool) -> Vec<Vec<Element>> {
        self.peers.iter().filter(|_| is_significant).map(|&peer| block(peer)).collect()
    }

    /// The blocks that each peer sends to `to`. This rank's own is there already if the call is in place.
    fn collected(&mut self, to: u32, is_significant: bool) -> Blocks {
        let plan = self.plan;
        let after = self.blocks(|peer| plan.block(peer, to), is_significant);
        let known = |peer| {
            if self.in_place && peer == self.me { plan.block(peer, to) } else { blank(plan.count_between(peer, to)) }
        };
        let before = self.blocks(known, is_significant);
        self.area(arrange(&before, plan.varies), arrange(&after, plan.varies)).blocks(&after, plan.varies)
    }

    /// Whether this rank has a block of its own in a gather or a scatter.
    fn has_own_block(&self) -> bool {
        matches!(self.root, Root::Rank(_)) && !(self.in_place && self.me == self.plan.root)
    }

    fn bcast(&mut self) -> Request {
        let (plan, root) = (self.plan, self.root);
        let data = if root == Root::Null { blank(plan.count) } else { plan.elements(plan.count, plan.root, 0) };
        let before = if self.me == plan.root { data.clone() } else { blank(plan.count) };
        let buffer = self.area(before, data).buffer();
        self.launch(Bcast { buffer, root })
    }

    fn gather(&mut self) -> Request {
        let (plan, me) = (self.plan, self.me);
        let send = self.has_own_block().then(|| self.source(plan.block(me, plan.root)).buffer());
        let recv = self.collected(plan.root, me == plan.root);
        self.launch(Gather { send, recv, root: self.root, varies: plan.varies })
    }

    fn scatter(&mut self) -> Request {
        let (plan, mine) = (self.plan, self.plan.block(self.plan.root, self.me));
        let blocks = self.blocks(|peer| plan.block(plan.root, peer), self.me == plan.root);
        let send = self.source(arrange(&blocks, plan.varies)).blocks(&blocks, plan.varies);
        let recv = self.has_own_block().then(|| self.area(blank(mine.len()), mine).buffer());
        self.launch(Scatter { send, recv, root: self.root, varies: plan.varies })
    }

    fn allgather(&mut self) -> Request {
        let mine = self.plan.block(self.me, 0);
        let (send, recv) = ((!self.in_place).then(|| self.source(mine).buffer()), self.collected(0, true));
        self.launch(Allgather { send, recv })
    }

    fn alltoall(&mut self) -> Request {
        let (plan, me) = (self.plan, self.me);
        let outgoing = self.blocks(|peer| plan.block(me, peer), true);
        let before = arrange(&outgoing, plan.varies);
        let (send, recv) = if self.in_place {
            let after = arrange(&self.blocks(|peer| plan.block(peer, me), true), plan.varies);
            (None, self.area(before, after).blocks(&outgoing, plan.varies))
        } else {
            (Some(self.source(before).blocks(&outgoing, plan.varies)), self.collected(me, true))
        };
        self.launch(Alltoall { send, recv })
    }

    /// The operand, the place of the result, and the operation. `result` is nothing if that place is to be left alone.
    fn vectors(&mut self, count: usize, result: Option<Vec<Element>>) -> Allreduce {
        let (layout, input) = (self.rng.choice(Layout::ALL).unwrap(), self.plan.elements(count, self.me, 0));
        let (reduction, len) = (self.plan.operation.reduction(layout), result.as_ref().map_or(count, Vec::len));
        if self.in_place {
            let mut after = result.unwrap_or_default();
            after.extend(&input[after.len()..]);
            let memory = self.area_in(layout, input, after);
            return Allreduce { send: memory.buffer(), recv: memory.first(len), reduction };
        }
        let send = self.area_in(layout, input.clone(), input).buffer();
        Allreduce {
            send,
            recv: self.area_in(layout, blank(len), result.unwrap_or_else(|| blank(len))).buffer(),
            reduction,
        }
    }

    fn reduction(&mut self) -> Request {
        let Plan { kind, count, varies, root, .. } = self.plan;
        let result = match kind {
            Kind::Scan => self.plan.reduced(count, &self.ours[..self.comm.rank() as usize + usize::from(!varies)]),
            Kind::Reduce if self.me != root => Some(Vec::new()),
            _ => self.plan.reduced(count, &self.peers),
        };
        let Allreduce { send, recv, reduction } = self.vectors(count, result);
        match kind {
            Kind::Scan => self.launch(Scan { send, recv, reduction, is_inclusive: !varies }),
            Kind::Reduce => self.launch(Reduce { send, recv, reduction, root: self.root }),
            _ => self.launch(Allreduce { send, recv, reduction }),
        }
    }

    fn reduce_scatter(&mut self) -> Request {
        let (plan, size, rank) = (self.plan, self.ours.len(), self.comm.rank() as usize);
        // Both groups of an intercommunicator share out the same total.
        let total = if self.comm.is_inter() { plan.count / 4 * size * self.peers.len() } else { plan.count * size };
        let mut counts = vec![total / size; size];
        for from in (0..size).filter(|_| plan.varies) {
            let mut rng = plan.rng(from as u32, 1);
            let moved = if rng.bool() { counts[from] } else { counts[from] / 3 };
            counts[from] -= moved;
            counts[rng.usize(..size)] += moved;
        }
        let result = plan.reduced(total, &self.peers).unwrap()[counts[..rank].iter().sum()..][..counts[rank]].to_vec();
        let Allreduce { send, recv, reduction } = self.vectors(total, Some(result));
        let shares = plan.varies.then(|| counts.iter().map(|count| count * size_of::<Element>()).collect());
        self.launch(ReduceScatter { send, recv, shares, reduction })
    }
}
