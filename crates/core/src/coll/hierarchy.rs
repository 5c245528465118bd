//! How a group's ranks lie on the machine, as a tree of teams.
//!
//! The hosts' leaders form the top team, which talks by messages. Inside a host, the ranks are divided by socket, then
//! NUMA node, then cache, and then evenly, until no team has more than [`MOST_MEMBERS`]. Fine-grain ranks are divided by
//! process. A team is led by its lowest rank, which stands for it in the team above.
//!
//! Every rank works this out with no messages. It knows the inside of its own host only, and of that only the teams
//! above itself.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Comm;
use crate::sequence::Sequence;
use crate::settings::Switch;

/// The most ranks in a team that works in shared memory, where each reads what all the others write.
pub const MOST_MEMBERS: u32 = 16;

/// How the ranks of an intracommunicator lie on the hosts.
#[derive(Debug)]
pub(crate) enum Placement {
    /// They are one team in shared memory.
    OneTeam,
    /// They are one team that talks by messages.
    Flat,
    Split(Box<Hierarchy>),
}

#[derive(Debug)]
pub(crate) struct Hierarchy {
    /// The ranks of each host, in order. The hosts are in the order of their leaders.
    pub hosts: Vec<Sequence>,
    pub own_host: u32,
    /// Each host's place in that list, by [`island`].
    places: FxHashMap<u32, u32>,
    /// The fewest ranks that a host has.
    pub least_ranks: u32,
    /// Whether each host's ranks follow each other.
    pub are_consecutive: bool,
    /// The inside of this host, divided by what its ranks share.
    by_locality: OnceCell<Layout>,
    /// The same with each team's ranks following each other, for operations that do not commute.
    in_rank_order: OnceCell<Layout>,
}

/// The inside of a host.
#[derive(Debug)]
pub(super) struct Layout {
    /// Its ranks, arranged so that those below any team are adjacent.
    pub order: Sequence,
    /// The teams above this process's ranks, from the lowest up. Each has several members.
    pub tiers: Vec<Tier>,
}

/// A team inside a host, by positions in its [`Layout`].
#[derive(Debug)]
pub(super) struct Tier {
    /// The ranks below it.
    span: Range<u32>,
    /// Where the ranks below each member start, or nothing if each rank is a member.
    starts: Vec<u32>,
}

/// A number that the ranks of `comm` share if they talk through shared memory.
fn island(comm: &Comm, rank: u32) -> u32 {
    comm.rank_state().island_of(comm.group().address(rank))
}

impl Placement {
    #[cold]
    pub fn of(comm: &Comm) -> Self {
        let rank_state = comm.rank_state();
        let may_be_one_team = comm.size() <= MOST_MEMBERS && (rank_state.carrier.is_none() || comm.size() == 1);
        // A rank knows the hosts of its own job only, and all must come to the same teams.
        if comm.group().addresses().any(|address| rank_state.is_foreign(address)) {
            return Self::Flat;
        } else if may_be_one_team && (1..comm.size()).all(|rank| island(comm, rank) == island(comm, 0)) {
            return Self::OneTeam;
        } else if rank_state.settings.two_level == Switch::Off {
            return Self::Flat;
        }
        let hierarchy = Hierarchy::new(comm);
        if hierarchy.hosts.len() < comm.size() as usize { Self::Split(Box::new(hierarchy)) } else { Self::Flat }
    }

    #[inline]
    pub fn hierarchy(&self) -> Option<&Hierarchy> {
        if let Self::Split(hierarchy) = self { Some(hierarchy) } else { None }
    }
}

impl Hierarchy {
    fn new(comm: &Comm) -> Self {
        let (mut places, mut hosts) = (FxHashMap::default(), Vec::<Sequence>::new());
        for rank in 0..comm.size() {
            let place = *places.entry(island(comm, rank)).or_insert_with(|| {
                hosts.push(Sequence::default());
                hosts.len() as u32 - 1
            });
            hosts[place as usize].push(rank);
        }
        Self {
            own_host: places[&island(comm, comm.rank())],
            places,
            least_ranks: hosts.iter().map(Sequence::len).min().unwrap_or(0),
            are_consecutive: hosts.iter().all(Sequence::is_consecutive),
            hosts,
            by_locality: OnceCell::new(),
            in_rank_order: OnceCell::new(),
        }
    }

    pub fn host_of(&self, comm: &Comm, rank: u32) -> u32 {
        self.places[&island(comm, rank)]
    }

    /// The ranks of this rank's host.
    pub fn neighbours(&self) -> &Sequence {
        &self.hosts[self.own_host as usize]
    }

    /// Nothing until every process of this host's ranks has said where it runs.
    pub(super) fn by_locality(&self, comm: &Comm) -> Option<&Layout> {
        if self.by_locality.get().is_none() {
            let (rank_state, ranks) = (comm.rank_state(), self.neighbours());
            let keys = |rank| match rank_state.carrier {
                Some(carrier) => Some([carrier.process_of(comm.process_of(rank).0), 0, 0]),
                // One team is quicker than several, wherever its members run.
                None if ranks.len() <= MOST_MEMBERS => Some([0; 3]),
                None => rank_state.locality_of(comm.process_of(rank)).map(|locality| locality.0.map(u32::from)),
            };
            let keyed = ranks.iter().map(|rank| Some((rank, keys(rank)?))).collect::<Option<_>>()?;
            self.by_locality.get_or_init(|| Layout::new(comm, keyed));
        }
        self.by_locality.get()
    }

    pub(super) fn in_rank_order(&self, comm: &Comm) -> &Layout {
        self.in_rank_order
            .get_or_init(|| Layout::new(comm, self.neighbours().iter().map(|rank| (rank, [0; 3])).collect()))
    }
}

/// A rank, and the numbers of what it is confined to, from the largest part of the machine down.
type Keyed = (u32, [u32; 3]);

impl Layout {
    fn new(comm: &Comm, mut ranks: Vec<Keyed>) -> Self {
        // Each key becomes the lowest rank that has it and the keys before it. So sorting leaves leaders first.
        let mut lowest = FxHashMap::default();
        for (rank, keys) in &mut ranks {
            let mut above = 0;
            for (depth, key) in keys.iter_mut().enumerate() {
                above = *lowest.entry((depth, above, *key)).or_insert(*rank);
                *key = above;
            }
        }
        ranks.sort_by_key(|&(_, keys)| keys);
        let own = ranks.iter().position(|&(rank, _)| rank == comm.rank()).expect("a rank is on its own host") as u32;
        // Fine-grain ranks have no boards, and share this layout with the others of their process.
        let most = if comm.rank_state().carrier.is_some() { u32::MAX } else { MOST_MEMBERS };
        let (mut tiers, mut span) = (Vec::new(), 0..ranks.len() as u32);
        while span.len() > 1 {
            let tier = Tier::dividing(&ranks, span, most);
            span = tier.below(tier.member_above(own).expect("the span holds this rank"));
            tiers.insert(0, tier);
        }
        Self { order: ranks.iter().map(|&(rank, _)| rank).collect(), tiers }
    }
}

impl Tier {
    /// The team above the `ranks` in `span`, of at `most` members.
    fn dividing(ranks: &[Keyed], span: Range<u32>, most: u32) -> Self {
        let key = |position: u32, depth: usize| ranks[position as usize].1[depth];
        let depth = (0..3).find(|&depth| key(span.start, depth) != key(span.end - 1, depth));
        let is_small = span.len() as u32 <= most;
        let mut starts: Vec<_> = match depth.filter(|_| !is_small || most == u32::MAX) {
            Some(depth) => {
                span.clone().filter(|&at| at == span.start || key(at, depth) != key(at - 1, depth)).collect()
            }
            None if is_small => Vec::new(),
            None => span.clone().collect(),
        };
        if starts.len() > most as usize {
            let parts = starts.len().div_ceil(most as usize).min(most as usize);
            starts = (0..parts).map(|part| starts[part * starts.len() / parts]).collect();
        }
        Self { span, starts }
    }

    pub fn size(&self) -> u32 {
        if self.is_lowest() { self.span.len() as u32 } else { self.starts.len() as u32 }
    }

    /// Whether no member stands for other ranks.
    pub fn is_lowest(&self) -> bool {
        self.starts.is_empty()
    }

    /// The position of `member`.
    #[inline]
    pub fn position(&self, member: u32) -> u32 {
        if self.is_lowest() { self.span.start + member } else { self.starts[member as usize] }
    }

    /// The member that is, or stands for, the rank at `position`.
    pub fn member_above(&self, position: u32) -> Option<u32> {
        self.span.contains(&position).then(|| match self.is_lowest() {
            true => position - self.span.start,
            false => self.starts.partition_point(|&start| start <= position) as u32 - 1,
        })
    }

    fn below(&self, member: u32) -> Range<u32> {
        self.position(member)..if member + 1 < self.size() { self.position(member + 1) } else { self.span.end }
    }
}
