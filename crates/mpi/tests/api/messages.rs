use tutti_mpi::{Data, ErrorKind, Mode, Source, Tag};

use crate::{LONG, Particle, kind, on, particle};

#[test]
fn every_mode_delivers_any_length() {
    on(2, |world| {
        for mode in [Mode::Standard, Mode::Synchronous, Mode::Buffered, Mode::Ready] {
            for len in [0, 1, 1000, LONG] {
                let data: Vec<_> = (0..len).map(particle).collect();
                if world.rank() == 0 {
                    world.send_with(mode, &data, 1, 7)?;
                } else {
                    let (got, status) = world.receive::<Particle>(Source::Any, Tag::Any)?;
                    assert!(got == data);
                    assert_eq!((status.source(), status.tag(), status.count::<Particle>()), (Some(0), 7, len));
                }
            }
        }
        Ok(())
    });
}

#[test]
fn a_buffered_send_ends_before_its_receive_and_a_synchronous_one_after() {
    on(1, |world| {
        world.send_with(Mode::Buffered, &vec![1_u64; LONG], 0, 0)?;
        let synchronous = world.start().send_with(Mode::Synchronous, vec![2_u8], 0, 1)?;
        assert_eq!(world.receive::<u64>(0, 0)?.0, vec![1; LONG]);
        assert!(!synchronous.is_complete());
        assert_eq!(world.receive_one::<u8>(0, 1)?.0, 2);
        Ok(synchronous.wait().map(drop)?)
    });
}

#[test]
fn fields_travel_in_order_and_without_padding() {
    #[derive(Clone, Copy, Data)]
    struct Reordered(u8, u16, u8);
    #[derive(Clone, Copy, Data)]
    #[repr(C, packed)]
    struct Packed(u8, u16);
    #[derive(Clone, Copy, Data)]
    #[repr(C, align(64))]
    struct Nested<T, const N: usize> {
        first: [T; N],
        nothing: [u64; 0],
        last: Packed,
    }
    on(1, |world| {
        let nested =
            Nested { first: [Reordered(1, 0x0302, 4), Reordered(5, 0x0706, 8)], nothing: [], last: Packed(9, 0x0b0a) };
        world.send(&[nested; 2], 0, 0)?;
        assert_eq!(world.receive::<u8>(0, 0)?.0, Vec::from_iter(1..=11).repeat(2));
        Ok(())
    });
}

#[test]
fn a_probe_leaves_its_message() {
    on(2, |world| {
        assert_eq!(world.try_probe(Source::Any, 1)?, None);
        world.send(&[1.5, 2.5], 1 - world.rank(), 2)?;
        let status = world.probe(Source::Any, Tag::Any)?;
        assert_eq!((status.tag(), status.count::<f64>(), world.try_probe(status.source(), 2)?), (2, 2, Some(status)));
        let mut buffer = [0.0; 3];
        assert_eq!((world.receive_into(&mut buffer, status.source(), 2)?, buffer), (status, [1.5, 2.5, 0.0]));
        Ok(())
    });
}

#[test]
fn a_line_of_ranks_shifts_long_messages() {
    on(3, |world| {
        let (before, after) = (world.rank().checked_sub(1), Some(world.rank() + 1).filter(|&rank| rank < 3));
        let mut buffer = vec![9; LONG];
        let status = world.send_receive(&vec![world.rank(); LONG], after, &mut buffer, before, 0)?;
        assert!(status.source() == before && buffer == vec![before.unwrap_or(9); LONG]);
        Ok(())
    });
}

#[test]
fn mistakes_are_errors_that_name_their_cause() {
    on(1, |world| {
        assert_eq!(
            world.send(&[0], 5, 0).unwrap_err().to_string(),
            "send: dest is 5, but the communicator has 1 ranks"
        );
        assert_eq!(kind(world.send(&[0], 1 << 32, 0)), ErrorKind::Rank);
        assert_eq!(kind(world.probe(0, -1)), ErrorKind::Tag);
        assert_eq!(kind(world.receive_one::<u8>(Source::Nobody, 0)), ErrorKind::Length);
        (0..4).try_for_each(|_| world.send(&[0_u8; 3], 0, 0))?;
        assert_eq!(kind(world.receive_one::<u16>(0, 0)), ErrorKind::Truncated);
        assert_eq!(kind(world.receive::<u16>(0, 0)), ErrorKind::Length);
        assert_eq!(kind(world.receive_one::<Particle>(0, 0)), ErrorKind::Length);
        assert_eq!(kind(world.scope(|start| start.receive_into(vec![0_u32], 0, 0))), ErrorKind::Length);
        Ok(())
    });
}

#[test]
fn threads_share_a_communicator() {
    on(2, |world| {
        let other = 1 - world.rank();
        std::thread::scope(|threads| {
            for tag in 0..3 {
                let own = world.duplicate().unwrap();
                threads.spawn(move || {
                    for round in 0..200 {
                        world.send(&[tag, round], other, tag).unwrap();
                        assert_eq!(world.receive::<i32>(other, tag).unwrap().0, [tag, round]);
                        assert_eq!(own.all_gather(tag).unwrap(), [tag; 2]);
                    }
                });
            }
        });
        Ok(())
    });
}
