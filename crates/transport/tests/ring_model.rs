//! Runs the ring under loom, which tries every interleaving and reordering that the memory model allows.

#[path = "../src/shm/ring.rs"]
mod ring;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::AtomicU32;
}

use loom::thread;
use ring::{Consumer, Producer, Ring, Slot};
use sync::UnsafeCell;

fn ends(slots: usize) -> (Producer<'static>, Consumer<'static>) {
    let slots = Vec::leak((0..slots).map(|_| Slot::default()).collect());
    let ring = Ring { slots, consumed: Box::leak(Box::default()) };
    // SAFETY: the ring is new, and gets one of each.
    unsafe { (Producer::new(ring), Consumer::new(ring)) }
}

fn take<T>(consumer: &mut Consumer, read: impl Fn(&ring::Body, usize) -> T) -> T {
    loop {
        if let Some(found) = consumer.peek(&read) {
            consumer.dirty();
            consumer.pop();
            return found;
        }
        thread::yield_now();
    }
}

#[test]
fn frames_arrive_whole_and_in_order_across_laps() {
    for slots in [1, 2] {
        loom::model(move || {
            let (mut producer, mut consumer) = ends(slots);
            let sender = thread::spawn(move || {
                for frame in 0..3 {
                    while !producer.has_room() {
                        thread::yield_now();
                    }
                    producer.push(frame, |body| (body.header, body.inline) = ([frame.into(); 7], [frame as u8; 32]));
                }
            });
            for frame in 0..3 {
                let found = take(&mut consumer, |body, len| (body.header, body.inline, len));
                assert_eq!(found, ([frame; 7], [frame as u8; 32], frame as usize));
            }
            assert_eq!(consumer.position(), 3);
            sender.join().unwrap();
        });
    }
}

/// A pool block has no flag of its own: the ring's stamp and position must order its reads and writes.
#[test]
fn a_block_is_rewritten_only_after_it_was_read() {
    loom::model(|| {
        let (mut producer, mut consumer) = ends(2);
        let block: &UnsafeCell<u32> = Box::leak(Box::default());
        let sender = thread::spawn(move || {
            for value in [7, 8] {
                while producer.consumed() != producer.position() {
                    thread::yield_now();
                }
                // SAFETY: loom fails the test if this races.
                block.with_mut(|block| unsafe { *block = value });
                producer.push(0, |_| ());
            }
        });
        for value in [7, 8] {
            // SAFETY: as above.
            assert_eq!(take(&mut consumer, |_, _| block.with(|block| unsafe { *block })), value);
        }
        sender.join().unwrap();
    });
}

/// Fetching a slot to write it would take its line from a consumer that has yet to read it.
#[test]
fn an_unread_slot_is_not_named_as_free() {
    loom::model(|| {
        let (mut producer, consumer) = ends(2);
        producer.push(0, |_| ());
        assert_eq!([0, 1].map(|distance| producer.free_slot(distance)), [Some(consumer.following_slot()), None]);
    });
}
