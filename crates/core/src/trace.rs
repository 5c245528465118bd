//! Tracing: the start and end of a rank's log, the comparing of clocks, and what calls add to their spans.

use std::cell::{OnceCell, RefCell};
use std::env;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use tutti_boot::Job;
use tutti_trace::{Earlier, Header, Recorder, Tick, Writer, now};

use crate::coll::Collective;
use crate::comm::{CONTEXTS_PER_COMM, Channel};
use crate::rank_state::RankState;
use crate::settings::{Location, Switch};
use crate::{Buffer, Class, Comm, Error, Mode, Peer, Rank, Result};

/// How often a node asks rank 0 for the time. The quickest answer counts.
const QUESTIONS: usize = 16;

#[derive(Default)]
pub(crate) struct Tracing {
    pub recorder: OnceCell<Rc<Recorder>>,
    /// Whether rank 0 is traced. The nodes then compare clocks, even those that are not.
    pub compares_clocks: bool,
    /// When rank 0 read the date.
    date: OnceCell<Tick>,
    /// The trace, if this process is the whole job and has no launcher to merge it.
    own_trace: OnceCell<PathBuf>,
}

fn cannot_trace(cause: impl std::fmt::Display) -> Error {
    Error::new(Class::Other, format_args!("cannot write the trace: {cause}"))
}

/// Runs `join`, and if that succeeds, rank 0 clears the last job's trace away. It looks for that beforehand, since the
/// others start their logs only when they have met it.
pub(crate) fn replacing_earlier<T>(job: &RefCell<Job>, trace: Location, join: impl FnOnce() -> Result<T>) -> Result<T> {
    let trace = trace.0.filter(|_| job.borrow().rank() == 0 && !job.borrow().is_spawned());
    let earlier = trace.as_deref().map(Earlier::find).transpose().map_err(cannot_trace)?;
    let joined = join()?;
    earlier.iter().try_for_each(Earlier::remove).map_err(cannot_trace)?;
    Ok(joined)
}

impl Rank {
    #[inline(always)]
    pub fn recorder(&self) -> Option<&Recorder> {
        self.world().recorder()
    }

    /// Starts the log and the profile, if the user wants them, with the call that began at `start` and has joined the job.
    pub(crate) fn start_trace(&self, start: u64) -> Result<()> {
        let rank_state = &self.rank_state;
        let log = rank_state.settings.trace.0.as_ref().map(|trace| self.start_log(trace, start)).transpose()?;
        let is_profiled = rank_state.settings.profile == Switch::On;
        if log.is_some() || is_profiled {
            let recorder = rank_state.tracing.recorder.get_or_init(|| Rc::new(Recorder::new(log, is_profiled)));
            // Within a host most collectives send nothing, so arrows for their messages would mislead.
            let is_shown = |context| context % CONTEXTS_PER_COMM == Channel::PointToPoint as u64;
            rank_state.engine.borrow_mut().record_to(recorder.clone(), is_shown);
            [self.alone(), self.world()].into_iter().for_each(Comm::trace_label);
        }
        self.compare_clocks(false)?;
        self.recorder().inspect(|recorder| recorder.leave());
        Ok(())
    }

    fn start_log(&self, trace: &Path, start: u64) -> Result<Writer> {
        let rank_state = &self.rank_state;
        // The program may change its folder.
        let trace = path::absolute(trace).map_err(cannot_trace)?;
        let program = env::current_exe().unwrap_or_default();
        let header = Header {
            job: rank_state.place.job_key,
            rank: rank_state.place.me,
            size: rank_state.place.size,
            node: rank_state.node_of(self.address()).0,
            start,
            host: env::var("PMI_HOSTNAME").unwrap_or_else(|_| tutti_sys::host_name()),
            program: program.file_name().unwrap_or_default().to_string_lossy().into(),
        };
        let call = Some(rank_state.gate.call()).filter(|call| !call.is_empty()).unwrap_or("MPI_Init");
        let log = Writer::create(&trace, &header, call).map_err(cannot_trace)?;
        if rank_state.carrier.is_none() && rank_state.merges_trace() {
            rank_state.tracing.own_trace.get_or_init(|| trace);
        }
        Ok(log)
    }

    /// The first rank of each other node asks rank 0 for the time, and takes the answer to be from halfway through.
    pub(crate) fn compare_clocks(&self, is_second: bool) -> Result<()> {
        let place = &self.rank_state.place;
        let first_of = |node| place.nodes.first_on(node);
        if !self.rank_state.tracing.compares_clocks || first_of(place.nodes.node_of(place.me)) != place.me {
            return Ok(());
        }
        // No message of the user's is on this side.
        let comm = self.world().local_side();
        let tell = |rank, time: u64| {
            // SAFETY: the send is complete before the time goes.
            comm.send(&unsafe { Buffer::bytes((&raw const time).cast(), 8) }, Peer::Rank(rank), 0, Mode::Standard)
        };
        let hear = |rank| {
            let mut time = 0_u64;
            // SAFETY: as above.
            let buffer = unsafe { Buffer::bytes((&raw mut time).cast(), 8) };
            comm.recv(&buffer, Peer::Rank(rank), Some(0))?.into_result().map(|_| time)
        };
        let tick = if place.me == 0 {
            // The date may be set during the job, so it is read only once.
            let Tick { local, common } = *self.rank_state.tracing.date.get_or_init(Tick::now);
            for asker in place.nodes.nodes().map(first_of).filter(|&rank| rank != 0) {
                (0..QUESTIONS).try_for_each(|_| hear(asker).and_then(|_| tell(asker, common + (now() - local))))?;
            }
            Tick { local, common }
        } else {
            let ask = |_| {
                let (asked, common) = (now(), tell(0, 0).and_then(|()| hear(0))?);
                let delay = now() - asked;
                Ok((delay, Tick { local: asked + delay / 2, common }))
            };
            let answers = (0..QUESTIONS).map(ask).collect::<Result<Vec<_>>>()?;
            answers.into_iter().min_by_key(|&(delay, _)| delay).expect("there are questions").1
        };
        comm.log().inspect(|log| log.align(tick, is_second));
        Ok(())
    }

    /// Ends the log. A job with no launcher merges it too.
    pub(crate) fn finish_trace(&self) {
        if self.world().log().is_some_and(Writer::finish) {
            self.rank_state.tracing.own_trace.get().inspect(|trace| merge(trace));
        }
    }
}

impl RankState {
    fn merges_trace(&self) -> bool {
        self.process().job().is_some_and(|job| !job.borrow().has_launcher())
    }

    pub(crate) fn merge_trace_of_fine_ranks(&self) {
        if let Some(trace) = self.settings.trace.0.as_ref().filter(|_| self.merges_trace()) {
            merge(trace);
        }
    }
}

/// The program has done its work, so a failure here is only told of.
fn merge(trace: &Path) {
    for flaw in tutti_trace::merge(trace, None, &mut tutti_trace::offset_of)
        .unwrap_or_else(|error| vec![cannot_trace(error).message().into()])
    {
        // If standard error is gone there is nobody to tell.
        let _ = writeln!(io::stderr(), "tutti: {flaw}");
    }
}

/// A phase of the work on a communicator, which lasts until this is dropped.
#[must_use]
pub struct Phase<'a>(Option<(&'a Writer, u64)>);

impl Drop for Phase<'_> {
    fn drop(&mut self) {
        self.0.inspect(|&(log, context)| log.leave_phase(context));
    }
}

impl Comm {
    #[inline(always)]
    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        self.rank_state().tracing.recorder.get().map(|recorder| &**recorder)
    }

    pub(crate) fn log(&self) -> Option<&Writer> {
        self.recorder()?.log.as_ref()
    }

    /// Tells the log what this communicator is called.
    pub(crate) fn trace_label(&self) {
        self.log().inspect(|log| log.label(self.id(), &self.label()));
    }

    /// Shows a phase in the trace. Those of one communicator must nest.
    pub fn phase(&self, name: &'static str) -> Phase<'_> {
        Phase(self.log().filter(|log| log.enter_phase(self.id(), name)).map(|log| (log, self.id())))
    }

    /// Says that the current call moves this much data, other than as the user's messages.
    #[inline(always)]
    pub fn trace_bytes(&self, bytes: usize) {
        self.recorder().inspect(|recorder| recorder.bytes(self.id(), bytes));
    }

    /// Says that the current call starts `operation`.
    #[inline(always)]
    pub(crate) fn trace_start(&self, operation: &impl Collective) {
        self.recorder().inspect(|recorder| recorder.bytes(self.id(), operation.bytes()));
    }

    /// Says that the current call is the next blocking collective, with this much data unless it has said so itself.
    #[cold]
    pub(crate) fn trace_collective(&self, bytes: Option<usize>) {
        let members = self.size() + if self.is_inter() { self.peers().size() } else { 0 };
        self.recorder().inspect(|recorder| recorder.collective(self.id(), self.collectives().next_number(), members));
        bytes.inspect(|&bytes| self.trace_bytes(bytes));
    }
}
