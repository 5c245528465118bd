//! Ranks die at random points of collectives, messages, agreements and shrinks. `SEEDS` sets how many jobs.

use fastrand::Rng;
use tutti_core::coll::{Allreduce, Barrier, Reduction};
use tutti_core::sim::Simulation;
use tutti_core::{Buffer, Class, Comm, Mode, Peer, Rank, Result};
use tutti_datatype::{Basic, Op};

const ROUNDS: usize = 4;

/// Whatever comes without an error must be right.
async fn work(comm: &Comm, len: usize) -> Result<()> {
    let (ones, mut sums) = (vec![1_u8; len], vec![0_u8; len]);
    // SAFETY: every operation is awaited before the vectors are used or dropped.
    let (send, recv) = unsafe { (Buffer::bytes(ones.as_ptr(), len), Buffer::bytes(sums.as_mut_ptr(), len)) };
    let reduction = Reduction::predefined(Op::Sum, &Basic::Uint8.into())?;
    comm.collective(Allreduce { send: send.clone(), recv: recv.clone(), reduction }).await?;
    assert!(sums.iter().all(|&sum| u32::from(sum) == comm.size()));
    let [next, last] = [1, comm.size() - 1].map(|step| Peer::Rank((comm.rank() + step) % comm.size()));
    let (sending, receiving) = (comm.isend(&send, next, 0, Mode::Synchronous)?, comm.irecv(&recv, last, Some(0))?);
    let received = receiving.await.into_result().inspect_err(|_| comm.revoke());
    sending.await.into_result().and(received)?;
    assert!(sums == ones);
    comm.start(Barrier).await.into_result().map(drop)
}

#[test]
fn survivors_always_agree_and_never_hang() {
    let seeds = std::env::var("SEEDS").map_or(1000, |text| text.parse().unwrap());
    let mut shrunk = 0;
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let (ranks, lens) = (rng.u32(2..8), [(); ROUNDS].map(|()| [1, 200, 3000][rng.usize(..3)]));
        let life = async |rank: Rank| {
            let (mut comm, mut story) = (rank.world().clone(), Vec::new());
            for len in lens {
                let outcome = work(&comm, len).await.inspect_err(|_| comm.revoke());
                let class = outcome.err().map(|error| error.class());
                assert!(matches!(class, None | Some(Class::ProcFailed | Class::Revoked)), "{class:?}");
                let (flag, agreed) = comm.agree(!(2 << rank.world().rank()) & !i32::from(class.is_some())).await;
                assert_eq!(flag & 2 << rank.world().rank(), 0, "a survivor's flag counts");
                if flag & 1 == 0 || agreed.is_err() {
                    comm = comm.shrink().await.unwrap();
                }
                story.push((flag, agreed.is_ok(), Vec::from_iter(comm.group().addresses())));
            }
            story
        };
        let stories = Simulation::new(seed, ranks).run_with_deaths(rng.u32(..ranks), life);
        assert!(stories.iter().all(|story| *story == stories[0]), "seed {seed}");
        shrunk += u64::from(stories[0][ROUNDS - 1].2.len() < ranks as usize);
    }
    assert!(shrunk > seeds / 4, "only {shrunk} jobs lost a rank in time");
}
