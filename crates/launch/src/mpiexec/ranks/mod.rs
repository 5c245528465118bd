//! The ranks on this host, with their PMI sockets and their pipes.

pub mod binding;
mod fine;
pub mod gpus;
pub mod group;
mod java;
pub mod parent;
pub mod program;
mod unwind;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, Signal, WaitStatus};

use tutti_boot::callback;
use tutti_boot::wire::{Message, NODE_MEMORY, WHOLE_MAPPING_KEY};

use crate::events::{Event, Interest};
use crate::input::Feed;
use crate::message::{Flow, Id, Launch, Order, Report, Share, Source};
use crate::pmi::link::Link;
use crate::pmi::node_memory::NodeMemories;
use crate::pmi::stores::Stores;
use crate::ranks::group::{Group, Streams};
use binding::Binding;
use program::{Program, rank_environment};

/// What a pipe holds by default.
const READ_BYTES: usize = 64 << 10;

/// Each program's file, and its ranks with their process ids.
pub type Started = Vec<(CString, Vec<(u32, u32)>)>;

pub struct Ranks {
    group: Group,
    links: BTreeMap<Id, Link>,
    pipes: BTreeMap<Source, OwnedFd>,
    /// There is none where such sockets are forbidden.
    listener: Option<callback::Listener>,
    memories: NodeMemories,
    stores: Stores,
    /// Whether we are a task of a Slurm step, which gives each host variables of its own.
    pub is_in_step: bool,
    flow: [Flow; 2],
    /// What the rank with the standard input is to read, if it starts here. With none, it reads what orders bring.
    pub stdin: Option<OwnedFd>,
    feed: Option<Feed>,
    /// Whether rank 0 is our parent, whose end shows only in its socket.
    adopted: bool,
    buffer: Vec<u8>,
}

impl Ranks {
    pub fn new() -> Result<Self> {
        Ok(Self {
            group: Group::new()?,
            links: BTreeMap::new(),
            pipes: BTreeMap::new(),
            listener: callback::Listener::open().ok(),
            memories: NodeMemories::default(),
            stores: Stores::default(),
            is_in_step: false,
            flow: [Flow::Open; 2],
            stdin: None,
            feed: None,
            adopted: false,
            buffer: Vec::with_capacity(READ_BYTES),
        })
    }

    /// Takes the process at the other end of `socket` as rank 0.
    pub fn adopt(&mut self, socket: OwnedFd) {
        self.links.insert(Id::FIRST, Link::over(socket));
        self.adopted = true;
    }

    pub fn flow(&self) -> [Flow; 2] {
        self.flow
    }

    /// Starts our share of a world. After a failure some ranks may be running, until the world is cancelled.
    pub fn start(&mut self, launch: &Launch, share: &Share, reports: &mut Vec<Report>) -> Result<Started> {
        self.group.check_room(share.ranks.len())?;
        self.memories.on_started(launch.world, share.ranks.len());
        self.stores.extend(launch.world, [(WHOLE_MAPPING_KEY.into(), launch.mapping.clone())]);
        let recipe_of = |number: u32| {
            let mut recipe = launch.recipes[number as usize].clone();
            if self.is_in_step {
                recipe.take_variables_of_step();
            }
            recipe
        };
        let mut programs = BTreeMap::new();
        for run in share.ranks.chunk_by(|a, b| a.1 == b.1) {
            programs.insert(
                run[0].1,
                (Program::new(&recipe_of(run[0].1), launch, share, self.group.pmi_fd())?, Vec::new()),
            );
        }
        let binding = Binding::new(launch, share)?;
        let assign = |each| gpus::assign(&recipe_of(share.ranks[0].1), &binding.cpus(share), each as usize);
        let gpus = launch.placement.gpus_per_rank.map(assign).transpose()?.unwrap_or_default();
        if launch.reports_bindings {
            reports.extend(binding.describe(launch, share).into_iter().map(Report::Notice));
        }
        for (local, &(rank, recipe)) in share.ranks.iter().enumerate() {
            let id = Id { world: launch.world, rank };
            let streams =
                self.connect(id, launch.reader == Some(rank)).with_context(|| format!("cannot connect {id}"))?;
            let callback = self.listener.as_ref().map(|listener| listener.name_of(id.world, rank));
            let variables = rank_environment(rank, local, callback, binding.pretence(local), gpus.get(local));
            let (program, started) = programs.get_mut(&recipe).expect("each has been prepared");
            let debugger =
                (launch.debugs_reader && launch.reader == Some(rank)).then(|| program.under_gdb()).transpose()?;
            let pid = self.group.start(
                id,
                debugger.as_ref().unwrap_or(program),
                &variables,
                &streams,
                binding.mask(local).as_ref(),
            )?;
            started.push((rank, pid));
        }
        self.close_unread();
        Ok(programs.into_values().map(|(program, started)| (program.file, started)).collect())
    }

    /// Gives a rank that has called back its new connection.
    pub fn take_call(&mut self) {
        if let Some((world, rank, socket)) = self.listener.as_ref().and_then(callback::Listener::accept) {
            self.links.entry(Id { world, rank }).and_modify(|link| *link = Link::over(socket));
        }
    }

    fn connect(&mut self, id: Id, has_input: bool) -> Result<Streams> {
        let mut open = |is_errors| {
            let (ours, theirs) = pipe_with(PipeFlags::CLOEXEC)?;
            tutti_sys::marks::invite(&ours);
            self.pipes.insert(Source { id, is_errors }, ours);
            anyhow::Ok(theirs)
        };
        let (output, errors, (link, pmi)) = (open(false)?, open(true)?, Link::new()?);
        self.links.insert(id, link);
        let mut input = self.stdin.take_if(|_| has_input);
        if has_input && input.is_none() {
            (self.feed, input) = Some(Feed::new()?).unzip();
        }
        Ok(Streams { input, output, errors, pmi })
    }

    pub fn obey(&mut self, order: Order, reports: &mut Vec<Report>) {
        match order {
            Order::Cancel { world } => {
                self.group.kill_world(world);
                self.links.retain(|id, _| id.world != world);
                self.pipes.retain(|source, _| source.id.world != world);
            }
            Order::Kill { world } => self.group.kill_world(world),
            Order::Reply { id, line, .. } => self.links.get_mut(&id).into_iter().for_each(|link| link.queue(&line)),
            Order::ReplyToAll { world, line } => {
                let members = self.links.range_mut(Id::all_of(world));
                members.for_each(|(_, link)| link.queue(&line));
            }
            Order::Store { world, entries } if self.has_ranks_of(world) => self.stores.extend(world, entries),
            Order::Store { .. } => {}
            Order::Input { bytes, .. } => self.feed = self.feed.take().and_then(|feed| feed.offer(bytes)),
            Order::Signal(number) => Signal::from_named_raw(number).into_iter().for_each(|it| self.group.signal(it)),
            Order::Interrupt { id, .. } => self.group.interrupt(id),
            Order::Unwind => {
                reports.push(Report::Stacks(self.group.pids().map(|(id, pid)| (id, unwind::stack_of(pid))).collect()))
            }
            Order::Flow(flow) => {
                self.flow = flow;
                self.close_unread();
            }
            Order::Drain => {
                for (source, pipe) in std::mem::take(&mut self.pipes) {
                    let mut bytes = vec![0; rustix::io::ioctl_fionread(&pipe).unwrap_or(0) as usize];
                    if let Ok(length @ 1..) = rustix::io::read(&pipe, &mut bytes) {
                        bytes.truncate(length);
                        reports.push(Report::Output { source, bytes });
                    }
                    reports.push(Report::Output { source, bytes: Vec::new() });
                }
            }
            Order::Become { .. } | Order::Start(..) => unreachable!("these are for the site"),
        }
    }

    pub fn interests(&self) -> impl Iterator<Item = Interest<'_>> {
        let links = self.links.iter().filter_map(|(&id, link)| link.interest(Event::Request(id)));
        let open = self.pipes.iter().filter(|(source, _)| self.flow[usize::from(source.is_errors)] == Flow::Open);
        let pipes = open.map(|(&source, pipe)| (Event::Output(source), pipe.as_fd(), PollFlags::IN));
        let calls = self.listener.iter().map(|listener| (Event::Callback, listener.as_fd(), PollFlags::IN));
        // A rank's last words on its old connection come before its call.
        links.chain(calls).chain(pipes).chain(self.feed.iter().filter_map(Feed::interest))
    }

    /// Reports some of a rank's requests, and says whether there were any.
    pub fn read_requests(&mut self, id: Id, reports: &mut Vec<Report>) -> bool {
        let Some(link) = self.links.get_mut(&id) else { return false };
        let lines = link.receive();
        let any = !lines.is_empty();
        for line in lines {
            let request = Message::from_line(&line);
            if request.command() == Some(NODE_MEMORY) {
                self.memories.take(id.world, &request, |memory| link.hand_over(memory));
            } else if let Some(reply) = self.stores.answer(id.world, &request) {
                link.queue(&reply.to_line());
            } else {
                reports.push(Report::Request { id, line });
            }
        }
        if self.adopted && id == Id::FIRST && link.is_closed() {
            reports.push(Report::Ended { id, signal: None, status: 0 });
        }
        any
    }

    /// Reads from a pipe that `poll` found ready.
    pub fn read_output(&mut self, source: Source, reports: &mut Vec<Report>) {
        let Some(pipe) = self.pipes.get(&source) else { return };
        self.buffer.clear();
        // A read that empties the pipe cuts no mark in two.
        self.buffer.reserve(rustix::pipe::fcntl_getpipe_size(pipe).unwrap_or(0));
        if let Ok(0) | Err(_) = rustix::io::read(pipe, spare_capacity(&mut self.buffer)) {
            self.pipes.remove(&source);
        }
        reports.push(Report::Output { source, bytes: self.buffer.clone() });
    }

    /// Takes note of a child's end. One that is no rank is the command of an agent, or was left to us by a
    /// shell's `exec`, or as process 1 of a container.
    pub fn on_exit(&mut self, pid: Pid, status: WaitStatus, reports: &mut Vec<Report>) {
        let Some(id) = self.group.remove(pid) else { return };
        // Its last request may say why it ended.
        self.links.get(&id).into_iter().for_each(Link::stop_listening);
        while self.read_requests(id, reports) {}
        self.links.remove(&id);
        if !self.has_ranks_of(id.world) {
            self.memories.on_ended(id.world);
            self.stores.forget(id.world);
        }
        let (signal, status) = (status.terminating_signal(), status.exit_status().unwrap_or(0) as u8);
        reports.push(Report::Ended { id, signal, status });
    }

    /// Sends what is queued.
    pub fn flush(&mut self, reports: &mut Vec<Report>) {
        self.links.values_mut().for_each(Link::flush);
        if self.feed.as_mut().is_some_and(Feed::flush) {
            reports.push(Report::InputTaken);
        }
    }

    fn has_ranks_of(&self, world: u32) -> bool {
        self.links.range(Id::all_of(world)).next().is_some()
    }

    fn close_unread(&mut self) {
        self.pipes.retain(|source, _| self.flow[usize::from(source.is_errors)] != Flow::Closed);
    }
}
