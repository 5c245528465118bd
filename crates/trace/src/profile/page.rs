//! A profile as the user reads it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Caller, Cost, Profile, SIZE_CLASSES, Sums};
use crate::Namer;
use crate::table::{Table, duration, percent, printable, size};

const HEADLINES: usize = 3;

/// The share of each class of size that has a twentieth of the calls.
fn histogram(sums: &Sums) -> String {
    let name = |class: usize| match class {
        0 => "none".into(),
        _ if class == SIZE_CLASSES - 1 => format!(">{}", size(1 << (3 * (class - 1)))),
        _ => format!("≤{}", size(1 << (3 * class))),
    };
    let common = (0..).zip(sums.sizes).filter(|&(_, count)| count >= sums.calls.div_ceil(20));
    let shares =
        common.map(|(class, count)| format!("{} {:.0}%", name(class), 100.0 * count as f64 / sums.calls as f64));
    Vec::from_iter(shares).join(", ").replace(".0 ", " ")
}

impl Profile {
    pub fn page(&self, namer: Namer) -> String {
        let mut describe = |(call, frames): &Caller| match namer(frames).as_str() {
            "" => call.clone(),
            place => format!("{call} at {place}"),
        };
        // Unrolling and inlining give one line several addresses, so a rank's least waiting is then only a part of it.
        let mut costs = BTreeMap::<String, Cost>::new();
        for (caller, cost) in &self.costs {
            let merge = |known: &mut Cost| {
                let larger = if known.sums.time < cost.sums.time { *cost } else { *known };
                known.merge(cost);
                (known.ranks, known.least_waiting) = (larger.ranks, larger.least_waiting);
            };
            costs.entry(describe(caller)).and_modify(merge).or_insert(*cost);
        }
        let mut costs = Vec::from_iter(costs);
        costs.sort_by_key(|(_, cost)| Reverse(cost.sums.time));

        let ranks = u64::from(self.ranks.max(1));
        let mut text = format!(
            "Profile of {ranks} rank{} over {}, {} of it in MPI. The places that cost most:\n",
            if ranks == 1 { "" } else { "s" },
            duration(self.lifetime / ranks),
            percent(self.inside, self.lifetime),
        );
        for (place, Cost { sums, .. }) in costs.iter().take(HEADLINES) {
            let (share, waiting) = (percent(sums.time, self.lifetime), percent(sums.waiting, sums.time));
            text += &format!("  {share:>6}  {}, {waiting} of it waiting\n", printable(place));
        }
        let (mean, (most, busiest)) = (duration((self.lifetime - self.inside) / ranks), self.busiest);
        text += &format!("Rank {busiest} spends most time outside MPI: {}, and the mean is {mean}.\n", duration(most));

        let mut waits = Vec::from_iter(
            self.waits
                .iter()
                .map(|wait| (wait.time, format!("rank {}", wait.rank), wait.other, describe(&wait.caller))),
        );
        // Whoever waits least in a collective has come to it last.
        for (place, cost) in costs.iter().filter(|(_, cost)| cost.sums.is_collective && cost.ranks > 1) {
            let (least, last) = cost.least_waiting;
            let mean = cost.sums.waiting.saturating_sub(least) / u64::from(cost.ranks - 1);
            waits.push((mean.saturating_sub(least), "the others".into(), last, place.clone()));
        }
        waits.retain(|&(time, ..)| time > self.lifetime / ranks / 1000);
        waits.sort_by_key(|&(time, ..)| Reverse(time));
        let waits =
            waits.into_iter().map(|(time, who, other, place)| vec![who, duration(time), other.to_string(), place]);
        let sites = costs.iter().map(|(place, Cost { sums, most, .. })| {
            let times = [sums.time, sums.waiting, sums.time.saturating_sub(sums.waiting), most.0].map(duration);
            [&[sums.calls.to_string()], &times[..], &[most.1.to_string(), size(sums.bytes), place.clone()]].concat()
        });
        let movers = Vec::from_iter(costs.iter().filter(|(_, cost)| cost.sums.bytes > 0));
        let sizes = movers.iter().map(|(place, cost)| vec![histogram(&cost.sums), place.clone()]);
        let tables = [
            Table::top(
                "Call sites",
                &["calls", "total", "waiting", "moving", "most", "on rank", "bytes", "call"],
                sites,
            ),
            Table::top("Bytes in a call", &["share of calls", "call"], sizes),
            Table::top("Who waited for whom", &["who", "waited", "for rank", "in"], waits),
        ];
        text + &String::from_iter(tables.iter().map(Table::lay_out))
    }
}
