//! The meeting with which our own library's ranks join their job: a fence at which a rank may decline to wait.

/// One meeting of a world's ranks.
#[derive(Default)]
pub struct Meeting {
    /// What all the ranks are told.
    pub proposal: String,
    /// Whether one has been, so that it can change no more.
    is_settled: bool,
    arrivals: usize,
    pub waiters: Vec<u32>,
}

impl Meeting {
    /// Counts a rank in, and returns those that are to be answered now. The world has `size` ranks.
    pub fn arrive(&mut self, rank: u32, proposal: String, waits: bool, size: usize) -> Vec<u32> {
        if self.arrivals == 0 || rank == 0 && !self.is_settled {
            self.proposal = proposal;
        }
        self.arrivals += 1;
        self.is_settled |= !waits;
        let mut answered = if self.is_over(size) { std::mem::take(&mut self.waiters) } else { Vec::new() };
        if waits && !self.is_over(size) { &mut self.waiters } else { &mut answered }.push(rank);
        answered
    }

    pub fn is_over(&self, size: usize) -> bool {
        self.arrivals == size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rank_0_decides_unless_another_has_been_answered() {
        for (first_waits, answers, winner) in
            [(true, [&[][..], &[], &[2, 0, 1]], "0"), (false, [&[2], &[], &[0, 1]], "2")]
        {
            let mut meeting = Meeting::default();
            for (rank, expected) in [2, 0, 1].into_iter().zip(answers) {
                assert_eq!(meeting.arrive(rank, rank.to_string(), rank != 2 || first_waits, 3), expected);
            }
            assert_eq!(meeting.proposal, winner);
        }
    }
}
