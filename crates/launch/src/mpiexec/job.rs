//! A running job: one thread and one `poll`, from the first rank's start to the last byte of output.

use std::iter;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Signal, WaitStatus};

use crate::bind;
use crate::cause::Cause;
use crate::group::{Group, Streams};
use crate::hosts::Hosts;
use crate::lines::Source;
use crate::link::Link;
use crate::options::Options;
use crate::output::Output;
use crate::pmi::{Response, Server, Stage};
use crate::program::Program;
use crate::signals::{self, Signals};
use crate::terminal::Relay;

/// How long the others run on after a rank fails. They are often failing too, and one is about to say why.
const LAST_WORDS: Duration = Duration::from_millis(250);
/// How long ranks have between a signal to end and SIGKILL.
const CLEAN_UP: Duration = Duration::from_secs(3);
/// How long to wait, once the ranks have ended, for a child of theirs that holds their output open, or for a
/// stalled reader when the job is being stopped from outside.
const LINGER: Duration = Duration::from_secs(1);

/// Where a job is in its life. Each phase but the last ends at the job's deadline, if not before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// The deadline is the user's timeout.
    Running,
    /// A rank has failed.
    Failing,
    /// The ranks have been told to end.
    Terminating,
    /// The ranks have ended, but their output has not.
    Lingering,
    /// Only our own queues are left to write.
    Flushing,
    Done,
}

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Request(u32),
    Output(Source),
    Room,
    Terminal,
}

struct Job {
    group: Group,
    signals: Signals,
    server: Server,
    links: Vec<Link>,
    output: Output,
    relay: Option<Relay>,
    phase: Phase,
    deadline: Option<Instant>,
    timeout: Option<Duration>,
    /// The first thing that went wrong. What follows is usually its effect.
    cause: Option<Cause>,
    reported: bool,
    /// Whether a signal or the timeout has asked us to end, so that we cannot wait for a reader for ever.
    hurried: bool,
}

/// Runs a job to its end, and gives the launcher's exit status.
pub fn run(options: &Options) -> Result<u8> {
    let mut job = Job::start(options)?;
    loop {
        let now = Instant::now();
        let due = job.advance(now);
        if job.phase == Phase::Done {
            break;
        }
        let events = job.wait(now, due)?;
        let now = Instant::now();
        events.into_iter().for_each(|event| job.handle(event, now));
    }
    if job.cause == Some(Cause::Interrupted(Signal::INT)) {
        // A shell breaks out of a loop on Ctrl-C only if the command died of it.
        signals::suffer(Signal::INT);
    }
    Ok(job.cause.as_ref().map_or(0, Cause::status))
}

impl Job {
    fn start(options: &Options) -> Result<Self> {
        let size: u64 = options.sections.iter().map(|section| u64::from(section.ranks)).sum();
        let mut group = Group::new(size)?;
        let size = u32::try_from(size).context("too many ranks")?;
        let prepare = |section| Program::new(section, &options.environment, size, group.pmi_fd());
        let programs = options.sections.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let places = bind::places(options.binding, size)?;
        let appnums =
            (0..).zip(&options.sections).flat_map(|(app, section)| iter::repeat_n(app, section.ranks as usize));

        let mut hosts = Hosts::new(&options.hosts, options.policy, options.pretend);
        let placed = options.sections.iter().flat_map(|section| hosts.place(section.ranks, &section.hosts));
        let nodes = tutti_boot::NodeMap::from_labels(placed);
        anyhow::ensure!(hosts.is_one_machine(), "other hosts need -launcher fork");
        let signals = Signals::catch().context("cannot catch signals")?;
        let mut output = Output::new(options.tag_output)?;
        let (relay, typed) = Relay::new().context("cannot open the terminal")?.unzip();
        let stdin = typed.as_ref().map_or(rustix::stdio::stdin(), AsFd::as_fd);
        let (mut links, mut places) = (Vec::new(), places.iter().cycle());
        for (rank, appnum) in (0..).zip(appnums.clone()) {
            let context = || format!("cannot connect rank {rank}");
            let mut open = |is_errors| output.open(Source { rank, is_errors }).with_context(context);
            let (out, errors, (link, pmi)) = (open(false)?, open(true)?, Link::new().with_context(context)?);
            let input = (rank == 0).then_some(stdin);
            let streams = Streams { input, output: out.as_fd(), errors: errors.as_fd(), pmi: pmi.as_fd() };
            group.start(rank, &programs[appnum as usize], streams, places.next())?;
            links.push(link);
        }
        Ok(Self {
            group,
            signals,
            server: Server::new(format!("tutti_{}", std::process::id()), appnums, &nodes, options.universe_size),
            links,
            output,
            relay,
            phase: Phase::Running,
            deadline: options.timeout.and_then(|limit| Instant::now().checked_add(limit)),
            timeout: options.timeout,
            cause: None,
            reported: false,
            hurried: false,
        })
    }

    /// Sleeps until something happens or falls due.
    fn wait(&self, now: Instant, due: Option<Instant>) -> Result<Vec<Event>> {
        // Signals come first, so that a death is seen before the complaints of the ranks that it harms.
        let signals = iter::once((Event::Signal, (self.signals.as_fd(), PollFlags::IN)));
        let links = (0..).zip(&self.links).filter_map(|(rank, link)| Some((Event::Request(rank), link.interest()?)));
        let sources = self.output.sources().map(|(source, pipe)| (Event::Output(source), (pipe, PollFlags::IN)));
        let sinks = self.output.backlogged().map(|sink| (Event::Room, (sink, PollFlags::OUT)));
        let terminal = self.relay.iter().filter_map(|relay| Some((Event::Terminal, relay.interest(now)?)));
        let (events, mut descriptors): (Vec<_>, Vec<_>) = (signals.chain(links).chain(sources).chain(sinks))
            .chain(terminal)
            .map(|(event, (descriptor, flags))| (event, PollFd::from_borrowed_fd(descriptor, flags)))
            .unzip();

        let pause = self.relay.as_ref().and_then(|relay| relay.pause(now));
        let wake = [due, self.deadline, pause].into_iter().flatten().min();
        let timeout = wake.and_then(|wake| wake.saturating_duration_since(now).try_into().ok());
        rustix::io::retry_on_intr(|| poll(&mut descriptors, timeout.as_ref())).context("cannot wait for the ranks")?;
        let ready = events.into_iter().zip(descriptors).filter(|(_, descriptor)| !descriptor.revents().is_empty());
        Ok(ready.map(|(event, _)| event).collect())
    }

    fn handle(&mut self, event: Event, now: Instant) {
        match event {
            Event::Signal => {
                while let Some(signal) = self.signals.take() {
                    self.on_signal(signal, now);
                }
            }
            Event::Request(rank) => _ = self.serve(rank, now),
            Event::Output(source) => self.output.read(source, now),
            Event::Terminal => self.relay = self.relay.take().and_then(|relay| relay.step(now)),
            Event::Room => {}
        }
    }

    fn on_signal(&mut self, signal: Signal, now: Instant) {
        if signal == Signal::CHILD {
            while let Some((rank, status)) = self.group.reap() {
                self.on_exit(rank, status, now);
            }
        } else if signals::ENDING.contains(&signal) {
            self.stop(Cause::Interrupted(signal), signal, now);
        } else {
            self.group.signal(signal);
            if signal == Signal::TSTP {
                signals::suffer(signal);
                // The kernel does not stop us if no shell is there to continue us, and no SIGCONT then comes.
                self.group.signal(Signal::CONT);
            }
        }
    }

    /// Answers some of a rank's requests, and says whether there were any.
    fn serve(&mut self, rank: u32, now: Instant) -> bool {
        let requests = self.links[rank as usize].receive();
        for request in &requests {
            match self.server.handle(rank, request) {
                Response::Wait => {}
                Response::Reply(reply) => self.links[rank as usize].queue(&reply),
                Response::ReplyToAll(reply) => self.links.iter_mut().for_each(|link| link.queue(&reply)),
                Response::End(cause) => self.fail(cause, now),
            }
        }
        !requests.is_empty()
    }

    fn on_exit(&mut self, rank: u32, status: WaitStatus, now: Instant) {
        // Its last request may say why it ended.
        self.links[rank as usize].stop_listening();
        while self.serve(rank, now) {}
        self.server.leave(rank);
        let stage = self.server.stage(rank);
        let cause = match (status.terminating_signal(), status.exit_status()) {
            (Some(signal), _) => Cause::Killed { rank, signal },
            (_, Some(status @ 1..)) => Cause::Exited { rank, status: status as u8 },
            _ if matches!(stage, Stage::Silent | Stage::Finalized) => return,
            _ => Cause::SkippedFinalize { rank },
        };
        if stage == Stage::Finalized {
            // Nobody waits for this rank any more, so the others may finish their work.
            self.cause.get_or_insert(cause);
        } else {
            self.fail(cause, now);
        }
    }

    /// Ends the job for a reason within it.
    fn fail(&mut self, cause: Cause, now: Instant) {
        self.cause.get_or_insert(cause);
        self.enter(Phase::Failing, Some(now + LAST_WORDS));
    }

    /// Ends the job for a reason outside it.
    fn stop(&mut self, cause: Cause, signal: Signal, now: Instant) {
        self.cause.get_or_insert(cause);
        self.hurried = true;
        self.terminate(signal, now);
    }

    fn terminate(&mut self, signal: Signal, now: Instant) {
        self.group.signal(signal);
        self.enter(Phase::Terminating, Some(now + CLEAN_UP));
    }

    /// Moves on to a phase, unless the job is that far already.
    fn enter(&mut self, phase: Phase, deadline: Option<Instant>) {
        if phase > self.phase {
            (self.phase, self.deadline) = (phase, deadline);
        }
    }

    /// Sends what is queued, and takes every step that events or time have made due. Says when output next is.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.links.iter_mut().for_each(Link::flush);
        if let Some(rank) = self.server.missed() {
            self.fail(Cause::Missed { rank }, now);
        }
        if self.group.is_empty() {
            self.relay = None;
            self.enter(Phase::Lingering, Some(now + LINGER));
        }
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.on_deadline(now);
        }

        let due = self.output.flush(now);
        if self.phase == Phase::Lingering && self.output.is_exhausted() {
            self.enter(Phase::Flushing, None);
        }
        if let Some(error) = self.output.error().filter(|&error| error != Errno::PIPE) {
            self.fail(Cause::OutputLost(error), now);
        }
        if self.phase == Phase::Flushing {
            self.report();
            if self.output.backlogged().next().is_none() {
                self.enter(Phase::Done, None);
            } else if self.hurried {
                self.deadline.get_or_insert(now + LINGER);
            }
        }
        due
    }

    fn on_deadline(&mut self, now: Instant) {
        match self.phase {
            Phase::Running => self.stop(Cause::TimedOut(self.timeout.unwrap_or_default()), Signal::TERM, now),
            Phase::Failing => self.terminate(Signal::TERM, now),
            Phase::Terminating => self.group.signal(Signal::KILL),
            Phase::Lingering => self.output.close_sources(now),
            Phase::Flushing | Phase::Done => self.enter(Phase::Done, None),
        }
    }

    /// Says why the job failed, after the ranks' own output and only once.
    fn report(&mut self) {
        match &self.cause {
            // As in any pipeline, it is no news that the reader has had enough.
            Some(Cause::Killed { signal: libc::SIGPIPE, .. }) if self.output.error() == Some(Errno::PIPE) => {}
            Some(cause) if !self.reported => {
                self.output.announce(&format!("mpiexec: {cause}"));
                self.reported = true;
            }
            _ => {}
        }
    }
}
