//! Before round k, a rank holds the reduction of the 2^k operands that end with its own. It sends that 2^k places
//! up, and puts what comes from 2^k places down in front of it.
//!
//! Cost: ⌈log p⌉ times sending and combining the whole vector. For short and middling vectors.

use crate::Result;
use crate::coll::{Operands, Team, copy};

pub async fn run(team: &Team<'_>, operands: Operands<'_>, is_inclusive: bool) -> Result<()> {
    let Operands { input, output, reduction } = operands;
    let theirs = team.call.scratch(output.len())?;
    let running = if is_inclusive { output.clone() } else { team.call.scratch(output.len())? };
    let mut mine = input;
    for distance in team.doublings() {
        let send = (team.rank + distance < team.size).then(|| team.send(mine, team.rank + distance));
        if distance <= team.rank {
            team.recv(&theirs, team.rank - distance).await?;
        }
        if let Some(send) = send {
            send.await?;
        }
        if distance > team.rank {
            continue;
        }
        if is_inclusive || team.rank + 2 * distance < team.size {
            reduction.combine(&theirs, mine, &running)?;
            mine = &running;
        }
        match (is_inclusive, distance) {
            (true, _) => {}
            (false, 1) => output.copy_from(&theirs),
            (false, _) => reduction.combine(&theirs, output, output)?,
        }
    }
    if is_inclusive { copy(mine, output) } else { Ok(()) }
}
