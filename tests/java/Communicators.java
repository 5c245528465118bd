import mpi.*;

/** Groups, communicators and topologies on four ranks; Info, Errhandler and attributes. */
final class Communicators extends Check {
    static void groups() throws MPIException {
        Group all = WORLD.getGroup(), even = all.incl(ints(0, 2)), odd = all.excl(ints(0, 2));
        check(even.getSize() == 2 && all.getRank() == rank);
        holds(Group.translateRanks(odd, ints(1, 0), all), 3, 1);
        equal(Group.compare(Group.union(even, odd), all), MPI.SIMILAR);
        equal(Group.compare(Group.intersection(even, odd), MPI.GROUP_EMPTY), MPI.IDENT);
        equal(Group.compare(Group.difference(all, even), all.rangeIncl(new int[][] {{1, 3, 2}})), MPI.IDENT);
        equal(Group.compare(even, all.rangeExcl(new int[][] {{1, 1, 1}, {3, 3, 1}})), MPI.IDENT);
        equal(WORLD.create(even).isNull(), rank % 2 == 1);
        if (rank % 2 == 1) equal(WORLD.createGroup(odd, 0).getRank(), rank / 2);
        odd.free();
        check(odd.isNull());
    }

    static void communicators() throws MPIException {
        equal(WORLD.splitType(Comm.TYPE_SHARED, -rank, MPI.INFO_NULL).getRank(), 3 - rank);
        Intercomm inter = WORLD.createIntercomm(WORLD.split(rank == 0 ? 0 : 1, 0), 0, rank == 0 ? 1 : 0, 7).clone();
        check(inter.isInter() && inter.getRemoteSize() == (rank == 0 ? 3 : 1));
        equal(inter.getRemoteGroup().getSize(), inter.getRemoteSize());
        equal(inter.merge(rank == 0).getRank(), (rank + 3) % 4);

        int key = Comm.createKeyval();
        WORLD.setAttr(key, "value");
        Intracomm copy = WORLD.iDup();
        copy.getRequest().waitFor();
        WORLD.deleteAttr(key);
        check(WORLD.getAttr(key) == null && "value".equals(copy.getAttr(key)));
        Comm.freeKeyval(key);
        equal(WORLD.getAttr(MPI.TAG_UB), Integer.MAX_VALUE);
        equal(Comm.compare(copy, WORLD), MPI.CONGRUENT);
        copy.setName("k\u00f6pie");
        equal(copy.getName(), "k\u00f6pie");
        copy.setErrhandler(MPI.ERRORS_ABORT);
        check(copy.getErrhandler() == MPI.ERRORS_ABORT && WORLD.getErrhandler() == MPI.ERRORS_RETURN);
        WORLD.callErrhandler(MPI.ERR_OTHER);
        copy.free();
        check(copy.isNull());
        fails(MPI.ERR_COMM, copy::barrier);
    }

    static void hints() throws MPIException {
        Info info = new Info();
        info.set("mpi_assert_no_any_tag", "true");
        info.set("empty", "");
        Info copy = info.clone();
        info.delete("empty");
        check(info.size() == 1 && info.get("empty") == null && copy.get("empty").isEmpty());
        Comm comm = WORLD.dupWithInfo(info);
        comm.setInfo(info);
        equal(comm.getInfo().get(info.getKey(0)), "true");
        info.free();
        check(info.isNull() && MPI.INFO_NULL.isNull() && !MPI.INFO_ENV.isNull());
    }

    static void grids() throws MPIException {
        int[] dims = new int[2];
        CartComm.createDims(4, dims);
        CartComm grid = WORLD.createCart(dims, new boolean[] {true, false}, false).dup();
        CartParms topo = grid.getTopo();
        check(topo.getDimCount() == 2 && topo.getDim(1) == 2 && topo.getPeriod(0) && topo.getCoord(1) == rank % 2);
        check(grid.getTopology() == MPI.CART && grid.getRank(grid.getCoords(2)) == 2);
        ShiftParms shift = grid.shift(1, 1);
        equal(shift.getRankSource(), rank % 2 == 0 ? MPI.PROC_NULL : rank - 1);
        equal(shift.getRankDest(), rank % 2 == 0 ? rank + 1 : MPI.PROC_NULL);
        equal(grid.sub(new boolean[] {true, false}).getRank(), rank / 2);
        equal(grid.map(dims, new boolean[2]), rank);
        fails(MPI.ERR_ARG, () -> grid.getRank(ints(0)));
    }

    static void graphs() throws MPIException {
        int[] index = {1, 2, 3, 4}, edges = {1, 0, 3, 2}, next = {(rank + 1) % 4}, previous = {(rank + 3) % 4};
        GraphComm pairs = WORLD.createGraph(index, edges, false).dup();
        GraphParms parms = pairs.getDims();
        holds(ints(parms.getIndexCount(), parms.getIndex(1), parms.getEdgeCount(), parms.getEdge(2)), 4, 2, 4, 3);
        holds(pairs.getNeighbors(2), 3);
        equal(pairs.map(index, edges), rank);
        GraphComm[] rings = {
            WORLD.createDistGraph(ints(rank), ints(1), next, MPI.INFO_NULL, false),
            WORLD.createDistGraphAdjacent(previous, next, MPI.INFO_NULL, false),
            WORLD.createDistGraph(ints(rank), ints(1), next, ints(5), MPI.INFO_NULL, false),
            WORLD.createDistGraphAdjacent(previous, ints(5), next, ints(5), MPI.INFO_NULL, false),
        };
        for (int i = 0; i < rings.length; i++) {
            DistGraphNeighbors near = rings[i].getDistGraphNeighbors();
            holds(ints(near.getInDegree(), near.getOutDegree(), near.getSource(0), near.getDestination(0)), 1, 1,
                    previous[0], next[0]);
            equal(near.isWeighted(), i >= 2);
            if (i >= 2) holds(ints(near.getSourceWeight(0), near.getDestinationWeight(0)), 5, 5);
            int[] got = new int[1];
            rings[i].neighborAllToAll(ints(rank), 1, INT, got, 1, INT);
            holds(got, previous);
        }
    }

    public static void main(String[] args) throws Exception {
        runAll(Communicators::groups, Communicators::communicators, Communicators::hints, Communicators::grids,
                Communicators::graphs);
    }
}
