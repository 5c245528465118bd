//! The client side of PMI-1.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::SendFlags;
use tutti_sys::{SharedMemory, handover};

use crate::spawn::{Command, Request};
use crate::watch::{Notice, Signal};
use crate::wire::{LINE_MAX, MAPPING_KEY, Message, WHOLE_MAPPING_KEY, escape};
use crate::{Error, Result, hydra};

/// The most that Slurm reads of a line.
const FOREIGN_LINE_MAX: usize = 1024;
/// Bytes of a value in one put. In hex, with the longest store name and key, the line stays within that.
pub const PIECE: usize = 320;
/// Ends a piece that has a successor.
const MORE: char = '+';
/// Ends the last piece, and keeps an empty value from being an empty field.
const LAST: char = '.';

/// What a launcher says of the job when greeted.
pub struct Welcome {
    pub appnum: Option<u32>,
    pub universe_size: Option<u32>,
    pub mapping: Option<String>,
    pub one_machine: Option<bool>,
    pub round: Option<u32>,
}

/// A connection to a PMI-1 server.
#[derive(Debug)]
pub struct Client {
    socket: BufReader<File>,
    store: String,
    /// Whether the server is our own `mpiexec`. That takes a request before it has answered the last.
    pub is_ours: bool,
    /// Puts whose replies are still to be read.
    unanswered: Vec<Message>,
    /// Those that came between replies.
    notices: Vec<Notice>,
}

impl Client {
    pub fn new(socket: OwnedFd) -> Self {
        crate::abort::set_socket(socket.as_fd());
        let socket = BufReader::with_capacity(LINE_MAX, socket.into());
        Self { socket, store: String::new(), is_ours: false, unanswered: Vec::new(), notices: Vec::new() }
    }

    /// Asks a launcher that was reached through its port for our rank and the job's size.
    pub fn identify(&mut self, id: u32) -> Result<(u32, u32)> {
        let request = Message::new("initack").with("pmiid", id);
        self.call(&request, "initack")?;
        let mut setting = |name| {
            let reply = self.expect(&request, "set")?;
            reply.parsed::<u32>(name).ok_or_else(|| unexpected(&request, &reply))
        };
        let (size, rank, _) = (setting("size")?, setting("rank")?, setting("debug")?);
        Ok((rank, size))
    }

    /// Opens the conversation. Our own `mpiexec` says everything in its first reply; others must be asked.
    pub fn greet(&mut self) -> Result<Welcome> {
        let init = Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1);
        let reply = self.call(&init, "response_to_init")?;
        if let Some(store) = reply.parsed("kvsname") {
            self.store = store;
            self.is_ours = true;
            return Ok(Welcome {
                appnum: reply.parsed("appnum"),
                universe_size: reply.parsed("universe"),
                mapping: match reply.parsed("mapping") {
                    None => self.get_text(WHOLE_MAPPING_KEY)?,
                    short => short,
                },
                one_machine: reply.parsed("one_machine"),
                round: reply.parsed("round"),
            });
        }
        self.store = self.call(&Message::new("get_my_kvsname"), "my_kvsname")?.parsed("kvsname").unwrap_or_default();
        Ok(Welcome {
            appnum: self.call(&Message::new("get_appnum"), "appnum")?.parsed("appnum"),
            universe_size: self.call(&Message::new("get_universe_size"), "universe_size")?.parsed("size"),
            mapping: self.get_text(MAPPING_KEY)?,
            one_machine: None,
            round: None,
        })
    }

    pub fn put(&mut self, key: &str, value: &[u8]) -> Result<()> {
        for (key, text) in pieces(key, value) {
            let request = Message::new("put").with("kvsname", &self.store).with("key", key).with("value", text);
            self.send(&request.to_line())?;
            self.unanswered.push(request);
            if !self.is_ours {
                self.confirm_puts()?;
            }
        }
        Ok(())
    }

    pub fn barrier(&mut self) -> Result<()> {
        self.call(&Message::new("barrier_in"), "barrier_out").map(drop)
    }

    /// The reply is no line, so this must be the only request that is under way.
    pub fn node_memory(&mut self, request: &Message) -> Result<SharedMemory> {
        self.confirm_puts()?;
        self.send(&request.to_line())?;
        let memory = handover::receive(self.socket.get_ref());
        // The line that follows says why, if the launcher could not make it.
        let refusal = self.receive()?.unescaped("msg").map(io::Error::other);
        refusal.map_or(memory, Err).map_err(Error::NodeMemory)
    }

    pub fn meet(&mut self, proposal: &[u8], waits: bool) -> Result<Vec<u8>> {
        let request = Message::new("meet").with("proposal", hex::encode(proposal)).with("waits", waits);
        let reply = self.call(&request, "met")?;
        reply.field("proposal").and_then(|digits| hex::decode(digits).ok()).ok_or_else(|| unexpected(&request, &reply))
    }

    pub fn get(&mut self, key: &str) -> Result<Option<Vec<u8>>> {
        let mut value = Vec::new();
        for number in 0.. {
            let Some(text) = self.get_text(&piece_key(key, number))? else { return Ok(None) };
            let piece = text.strip_suffix([MORE, LAST]).and_then(|digits| hex::decode(digits).ok());
            value.extend(piece.ok_or_else(|| Error::Reply { request: format!("get {key}"), reply: text.clone() })?);
            if text.ends_with(LAST) {
                break;
            }
        }
        Ok(Some(value))
    }

    pub fn spawn(&mut self, commands: Vec<Command>, preput: &[(&str, &[u8])]) -> Result<()> {
        let preput = preput.iter().flat_map(|(key, value)| pieces(key, value)).collect();
        self.confirm_puts()?;
        Request { commands, preput }.to_blocks(self.is_ours)?.iter().try_for_each(|block| self.send(block))?;
        let reply = self.receive()?;
        if reply.command() == Some("spawn_result") && reply.succeeded() {
            return Ok(());
        }
        Err(Error::Spawn(reply.unescaped("msg").unwrap_or_else(|| format!("the launcher answered '{reply}'"))))
    }

    pub fn publish(&mut self, service: &str, port: &str) -> Result<bool> {
        let request = naming("publish_name", service).with("port", escape(port.as_bytes()));
        Ok(self.ask_name_service(&request)?.succeeded())
    }

    pub fn unpublish(&mut self, service: &str) -> Result<bool> {
        Ok(self.ask_name_service(&naming("unpublish_name", service))?.succeeded())
    }

    pub fn lookup(&mut self, service: &str) -> Result<Option<String>> {
        let reply = self.ask_name_service(&naming("lookup_name", service))?;
        Ok(reply.unescaped("port").filter(|_| reply.succeeded()))
    }

    pub fn finalize(&mut self) -> Result<()> {
        self.call(&Message::new("finalize"), "finalize_ack").map(drop)
    }

    pub fn signal(&mut self, signal: &Signal) -> Result<()> {
        match signal {
            _ if self.is_ours => self.send(&signal.to_message().to_line())?,
            Signal::Listening => hydra::catch_signal(),
            _ => {}
        }
        Ok(())
    }

    /// Does not wait for any.
    pub fn notices(&mut self) -> Result<Vec<Notice>> {
        self.confirm_puts()?;
        if !self.is_ours && hydra::take_news() {
            return Ok(hydra::ranks(&self.get_text(hydra::DEAD_KEY)?.unwrap_or_default()).map(Notice::Dead).collect());
        }
        while self.is_ours && self.has_input() {
            let message = self.receive_any()?;
            self.notices.extend(Notice::from_message(&message));
        }
        Ok(std::mem::take(&mut self.notices))
    }

    fn has_input(&self) -> bool {
        let mut socket = [PollFd::new(self.socket.get_ref(), PollFlags::IN)];
        !self.socket.buffer().is_empty() || poll(&mut socket, Some(&Timespec::default())) == Ok(1)
    }

    /// Ends the conversation, even if a forked process still holds the socket.
    pub fn hang_up(self) {
        // It fails only if the server has gone already.
        let _ = rustix::net::shutdown(self.socket.get_ref(), rustix::net::Shutdown::Both);
    }

    fn get_text(&mut self, key: &str) -> Result<Option<String>> {
        // Our launcher's agent may answer this itself, and would overtake those replies.
        self.confirm_puts()?;
        let reply = self.ask(&Message::new("get").with("kvsname", &self.store).with("key", key))?;
        Ok(reply.parsed("value").filter(|_| reply.succeeded()))
    }

    fn ask_name_service(&mut self, request: &Message) -> Result<Message> {
        // The reply to a look-up must fit as well.
        let limit = if self.is_ours { LINE_MAX } else { FOREIGN_LINE_MAX } - 16;
        if request.to_line().len() > limit { Err(Error::NameTooLong(limit)) } else { self.ask(request) }
    }

    /// Gives the reply, whatever it is.
    fn ask(&mut self, request: &Message) -> Result<Message> {
        self.send(&request.to_line())?;
        self.confirm_puts()?;
        self.receive()
    }

    fn call(&mut self, request: &Message, command: &str) -> Result<Message> {
        self.send(&request.to_line())?;
        self.confirm_puts()?;
        self.expect(request, command)
    }

    fn confirm_puts(&mut self) -> Result<()> {
        std::mem::take(&mut self.unanswered).iter().try_for_each(|put| self.expect(put, "put_result").map(drop))
    }

    fn expect(&mut self, request: &Message, command: &str) -> Result<Message> {
        let reply = self.receive()?;
        if reply.command() == Some(command) && reply.succeeded() { Ok(reply) } else { Err(unexpected(request, &reply)) }
    }

    fn send(&self, mut rest: &[u8]) -> Result<()> {
        while !rest.is_empty() {
            // The program's SIGPIPE must not fire because the launcher has gone.
            let attempt = || rustix::net::send(self.socket.get_ref(), rest, SendFlags::NOSIGNAL);
            rest = &rest[rustix::io::retry_on_intr(attempt).map_err(io::Error::from)?..];
        }
        Ok(())
    }

    /// The next reply.
    fn receive(&mut self) -> Result<Message> {
        loop {
            let message = self.receive_any()?;
            let Some(notice) = Notice::from_message(&message) else { return Ok(message) };
            self.notices.push(notice);
        }
    }

    fn receive_any(&mut self) -> Result<Message> {
        let mut line = Vec::new();
        self.socket.read_until(b'\n', &mut line)?;
        match line.last() {
            Some(b'\n') => Ok(Message::from_line(&line)),
            _ => Err(io::Error::other("it closed the connection").into()),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        crate::abort::forget_socket();
    }
}

/// The keys and texts that stand for a value in the launcher's store.
fn pieces(key: &str, value: &[u8]) -> impl Iterator<Item = (String, String)> {
    (0..value.len().max(1)).step_by(PIECE).enumerate().map(move |(number, start)| {
        let end = value.len().min(start + PIECE);
        let mut text = hex::encode(&value[start..end]);
        text.push(if end < value.len() { MORE } else { LAST });
        (piece_key(key, number), text)
    })
}

fn piece_key(key: &str, number: usize) -> String {
    format!("{key}#{number}")
}

fn naming(command: &str, service: &str) -> Message {
    Message::new(command).with("service", escape(service.as_bytes()))
}

fn unexpected(request: &Message, reply: &Message) -> Error {
    Error::Reply { request: request.to_string(), reply: reply.to_string() }
}
