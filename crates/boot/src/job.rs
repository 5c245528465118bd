//! A process's view of the job that it belongs to.

use std::env;

use rustix::fs::{FileType, fstat};

use tutti_sys::SharedMemory;

use crate::alone::Alone;
use crate::client::Client;
use crate::detect::{Launcher, take_launcher};
use crate::pmix::Pmix;
use crate::watch::{Notice, Signal};
use crate::wire::{KEY_MAX, Message, NODE_MEMORY};
use crate::{Command, Error, NodeMap, Result, abort};

/// The longest key, leaving room for a piece's number.
const KEY_LIMIT: usize = KEY_MAX - 8;

/// This process's place in its job, and a key-value store that all its ranks share.
#[derive(Debug)]
pub struct Job {
    rank: u32,
    size: u32,
    appnum: Option<u32>,
    universe_size: Option<u32>,
    nodes: NodeMap,
    one_machine: bool,
    spawned: bool,
    /// How many programs this rank has run before this one, if the launcher is our own.
    round: u32,
    server: Server,
    is_finalized: bool,
}

/// Who keeps the store.
#[derive(Debug)]
enum Server {
    None(Alone),
    Pmi(Client),
    Pmix(Box<Pmix>),
}

impl Job {
    /// Joins the job that the launcher started, or makes a job of one if there is no launcher.
    ///
    /// This takes the launcher's connection, so a process joins once and keeps the result: a second call, like
    /// a call in any program that this process starts, gives a job of one.
    pub fn join() -> Result<Self> {
        let job = Self::find()?;
        abort::set_rank(job.rank);
        abort::set_member(true);
        if job.has_own_launcher() {
            crate::stack::start();
        }
        Ok(job)
    }

    fn find() -> Result<Self> {
        let job = match take_launcher()? {
            Launcher::Absent => return Ok(Self::alone()),
            Launcher::Inherited { socket, rank, size } => Self::through(Client::new(socket), rank, size),
            Launcher::Dialled { socket, id } => {
                let mut client = Client::new(socket);
                let (rank, size) = client.identify(id)?;
                Self::through(client, rank, size)
            }
            Launcher::Pmix(pmix) => Self::through_pmix(pmix),
        };
        flush_output_by_line();
        job
    }

    fn alone() -> Self {
        let (nodes, server) = (NodeMap::from_nodes([0]), Server::None(Alone::default()));
        Self {
            rank: 0,
            size: 1,
            appnum: None,
            universe_size: None,
            nodes,
            one_machine: true,
            spawned: false,
            round: 0,
            server,
            is_finalized: false,
        }
    }

    fn through_pmix(pmix: Box<Pmix>) -> Result<Self> {
        let nodes = pmix.nodes()?;
        Ok(Self {
            rank: pmix.rank(),
            size: pmix.size()?,
            appnum: pmix.appnum(),
            universe_size: pmix.universe_size(),
            one_machine: nodes.node_count() == 1,
            nodes,
            spawned: pmix.is_spawned(),
            round: 0,
            server: Server::Pmix(pmix),
            is_finalized: false,
        })
    }

    fn through(mut client: Client, rank: u32, size: u32) -> Result<Self> {
        if rank >= size {
            return Err(Error::Variable("PMI_RANK"));
        }
        let welcome = client.greet()?;
        let (appnum, universe_size) = (welcome.appnum, welcome.universe_size);
        let mut job = Self { rank, size, appnum, universe_size, server: Server::Pmi(client), ..Self::alone() };
        job.round = welcome.round.unwrap_or(0);
        job.spawned = env::var("PMI_SPAWNED").is_ok_and(|value| value == "1");
        job.nodes = match welcome.mapping.and_then(|text| NodeMap::from_mapping(&text, size)) {
            Some(nodes) => nodes,
            None => job.exchange_host_names()?,
        };
        job.one_machine = welcome.one_machine.unwrap_or(job.nodes.node_count() == 1);
        Ok(job)
    }

    fn exchange_host_names(&mut self) -> Result<NodeMap> {
        let key = |rank| format!("tutti-host-{rank}");
        self.put(&key(self.rank), rustix::system::uname().nodename().to_bytes())?;
        self.fence()?;
        let names = (0..self.size).map(|rank| self.get(rank, &key(rank))).collect::<Result<Vec<_>>>()?;
        Ok(NodeMap::from_labels(names))
    }

    /// This process's rank in the job.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// How many processes the job has.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Which of the launcher's programs this process runs, if the launcher says.
    pub fn appnum(&self) -> Option<u32> {
        self.appnum
    }

    /// How many processes could usefully run in all, if the launcher says.
    pub fn universe_size(&self) -> Option<u32> {
        self.universe_size
    }

    pub fn has_launcher(&self) -> bool {
        !matches!(self.server, Server::None(_))
    }

    /// Whether the launcher is our own `mpiexec`, which serves a process even after it has finalized.
    pub fn has_own_launcher(&self) -> bool {
        matches!(&self.server, Server::Pmi(client) if client.is_ours)
    }

    /// Where the ranks are.
    pub fn nodes(&self) -> &NodeMap {
        &self.nodes
    }

    /// Whether all the ranks are on this machine, as they are on pretend hosts, so that loopback reaches them.
    /// Under our own `mpiexec` this also covers the jobs that they spawn, and the one that spawned them.
    pub fn is_on_one_machine(&self) -> bool {
        self.one_machine
    }

    /// Stores a value, which every rank can get after the next fence. A key is put once in a job, and is made
    /// of at most 56 letters, digits and `-_.:`.
    pub fn put(&mut self, key: &str, value: &[u8]) -> Result<()> {
        check_key(key)?;
        match &mut self.server {
            Server::None(alone) => drop(alone.values.insert(key.to_owned(), value.to_vec())),
            Server::Pmi(client) => client.put(key, value)?,
            Server::Pmix(pmix) => pmix.put(key, value)?,
        }
        Ok(())
    }

    /// Waits for every rank of the job, and makes what they have put visible.
    pub fn fence(&mut self) -> Result<()> {
        match &mut self.server {
            Server::None(_) => Ok(()),
            Server::Pmi(client) => client.barrier(),
            Server::Pmix(pmix) => pmix.fence(),
        }
    }

    /// The same, but it calls `meanwhile` over and over as it waits.
    pub fn fence_with(&mut self, mut meanwhile: impl FnMut()) -> Result<()> {
        std::thread::scope(|scope| {
            let fence = tutti_sys::thread::without_signals(|| {
                std::thread::Builder::new().spawn_scoped(scope, || self.fence())
            })?;
            while !fence.is_finished() {
                meanwhile();
            }
            fence.join().expect("a fence does not panic")
        })
    }

    /// A number that tells apart the programs which a rank runs one after the other.
    pub fn round(&self) -> u32 {
        self.round
    }

    /// The memory that this node's ranks share, if the launcher is our own and so keeps that. The first rank to ask
    /// gives its `name` and its size in `bytes`.
    pub fn node_memory(&mut self, name: &str, bytes: usize) -> Result<Option<SharedMemory>> {
        self.ask_for_memory(Message::new(NODE_MEMORY).with("name", name).with("round", self.round).with("bytes", bytes))
    }

    /// The same for further memory, which as many ranks as `takers` ask for with one `token`.
    pub fn more_node_memory(
        &mut self,
        name: &str,
        bytes: usize,
        token: u64,
        takers: u32,
    ) -> Result<Option<SharedMemory>> {
        let request = Message::new(NODE_MEMORY).with("name", name).with("bytes", bytes);
        self.ask_for_memory(request.with("token", token).with("takers", takers))
    }

    fn ask_for_memory(&mut self, request: Message) -> Result<Option<SharedMemory>> {
        match &mut self.server {
            Server::Pmi(client) if client.is_ours => client.node_memory(&request).map(Some),
            _ => Ok(None),
        }
    }

    /// Gives every rank the same one of their proposals: rank 0's, unless it comes after a rank that did not wait.
    ///
    /// This is a fence, except under our own launcher. There it waits for the other ranks only if it `waits`, and a value
    /// can be got as soon as it has been put.
    pub fn meet(&mut self, proposal: &[u8], waits: bool) -> Result<Vec<u8>> {
        const KEY: &str = "tutti-proposal";
        match &mut self.server {
            _ if self.size == 1 => Ok(proposal.to_vec()),
            Server::Pmi(client) if client.is_ours => client.meet(proposal, waits),
            _ => {
                if self.rank == 0 {
                    self.put(KEY, proposal)?;
                }
                self.fence()?;
                self.get(0, KEY)
            }
        }
    }

    /// Fetches a value that rank `owner` put before the last fence, or that the parent gave to [`Self::spawn`].
    pub fn get(&mut self, owner: u32, key: &str) -> Result<Vec<u8>> {
        check_key(key)?;
        let value = match &mut self.server {
            Server::None(alone) => alone.values.get(key).cloned(),
            Server::Pmi(client) => client.get(key)?,
            Server::Pmix(pmix) => pmix.get(owner, key)?,
        };
        value.ok_or_else(|| Error::MissingKey(key.to_owned()))
    }

    /// Starts another job, whose ranks can [`get`](Self::get) the `preput` values with no fence. One rank calls
    /// this. The children work in this process's folder unless a command names another.
    ///
    /// If a program cannot be started, the error is [`Error::Spawn`], no child is left, and this job goes on.
    pub fn spawn(&mut self, commands: &[Command], preput: &[(&str, &[u8])]) -> Result<()> {
        preput.iter().try_for_each(|(key, _)| check_key(key))?;
        let mut commands = commands.to_vec();
        if commands.iter().all(|command| command.count == 0) {
            return Err(Error::Spawn("there is no process to start".into()));
        }
        let here = env::current_dir().map_err(|error| Error::Spawn(format!("the working folder is lost: {error}")))?;
        for command in &mut commands {
            command.folder = Some(command.folder.as_ref().map_or_else(|| here.clone(), |folder| here.join(folder)));
            // The program is named from here, wherever it is to work.
            let file = here.join(&command.program);
            if command.program.as_encoded_bytes().contains(&b'/')
                && command.folder.as_ref() != Some(&here)
                && file.is_file()
            {
                command.program = file.into();
            }
        }
        match &mut self.server {
            Server::None(alone) => alone.helper()?.spawn(commands, preput),
            Server::Pmi(client) => client.spawn(commands, preput),
            Server::Pmix(pmix) => pmix.spawn(&commands, preput),
        }
    }

    /// Whether another job started this one with [`Self::spawn`].
    pub fn is_spawned(&self) -> bool {
        self.spawned
    }

    /// Names a port for every job under the same launcher. Gives `false` if the name is taken.
    pub fn publish(&mut self, service: &str, port: &str) -> Result<bool> {
        // Slurm and Open MPI report success either way, here and in `unpublish`.
        if self.lookup(service)?.is_some() {
            return Ok(false);
        }
        match &mut self.server {
            Server::None(alone) => alone.helper()?.publish(service, port),
            Server::Pmi(client) => client.publish(service, port),
            Server::Pmix(pmix) => pmix.publish(service, port),
        }
    }

    /// Withdraws a name. Gives `false` if it is not published.
    pub fn unpublish(&mut self, service: &str) -> Result<bool> {
        if self.lookup(service)?.is_none() {
            return Ok(false);
        }
        match &mut self.server {
            Server::None(alone) => alone.helper()?.unpublish(service),
            Server::Pmi(client) => client.unpublish(service),
            Server::Pmix(pmix) => pmix.unpublish(service),
        }
    }

    /// The port that is published under a name.
    pub fn lookup(&mut self, service: &str) -> Result<Option<String>> {
        match &mut self.server {
            Server::None(alone) => alone.helper()?.lookup(service),
            Server::Pmi(client) => client.lookup(service),
            Server::Pmix(pmix) => pmix.lookup(service),
        }
    }

    /// Tells the launcher, if it is one that listens. If it has gone, this process is about to be ended.
    pub fn signal(&mut self, signal: &Signal) {
        let client = match (&mut self.server, signal) {
            (Server::Pmi(client), _) => Some(client),
            (Server::None(alone), Signal::Connection { .. }) => alone.started_helper(),
            _ => None,
        };
        if let Some(client) = client.filter(|_| !self.is_finalized) {
            let _ = client.signal(signal);
        }
    }

    /// What the launcher has had to say since the last call.
    pub fn notices(&mut self) -> Vec<Notice> {
        match &mut self.server {
            Server::Pmi(client) if !self.is_finalized => client.notices().unwrap_or_default(),
            _ => Vec::new(),
        }
    }

    /// Tells the launcher that this process may now exit without harm to the others.
    /// A job of one with no launcher waits here for the jobs that it has spawned.
    pub fn finalize(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_finalized, true) {
            return Ok(());
        }
        abort::set_member(false);
        match &mut self.server {
            Server::None(alone) => alone.finalize(),
            Server::Pmi(client) => client.finalize(),
            Server::Pmix(pmix) => pmix.finalize(),
        }
    }

    /// Takes [`Self::finalize`] back where that can be done. Only our own `mpiexec` is still listening by then, and
    /// this process's death then ends the job again.
    pub fn resume(&mut self) -> Result<()> {
        match &mut self.server {
            _ if !self.is_finalized => return Ok(()),
            Server::None(_) => {}
            Server::Pmi(client) if client.is_ours => drop(client.greet()?),
            Server::Pmi(_) | Server::Pmix(_) => return Ok(()),
        }
        self.is_finalized = false;
        abort::set_member(true);
        Ok(())
    }
}

/// A launcher gives each rank a pipe, for which C would hold back 4 KiB of output: progress would not show, and
/// the lines before a crash would be lost. Buffering that the program or `stdbuf` has chosen is left alone.
fn flush_output_by_line() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
        fn __fbufsize(stream: *mut libc::FILE) -> usize;
        fn fwide(stream: *mut libc::FILE, mode: libc::c_int) -> libc::c_int;
    }
    /// Glibc sets this flag if the stream has been given a buffer, or told to use none.
    const USER_BUFFER: libc::c_int = 1;
    // A stream that has a buffer before its first output, which gives it an orientation, has it from `setvbuf`.
    // SAFETY: `stdout` is libc's own stream, whose first field is its flags. Neither call changes it.
    let is_chosen =
        unsafe { *stdout.cast::<libc::c_int>() & USER_BUFFER != 0 || __fbufsize(stdout) > 0 && fwide(stdout, 0) == 0 };
    if !is_chosen && fstat(rustix::stdio::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo()) {
        // A stream that is in use goes on filling its old buffer in the old way, so it is given a new one.
        // SAFETY: `stdout` is libc's own stream, and the new buffer is never freed.
        unsafe {
            let size = __fbufsize(stdout);
            let buffer = if size > 0 { libc::malloc(size) } else { std::ptr::null_mut() };
            libc::setvbuf(stdout, buffer.cast(), libc::_IOLBF, size);
        }
    }
}

fn check_key(key: &str) -> Result<()> {
    let plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    if plain && (1..=KEY_LIMIT).contains(&key.len()) { Ok(()) } else { Err(Error::InvalidKey(key.to_owned())) }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::net::UnixStream;
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::client::PIECE;
    use crate::wire::Message;

    /// Joins a server as strict as Slurm, which has one rank and offers no mapping.
    fn join_strict_server() -> Job {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        thread::spawn(move || {
            let (mut reader, mut line, mut values) = (BufReader::new(&theirs), Vec::new(), HashMap::new());
            while reader.read_until(b'\n', &mut line).unwrap() > 0 {
                assert!(line.len() < 1024 && reader.buffer().is_empty());
                let request = Message::from_line(&std::mem::take(&mut line));
                let key = request.parsed::<String>("key");
                let reply = match request.command().unwrap() {
                    "init" => Message::new("response_to_init"),
                    "get_my_kvsname" => Message::new("my_kvsname").with("kvsname", "s".repeat(255)),
                    "get_appnum" => Message::new("appnum").with("appnum", -1),
                    "get_universe_size" => Message::new("universe_size").with("size", 3),
                    "barrier_in" => Message::new("barrier_out"),
                    "put" => {
                        values.insert(key, request.parsed::<String>("value").unwrap());
                        Message::new("put_result")
                    }
                    "get" if values.contains_key(&key) => Message::new("get_result").with("value", &values[&key]),
                    "get" => Message::new("get_result").with("rc", 1).with("value", "unknown"),
                    _ => return,
                };
                (&theirs).write_all(&reply.to_line()).unwrap();
            }
        });
        Job::through(Client::new(ours.into()), 0, 1).unwrap()
    }

    #[test]
    fn values_of_any_length_come_back() {
        for mut job in [Job::alone(), join_strict_server()] {
            for length in [0, 1, PIECE, PIECE + 1, 5 * PIECE] {
                let (key, value) = (format!("{length:0KEY_LIMIT$}"), Vec::from_iter((0..length).map(|at| at as u8)));
                job.put(&key, &value).unwrap();
                job.fence().unwrap();
                assert_eq!(job.get(0, &key).unwrap(), value);
            }
            assert!(matches!(job.get(0, "absent"), Err(Error::MissingKey(_))));
            assert!(matches!(job.put("two words", b""), Err(Error::InvalidKey(_))));
        }
    }

    #[test]
    fn a_terse_launcher_is_asked_for_each_fact() {
        let job = join_strict_server();
        assert_eq!(
            (job.appnum(), job.universe_size(), job.nodes().ranks_on(crate::NodeId(0))),
            (None, Some(3), vec![0])
        );
    }

    #[test]
    fn a_launcher_that_hangs_up_is_an_error() {
        let error = join_strict_server().finalize().unwrap_err();
        assert_eq!(error.to_string(), "cannot talk to the launcher: it closed the connection");
    }
}
