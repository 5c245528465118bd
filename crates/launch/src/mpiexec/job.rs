//! A running job: one thread and one `poll`, from the first rank's start to the last byte of output.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::Signal;
use tutti_boot::status::{Question, STACKS_PATIENCE, StatusListener};
use tutti_places::Places;
use tutti_trace::Profile;

use crate::cause::Cause;
use crate::events::{self, Event};
use crate::hosts::remote::Kind;
use crate::hosts::site::Site;
use crate::hosts::{HERE, Hosts};
use crate::input::Tap;
use crate::inquiry::{Inquiry, Stacks};
use crate::message::{Id, Launch, Order, Report, Share};
use crate::mpir;
use crate::options::{Options, Section};
use crate::output::Output;
use crate::pid_file;
use crate::placement::Bind;
use crate::pmi::Stage;
use crate::ranks::parent::Parent;
use crate::ranks::program::Recipe;
use crate::signals::{self, Signals};
use crate::terminal::Relay;
use crate::trace::Trace;
use crate::worlds::{Action, Part, Worlds};

/// How long the others run on after a rank fails. They are often failing too, and one is about to say why.
const LAST_WORDS: Duration = Duration::from_millis(250);
/// How long ranks have between a signal to end and SIGKILL.
const CLEAN_UP: Duration = Duration::from_secs(3);
/// The same for a signal from outside, which schedulers send as long before they kill.
const GRACE: Duration = Duration::from_secs(30);
/// Some programs send a signal both to us and to our group. A person takes longer than this over a second Ctrl-C.
const ECHO: Duration = Duration::from_millis(50);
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
    /// They have been killed.
    Killing,
    /// The ranks have ended, but their output has not.
    Lingering,
    /// Only our own queues are left to write.
    Flushing,
    Done,
}

struct Job {
    site: Site,
    signals: Signals,
    worlds: Worlds,
    output: Output,
    /// There are none if a launcher in another container has the same process id.
    listeners: Vec<(Question, StatusListener)>,
    inquiry: Option<Inquiry>,
    /// For a debugger of ours, until all the first ranks have started.
    started: mpir::Table,
    /// The rank whose debugger gets Ctrl-C.
    debugged: Option<Id>,
    relay: Option<Relay>,
    tap: Option<Tap>,
    /// The process that started us, if that is rank 0.
    parent: Option<Parent>,
    phase: Phase,
    deadline: Option<Instant>,
    timeout: Option<Duration>,
    grace: Option<Duration>,
    /// When the first Ctrl-C came.
    interrupted: Option<Instant>,
    /// When to say why the job has not ended.
    reminder: Option<Instant>,
    /// The status of each rank that has ended, by its host, if they are to be listed.
    statuses: Option<BTreeMap<String, BTreeMap<Id, u8>>>,
    /// The first thing that went wrong. What follows is usually its effect.
    cause: Option<Cause>,
    reported: bool,
    /// Whether a signal or the timeout has asked us to end, so that we cannot wait for a reader for ever.
    hurried: bool,
}

/// Runs a job to its end, and gives the launcher's exit status.
pub fn run(options: &Options) -> Result<u8> {
    let trace = options.trace.as_ref().map(Trace::prepare).transpose()?;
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
    if let Some(parent) = &job.parent {
        parent.end_if_required(CLEAN_UP);
    }
    drop(job.site);
    let is_trace_lost = trace.is_some_and(|trace| !trace.merge());
    if job.cause == Some(Cause::Interrupted(Signal::INT)) {
        // A shell breaks out of a loop on Ctrl-C only if the command died of it.
        signals::suffer(Signal::INT);
    }
    Ok(job.cause.as_ref().map_or(is_trace_lost.into(), Cause::status))
}

/// The worlds of a new job, and what starts the first.
pub fn first_world(options: &Options) -> Result<(Worlds, Launch, Vec<Share>)> {
    let hosts = Hosts::new(&options.hosts, options.policy, options.remote.kind == Kind::Fork);
    let universe_size =
        options.universe_size.or(options.counts_universe.then(|| options.policy.capacity(&options.hosts)));
    let mut worlds = Worlds::new(hosts, universe_size, options.tolerance);
    let part = |section: &Section| Part {
        recipe: Recipe::new(section, &options.environment),
        ranks: section.ranks,
        hosts: section.hosts.clone(),
    };
    let (launch, mut shares) = worlds.create(options.sections.iter().map(part).collect(), None)?;
    for share in &mut shares {
        let slots: Option<_> = share.ranks.iter().map(|&(rank, _)| options.slots.get(rank as usize).cloned()).collect();
        share.bind = slots.map(Bind::Slots).or_else(|| worlds.hosts().bindings.get(&share.host).cloned());
    }
    let (placement, reports_bindings, reader) = (options.placement.clone(), options.reports_bindings, options.reader);
    Ok((worlds, Launch { placement, reports_bindings, reader, debugs_reader: options.debugs_reader, ..launch }, shares))
}

impl Job {
    fn start(options: &Options) -> Result<Self> {
        let (mut worlds, launch, shares) = first_world(options)?;
        let mut site = Site::new(options.remote.clone())?;
        let signals = Signals::catch().context("cannot catch signals")?;
        options.pid_file.as_deref().map(pid_file::write).transpose()?;
        let terminal = if options.reader.is_some() { Relay::new().context("cannot open the terminal")? } else { None };
        let (relay, typed) = terminal.unzip();
        let stdin = typed.map_or_else(|| rustix::stdio::stdin().try_clone_to_owned(), Ok)?;
        let (mut tap, mut parent) = (None, None);
        if options.adopt {
            site.ranks.adopt(stdin);
            parent = Some(Parent::new()?);
        } else {
            let delegates = site.delegates(&shares);
            match options.reader.and_then(|rank| worlds.host_of(Id { rank, ..Id::FIRST })) {
                Some(HERE) if !delegates => site.ranks.stdin = Some(stdin),
                Some(host) => tap = Some(Tap::new(stdin, host)),
                None => {}
            }
            worlds.actions.push(Action::Send(Order::Start(launch.into(), shares)));
        }
        Ok(Self {
            site,
            signals,
            worlds,
            output: Output::new(options.style.clone())?,
            listeners: [Question::Status, Question::Stacks]
                .into_iter()
                .filter_map(|it| Some((it, StatusListener::open(it).ok()?)))
                .collect(),
            inquiry: None,
            started: mpir::Table::default(),
            debugged: options.debugged().map(|rank| Id { rank, ..Id::FIRST }),
            relay,
            tap,
            parent,
            phase: Phase::Running,
            deadline: options.timeout.and_then(|limit| Instant::now().checked_add(limit)),
            timeout: options.timeout,
            grace: options.grace,
            interrupted: None,
            reminder: None,
            statuses: options.lists_statuses.then(BTreeMap::new),
            cause: None,
            reported: false,
            hurried: false,
        })
    }

    /// Sleeps until something happens or falls due.
    fn wait(&self, now: Instant, due: Option<Instant>) -> Result<Vec<Event>> {
        // Signals come first, so that a death is seen before the complaints of the ranks that it harms.
        let interests = iter::once(self.signals.interest())
            .chain(self.site.interests(true))
            .chain(self.output.backlogged().map(|sink| (Event::Room, sink, PollFlags::OUT)))
            .chain(self.relay.iter().filter_map(|relay| relay.interest(now)))
            .chain(
                self.listeners
                    .iter()
                    .map(|(question, listener)| (Event::Status(*question), listener.as_fd(), PollFlags::IN)),
            )
            .chain(self.tap.iter().filter_map(Tap::interest));
        events::wait(
            interests,
            &[
                due,
                self.deadline,
                self.reminder,
                self.inquiry.as_ref().map(|inquiry| inquiry.deadline),
                self.relay.as_ref().and_then(|relay| relay.pause(now)),
            ],
        )
    }

    fn handle(&mut self, event: Event, now: Instant) {
        match event {
            Event::Signal => {
                while let Some(signal) = self.signals.take() {
                    self.on_signal(signal, now);
                }
            }
            Event::Status(question) => {
                let listener = self.listeners.iter().find(|(its, _)| *its == question);
                match (listener.and_then(|(_, listener)| listener.accept()), question) {
                    (Some(caller), Question::Status) => caller.answer(&self.worlds.picture(&Stacks::new())),
                    (Some(caller), Question::Stacks) => self.inquire(now + STACKS_PATIENCE).callers.push(caller),
                    (None, _) => {}
                }
            }
            Event::Terminal => self.relay = self.relay.take().and_then(|relay| relay.step(now)),
            Event::Input => self.worlds.actions.extend(self.tap.as_mut().and_then(Tap::read).map(Action::Send)),
            event => self.site.handle(event),
        }
        self.settle(now);
    }

    fn on_signal(&mut self, signal: Signal, now: Instant) {
        if signal == Signal::CHILD {
            self.site.reap();
            self.settle(now);
        } else if let Some(id) = self.debugged.filter(|_| signal == Signal::INT && self.phase == Phase::Running)
            && let Some(host) = self.worlds.host_of(id)
        {
            self.site.obey(Order::Interrupt { host, id });
        } else if signal == Signal::INT && now - *self.interrupted.get_or_insert(now) > ECHO {
            self.kill(now);
        } else if signals::ENDING.contains(&signal) {
            self.stop(Cause::Interrupted(signal), signal, now);
        } else {
            self.signal(signal);
            if signal == Signal::TSTP {
                self.site.advance(now, true);
                signals::suffer(signal);
                // The kernel does not stop us if no shell is there to continue us, and no SIGCONT then comes.
                self.signal(Signal::CONT);
            }
        }
    }

    fn signal(&mut self, signal: Signal) {
        self.site.obey(Order::Signal(signal.as_raw()));
    }

    /// Has the ranks' stacks read, unless that is under way.
    fn inquire(&mut self, deadline: Instant) -> &mut Inquiry {
        let inquiry = self.inquiry.get_or_insert_with(|| {
            self.site.obey(Order::Unwind);
            Inquiry { stacks: Stacks::new(), deadline, callers: Vec::new(), ends_job: false }
        });
        inquiry.deadline = inquiry.deadline.min(deadline);
        inquiry
    }

    fn end_inquiry_if_due(&mut self, now: Instant) {
        let is_due = |inquiry: &mut Inquiry| inquiry.deadline <= now || inquiry.stacks.len() >= self.worlds.running();
        let Some(Inquiry { stacks, callers, ends_job, .. }) = self.inquiry.take_if(is_due) else { return };
        let picture = self.worlds.picture(&stacks);
        callers.into_iter().for_each(|caller| caller.answer(&picture));
        if ends_job {
            self.time_out(picture, now);
        }
    }

    fn time_out(&mut self, picture: String, now: Instant) {
        self.stop(Cause::TimedOut(self.timeout.unwrap_or_default(), picture), Signal::TERM, now);
    }

    /// Takes in the reports and acts on them, until that yields no more.
    fn settle(&mut self, now: Instant) {
        while !(self.site.reports.is_empty() && self.worlds.actions.is_empty()) {
            std::mem::take(&mut self.site.reports).into_iter().for_each(|report| self.on_report(report, now));
            for action in std::mem::take(&mut self.worlds.actions) {
                match action {
                    Action::Send(order) => self.send(order, now),
                    Action::Fail(cause) => self.fail(cause, now),
                    // A parent that started us has a status of its own, and ours would fail its `MPI_Finalize`.
                    Action::Note(Cause::Outlived(_)) if self.parent.is_some() => {}
                    Action::Note(cause) if self.parent.is_some() => self.output.announce(&format!("mpiexec: {cause}")),
                    Action::Note(cause) => _ = self.cause.get_or_insert(cause),
                    Action::Say(text) => self.output.announce(&format!("mpiexec: {text}")),
                }
            }
        }
    }

    fn send(&mut self, order: Order, now: Instant) {
        match &order {
            Order::Start(launch, shares) => {
                for share in shares {
                    for &(rank, _) in &share.ranks {
                        self.output.open(Id { world: launch.world, rank }, launch.size, share);
                    }
                }
            }
            Order::Cancel { world } => self.output.cancel(*world, now),
            _ => {}
        }
        self.site.obey(order);
    }

    fn on_report(&mut self, report: Report, now: Instant) {
        match report {
            Report::Started { world: 0, host, programs } => {
                let host = if host == HERE { tutti_sys::host_name() } else { self.worlds.hosts().name(host).into() };
                programs.into_iter().for_each(|(file, ranks)| self.started.add(&host, file, &ranks));
                if self.worlds.on_started(0) {
                    std::mem::take(&mut self.started).show();
                }
            }
            Report::Started { world, .. } => _ = self.worlds.on_started(world),
            Report::Stacks(mut stacks) => {
                self.inquiry.iter_mut().for_each(|inquiry| inquiry.stacks.append(&mut stacks))
            }
            Report::NotStarted { world, host, reason, status } => {
                self.worlds.on_not_started(world, host, reason, status)
            }
            Report::Request { id, line } => self.worlds.on_request(id, &line),
            Report::Ended { id, signal, status } => {
                if let Some((statuses, host)) = self.statuses.as_mut().zip(self.worlds.host_of(id)) {
                    let of_host = statuses.entry(self.worlds.hosts().name(host).into()).or_default();
                    of_host.insert(id, signal.map_or(status, |signal| Cause::Killed { id, signal }.status()));
                }
                self.worlds.on_ended(id, signal, status);
            }
            Report::Notice(line) => self.output.announce(&format!("mpiexec: {line}")),
            Report::Output { source, bytes } => self.output.push(source, &bytes, now),
            Report::InputTaken => self.tap.iter_mut().for_each(|tap| tap.busy = false),
            Report::Signalled(number) => {
                let signal = Signal::from_named_raw(number).unwrap_or(Signal::TERM);
                self.stop(Cause::Interrupted(signal), signal, now);
            }
            Report::Lost { hosts, reason } => {
                let hosts = BTreeSet::from_iter(hosts);
                let harmed = self.worlds.on_lost(&hosts, &reason);
                // A spawn that this has cancelled is the parent's matter, and its output is no loss.
                self.settle(now);
                let had_output = self.output.abandon(|_, host| hosts.contains(&host), now);
                if harmed.is_some_and(|harmed| harmed || had_output) {
                    self.fail(Cause::HostLost(reason), now);
                }
            }
        }
    }

    fn blame(&mut self, cause: Cause) {
        self.cause.take_if(|earlier| matches!(earlier, Cause::Outlived(_)));
        self.cause.get_or_insert(cause);
    }

    /// Ends the job for a reason within it.
    fn fail(&mut self, cause: Cause, now: Instant) {
        self.blame(cause);
        self.enter(Phase::Failing, Some(now + LAST_WORDS));
    }

    /// Ends the job for a reason outside it.
    fn stop(&mut self, cause: Cause, signal: Signal, now: Instant) {
        let grace = self.grace.unwrap_or(if let Cause::TimedOut(..) = cause { CLEAN_UP } else { GRACE });
        if self.phase < Phase::Terminating && grace > CLEAN_UP {
            self.reminder = Some(now + CLEAN_UP);
        }
        self.blame(cause);
        self.hurried = true;
        self.terminate(signal, now.checked_add(grace));
    }

    fn kill(&mut self, now: Instant) {
        self.signal(Signal::KILL);
        self.enter(Phase::Killing, Some(now + CLEAN_UP));
    }

    /// Sends `signal`, and SIGKILL at the `deadline`.
    fn terminate(&mut self, signal: Signal, deadline: Option<Instant>) {
        self.signal(signal);
        if let Some(parent) = &mut self.parent
            && self.worlds.stage(Id::FIRST).is_some_and(|stage| stage != Stage::Finalized)
        {
            parent.must_end = true;
            self.worlds.forget(Id::FIRST);
        }
        self.enter(Phase::Terminating, deadline);
    }

    /// Moves on to a phase, unless the job is that far already.
    fn enter(&mut self, phase: Phase, deadline: Option<Instant>) {
        if phase > self.phase {
            (self.phase, self.deadline) = (phase, deadline);
            self.worlds.closed = true;
        }
    }

    /// Sends what is queued, and takes every step that events or time have made due. Says when output next is.
    fn advance(&mut self, now: Instant) -> Option<Instant> {
        let review = self.worlds.review(now);
        self.settle(now);
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.on_deadline(now);
            self.settle(now);
        }
        self.end_inquiry_if_due(now);
        if self.worlds.is_empty() {
            (self.relay, self.tap) = (None, None);
            self.enter(Phase::Lingering, Some(now + LINGER));
        }

        if self.reminder.take_if(|reminder| *reminder <= now).is_some() && self.phase == Phase::Terminating {
            let (grace, how) = (self.grace.unwrap_or(GRACE).as_secs_f64(), "Ctrl-C twice ends them at once");
            self.output.announce(&format!("mpiexec: the ranks have {grace} s to end (--grace); {how}"));
        }
        let due = self.output.flush(now);
        if self.phase == Phase::Lingering && self.output.is_exhausted() {
            self.enter(Phase::Flushing, None);
        }
        if let Some(error) = self.output.error().filter(|&error| error != Errno::PIPE) {
            self.fail(Cause::OutputLost(error.to_string()), now);
        }
        if let Some(error) = self.output.file_error() {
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
        if self.output.flow() != self.site.ranks.flow() {
            self.site.obey(Order::Flow(self.output.flow()));
        }
        due.into_iter().chain(review).chain(self.site.advance(now, true)).min()
    }

    fn on_deadline(&mut self, now: Instant) {
        match self.phase {
            Phase::Running if self.worlds.has_spoken() => self.inquire(now + CLEAN_UP).ends_job = true,
            Phase::Running => self.time_out(String::new(), now),
            Phase::Failing => self.terminate(Signal::TERM, Some(now + CLEAN_UP)),
            Phase::Terminating => self.kill(now),
            Phase::Killing => {
                // What is left is stuck in the kernel, or on a host that does not answer.
                self.output.abandon(|_, _| true, now);
                self.enter(Phase::Lingering, None);
            }
            Phase::Lingering => self.site.obey(Order::Drain),
            Phase::Flushing | Phase::Done => self.enter(Phase::Done, None),
        }
    }

    /// Says why the job failed, after the ranks' own output and only once.
    fn report(&mut self) {
        let mut places = Places::default();
        for profile in std::mem::take(&mut self.worlds.profiles).values().filter_map(|bytes| Profile::from_bytes(bytes))
        {
            self.output.announce(&format!("mpiexec: {}", profile.page(&mut |frames| places.caller(frames)).trim_end()));
        }
        for (host, statuses) in self.statuses.take().into_iter().flatten() {
            let list = Vec::from_iter(statuses.values().map(u8::to_string)).join(",");
            self.output.announce(&format!("mpiexec: Exit codes: [{host}] {list}"));
        }
        match &self.cause {
            // As in any pipeline, it is no news that the reader has had enough.
            Some(Cause::Killed { signal: libc::SIGPIPE, .. }) if self.output.error() == Some(Errno::PIPE) => {}
            Some(Cause::Outlived(_)) => {}
            Some(cause) if !self.reported => {
                self.output.announce(&format!("mpiexec: {}", self.worlds.explain(cause)));
                self.reported = true;
            }
            _ => {}
        }
    }
}
