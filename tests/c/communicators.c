// run: -n 2
// run: -n 5
/* Groups, and each way to make a communicator. */
#include "check.h"
#include <stdlib.h>
#include <string.h>

static int me, size;

/* Checks this rank's place in a new communicator, and frees it. */
static void check_place(MPI_Comm comm, int rank, int ranks) {
    int got;
    MPI_Comm_rank(comm, &got);
    CHECK_EQ(got, rank);
    MPI_Comm_size(comm, &got);
    CHECK_EQ(got, ranks);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
}

static void groups(void) {
    MPI_Group world, even, odd, all, none;
    MPI_Comm comm;
    int range[1][3] = {{0, size - 1, 2}}, ranks[3] = {0, 1, MPI_PROC_NULL}, twice[2] = {1, 1}, result;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_range_incl(world, 1, range, &even);
    MPI_Group_range_excl(world, 1, range, &odd);
    MPI_Group_union(odd, even, &all);
    MPI_Group_compare(all, world, &result);
    CHECK_EQ(result, MPI_SIMILAR);
    MPI_Group_intersection(even, odd, &none);
    CHECK(none == MPI_GROUP_EMPTY);
    MPI_Group_translate_ranks(world, 3, ranks, odd, ranks);
    CHECK(ranks[0] == MPI_UNDEFINED && ranks[1] == 0 && ranks[2] == MPI_PROC_NULL);
    CHECK_CLASS(MPI_Group_incl(world, 2, twice, &none), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_excl(world, 1, &size, &none), MPI_ERR_RANK);

    MPI_Comm_create(MPI_COMM_WORLD, odd, &comm);
    if (me % 2) check_place(comm, me / 2, size / 2);
    else CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_create_group(MPI_COMM_WORLD, me % 2 ? odd : even, 3, &comm);
    check_place(comm, me / 2, (size + !(me % 2)) / 2);
    MPI_Group *each[] = {&world, &even, &odd, &all, &none};
    for (int i = 0; i < 5; i++) CHECK_EQ(MPI_Group_free(each[i]), MPI_SUCCESS);
}

static void intercommunicators(void) {
    MPI_Comm half, inter, copy, merged;
    int flag, remote, upper = me >= size / 2;
    MPI_Comm_split(MPI_COMM_WORLD, upper, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, upper ? 0 : size / 2, 1, &inter);
    MPI_Comm_dup(inter, &copy);
    MPI_Comm_test_inter(copy, &flag);
    MPI_Comm_remote_size(copy, &remote);
    CHECK(flag && remote == (upper ? size / 2 : size - size / 2));
    CHECK_CLASS(MPI_Comm_remote_size(half, &remote), MPI_ERR_COMM);
    MPI_Intercomm_merge(copy, upper, &merged);
    MPI_Comm_compare(merged, MPI_COMM_WORLD, &flag);
    CHECK_EQ(flag, MPI_CONGRUENT);
    check_place(merged, me, size);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

int main(void) {
    MPI_Comm comm;
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    groups();
    intercommunicators();

    MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, 0, &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -me, MPI_INFO_NULL, &comm);
    MPI_Comm_set_name(comm, " strings  ");
    MPI_Comm_get_name(comm, name, &length);
    CHECK(length == 8 && !strcmp(name, " strings"));
    char host[MPI_MAX_PROCESSOR_NAME] = "", hosts[size][MPI_MAX_PROCESSOR_NAME];
    int near = 0, before = 0;
    if (getenv("PMI_HOSTNAME")) strncpy(host, getenv("PMI_HOSTNAME"), sizeof host - 1);
    MPI_Allgather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, MPI_COMM_WORLD);
    for (int other = 0; other < size; other++)
        if (!strcmp(hosts[other], host)) near++, before += other > me;
    check_place(comm, before, near);
    MPI_Finalize();
    return 0;
}
