import mpi.*;

/** Ports, names and spawning, on two ranks. A child sends its argument's length to its parents. */
final class Processes extends Check {
    static void ports() throws MPIException {
        String port = rank == 0 ? Intracomm.openPort() : null;
        if (rank == 0) Intracomm.publishName("service", port);
        WORLD.barrier();
        Intercomm link = rank == 0 ? MPI.COMM_SELF.accept(port, 0)
                : MPI.COMM_SELF.connect(Intracomm.lookupName("service"), 0);
        int[] got = new int[1];
        link.allReduce(ints(rank + 5), got, 1, INT, MPI.SUM);
        holds(got, 6 - rank);
        link.disconnect();
        if (rank != 0) return;
        Intracomm.unpublishName("service", port);
        Intracomm.closePort(port);
    }

    static String[] child(String argument) {
        return new String[] {"-cp", System.getProperty("java.class.path"), "Processes", argument};
    }

    static void hear(Intercomm children, int... expected) throws MPIException {
        int[] got = new int[expected.length];
        children.allGather(null, 0, INT, got, 1, INT);
        holds(got, expected);
        children.disconnect();
    }

    static void spawning() throws MPIException {
        check(Intercomm.getParent().isNull());
        int[] codes = {-1};
        hear(WORLD.spawn("java", child("a b"), 1, MPI.INFO_NULL, 0, codes), 3);
        holds(codes, MPI.SUCCESS);
        hear(WORLD.spawnMultiple(new String[] {"java", "java"}, new String[][] {child("a"), child("bc")}, ints(1, 1),
                new Info[] {MPI.INFO_NULL, MPI.INFO_NULL}, 1, null), 1, 2);
    }

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            runAll(Processes::ports, Processes::spawning);
            return;
        }
        String argument = MPI.Init(args)[0];
        Intercomm parents = Intercomm.getParent();
        parents.allGather(ints(argument.length()), 1, INT, null, 0, INT);
        parents.disconnect();
        MPI.Finalize();
    }
}
