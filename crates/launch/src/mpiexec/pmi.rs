//! The PMI-1 server: what each request means, and so what a rank's exit means.

use std::collections::HashMap;

use tutti_boot::NodeMap;
use tutti_boot::wire::{KEY_MAX, MAPPING_KEY, Message, STORE_NAME_MAX, VALUE_MAX};

use crate::cause::Cause;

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
    End(Cause),
}

struct Rank {
    appnum: u32,
    stage: Stage,
}

/// The state that the ranks of one job share.
pub struct Server {
    name: String,
    universe_size: i64,
    values: HashMap<String, String>,
    ranks: Vec<Rank>,
    in_barrier: usize,
    /// A rank that has exited, and so will come to no further barrier.
    gone: Option<u32>,
}

impl Server {
    /// Takes the number of each rank's program.
    pub fn new(name: String, appnums: impl Iterator<Item = u32>, nodes: &NodeMap, universe_size: Option<u32>) -> Self {
        let ranks: Vec<_> = appnums.map(|appnum| Rank { appnum, stage: Stage::Silent }).collect();
        let values = HashMap::from([(MAPPING_KEY.to_owned(), nodes.to_mapping())]);
        Self { name, universe_size: universe_size.map_or(-1, i64::from), values, ranks, in_barrier: 0, gone: None }
    }

    pub fn stage(&self, rank: u32) -> Stage {
        self.ranks[rank as usize].stage
    }

    /// Notes that a rank has exited.
    pub fn leave(&mut self, rank: u32) {
        self.gone.get_or_insert(rank);
    }

    /// The rank for which others would wait for ever.
    pub fn missed(&self) -> Option<u32> {
        self.gone.filter(|_| self.in_barrier > 0)
    }

    pub fn handle(&mut self, rank: u32, request: &Message) -> Response {
        self.respond(rank, request).unwrap_or_else(|| {
            Response::End(Cause::BadRequest { rank, request: request.to_string().chars().take(QUOTED_CHARS).collect() })
        })
    }

    fn respond(&mut self, rank: u32, request: &Message) -> Option<Response> {
        let success = |command| Message::new(command).with("rc", 0);
        let Rank { appnum, stage } = &mut self.ranks[rank as usize];
        let reply = match request.command()? {
            "abort" => return Some(Response::End(Cause::Aborted { rank, code: request.parsed("exitcode")? })),
            _ if *stage == Stage::InBarrier => return None,
            "init" if request.field("pmi_version")? == "1" => {
                *stage = Stage::Initialized;
                // The fields after the version spare our own library four round trips. Others skip them.
                success("response_to_init")
                    .with("pmi_version", 1)
                    .with("pmi_subversion", 1)
                    .with("kvsname", &self.name)
                    .with("appnum", appnum)
                    .with("one_machine", true)
                    .with("universe", self.universe_size)
                    .with("mapping", &self.values[MAPPING_KEY])
            }
            "get_maxes" => success("maxes")
                .with("kvsname_max", STORE_NAME_MAX)
                .with("keylen_max", KEY_MAX)
                .with("vallen_max", VALUE_MAX),
            "get_my_kvsname" => success("my_kvsname").with("kvsname", &self.name),
            "get_appnum" => success("appnum").with("appnum", appnum),
            "get_universe_size" => success("universe_size").with("size", self.universe_size),
            "put" => {
                self.values.insert(request.parsed("key")?, request.parsed("value")?);
                success("put_result")
            }
            "get" => match self.values.get(request.field("key")?) {
                Some(value) => success("get_result").with("value", value),
                None => Message::new("get_result").with("rc", 1).with("msg", "no_such_key"),
            },
            "barrier_in" => return Some(self.enter_barrier(rank)),
            "finalize" => {
                *stage = Stage::Finalized;
                success("finalize_ack")
            }
            _ => return None,
        };
        Some(Response::Reply(reply))
    }

    fn enter_barrier(&mut self, rank: u32) -> Response {
        self.ranks[rank as usize].stage = Stage::InBarrier;
        self.in_barrier += 1;
        if self.in_barrier < self.ranks.len() {
            return Response::Wait;
        }
        self.in_barrier = 0;
        self.ranks.iter_mut().for_each(|rank| rank.stage = Stage::Initialized);
        Response::ReplyToAll(Message::new("barrier_out").with("rc", 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> Server {
        Server::new("job".to_owned(), [0, 1].into_iter(), &NodeMap::from_nodes([0, 0]), None)
    }

    fn send(server: &mut Server, rank: u32, line: &str) -> Response {
        server.handle(rank, &Message::from_line(line.as_bytes()))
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
    fn bad_requests_end_the_job() {
        for line in ["", "hello", "cmd=dance", "cmd=put key=k", "cmd=get", "cmd=abort", "cmd=init pmi_version=2"] {
            let cause = Cause::BadRequest { rank: 1, request: line.to_owned() };
            assert_eq!(send(&mut pair(), 1, line), Response::End(cause));
        }
        let mut server = pair();
        send(&mut server, 0, "cmd=barrier_in");
        assert!(matches!(send(&mut server, 0, "cmd=barrier_in"), Response::End(_)));
    }
}
