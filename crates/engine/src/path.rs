//! The choice of the path that an offered message takes. It is made here alone, by the receiver.

use tutti_transport::{Claim, Member, Remote};

use crate::control::{SenderMemory, Source};
use crate::timing::Way;
use crate::{Config, SingleCopy};

/// All that the choice depends on.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub config: &'a Config,
    /// The bytes that the receive takes.
    pub length: usize,
    pub source: Source,
    pub is_from_self: bool,
    /// Whether the receive's buffer is.
    pub is_contiguous: bool,
    /// The sender, if it is on this host and the kernel allows copies from it.
    pub neighbour: Option<Member>,
    /// Whether the host's processes outnumber its processors.
    pub is_crowded: bool,
    /// Whether this process has offered a long message to any neighbour, which is likely to want its help.
    pub has_offers_out: bool,
    /// Whether the two are swapping long messages, and the sender has the lower number.
    pub follows_sender: bool,
    /// What the timings of this sender's messages call for.
    pub timings_favour: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// A copy within this process, or nothing to move.
    Local,
    /// Data frames. Should they stop coming, the receiver copies the rest from the `takeover` address in that member.
    Frames { takeover: Option<(Member, usize)> },
    /// A direct copy (cross-memory attach). With a claim, the sender is invited to do a part.
    Copy { from: Member, address: usize, claim: Option<Claim> },
    /// A remote read by the network (RDMA).
    Read(Remote),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub path: Path,
    /// Whether the timings decided, and so want to hear how long the message takes.
    pub is_timed: bool,
}

pub fn choose(situation: &Situation) -> Choice {
    let path = match (situation.source, situation.neighbour) {
        _ if situation.is_from_self || situation.length == 0 => Path::Local,
        (Source::Memory(memory), Some(sender)) if situation.is_contiguous => return on_host(situation, sender, memory),
        (Source::Registered(remote), _) if situation.is_contiguous => Path::Read(remote),
        _ => Path::Frames { takeover: None },
    };
    Choice { path, is_timed: false }
}

/// Both a direct copy and frames would work.
fn on_host(situation: &Situation, sender: Member, memory: SenderMemory) -> Choice {
    let Situation { config, is_crowded, .. } = *situation;
    let frames_if = |are_better| if are_better { Way::Frames } else { Way::Copy };
    let (way, is_timed) = match config.single_copy {
        SingleCopy::On => (Way::Copy, false),
        SingleCopy::Off => (Way::Frames, false),
        // On a crowded host, frames would cost the sender another turn, and timings would mostly show whose turn it was.
        SingleCopy::Auto if is_crowded || !config.times_paths => (Way::Copy, false),
        // In a swap, a direct copy by either side holds up the frames of both. So one side decides for the two.
        SingleCopy::Auto if situation.follows_sender => (frames_if(memory.prefers_frames), false),
        SingleCopy::Auto => (situation.timings_favour, true),
    };
    let may_take_over = config.takes_over && config.single_copy == SingleCopy::Auto;
    // On a crowded host the sender could lose its core in mid-chunk. In an exchange it has its own copy to do.
    let wants_help = !is_crowded && !situation.has_offers_out;
    let path = match way {
        Way::Frames => Path::Frames { takeover: may_take_over.then_some((sender, memory.address)) },
        Way::Copy => Path::Copy { from: sender, address: memory.address, claim: memory.claim.filter(|_| wants_help) },
    };
    Choice { path, is_timed }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fact_and_each_switch_has_its_effect() {
        let (from, address, claim) = (Member(1), 4096, Some(Claim(2)));
        let memory = SenderMemory { address, claim, rewrite_cost: 0, prefers_frames: false };
        let usual = Situation {
            config: &Config::default(),
            length: 1 << 20,
            source: Source::Memory(memory),
            is_from_self: false,
            is_contiguous: true,
            neighbour: Some(from),
            is_crowded: false,
            has_offers_out: false,
            follows_sender: false,
            timings_favour: Way::Frames,
        };
        let (frames, guarded) = (Path::Frames { takeover: None }, Path::Frames { takeover: Some((from, address)) });
        let (shared, alone) = (Path::Copy { from, address, claim }, Path::Copy { from, address, claim: None });
        let untimed = Config { times_paths: false, ..Config::default() };
        let patient = Config { takes_over: false, ..Config::default() };
        let forced = Config { single_copy: SingleCopy::On, ..Config::default() };
        let registered = Situation { source: Source::Registered([1, 2]), neighbour: None, ..usual };
        let rows = [
            (usual, guarded, true),
            (Situation { timings_favour: Way::Copy, ..usual }, shared, true),
            (Situation { timings_favour: Way::Copy, has_offers_out: true, ..usual }, alone, true),
            (Situation { follows_sender: true, ..usual }, shared, false),
            (Situation { is_crowded: true, ..usual }, alone, false),
            (Situation { config: &untimed, ..usual }, shared, false),
            (Situation { config: &patient, ..usual }, frames, true),
            (Situation { config: &forced, is_crowded: true, ..usual }, alone, false),
            (Situation { neighbour: None, ..usual }, frames, false),
            (Situation { is_contiguous: false, ..usual }, frames, false),
            (Situation { source: Source::Frames, ..usual }, frames, false),
            (Situation { is_from_self: true, ..usual }, Path::Local, false),
            (Situation { length: 0, ..usual }, Path::Local, false),
            (registered, Path::Read([1, 2]), false),
            (Situation { is_contiguous: false, ..registered }, frames, false),
        ];
        for (row, (situation, path, is_timed)) in rows.into_iter().enumerate() {
            assert_eq!(choose(&situation), Choice { path, is_timed }, "row {row}");
        }
    }
}
