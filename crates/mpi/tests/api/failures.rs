//! A rank that fails must fail its test, whatever it and its peers are waiting for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tutti_mpi::{Comm, Window, op, testing};

use crate::{TIME_LIMIT, on};

/// Rank 1 runs `body`, while rank 0 waits for a message that never comes.
fn with_a_waiting_peer(body: fn(&Comm) -> tutti_mpi::Result<()>) {
    on(2, move |world| Ok(if world.rank() == 1 { body(world) } else { world.probe(1, 0).map(drop) }?));
}

#[test]
#[should_panic(expected = "rank 1 panicked at crates/mpi/tests/api/failures.rs")]
fn a_panic() {
    with_a_waiting_peer(|_| panic!());
}

#[test]
#[should_panic(expected = "rank 1 failed: send: tag is -1")]
fn an_error() {
    with_a_waiting_peer(|world| world.send(&[0], 0, -1));
}

#[test]
#[should_panic(expected = "rank 1 failed: aborted the job with status 3")]
fn an_abort() {
    with_a_waiting_peer(|world| world.abort(3));
}

#[test]
#[should_panic(expected = "in a scope")]
fn a_panic_that_would_free_a_buffer_in_use_cannot_be_caught() {
    with_a_waiting_peer(|world| {
        let mut buffer = vec![0];
        let scope =
            || world.scope::<()>(|start| start.all_reduce_in_place(&mut buffer, op::Sum).map(|_| panic!("in a scope")));
        let _ = catch_unwind(AssertUnwindSafe(scope));
        Ok(())
    });
}

#[test]
#[should_panic(expected = "before a destructor")]
fn a_destructor_that_would_wait() {
    struct Meets<'a>(&'a Comm);
    impl Drop for Meets<'_> {
        fn drop(&mut self) {
            self.0.barrier().unwrap();
        }
    }
    with_a_waiting_peer(|world| {
        let _meets = Meets(world);
        panic!("before a destructor")
    });
}

#[test]
#[should_panic(expected = "on another thread")]
fn a_panic_of_a_thread_that_holds_a_handle() {
    with_a_waiting_peer(|world| {
        let alone = world.alone()?;
        std::thread::spawn(move || panic!("on another thread, with {alone:?}"));
        world.barrier()
    });
}

#[test]
#[should_panic(expected = "in an operation")]
fn a_panic_of_a_users_operation() {
    on(2, |world| Ok(world.all_reduce(0, op::commutative(|_: u8, _| panic!("in an operation"))).map(drop)?));
}

#[test]
#[should_panic(expected = "rank 1 failed: early")]
fn an_error_that_drops_a_window() {
    on(2, |world| {
        let _window = Window::<u8>::allocate(world, 1)?;
        if world.rank() == 1 { Err("early".into()) } else { Ok(world.barrier()?) }
    });
}

#[test]
#[should_panic(expected = "still running after 50ms")]
fn a_deadlock() {
    testing::run_within(Duration::from_millis(50), 2, |world| Ok(world.probe(0, 0)?));
}

#[test]
fn a_panic_that_meets_no_handle_can_be_caught() {
    on(2, |world| {
        assert!(catch_unwind(|| panic!("harmless")).is_err());
        Ok(world.barrier()?)
    });
}

#[test]
fn a_handle_that_outlives_its_job_gives_errors() {
    let comms = testing::run_within(TIME_LIMIT, 2, |world| Ok(world.duplicate()?));
    assert_eq!(comms[0].barrier().unwrap_err().to_string(), "barrier: the job has ended");
}
