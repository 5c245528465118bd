package mpi;

import static mpi.Abi.*;

/** An ordered set of processes. */
public final class Group extends Handle implements Freeable {
    Group(int handle) {
        super(handle);
    }

    /** {@code MPI_Group_size}. */
    public int getSize() throws MPIException {
        return Call.of("MPI_Group_size", this).integer();
    }

    /** {@code MPI_Group_rank}. */
    public int getRank() throws MPIException {
        return Call.of("MPI_Group_rank", this).integer();
    }

    /** {@code MPI_Group_free}. */
    @Override
    public void free() throws MPIException {
        release("MPI_Group_free");
    }

    public boolean isNull() {
        return handle == MPI_GROUP_NULL;
    }

    /** {@code MPI_Group_translate_ranks}. */
    public static int[] translateRanks(Group group1, int[] ranks1, Group group2) throws MPIException {
        int[] ranks2 = new int[ranks1.length];
        Call.of("MPI_Group_translate_ranks", group1, ranks1.length, ranks1, group2, new Call.Out(ranks2)).run();
        return ranks2;
    }

    /** {@code MPI_Group_compare}. */
    public static int compare(Group group1, Group group2) throws MPIException {
        return Call.of("MPI_Group_compare", group1, group2).integer();
    }

    /** {@code MPI_Group_union}. */
    public static Group union(Group group1, Group group2) throws MPIException {
        return new Group(Call.of("MPI_Group_union", group1, group2).integer());
    }

    /** {@code MPI_Group_intersection}. */
    public static Group intersection(Group group1, Group group2) throws MPIException {
        return new Group(Call.of("MPI_Group_intersection", group1, group2).integer());
    }

    /** {@code MPI_Group_difference}. */
    public static Group difference(Group group1, Group group2) throws MPIException {
        return new Group(Call.of("MPI_Group_difference", group1, group2).integer());
    }

    /** {@code MPI_Group_incl}. */
    public Group incl(int[] ranks) throws MPIException {
        return new Group(Call.of("MPI_Group_incl", this, ranks.length, ranks).integer());
    }

    /** {@code MPI_Group_excl}. */
    public Group excl(int[] ranks) throws MPIException {
        return new Group(Call.of("MPI_Group_excl", this, ranks.length, ranks).integer());
    }

    /** {@code MPI_Group_range_incl}. Each range is a first rank, a last one and a stride. */
    public Group rangeIncl(int[][] ranges) throws MPIException {
        return new Group(Call.of("MPI_Group_range_incl", this, ranges.length, triples(ranges)).integer());
    }

    /** {@code MPI_Group_range_excl}. */
    public Group rangeExcl(int[][] ranges) throws MPIException {
        return new Group(Call.of("MPI_Group_range_excl", this, ranges.length, triples(ranges)).integer());
    }

    private static int[] triples(int[][] ranges) throws MPIException {
        int[] flat = new int[3 * ranges.length];
        for (int i = 0; i < ranges.length; i++) {
            System.arraycopy(Call.first(3, ranges[i], "a range"), 0, flat, 3 * i, 3);
        }
        return flat;
    }
}
