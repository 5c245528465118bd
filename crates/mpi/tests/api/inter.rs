use tutti_mpi::op::Sum;
use tutti_mpi::{ErrorKind, Root};

use crate::{LONG, kind, on};

#[test]
fn two_groups_exchange_data_and_merge() {
    on(4, |world| {
        let (me, is_alone) = (world.rank(), world.rank() == 3);
        let inter =
            world.split(usize::from(is_alone), 0)?.unwrap().bridge(0, world, if is_alone { 0 } else { 3 }, 0)?;
        let others = if is_alone { vec![0, 1, 2] } else { vec![3] };
        assert_eq!((inter.remote_size(), world.remote_size()), (Some(others.len()), None));
        assert_eq!(inter.remote_group(), Some(world.group().include(others.clone())?));
        assert_eq!(inter.all_gather(me)?, others);
        assert_eq!(
            inter.all_gather_varying(&vec![me; me])?,
            Vec::from_iter(others.iter().map(|&rank| vec![rank; rank]))
        );
        assert_eq!(inter.all_to_all(&vec![me; others.len()])?, others);
        let mut long = vec![me + 1; LONG];
        inter.all_reduce_in_place(&mut long, Sum)?;
        assert!(long == vec![if is_alone { 6 } else { 4 }; LONG]);

        let root = if is_alone { Root::Here } else { Root::Rank(0) };
        assert_eq!(inter.gather(me, root)?, is_alone.then(|| others.clone()));
        assert_eq!(inter.scatter(&[5, 6, 7], root)?, [5, 6, 7, 0][me]);
        let root = [Root::Nobody, Root::Here, Root::Nobody, Root::Rank(1)][me];
        assert_eq!(inter.reduce(me, Sum, root)?, (me == 1).then_some(3));
        assert_eq!(inter.gather_varying(&[me; 2], root)?, (me == 1).then(|| vec![vec![3; 2]]));
        assert_eq!(kind(world.broadcast(0, Root::Here)), ErrorKind::Rank);
        assert_eq!(inter.merge(!is_alone)?.all_gather(me)?, [3, 0, 1, 2]);
        assert!(inter.scan(0, Sum).is_err() && world.take_parent().is_none());
        assert!(world.spawn("true", &[], 1, 0).is_err());
        Ok(())
    });
}
