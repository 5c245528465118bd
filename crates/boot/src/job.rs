//! A process's view of the job that it belongs to.

use std::collections::HashMap;

use rustix::fs::{FileType, fstat};

use crate::client::Client;
use crate::detect::{Launcher, take_launcher};
use crate::wire::KEY_MAX;
use crate::{Error, NodeMap, Result};

/// Bytes of a value in one put. In hex, with the longest store name and key, the line stays within the
/// 1024 bytes that Slurm reads.
const PIECE: usize = 320;
/// Ends a piece that has a successor.
const MORE: char = '+';
/// Ends the last piece, and keeps an empty value from being an empty field.
const LAST: char = '.';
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
    store: Store,
}

#[derive(Debug)]
enum Store {
    Local(HashMap<String, Vec<u8>>),
    Launcher(Client),
}

impl Job {
    /// Joins the job that the launcher started, or makes a job of one if there is no launcher.
    ///
    /// This takes the launcher's connection, so a process joins once and keeps the result: a second call, like
    /// a call in any program that this process starts, gives a job of one.
    pub fn join() -> Result<Self> {
        let (client, (rank, size)) = match take_launcher()? {
            Launcher::Absent => return Ok(Self::alone()),
            Launcher::Inherited { socket, rank, size } => (Client::new(socket), (rank, size)),
            Launcher::Dialled { socket, id } => {
                let mut client = Client::new(socket);
                let identity = client.identify(id)?;
                (client, identity)
            }
        };
        flush_output_by_line();
        Self::through(client, rank, size)
    }

    fn alone() -> Self {
        let (nodes, store) = (NodeMap::from_nodes([0]), Store::Local(HashMap::new()));
        Self { rank: 0, size: 1, appnum: None, universe_size: None, nodes, one_machine: true, store }
    }

    fn through(mut client: Client, rank: u32, size: u32) -> Result<Self> {
        if rank >= size {
            return Err(Error::Variable("PMI_RANK"));
        }
        let welcome = client.greet()?;
        let (appnum, universe_size) = (welcome.appnum, welcome.universe_size);
        let mut job = Self { rank, size, appnum, universe_size, store: Store::Launcher(client), ..Self::alone() };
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
        let names = (0..self.size).map(|rank| self.get(&key(rank))).collect::<Result<Vec<_>>>()?;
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
        match &mut self.store {
            Store::Local(values) => drop(values.insert(key.to_owned(), value.to_vec())),
            Store::Launcher(client) => {
                for (number, start) in (0..value.len().max(1)).step_by(PIECE).enumerate() {
                    let end = value.len().min(start + PIECE);
                    let mut text = hex::encode(&value[start..end]);
                    text.push(if end < value.len() { MORE } else { LAST });
                    client.put(&piece_key(key, number), &text)?;
                }
            }
        }
        Ok(())
    }

    /// Waits for every rank of the job, and makes what they have put visible.
    pub fn fence(&mut self) -> Result<()> {
        self.client().map_or(Ok(()), Client::barrier)
    }

    /// Fetches a value that some rank put before the last fence.
    pub fn get(&mut self, key: &str) -> Result<Vec<u8>> {
        check_key(key)?;
        let missing = || Error::MissingKey(key.to_owned());
        let client = match &mut self.store {
            Store::Local(values) => return values.get(key).cloned().ok_or_else(missing),
            Store::Launcher(client) => client,
        };
        let mut value = Vec::new();
        for number in 0.. {
            let text = client.get(&piece_key(key, number))?.ok_or_else(missing)?;
            let piece = text.strip_suffix([MORE, LAST]).and_then(|digits| hex::decode(digits).ok());
            value.extend(piece.ok_or_else(|| Error::Reply { request: format!("get {key}"), reply: text.clone() })?);
            if text.ends_with(LAST) {
                break;
            }
        }
        Ok(value)
    }

    /// Ends the whole job with `code`, keeping what the program has printed through C's streams.
    pub fn abort(&mut self, code: i32) -> ! {
        // SAFETY: a null stream means all of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        if let Some(client) = self.client() {
            // If the launcher cannot be told, the exit status tells it.
            let _ = client.abort(code);
        }
        // SAFETY: `_exit` has no conditions. Exit handlers are skipped since they may call MPI and hang.
        unsafe { libc::_exit(abort_status(code).into()) }
    }

    /// Tells the launcher that this process may now exit without harm to the others.
    pub fn finalize(&mut self) -> Result<()> {
        self.client().map_or(Ok(()), Client::finalize)
    }

    fn client(&mut self) -> Option<&mut Client> {
        match &mut self.store {
            Store::Local(_) => None,
            Store::Launcher(client) => Some(client),
        }
    }
}

/// The exit status for the code given to `MPI_Abort`: its low byte, except that no failure becomes 0.
pub fn abort_status(code: i32) -> u8 {
    (code as u8).max(u8::from(code != 0))
}

/// A launcher gives each rank a pipe, for which C would hold back 4 KiB of output: progress would not show, and
/// the lines before a crash would be lost.
fn flush_output_by_line() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
    }
    if fstat(rustix::stdio::stdout()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo()) {
        // SAFETY: `stdout` is libc's own stream. Given no buffer, `setvbuf` only changes its mode.
        unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
    }
}

fn check_key(key: &str) -> Result<()> {
    let plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    if plain && (1..=KEY_LIMIT).contains(&key.len()) { Ok(()) } else { Err(Error::InvalidKey(key.to_owned())) }
}

fn piece_key(key: &str, number: usize) -> String {
    format!("{key}#{number}")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::net::UnixStream;
    use std::thread;
    use std::time::Duration;

    use super::*;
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
                assert_eq!(job.get(&key).unwrap(), value);
            }
            assert!(matches!(job.get("absent"), Err(Error::MissingKey(_))));
            assert!(matches!(job.put("two words", b""), Err(Error::InvalidKey(_))));
        }
    }

    #[test]
    fn a_terse_launcher_is_asked_for_each_fact() {
        let job = join_strict_server();
        assert_eq!((job.appnum(), job.universe_size(), job.nodes().ranks_on(0)), (None, Some(3), vec![0]));
    }

    #[test]
    fn a_launcher_that_hangs_up_is_an_error() {
        let error = join_strict_server().finalize().unwrap_err();
        assert_eq!(error.to_string(), "cannot talk to the launcher: it closed the connection");
    }
}
