//! Whom a post on a board wakes.

use std::rc::Rc;
use std::time::Duration;

use tutti_transport::shm::{Arena, Board, Boards, Geometry, Seat, Step};

const MEMBERS: u32 = 3;

struct Team {
    arena: Rc<Arena>,
    stocks: Vec<Boards>,
}

impl Team {
    fn new() -> Self {
        let arena = Rc::new(Arena::create(Geometry::for_members(MEMBERS as usize)).unwrap().0);
        // SAFETY: each member gets one stock.
        let stocks = (0..MEMBERS)
            .map(|member| unsafe { Boards::new(arena.clone(), member, tutti_sys::machine::Machine::Real) })
            .collect();
        Self { arena, stocks }
    }

    /// Each member's view of a new board, on which all wait for member 0.
    fn open(&mut self) -> Vec<Board> {
        let seats = Vec::from_iter(self.stocks.iter_mut().map(|stock| stock.reserve().unwrap()));
        assert!(!seats.iter().any(Seat::is_none));
        self.stocks.iter().enumerate().map(|(me, stock)| stock.open(&seats, me, false)).collect()
    }

    /// Whether `action` rings the bell of `member`.
    fn rings(&self, member: u32, action: impl FnOnce()) -> bool {
        let bell = self.arena.bell(member);
        let alarm = bell.set(false);
        action();
        let has_rung = bell.sleep(alarm, Duration::ZERO);
        bell.clear();
        has_rung
    }
}

#[test]
fn bells_are_looked_at_only_while_a_member_sleeps() {
    let mut team = Team::new();
    let boards = team.open();
    for (call, is_asleep) in (0..).zip([false, true, true, false]) {
        team.stocks[2].set_asleep(is_asleep);
        assert_eq!(team.rings(2, || boards[0].reach(Step::first_of(call))), is_asleep);
    }
}

#[test]
fn a_sleeper_counts_on_a_board_that_another_thread_opens() {
    let mut team = Team::new();
    team.stocks[1].set_asleep(true);
    let boards = team.open();
    assert!(team.rings(1, || boards[0].reach(Step::first_of(0))));
}

#[test]
fn a_member_that_waits_to_have_its_seat_back_is_woken_and_then_leaves_the_count() {
    let mut team = Team::new();
    let (mut boards, step, end) = (team.open(), Step::first_of(0), Step::first_of(1));
    let closed = boards.pop().unwrap();
    closed.post(step, 0, 0, None, |_| ());
    team.stocks[2].close(closed, end);
    team.stocks[2].reserve();
    team.stocks[2].set_asleep(true);
    boards[0].reach(end);
    assert!(team.rings(2, || boards[1].reach(end)));
    team.stocks[2].reserve();
    assert!(!team.rings(2, || boards[1].reach(end.after(1))));
}

#[test]
fn a_post_for_one_member_waits_for_no_other() {
    for reader in [Some(1), None] {
        let (boards, first) = (Team::new().open(), Step::first_of(0));
        boards[0].reach(first.after(100));
        let mut steps = (0..).map(|index| first.after(index));
        let is_posted = |&step: &Step| boards[0].can_post(step).then(|| boards[0].post(step, 0, 0, reader, drop));
        let blocked = steps.find(|step| is_posted(step).is_none()).unwrap();
        boards[1].reach(first.after(1));
        assert_eq!(boards[0].can_post(blocked), reader.is_some());
        assert!(!boards[0].can_post(blocked.after(1)));
    }
}

#[test]
fn a_member_has_64_seats() {
    let stock = &mut Team::new().stocks[0];
    assert_eq!((0..100).filter(|_| !stock.reserve().unwrap().is_none()).count(), 64);
}
