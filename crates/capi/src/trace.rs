//! The span of each call in the trace, and `MPI_Pcontrol`.

use std::sync::atomic::{AtomicBool, Ordering};

use tutti_core::{Rank, Recorder};
use tutti_export::mpi;

use crate::failure::Result;
use crate::gpu;
use crate::kind::Variadic;
use crate::state::{GATE, state};

/// Whether calls have more to do at their start or end. It is apart from the state, which the first call does not have yet.
static HAS_SPANS: AtomicBool = AtomicBool::new(false);

/// Gives the calls from now on their spans, if `rank` has a log or a profile, or may have copies to a GPU to settle.
pub fn follow(rank: &Rank) {
    HAS_SPANS.store(rank.recorder().is_some() || gpu::is_watched(), Ordering::Relaxed);
}

fn recorder() -> Option<&'static Recorder> {
    state().rank.get()?.recorder()
}

/// Lasts for one call, inside the gate.
pub struct Span {
    /// Whether it is recorded, if it has anything to do.
    is_recorded: Option<bool>,
}

impl Span {
    #[inline(always)]
    pub fn begin(call: &'static str) -> Self {
        #[cold]
        #[inline(never)]
        fn enter(call: &'static str) -> bool {
            recorder().is_some_and(|recorder| recorder.enter(call))
        }
        Self { is_recorded: HAS_SPANS.load(Ordering::Relaxed).then(|| enter(call)) }
    }

    /// The last step of a call's work.
    #[inline(always)]
    pub fn settle(&self, call: &'static str, outcome: Result<()>) -> Result<()> {
        if self.is_recorded.is_some() && gpu::is_watched() { gpu::settle(call, outcome) } else { outcome }
    }
}

/// Begins a call that never ends, from outside the gate. It gets no span if it would have to wait for another call.
pub fn begin_last(call: &'static str) {
    if HAS_SPANS.load(Ordering::Relaxed) && !GATE.is_entered() {
        let _held = GATE.enter();
        std::mem::forget(Span::begin(call));
    }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn leave() {
            recorder().inspect(|recorder| recorder.leave());
        }
        if self.is_recorded == Some(true) {
            leave();
        }
    }
}

/// As the standard suggests, level 0 pauses and level 1 records. Level 2 is to flush, which a log never needs.
#[mpi(Pcontrol, anytime)]
fn pcontrol(level: Variadic) -> Result<()> {
    if let (0 | 1, Some(recorder)) = (level, recorder()) {
        recorder.switch(level == 1);
    }
    Ok(())
}
