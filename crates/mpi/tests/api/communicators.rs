use tutti_mpi::{ErrorKind, balanced_dims};

use crate::{kind, on};

#[test]
fn splits_and_groups_pick_their_members() {
    on(5, |world| {
        let (me, everyone) = (world.rank(), world.group());
        let members = |comm: Option<tutti_mpi::Comm>| comm.map(|comm| comm.all_gather(me).unwrap());
        let halves = [Some(vec![2, 0]), Some(vec![3, 1])];
        assert_eq!(
            members(world.split((me < 4).then_some(me % 2), -(me as i32))?),
            halves[me % 2].clone().filter(|_| me < 4)
        );
        assert_eq!(kind(world.split(usize::MAX * (me % 2), 0)), ErrorKind::Argument);
        assert_eq!((world.split_by_host()?.group(), members(Some(world.alone()?))), (world.group(), Some(vec![me])));

        let (some, others) = (everyone.include([4, 1, 2])?, everyone.exclude([0, 1])?);
        assert_eq!(some.union(&others), everyone.include([4, 1, 2, 3])?);
        assert_eq!(
            (some.difference(&others).size(), some.translate(0, &others), some.translate(1, &others)),
            (1, Some(2), None)
        );
        assert_eq!(members(world.create(&some.intersection(&others))?), [4, 2].contains(&me).then(|| vec![4, 2]));
        if me > 1 {
            assert_eq!(members(world.create_among(&others, 0)?), Some(vec![2, 3, 4]));
        }
        assert_eq!(kind(everyone.include([5])), ErrorKind::Rank);
        Ok(())
    });
}

#[test]
fn a_duplicate_has_its_own_messages() {
    on(1, |world| {
        let copy = world.duplicate()?;
        world.send(&[1], 0, 0)?;
        copy.send(&[2], 0, 0)?;
        assert_eq!([copy.receive_one::<i32>(0, 0)?.0, world.receive_one(0, 0)?.0], [2, 1]);
        Ok(())
    });
}

#[test]
fn a_grid_knows_its_neighbours() {
    on(7, |world| {
        assert_eq!(kind(world.grid([0], [false])), ErrorKind::Argument);
        let grid = world.grid(balanced_dims(6, [2, 0])?, [false, true])?;
        assert_eq!(grid.is_some(), world.rank() < 6);
        let Some(grid) = grid else { return Ok(()) };
        let me = grid.rank();
        let (row, column) = (me / 3, me % 3);
        assert_eq!((grid.dims(), grid.coordinates(), grid.coordinates_of(6)), ([2, 3], [row, column], None));
        assert_eq!((grid.rank_at([1, -1]), grid.rank_at([2, 0])), (Some(5), None));
        let (up, down) = (me.checked_sub(3), (row == 0).then_some(me + 3));
        let [left, right] = [2, 1].map(|steps| Some(3 * row + (column + steps) % 3));
        assert_eq!([grid.shift(0, 1)?, grid.shift(1, 1)?], [(up, down), (left, right)]);
        assert_eq!(grid.sources(), [up, down, left, right]);

        let mut heard = [9; 4];
        grid.neighbor_all_gather_into(&[me], &mut heard)?;
        assert_eq!(heard, [up, down, left, right].map(|rank| rank.unwrap_or(9)));
        let (_, heard) = grid.start().neighbor_all_to_all_into(vec![0, 1, 2, 3], vec![9; 4])?.wait()?;
        assert_eq!(heard, [up.map_or(9, |_| 1), down.map_or(9, |_| 0), 3, 2]);

        assert_eq!(grid.subgrid([0])?.all_gather(me)?, [column, column + 3]);
        assert_eq!(kind(grid.subgrid([1, 0])), ErrorKind::Argument);
        Ok(())
    });
}

#[test]
fn a_graph_sends_along_its_edges() {
    on(3, |world| {
        let me = world.rank();
        let graph = world.graph(&Vec::from_iter(0..me), &Vec::from_iter(me + 1..3))?;
        assert_eq!(graph.destinations(), Vec::from_iter((me + 1..3).map(Some)));
        let mut heard = vec![[9; 2]; me];
        graph.neighbor_all_to_all_into(&Vec::from_iter((me + 1..3).map(|to| [me, to])), &mut heard)?;
        assert_eq!(heard, Vec::from_iter((0..me).map(|from| [from, me])));
        let (_, heard) = graph.start().neighbor_all_gather_into(vec![me], vec![9; me])?.wait()?;
        assert_eq!(heard, Vec::from_iter(0..me));
        Ok(())
    });
}
