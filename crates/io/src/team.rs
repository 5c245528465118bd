//! The ranks that have opened a file: the order of their collective calls, and how they agree on an outcome.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::task::{Context, Poll};

use bytemuck::{Pod, Zeroable};
use tutti_core::{Class, Comm, Error, Info, NodeId, Parked, Result};
use tutti_sys::thread;

pub struct Team {
    /// A duplicate, so that the file's messages match nothing of the user's.
    pub comm: Comm,
    pub node_count: usize,
    /// The node of each rank, if they are of several jobs. A rank knows only its own job's nodes, so they tell each other.
    told_nodes: Option<Vec<u32>>,
    /// The longest answer of [`Self::aggregators`] so far.
    aggregators: RefCell<Vec<u32>>,
    /// The thread that began the call whose turn it is.
    caller: Cell<usize>,
    begun: Cell<u64>,
    ended: Cell<u64>,
    /// The nonblocking calls that are not polled until their turn, by its number.
    parked: RefCell<BTreeMap<u64, Parked>>,
}

/// A place in the order of collective calls, and the thread that took it.
pub struct Turn {
    number: u64,
    caller: usize,
}

/// What a rank brings to an agreement.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Vote<T> {
    /// Its [`Team::failure_code`].
    failure: u64,
    value: T,
}

impl Team {
    /// Collective over `comm`.
    pub async fn new(comm: &Comm) -> Result<Self> {
        let comm = comm.dup(&Info::new()).await?;
        comm.stop_checking_messages();
        let mut told_nodes = None;
        if comm.spans_jobs() {
            let here = comm.node_of(comm.rank());
            let first_here = (0..comm.size()).find(|&rank| comm.node_of(rank) == here);
            told_nodes = Some(comm.allgather_value(first_here.expect("a rank is on its own node")).await?);
        }
        let (aggregators, caller, begun, ended, parked) = Default::default();
        let team = Self { comm, node_count: 0, told_nodes, aggregators, caller, begun, ended, parked };
        let mut nodes = HashSet::new();
        (0..team.comm.size()).for_each(|rank| _ = nodes.insert(team.node_of(rank)));
        Ok(Self { node_count: nodes.len(), ..team })
    }

    /// The node that holds `rank`. Every rank gets the same answer.
    pub fn node_of(&self, rank: u32) -> NodeId {
        self.told_nodes.as_ref().map_or_else(|| self.comm.node_of(rank), |nodes| NodeId(nodes[rank as usize]))
    }

    pub fn is_first(&self) -> bool {
        self.comm.rank() == 0
    }

    /// The next place in the order of collective calls. Take it in the MPI call itself, since an `async` body starts late.
    pub fn next_turn(&self) -> Turn {
        Turn { number: self.begun.replace(self.begun.get() + 1), caller: thread::id() }
    }

    /// Runs `work` once all earlier calls have ended. So a call has the communicator and the buffers to itself.
    pub async fn in_turn<T>(&self, turn: Turn, work: impl Future<Output = T>) -> T {
        std::future::poll_fn(|context| self.poll_turn(turn.number, context)).await;
        self.caller.set(turn.caller);
        let output = work.await;
        self.ended.set(turn.number + 1);
        if self.begun.get() > self.ended.get() {
            self.parked.borrow_mut().remove(&self.ended.get()).into_iter().for_each(Parked::wake);
            self.comm.note_progress();
        }
        output
    }

    fn poll_turn(&self, number: u64, context: &Context) -> Poll<()> {
        if self.ended.get() == number {
            return Poll::Ready(());
        }
        if let Some(task) = Parked::of(context) {
            self.parked.borrow_mut().insert(number, task);
        }
        Poll::Pending
    }

    /// Runs `work` outside the gate for the call whose turn it is. It holds up no thread but the one that began the call.
    pub async fn outside<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        // SAFETY: this crate's work borrows only from the pinned future of its call, which a leak does not free.
        unsafe { self.comm.outside_for(self.caller.get(), work) }.await
    }

    /// This rank's part in finding the first rank that has failed: the greatest of these names that rank and its class.
    fn failure_code<T>(&self, own: &Result<T>) -> u64 {
        own.as_ref().err().map_or(0, |error| u64::from(!self.comm.rank()) << u32::BITS | error.class() as u64)
    }

    /// Gives `own` if the `greatest` failure code is none. Otherwise all fail, with their own error or that of the first.
    async fn conclude<T>(&self, own: Result<T>, greatest: u64) -> Result<T> {
        if greatest == 0 {
            return own;
        }
        let (rank, class) = (!(greatest >> u32::BITS) as u32, Class::from_repr(greatest as u8).unwrap_or(Class::Io));
        let message = self.comm.bcast_list(own.as_ref().err().map_or("", Error::message).as_bytes(), rank).await?;
        own.and(Err(Error::new(class, format_args!("rank {rank}: {}", String::from_utf8_lossy(&message)))))
    }

    /// The value of every rank, unless one has an error.
    pub async fn gather<T: Pod>(&self, own: Result<T>) -> Result<Vec<T>> {
        let votes = self.comm.allgather_value(self.vote(&own)).await?;
        self.conclude(own, votes.iter().map(|vote| vote.failure).fold(0, u64::max)).await?;
        Ok(votes.iter().map(|vote| vote.value).collect())
    }

    /// What `digest` makes of those values, once on each host. Its first rank, at least, also gets them.
    pub async fn digest<T: Pod, D: Pod>(
        &self,
        own: Result<T>,
        digest: impl FnOnce(&[T]) -> D,
    ) -> Result<(D, Option<Vec<T>>)> {
        let mut values = None;
        let count = |votes: &[Vote<T>]| Vote {
            failure: votes.iter().map(|vote| vote.failure).fold(0, u64::max),
            value: digest(values.insert(Vec::from_iter(votes.iter().map(|vote| vote.value)))),
        };
        let Vote { failure, value } = self.comm.digest_values(self.vote(&own), count).await?;
        self.conclude(own, failure).await.map(|_| (value, values))
    }

    fn vote<T: Pod>(&self, own: &Result<T>) -> Vote<T> {
        Vote { failure: self.failure_code(own), value: own.as_ref().copied().unwrap_or(T::zeroed()) }
    }

    /// The least and the greatest of the ranks' values, unless one has an error.
    pub async fn bounds(&self, own: Result<u64>) -> Result<(u64, u64)> {
        let value = *own.as_ref().unwrap_or(&0);
        let [failure, inverse, greatest] = self.comm.maxima([self.failure_code(&own), !value, value]).await?;
        self.conclude(own, failure).await.map(|_| (!inverse, greatest))
    }

    /// The first rank's value, unless some rank has an error.
    pub async fn first(&self, own: Result<u64>) -> Result<u64> {
        Ok(self.bounds(own.map(|value| if self.is_first() { value } else { 0 })).await?.1)
    }

    /// Succeeds on every rank or on none, and not before all have come here.
    pub async fn agree<T>(&self, own: Result<T>) -> Result<T> {
        self.bounds(outline(&own, |_| 0)).await.and(own)
    }

    /// Agrees, and checks that every rank has the same argument `name`.
    pub async fn agree_on(&self, name: &str, own: Result<u64>) -> Result<u64> {
        let (least, greatest) = self.bounds(own.clone()).await?;
        if least == greatest {
            return Ok(least);
        }
        let is_like_first = self.first(own.clone()).await? == own?;
        let (rank, _) = self.bounds(Ok(if is_like_first { u64::MAX } else { self.comm.rank().into() })).await?;
        Err(Error::new(Class::NotSame, format_args!("ranks 0 and {rank} differ in {name}")))
    }

    /// The `count` ranks that aggregate a file's domains: the first of each node, then the second, and so on.
    pub fn aggregators(&self, count: usize) -> Vec<u32> {
        let mut known = self.aggregators.borrow_mut();
        if known.len() < count {
            let (mut met, mut chosen) = (HashMap::<NodeId, u32>::new(), BinaryHeap::new());
            for rank in 0..self.comm.size() {
                chosen.push((*met.entry(self.node_of(rank)).and_modify(|earlier| *earlier += 1).or_default(), rank));
                if chosen.len() > count {
                    chosen.pop();
                }
            }
            *known = chosen.into_sorted_vec().into_iter().map(|(_, rank)| rank).collect();
        }
        known.iter().copied().take(count).collect()
    }

    /// The first rank's `info`. Ranks that went by different hints would wait for each other for ever.
    pub async fn first_info(&self, info: &Info) -> Result<Info> {
        let text = Vec::from_iter(info.iter().flat_map(|(key, value)| [key, b"\0", value, b"\0"])).concat();
        let (text, mut info) = (self.comm.bcast_list(&text, 0).await?, Info::new());
        let mut words = text.split(|&byte| byte == 0);
        while let (Some(key), Some(value)) = (words.next(), words.next()) {
            info.set(key, value);
        }
        Ok(info)
    }
}

/// What `brief` makes of a value, or a copy of the error.
pub fn outline<'a, T, U>(result: &'a Result<T>, brief: impl FnOnce(&'a T) -> U) -> Result<U> {
    result.as_ref().map(brief).map_err(Error::clone)
}
