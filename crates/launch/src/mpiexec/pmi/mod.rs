//! The PMI-1 server: what each request means, and so what a rank's exit means.

pub mod connections;
pub mod deadlock;
pub mod link;
mod meeting;
pub mod node_memory;
pub mod stores;

use std::collections::{BTreeMap, HashMap};

use tutti_boot::spawn::{self, Progress};
use tutti_boot::stack::Stack;
use tutti_boot::watch::{LONG_COMMANDS, Signal};
use tutti_boot::wire::{KEY_MAX, LINE_MAX, MAPPING_KEY, Message, STORE_NAME_MAX, VALUE_MAX};

use crate::cause::Cause;
use crate::message::Id;
use crate::pmi::meeting::Meeting;

/// How much of a bad request is quoted to the user.
const QUOTED_CHARS: usize = 80;

/// How far a rank has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It has not spoken, and may be no MPI program at all.
    Silent,
    Initialized,
    InBarrier,
    Finalized,
}

/// What the launcher must do about a request.
#[derive(Debug, PartialEq)]
pub enum Response {
    Wait,
    Reply(Message),
    ReplyToAll(Message),
    ReplyToSome(Vec<u32>, Message),
    Spawn(spawn::Request),
    Signal(Signal),
    Stack(Stack),
    End(Cause),
}

/// The published ports by their services' names, which all worlds share.
pub type Names = HashMap<String, String>;

/// What a world is told of itself.
pub struct Facts {
    pub world: u32,
    /// Which node each rank is on.
    pub mapping: String,
    pub one_machine: bool,
    pub universe_size: Option<u32>,
    /// For each program, a flag of its own that works only with our library.
    pub needs: Vec<Option<&'static str>>,
}

struct Rank {
    appnum: u32,
    stage: Stage,
    /// How many meetings it has come to: one for each of the programs that it runs in turn.
    round: u32,
}

/// The state that the ranks of one world share.
pub struct Server {
    facts: Facts,
    name: String,
    values: HashMap<String, String>,
    /// What has been put since the last fence, and what was put before it, that the hosts have not been sent.
    fresh: Vec<(String, String)>,
    fenced: Vec<(String, String)>,
    ranks: Vec<Rank>,
    /// The requests to spawn that ranks are in the middle of.
    spawning: HashMap<u32, spawn::Reader>,
    in_barrier: usize,
    /// By round, those to which some ranks have yet to come.
    meetings: BTreeMap<u32, Meeting>,
    /// A rank that has exited, and so will come to no further barrier or meeting. None has been to fewer meetings.
    gone: Option<u32>,
}

impl Server {
    /// Takes the number of each rank's program.
    pub fn new(facts: Facts, appnums: impl Iterator<Item = u32>) -> Self {
        let ranks = appnums.map(|appnum| Rank { appnum, stage: Stage::Silent, round: 0 }).collect();
        // Other libraries take no longer value, and then find out among themselves.
        let mapping = Some(facts.mapping.clone()).filter(|mapping| mapping.len() < VALUE_MAX);
        let values = mapping.map(|mapping| (MAPPING_KEY.to_owned(), mapping)).into_iter().collect();
        let name = format!("tutti_{}_{}", std::process::id(), facts.world);
        Self {
            facts,
            name,
            values,
            fresh: Vec::new(),
            fenced: Vec::new(),
            ranks,
            spawning: HashMap::new(),
            in_barrier: 0,
            meetings: BTreeMap::new(),
            gone: None,
        }
    }

    /// Stores what a parent has for its children.
    pub fn preput(&mut self, values: Vec<(String, String)>) {
        self.values.extend(values);
    }

    /// What the hosts must be sent before the ranks hear that a fence is over.
    pub fn take_fenced(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.fenced)
    }

    pub fn appnum(&self, rank: u32) -> u32 {
        self.ranks[rank as usize].appnum
    }

    pub fn stage(&self, rank: u32) -> Stage {
        self.ranks[rank as usize].stage
    }

    pub fn size(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// Notes that a rank has exited.
    pub fn leave(&mut self, rank: u32) {
        self.gone = self.gone.into_iter().chain([rank]).min_by_key(|&rank| self.ranks[rank as usize].round);
    }

    /// The rank for which others would wait for ever.
    pub fn missed(&self) -> Option<u32> {
        let is_awaited = |rank: u32| {
            self.meetings.range(self.ranks[rank as usize].round..).any(|(_, meeting)| !meeting.waiters.is_empty())
        };
        self.gone.filter(|&rank| self.in_barrier > 0 || is_awaited(rank))
    }

    /// Takes a line from a rank, without its newline.
    pub fn handle(&mut self, rank: u32, line: &[u8], names: &mut Names) -> Response {
        let opened = || (line == spawn::OPENING).then(spawn::Reader::default);
        let response = match self.spawning.remove(&rank).or_else(opened) {
            Some(reader) => reader.push(line).map(|progress| match progress {
                Progress::Whole(request) => Response::Spawn(request),
                Progress::More(reader) => {
                    self.spawning.insert(rank, reader);
                    Response::Wait
                }
            }),
            None => {
                let request = Message::from_line(line);
                let fits =
                    line.len() < LINE_MAX || request.command().is_some_and(|command| LONG_COMMANDS.contains(&command));
                fits.then(|| self.respond(rank, &request, names)).flatten()
            }
        };
        response.unwrap_or_else(|| {
            let request = String::from_utf8_lossy(line).chars().take(QUOTED_CHARS).collect();
            Response::End(Cause::BadRequest { id: Id { world: self.facts.world, rank }, request })
        })
    }

    fn respond(&mut self, rank: u32, request: &Message, names: &mut Names) -> Option<Response> {
        let success = |command| Message::new(command).with("rc", 0);
        let failure = |command, why| Message::new(command).with("rc", 1).with("msg", why);
        let (id, universe_size) =
            (Id { world: self.facts.world, rank }, self.facts.universe_size.map_or(-1, i64::from));
        let Rank { appnum, stage, round } = &mut self.ranks[rank as usize];
        let reply = match request.command()? {
            "abort" => return Some(Response::End(Cause::Aborted { id, code: request.parsed("exitcode")? })),
            "stack" => return Stack::from_message(request).map(Response::Stack),
            _ if *stage == Stage::InBarrier => return None,
            "init" if request.field("pmi_version")? == "1" => {
                *stage = Stage::Initialized;
                // The fields after the version spare our own library four round trips. Others skip them.
                let reply = success("response_to_init")
                    .with("pmi_version", 1)
                    .with("pmi_subversion", 1)
                    .with("kvsname", &self.name)
                    .with("appnum", appnum)
                    .with("one_machine", self.facts.one_machine)
                    .with("round", round)
                    .with("universe", universe_size);
                self.values.get(MAPPING_KEY).into_iter().fold(reply, |reply, mapping| reply.with("mapping", mapping))
            }
            "get_maxes" | "get_my_kvsname" if let Some(&Some(flag)) = self.facts.needs.get(*appnum as usize) => {
                return Some(Response::End(Cause::Stranger { id, flag }));
            }
            "get_maxes" => success("maxes")
                .with("kvsname_max", STORE_NAME_MAX)
                .with("keylen_max", KEY_MAX)
                .with("vallen_max", VALUE_MAX),
            "get_my_kvsname" => success("my_kvsname").with("kvsname", &self.name),
            "get_appnum" => success("appnum").with("appnum", appnum),
            "get_universe_size" => success("universe_size").with("size", universe_size),
            "put" => {
                self.fresh.push((request.parsed("key")?, request.parsed("value")?));
                self.values.extend(self.fresh.last().cloned());
                success("put_result")
            }
            "get" => match self.values.get(request.field("key")?) {
                Some(value) => success("get_result").with("value", value),
                None => failure("get_result", "no_such_key"),
            },
            "publish_name" if names.contains_key(request.field("service")?) => {
                failure("publish_result", "name_is_taken")
            }
            "publish_name" => {
                names.insert(request.parsed("service")?, request.parsed("port")?);
                success("publish_result")
            }
            "unpublish_name" => match names.remove(request.field("service")?) {
                Some(_) => success("unpublish_result"),
                None => failure("unpublish_result", "no_such_name"),
            },
            "lookup_name" => match names.get(request.field("service")?) {
                Some(port) => success("lookup_result").with("port", port),
                None => failure("lookup_result", "no_such_name"),
            },
            "barrier_in" => return Some(self.enter_barrier(rank)),
            "meet" => return Some(self.meet(rank, request.parsed("proposal")?, request.parsed("waits")?)),
            "finalize" => {
                *stage = Stage::Finalized;
                success("finalize_ack")
            }
            _ => return Signal::from_message(request).map(Response::Signal),
        };
        Some(Response::Reply(reply))
    }

    fn meet(&mut self, rank: u32, proposal: String, waits: bool) -> Response {
        let (size, state) = (self.ranks.len(), &mut self.ranks[rank as usize]);
        let (round, meeting) = (state.round, self.meetings.entry(state.round).or_default());
        (state.round, state.stage) = (round + 1, Stage::InBarrier);
        let answered = meeting.arrive(rank, proposal, waits, size);
        answered.iter().for_each(|&rank| self.ranks[rank as usize].stage = Stage::Initialized);
        let reply = Message::new("met").with("rc", 0).with("proposal", &meeting.proposal);
        if meeting.is_over(size) {
            self.meetings.remove(&round);
            self.fenced.append(&mut self.fresh);
        }
        if answered.len() == size { Response::ReplyToAll(reply) } else { Response::ReplyToSome(answered, reply) }
    }

    fn enter_barrier(&mut self, rank: u32) -> Response {
        self.ranks[rank as usize].stage = Stage::InBarrier;
        self.in_barrier += 1;
        if self.in_barrier < self.ranks.len() {
            return Response::Wait;
        }
        self.in_barrier = 0;
        self.fenced.append(&mut self.fresh);
        self.ranks.iter_mut().for_each(|rank| rank.stage = Stage::Initialized);
        Response::ReplyToAll(Message::new("barrier_out").with("rc", 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> Server {
        Server::new(
            Facts {
                world: 0,
                mapping: "(vector,(0,1,2))".into(),
                one_machine: true,
                universe_size: None,
                needs: Vec::new(),
            },
            0..2,
        )
    }

    fn send(server: &mut Server, rank: u32, line: &str) -> Response {
        server.handle(rank, line.as_bytes(), &mut Names::new())
    }

    #[test]
    fn a_barrier_opens_for_the_last_rank_and_can_be_used_again() {
        let mut server = pair();
        for first in [0, 1] {
            assert_eq!(send(&mut server, first, "cmd=barrier_in"), Response::Wait);
            assert!(matches!(send(&mut server, 1 - first, "cmd=barrier_in"), Response::ReplyToAll(_)));
        }
    }

    #[test]
    fn a_rank_is_missed_only_once_another_waits() {
        let mut server = pair();
        server.leave(1);
        assert_eq!(server.missed(), None);
        send(&mut server, 0, "cmd=barrier_in");
        assert_eq!(server.missed(), Some(1));
    }

    #[test]
    fn any_line_gets_one_line_of_reply_or_ends_the_job() {
        const COMMANDS: &str =
            "init get_maxes get_my_kvsname put get barrier_in finalize abort publish_name lookup_name";
        const FIELDS: &str = "key= value= service= port= pmi_version= exitcode= cmd= nprocs= totspawns=";
        let pick = |rng: &mut fastrand::Rng, words: &'static str| rng.choice(Vec::from_iter(words.split(' '))).unwrap();
        let mut replies = 0;
        for seed in 0..2000 {
            let (rng, mut server, mut names) = (&mut fastrand::Rng::with_seed(seed), pair(), Names::new());
            for _ in 0..20 {
                let mut line = format!("cmd={}", pick(rng, COMMANDS)).into_bytes();
                for _ in 0..rng.u8(..6) {
                    line.extend([" ", pick(rng, FIELDS), pick(rng, "1 a  -1 99999999999 = %")].concat().bytes());
                }
                match rng.u8(..40) {
                    0 => line = pick(rng, "mcmd=spawn endcmd").into(),
                    1..10 => line.insert(rng.usize(..line.len()), rng.u8(..).max(b'\n' + 1)),
                    _ => {}
                }
                if let Response::Reply(reply) = server.handle(rng.u32(..2), &line, &mut names) {
                    assert!(reply.command().is_some() && !reply.to_string().contains('\n'), "seed {seed}");
                    replies += 1;
                }
            }
        }
        assert!(replies > 1000, "too few requests were valid to prove anything");
    }

    #[test]
    fn bad_requests_end_the_job() {
        for line in ["", "hello", "cmd=dance", "cmd=put key=k", "cmd=get", "cmd=abort", "cmd=init pmi_version=2"] {
            let cause = Cause::BadRequest { id: Id { world: 0, rank: 1 }, request: line.to_owned() };
            assert_eq!(send(&mut pair(), 1, line), Response::End(cause));
        }
        let mut server = pair();
        send(&mut server, 0, "cmd=barrier_in");
        assert!(matches!(send(&mut server, 0, "cmd=barrier_in"), Response::End(_)));
    }
}
