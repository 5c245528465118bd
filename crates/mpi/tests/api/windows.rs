use tutti_mpi::op::Sum;
use tutti_mpi::{Data, ErrorKind, Lock, Window};

use crate::{LONG, kind, on};

#[test]
fn a_fence_or_an_exchange_moves_items_round_a_ring() {
    #[derive(Clone, Copy, Data, Debug, PartialEq)]
    struct Mixed(u16, f32, u16);
    on(3, |world| {
        let (me, item) = (world.rank(), |rank: usize| Mixed(rank as u16, 0.5, 7));
        let (before, after) = ((me + 2) % 3, (me + 1) % 3);
        let (mut window, mut got) = (Window::allocate(world, 2)?, [item(9); 2]);
        window.fence(|epoch| epoch.put(&[item(me)], after, 1))?;
        assert_eq!(window.with_local(|items| items.to_vec())?, [Mixed(0, 0.0, 0), item(before)]);
        let [origins, targets] = [before, after].map(|rank| world.group().include([rank]).unwrap());
        window.exchange(&origins, &targets, |epoch| epoch.get(&mut got, after, 0))?;
        assert_eq!(got, [Mixed(0, 0.0, 0), item(me)]);
        Ok(())
    });
}

#[test]
fn no_update_is_lost() {
    on(4, |world| {
        let mut window = Window::<u64>::allocate(world, if world.rank() == 0 { 4 } else { 0 })?;
        let mut tickets = 0;
        for _ in 0..100 {
            window.lock_all(|epoch| {
                tickets += epoch.fetch_and_op(1, Sum, 0, 0)?;
                let mut guess = 0;
                loop {
                    match epoch.compare_and_swap(guess, guess + 1, 0, 1)? {
                        found if found == guess => break,
                        found => guess = found,
                    }
                }
                epoch.accumulate(&[1], Sum, 0, 2)?;
                epoch.flush()
            })?;
            window.lock(Lock::Exclusive, 0, |epoch| epoch.put(&[epoch.swap(0, 0, 3)? + 1], 0, 3))?;
        }
        assert_eq!(world.all_reduce(tickets, Sum)?, (0..400).sum::<u64>());
        assert_eq!(window.with_local(|items| items.to_vec())?, vec![400; if world.rank() == 0 { 4 } else { 0 }]);
        Ok(())
    });
}

#[test]
fn local_items_do_not_change_while_they_are_lent() {
    on(3, |world| {
        let mut window = Window::<usize>::allocate(world, LONG)?;
        for round in 0..50 {
            if world.rank() > 0 {
                window.lock(Lock::Shared, 0, |epoch| epoch.put(&vec![round * world.rank(); LONG], 0, 0))?;
                continue;
            }
            window.with_local(|items| {
                let before = items.to_vec();
                std::thread::yield_now();
                assert!(std::hint::black_box(items) == before && before == vec![before[0]; LONG]);
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_bad_access_is_an_error_and_its_epoch_is_closed() {
    on(2, |world| {
        let mut window = Window::<i32>::allocate(world, 2)?;
        assert_eq!(kind(window.fence(|epoch| epoch.put(&[1, 2], 0, 1))), ErrorKind::Range);
        assert_eq!(kind(window.lock_all(|epoch| epoch.get(&mut [0], 0, usize::MAX))), ErrorKind::Range);
        assert_eq!(kind(window.lock(Lock::Shared, 0, |epoch| epoch.put(&[1], 1, 0))), ErrorKind::Argument);
        assert_eq!(kind(window.lock(Lock::Shared, 2, |_| Ok(()))), ErrorKind::Rank);
        assert_eq!(window.with_local(|items| items.to_vec())?, [0, 0]);
        assert_eq!(kind(Window::<i32>::allocate(world, usize::MAX)), ErrorKind::OutOfMemory);
        Ok(())
    });
}
