//! The client side of PMI-1.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;

use rustix::net::SendFlags;

use crate::wire::{LINE_MAX, MAPPING_KEY, Message};
use crate::{Error, Result};

/// What a launcher says of the job when greeted.
pub struct Welcome {
    pub appnum: Option<u32>,
    pub universe_size: Option<u32>,
    pub mapping: Option<String>,
    pub one_machine: Option<bool>,
}

/// A connection to a PMI-1 server.
#[derive(Debug)]
pub struct Client {
    socket: BufReader<File>,
    store: String,
    /// Whether the server takes a request before it has answered the last. Slurm does not.
    pipelined: bool,
    /// Puts whose replies are still to be read.
    unanswered: Vec<Message>,
}

impl Client {
    pub fn new(socket: OwnedFd) -> Self {
        let socket = BufReader::with_capacity(LINE_MAX, socket.into());
        Self { socket, store: String::new(), pipelined: false, unanswered: Vec::new() }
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
            self.pipelined = true;
            let (appnum, universe_size) = (reply.parsed("appnum"), reply.parsed("universe"));
            return Ok(Welcome {
                appnum,
                universe_size,
                mapping: reply.parsed("mapping"),
                one_machine: reply.parsed("one_machine"),
            });
        }
        self.store = self.call(&Message::new("get_my_kvsname"), "my_kvsname")?.parsed("kvsname").unwrap_or_default();
        Ok(Welcome {
            appnum: self.call(&Message::new("get_appnum"), "appnum")?.parsed("appnum"),
            universe_size: self.call(&Message::new("get_universe_size"), "universe_size")?.parsed("size"),
            mapping: self.get(MAPPING_KEY)?,
            one_machine: None,
        })
    }

    pub fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let request = Message::new("put").with("kvsname", &self.store).with("key", key).with("value", value);
        self.send(&request)?;
        self.unanswered.push(request);
        if self.pipelined { Ok(()) } else { self.confirm_puts() }
    }

    pub fn barrier(&mut self) -> Result<()> {
        self.call(&Message::new("barrier_in"), "barrier_out").map(drop)
    }

    pub fn get(&mut self, key: &str) -> Result<Option<String>> {
        self.send(&Message::new("get").with("kvsname", &self.store).with("key", key))?;
        self.confirm_puts()?;
        let reply = self.receive()?;
        Ok(reply.parsed("value").filter(|_| reply.succeeded()))
    }

    pub fn abort(&mut self, code: i32) -> Result<()> {
        self.send(&Message::new("abort").with("exitcode", code))
    }

    pub fn finalize(&mut self) -> Result<()> {
        self.call(&Message::new("finalize"), "finalize_ack").map(drop)
    }

    fn call(&mut self, request: &Message, command: &str) -> Result<Message> {
        self.send(request)?;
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

    fn send(&self, request: &Message) -> Result<()> {
        let line = request.to_line();
        let mut rest = &line[..];
        while !rest.is_empty() {
            // The program's SIGPIPE must not fire because the launcher has gone.
            let attempt = || rustix::net::send(self.socket.get_ref(), rest, SendFlags::NOSIGNAL);
            rest = &rest[rustix::io::retry_on_intr(attempt).map_err(io::Error::from)?..];
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Message> {
        let mut line = Vec::new();
        (&mut self.socket).take(LINE_MAX as u64).read_until(b'\n', &mut line)?;
        match line.last() {
            Some(b'\n') => Ok(Message::from_line(&line)),
            _ if line.len() == LINE_MAX => Err(io::Error::other("its reply is too long").into()),
            _ => Err(io::Error::other("it closed the connection").into()),
        }
    }
}

fn unexpected(request: &Message, reply: &Message) -> Error {
    Error::Reply { request: request.to_string(), reply: reply.to_string() }
}
