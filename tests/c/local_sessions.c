// run: -n 4
// run: -n 4 -launcher fork -hosts a:2,b:2
// coarse: its ranks wait for each other outside MPI
/* Some processes use sessions while the others have not called MPI. Files say when the next may start. */
#include <unistd.h>

#include "check.h"

static void await(const char *name) {
    while (access(name, F_OK)) usleep(10000);
}

static void sum_among(MPI_Session session, int count, int *ranks, int expected) {
    MPI_Group world, group;
    MPI_Comm comm;
    int sum;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &sum);
    MPI_Group_incl(world, count, ranks, &group);
    MPI_Comm_create_from_group(group, "some", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, expected);
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Group_free(&world);
}

int main(int argc, char **argv) {
    int rank = atoi(getenv("PMI_RANK")), sum = rank;
    MPI_Session session;
    if (rank != 3) await(rank == 0 ? "three" : "one");
    if (rank != 0) {
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        sum_among(session, 1, &rank, rank);
        if (rank == 3) fclose(fopen("one", "w"));
        sum_among(session, 3, (int[]){3, 1, 2}, 6);
        MPI_Session_finalize(&session);
        if (rank == 3) fclose(fopen("three", "w"));
    }
    MPI_Init(&argc, &argv);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, 6);
    return MPI_Finalize();
}
