use std::sync::OnceLock;

use tutti_mpi::op::{self, And, BitAnd, BitOr, BitXor, Located, Max, Min, Or, Product, Sum, Xor};
use tutti_mpi::{Comm, ErrorKind};

use crate::{LONG, Particle, kind, on, particle};

const SIZES: [usize; 4] = [1, 2, 3, 5];

#[test]
fn values_move() {
    for size in SIZES {
        on(size, move |world| {
            let (me, all) = (world.rank(), Vec::from_iter((0..size).map(particle)));
            for root in (0..size).cycle().take(12) {
                world.barrier()?;
                assert_eq!(world.broadcast(all[me], root)?, all[root]);
                assert_eq!(world.gather(all[me], root)?.as_ref(), (me == root).then_some(&all));
                assert_eq!(world.scatter(if me == root { &all } else { &[] }, root)?, all[me]);
                assert_eq!(world.all_gather(all[me])?, all);
                assert_eq!(world.all_to_all(&all)?, vec![all[me]; size]);
            }
            Ok(())
        });
    }
}

#[test]
fn values_combine() {
    for size in SIZES {
        on(size, move |world| {
            let (me, sum_below) = (world.rank(), |end| (0..end).sum::<usize>());
            for root in (0..size).cycle().take(12) {
                assert_eq!(world.reduce(me, Sum, root)?, (me == root).then(|| sum_below(size)));
                assert_eq!(world.all_reduce([me as f32, -1.0], Max)?, [size as f32 - 1.0, -1.0]);
                assert_eq!(world.scan(me, Sum)?, sum_below(me + 1));
                assert_eq!(world.exclusive_scan(me, Sum)?, (me > 0).then(|| sum_below(me)));
                assert_eq!(
                    world.reduce_scatter(&Vec::from_iter(0..2 * size), Sum)?,
                    [2 * me * size, (2 * me + 1) * size]
                );
            }
            Ok(())
        });
    }
}

#[test]
fn each_predefined_operation_is_the_one_it_names() {
    on(3, |world| {
        let (rank, value) = (world.rank(), [7_i16, -2, 6][world.rank()]);
        let numbers = [world.all_reduce(value, Min)?, world.all_reduce(value, Product)?];
        let bits =
            [world.all_reduce(value, BitAnd)?, world.all_reduce(value, BitOr)?, world.all_reduce(value, BitXor)?];
        let truths = [world.all_reduce(rank, And)?, world.all_reduce(rank, Or)?, world.all_reduce(rank, Xor)?];
        assert_eq!((numbers, bits, truths), ([-2, -84], [6, -1, 7 ^ -2 ^ 6], [0, 1, 0]));
        let mut located = [Located { value: f64::from(value), index: rank as i32 }; 3];
        assert_eq!(world.all_reduce(located[0], Max)?, Located { value: 7.0, index: 0 });
        world.all_reduce_in_place(&mut located, Min)?;
        assert_eq!(located, [Located { value: -2.0, index: 1 }; 3]);
        Ok(())
    });
}

#[test]
fn a_function_gets_its_operands_in_order() {
    let join = op::ordered(|low: Particle, high: Particle| Particle { kind: low.kind, ..high });
    for (size, len) in [(2, 1), (3, 10), (5, LONG)] {
        on(size, move |world| {
            let mut data: Vec<_> = (0..len).map(|index| particle(index + world.rank())).collect();
            world.all_reduce_in_place(&mut data, join)?;
            assert!(
                data.into_iter().eq((0..len).map(|index| Particle { kind: index as u8, ..particle(index + size - 1) }))
            );
            let sums = world.start().all_reduce_in_place(vec![1; len], op::commutative(|a: u64, b| a + b))?;
            assert!(sums.wait()? == vec![size as u64; len]);
            Ok(())
        });
    }
}

#[test]
fn lengths_may_vary() {
    for size in SIZES {
        on(size, move |world| {
            let list = |from: usize, to: usize| vec![particle(10 * from + to); (from + 2 * to) % 3 * 900];
            let (me, root) = (world.rank(), size / 2);
            let from = |from| Vec::from_iter((0..size).map(|to| list(from, to)));
            let to = |to| Vec::from_iter((0..size).map(|from| list(from, to)));
            let mut data = list(me, 0);
            assert!(world.gather_varying(&data, root)? == (me == root).then(|| to(0)));
            assert!(world.all_gather_varying(&data)? == to(0));
            assert!(world.scatter_varying(&from(me), root)? == list(root, me));
            assert!(world.all_to_all_varying(&from(me))? == to(me));
            world.broadcast_varying(&mut data, root)?;
            assert!(data == list(root, 0));
            Ok(())
        });
    }
}

#[test]
fn all_the_nonblocking_forms_run_at_once() {
    on(3, |world| {
        let (me, ranks) = (world.rank(), [0, 1, 2]);
        let (mine, mut one, mut three) = ([me], [[me + 1]; 7], [[9; 3]; 3]);
        let ([a, b, c, d, e, f, g], [x, y, z]) = (&mut one, &mut three);
        world.scope(|start| {
            start.barrier()?;
            start.broadcast_in_place(a, 1)?;
            start.reduce_in_place(b, Sum, 2)?;
            start.all_reduce_in_place(c, Sum)?;
            start.scan_in_place(d, Sum)?;
            start.exclusive_scan_in_place(e, Sum)?;
            start.reduce_scatter_into(&ranks, f, Sum)?;
            start.scatter_into(&ranks, g, 0)?;
            start.gather_into(&mine, x, 0)?;
            start.all_gather_into(&mine, y)?;
            start.all_to_all_into(&ranks, z)?;
            Ok(())
        })?;
        assert_eq!(one.concat(), [2, [1, 2, 6][me], 6, [1, 3, 6][me], [1, 1, 3][me], 3 * me, me]);
        assert_eq!(three, [if me == 0 { ranks } else { [9; 3] }, ranks, [me; 3]]);
        Ok(())
    });
}

#[test]
fn one_ranks_mistake_fails_the_call_on_all() {
    on(3, |world| {
        let len = if world.rank() == 1 { 2 } else { 3 };
        assert_eq!(kind(world.all_gather_into(&[0], &mut vec![0; len])), ErrorKind::Length);
        assert_eq!(kind(world.all_to_all_varying(&vec![[0]; len])), ErrorKind::Length);
        let started = world.start().all_to_all_into(vec![0; len], vec![0; len]);
        assert_eq!(kind(started.and_then(|request| request.wait())), ErrorKind::Length);
        assert_eq!(kind(world.broadcast(0, 3)), ErrorKind::Rank);
        assert_eq!(kind(world.neighbor_all_gather_into(&[0], &mut [])), ErrorKind::Argument);
        assert_eq!(world.all_reduce(1, Sum)?, 3);
        Ok(())
    });
}

#[test]
fn a_collective_inside_another_on_one_communicator_is_refused() {
    static COMMS: [OnceLock<Comm>; 2] = [const { OnceLock::new() }; 2];
    on(2, |world| {
        let rank = world.rank();
        let comm = COMMS[rank].get_or_init(|| world.duplicate().unwrap());
        let nested = op::commutative(move |_: u8, _| COMMS[rank].get().unwrap().barrier().is_err().into());
        assert_eq!(comm.all_reduce(0, nested)?, 1);
        Ok(())
    });
}
