use std::mem::forget;
use std::sync::Arc;

use tutti_mpi::op::Sum;
use tutti_mpi::{Comm, ErrorKind, Request, Result, block_on};

use crate::{LONG, kind, on};

#[test]
fn a_scope_waits_for_requests_that_were_dropped_or_forgotten() {
    on(2, |world| {
        let (other, data, mut buffers) = (1 - world.rank(), vec![world.rank(); LONG], vec![vec![9; LONG]; 6]);
        world.scope(|start| {
            for (index, buffer) in buffers.iter_mut().enumerate() {
                let requests = (start.receive_into(buffer, other, 0)?, start.send(&data, other, 0)?);
                if index % 2 == 0 { forget(requests) } else { drop(requests) }
            }
            Ok(())
        })?;
        assert!(buffers.concat() == vec![other; 6 * LONG]);
        Ok(())
    });
}

#[test]
fn a_scope_reports_only_the_errors_that_nobody_saw() {
    on(1, |world| {
        (0..2).try_for_each(|_| world.send(&[0_u8; 2], 0, 0))?;
        let seen = world.scope(|start| Ok(kind(start.receive_into(vec![0_u8], 0, 0)?.wait())))?;
        let unseen = world.scope(|start| {
            start.receive_into(vec![0_u8], 0, 0)?;
            (0..100).try_for_each(|_| start.barrier()?.wait())
        });
        assert_eq!([seen, kind(unseen)], [ErrorKind::Truncated; 2]);
        Ok(())
    });
}

#[test]
fn a_scope_that_fails_cancels_its_messages() {
    on(1, |world| {
        let (data, mut buffer) = (vec![0_u8; LONG], [0_u8]);
        let failed = world.scope(|start| {
            start.receive_into(&mut buffer, 0, 0)?;
            start.send(&data, 0, 1)?;
            start.send(&data, 9, 0)
        });
        assert_eq!((kind(failed), world.try_probe(0, 1)?), (ErrorKind::Rank, None));
        Ok(())
    });
}

#[test]
fn a_dropped_request_keeps_its_buffer_just_as_long_as_it_needs_it() {
    on(1, |world| {
        let data: Arc<[usize]> = (0..LONG).collect();
        drop(world.start().send(data.clone(), 0, 0)?);
        assert_eq!(Arc::strong_count(&data), 2);
        assert!(world.receive::<usize>(0, 0)?.0 == *data);
        while Arc::strong_count(&data) > 1 {
            world.try_probe(0, 0)?;
        }
        Ok(())
    });
}

#[test]
fn a_receive_that_is_dropped_or_cancelled_takes_no_message() {
    on(1, |world| {
        drop(world.start().receive_into(vec![0], 0, 0)?);
        assert_eq!(world.start().receive_into(vec![0], 0, 0)?.cancel()?, None);
        world.send(&[5], 0, 0)?;
        world.probe(0, 0)?;
        assert_eq!(world.start().receive_into(vec![0], 0, 0)?.cancel()?.unwrap().0, [5]);
        Ok(())
    });
}

#[test]
fn a_job_waits_for_a_collective_that_was_dropped() {
    on(3, |world| {
        let request = world.start().all_reduce_in_place(vec![1; LONG], Sum)?;
        assert!(world.rank() > 0 || request.wait()? == vec![3; LONG]);
        Ok(())
    });
}

#[test]
fn wait_any_finds_the_request_that_has_ended() {
    on(1, |world| {
        let mut requests = (0..3).map(|tag| world.start().receive_into(vec![0], 0, tag)).collect::<Result<_>>()?;
        for (tag, index) in [(1, 1), (2, 1), (0, 0)] {
            world.send(&[tag], 0, tag)?;
            let (found, result) = Request::wait_any(&mut requests).unwrap();
            assert_eq!((found, result?.0), (index, vec![tag]));
        }
        assert!(Request::wait_any(&mut requests).is_none());
        Ok(())
    });
}

async fn swap_and_add(comm: Comm, value: usize) -> Result<Vec<usize>> {
    let other = 1 - comm.rank();
    let incoming = comm.start().receive_into(vec![0; LONG], other, 0)?;
    let outgoing = comm.start().send(vec![value; LONG], other, 0)?;
    outgoing.await?;
    let (theirs, _) = incoming.await?;
    let sums = comm.start().all_reduce_in_place(theirs, Sum)?;
    sums.await
}

#[test]
fn requests_are_futures_on_any_executor() {
    on(2, |world| {
        assert!(block_on(swap_and_add(world.duplicate()?, 1))? == vec![2; LONG]);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
        let spawn = |value| Ok(runtime.spawn(swap_and_add(world.duplicate()?, value)));
        for (value, task) in (0..4).map(spawn).collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            assert!(runtime.block_on(task)?? == vec![2 * value; LONG]);
        }
        Ok(())
    });
}
