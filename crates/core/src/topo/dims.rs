//! `MPI_Dims_create`: the most balanced factors of a number.
//!
//! Balanced means the least difference between the largest and the smallest. Among equals, the one whose smallest
//! factor is larger wins, then the second smallest, and so on. The search picks the factors in descending order.

use crate::{Result, fail};

/// Replaces the zeros of `dims` with factors, largest first, that make their product `nodes`.
pub fn fill_dims(nodes: i32, dims: &mut [i32]) -> Result<()> {
    if nodes < 1 {
        fail!(Arg, "nnodes is {nodes}, but must be positive");
    }
    let mut rest = nodes;
    for (index, &len) in dims.iter().enumerate().filter(|&(_, &len)| len != 0) {
        if len < 0 {
            fail!(Dims, "dims[{index}] is {len}, but cannot be negative");
        }
        if rest % len != 0 {
            fail!(Dims, "nnodes is {nodes}, which the given dims do not divide");
        }
        rest /= len;
    }
    let free: Vec<_> = dims.iter_mut().filter(|len| **len == 0).collect();
    if free.is_empty() && rest != 1 {
        fail!(Dims, "nnodes is {nodes}, but dims are all given and their product is {}", nodes / rest);
    }
    let mut factors = balanced_factors(rest as u32, free.len() as u32).into_iter();
    free.into_iter().for_each(|len| *len = factors.next().unwrap_or(1) as i32);
    Ok(())
}

/// The factors above 1, of `count` in all.
fn balanced_factors(number: u32, count: u32) -> Vec<u32> {
    let small: Vec<_> = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor)).collect();
    let mut divisors: Vec<_> =
        small.iter().copied().chain(small.iter().rev().map(|divisor| number / divisor)).collect();
    divisors.dedup();
    let (mut primes, mut rest) = (Vec::new(), number);
    for &divisor in &divisors[1..] {
        while rest.is_multiple_of(divisor) {
            primes.push(divisor);
            rest /= divisor;
        }
    }
    if primes.len() <= count as usize {
        return primes.into_iter().rev().collect();
    }
    // No factor is 1 from here on: splitting a composite one would do better.
    let mut search = Search { primes, chosen: Vec::new(), best: Vec::new(), best_spread: u32::MAX };
    search.split(number, count, &divisors[1..]);
    search.best
}

struct Search {
    /// Those of the number, ascending.
    primes: Vec<u32>,
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search {
    /// Tries the ways to make `rest` from `count` more factors among the ascending `candidates`.
    fn split(&mut self, rest: u32, count: u32, candidates: &[u32]) {
        let Some(&largest_prime) = self.primes.iter().rfind(|&&prime| rest.is_multiple_of(prime)) else {
            return self.judge();
        };
        // The next factor is the largest of those that are left.
        let start = candidates.partition_point(|&factor| factor < largest_prime || factor.saturating_pow(count) < rest);
        for (index, &factor) in candidates.iter().enumerate().skip(start) {
            if !rest.is_multiple_of(factor) {
                continue;
            }
            // To do as well, every later factor must be at least this. A larger choice here leaves them less.
            let least = self.chosen.first().unwrap_or(&factor).saturating_sub(self.best_spread).max(2);
            if least.saturating_pow(count - 1) > rest / factor {
                return;
            }
            self.chosen.push(factor);
            self.split(rest / factor, count - 1, &candidates[..=index]);
            self.chosen.pop();
        }
    }

    fn judge(&mut self) {
        let spread = self.chosen[0] - self.chosen[self.chosen.len() - 1];
        if spread < self.best_spread
            || spread == self.best_spread && self.chosen.iter().rev().gt(self.best.iter().rev())
        {
            (self.best, self.best_spread) = (self.chosen.clone(), spread);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(nodes: i32, count: usize) -> Vec<i32> {
        let mut dims = vec![0; count];
        fill_dims(nodes, &mut dims).unwrap();
        dims
    }

    /// Every list of `count` factors of `number` that descends from at most `limit`.
    fn factorings(number: i32, count: usize, limit: i32) -> Vec<Vec<i32>> {
        if count == 0 {
            return Vec::from_iter((number == 1).then(Vec::new));
        }
        let starting_with = |first| {
            factorings(number / first, count - 1, first).into_iter().map(move |rest| [vec![first], rest].concat())
        };
        (1..=limit.min(number)).filter(|first| number % first == 0).flat_map(starting_with).collect()
    }

    #[test]
    fn the_search_agrees_with_trying_everything() {
        for (nodes, count) in (1..6000).flat_map(|nodes| (1..7).map(move |count| (nodes, count))) {
            let merit = |dims: &Vec<i32>| (dims[count - 1] - dims[0], Vec::from_iter(dims.iter().copied().rev()));
            let best = factorings(nodes, count, nodes).into_iter().max_by_key(merit);
            assert_eq!(Some(filled(nodes, count)), best);
        }
    }

    #[test]
    fn the_hardest_ints_are_factored() {
        for nodes in [
            i32::MAX,
            1 << 30,
            2_095_133_040,
            2_090_188_800,
            1_916_006_400,
            1009 * 2_073_600,
            46_337 * 45_360,
            46_337 * 46_337,
        ] {
            for count in (1..35).chain([100_000]) {
                let dims = filled(nodes, count);
                assert!(dims.iter().product::<i32>() == nodes && dims.is_sorted_by(|a, b| a >= b));
            }
        }
    }
}
