//! Persistent, partitioned, strided and awaited operations, and the nonblocking ones beyond messages.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use tutti_mpi::op::{Product, Sum};
use tutti_mpi::{Access, Complex, ErrorKind, File, Lock, Stride, Window, block_on};

use crate::{LONG, kind, on, particle};

#[test]
fn persistent_operations_see_each_round_s_data() {
    on(3, |world| {
        let (me, prepare) = (world.rank(), world.prepare());
        let (before, after) = ((me + 2) % 3, (me + 1) % 3);
        let (mut send, mut receive) =
            (prepare.send(vec![0; LONG], after, 0)?, prepare.receive_into(vec![0; LONG], before, 0)?);
        let mut all = prepare.all_gather_varying_into(vec![0; me], vec![9; 3], &[0, 1, 2])?;
        for round in 0..4 {
            send.data()?.fill(round + me);
            all.data()?.fill(round + me);
            [&mut send, &mut all, &mut receive].into_iter().try_for_each(|operation| operation.start())?;
            assert_eq!(kind(receive.start()), ErrorKind::Argument);
            assert_eq!(block_on(&mut receive)?.count::<usize>(), LONG);
            assert!(receive.buffer()? == vec![round + before; LONG]);
            assert_eq!(all.buffer()?, [round + 1, round + 2, round + 2]);
        }
        Ok(())
    });
}

#[test]
fn a_persistent_receive_outlives_an_error_and_is_cancelled_by_a_drop() {
    on(1, |world| {
        let mut receive = world.prepare().receive_into(vec![0], 0, 0)?;
        for (data, result) in [(&[1, 2][..], Err(ErrorKind::Truncated)), (&[3], Ok(vec![3]))] {
            world.send(data, 0, 0)?;
            receive.start()?;
            assert_eq!(receive.buffer().map(|items| items.to_vec()).map_err(|error| error.kind()), result);
        }
        receive.start()?;
        drop(receive);
        world.send(&[4], 0, 0)?;
        assert_eq!(world.receive_one::<i32>(0, 0)?.0, 4);
        Ok(())
    });
}

#[test]
fn threads_fill_and_read_partitions() {
    on(2, |world| {
        assert_eq!(kind(world.prepare().partitioned_send(vec![0; 5], 2, 0, 0)), ErrorKind::Length);
        let mut send = world.prepare().partitioned_send(vec![0; 4 * LONG], 4, 1 - world.rank(), 0)?;
        let mut receive = world.prepare().partitioned_receive(vec![0; 4 * LONG], 2, 1 - world.rank(), 0)?;
        for round in 0..3 {
            receive.round(|arrivals| {
                send.round(|partitions| {
                    thread::scope(|scope| {
                        for mut partition in partitions {
                            let index = partition.index();
                            scope.spawn(move || {
                                partition.fill(round + index / 2);
                                (index != 1).then(|| partition.ready().unwrap())
                            });
                        }
                    });
                    assert!(arrivals.wait(1)? == vec![round + 1; 2 * LONG]);
                    Ok(())
                })?;
                assert_eq!(kind(arrivals.get(2)), ErrorKind::Argument);
                Ok(())
            })?;
            assert!(receive.buffer()[..2 * LONG] == vec![round; 2 * LONG]);
        }
        Ok(())
    });
}

#[test]
fn a_stride_touches_only_its_items() {
    on(1, |world| {
        let (data, stride) = (Vec::from_iter((0..9).map(particle)), Stride { start: 1, blocks: 2, len: 2, step: 6 });
        let column = Stride { start: 0, blocks: 4, len: 1, step: 2 };
        let request = world.start().receive_strided(vec![particle(0); 7], column, 0, 0)?;
        world.send_strided(&data, stride, 0, 0)?;
        let mut buffer = request.wait()?.0;
        assert_eq!(buffer, [1, 0, 2, 0, 7, 0, 8].map(particle));
        let mut send = world.prepare().send_strided(data, column, 0, 0)?;
        send.start()?;
        world.receive_strided(&mut buffer, Stride { start: 3, blocks: 1, len: 4, step: 0 }, 0, 0)?;
        assert_eq!(buffer, [1, 0, 2, 0, 2, 4, 6].map(particle));
        for (wrong, expected) in [
            (stride, ErrorKind::Length),
            (Stride { step: usize::MAX, ..column }, ErrorKind::Length),
            (Stride { step: 1, ..stride }, ErrorKind::Argument),
        ] {
            assert_eq!(kind(world.receive_strided(&mut buffer, wrong, 0, 0)), expected);
        }
        Ok(())
    });
}

#[test]
fn known_lengths_complex_numbers_and_a_duplicate() {
    on(3, |world| {
        let (me, copy) = (world.rank(), world.start().duplicate()?.wait()?);
        drop(world.start().duplicate()?);
        let (_, all) = copy.start().gather_varying_into(vec![me; me], vec![9; 3], &[0, 1, 2], 1)?.wait()?;
        let (mut own, mut swapped) = (vec![9; me], vec![9; 3 * me]);
        copy.scatter_varying_into(&all, &mut own, &[0, 1, 2], 1)?;
        copy.all_to_all_varying_into(&[me; 3], &mut swapped, &[0, 1, 2], &[me; 3])?;
        assert_eq!((own, swapped), (vec![me; me], [0, 1, 2].map(|rank| vec![rank; me]).concat()));
        assert_eq!(kind(copy.all_gather_varying_into(&[0], &mut [0; 4], &[1; 3])), ErrorKind::Length);
        assert_eq!(copy.all_reduce(Complex::new(0.0, 2.0), Product)?, Complex::new(0.0, -8.0));
        Ok(())
    });
}

#[test]
fn requests_on_files_and_windows() {
    let folder = tempfile::tempdir().unwrap();
    on(2, move |world| {
        let (me, file) = (world.rank(), File::open(world, folder.path().join("file"), Access::Create)?);
        world.scope(|start| start.write_at_all(&file, vec![me], 8 * me as u64).map(drop))?;
        file.sync()?;
        assert_eq!(world.start().read_at_all(&file, vec![9_usize; 3], 0)?.wait()?, (vec![0, 1, 9], 2));
        let got = Window::allocate(world, 1)?.lock(Lock::Exclusive, 1 - me, |epoch| {
            world.start().put(epoch, vec![me], 1 - me, 0)?;
            world.start().accumulate(epoch, vec![10], Sum, 1 - me, 0)?;
            world.start().get(epoch, vec![0], 1 - me, 0)?.wait()
        })?;
        assert_eq!(got, [me + 10]);
        Ok(())
    });
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_task_sleeps_until_its_message_comes() {
    on(2, |world| {
        if world.rank() == 1 {
            world.barrier()?;
            return Ok(world.send(&[7], 0, 0)?);
        }
        let (wakes, mut request) = (Arc::new(Wakes::default()), world.start().receive_into(vec![0], 1, 0)?);
        let waker = Waker::from(wakes.clone());
        let mut poll = || std::pin::Pin::new(&mut request).poll(&mut Context::from_waker(&waker));
        while poll().is_pending() && wakes.0.swap(0, Relaxed) > 0 {}
        thread::sleep(Duration::from_millis(20));
        assert_eq!(wakes.0.load(Relaxed), 0);
        world.barrier()?;
        while wakes.0.load(Relaxed) == 0 {
            thread::yield_now();
        }
        assert!(matches!(poll(), std::task::Poll::Ready(Ok((items, _))) if items == [7]));
        Ok(())
    });
}

#[test]
fn many_tasks_wake_in_any_order_beside_timers() {
    on(2, |world| {
        let (other, runtime) = (1 - world.rank(), tokio::runtime::Builder::new_multi_thread().enable_time().build()?);
        let receive = |tag| world.start().receive_into(vec![0], other, tag).unwrap();
        let tasks = Vec::from_iter((0..500).map(|tag| runtime.spawn(receive(tag))));
        assert!(
            runtime.block_on(async { tokio::time::timeout(Duration::from_millis(20), receive(500)).await }).is_err()
        );
        (0..500).rev().try_for_each(|tag| world.send(&[tag], other, tag))?;
        for (tag, task) in (0..).zip(tasks) {
            assert_eq!(runtime.block_on(task)??.0, [tag]);
        }
        Ok(())
    });
}

#[test]
fn the_end_of_the_job_wakes_a_task() {
    let mut waiters = tutti_mpi::testing::run(1, |world| {
        let request = world.start().receive_into(vec![0], 0, 0)?;
        let waiter = thread::spawn(|| block_on(request));
        thread::sleep(Duration::from_millis(20));
        Ok(waiter)
    });
    assert!(waiters.remove(0).join().unwrap().unwrap_err().to_string().ends_with("the job has ended"));
}
