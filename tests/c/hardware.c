// run: -n 4 TUTTI_TRANSPORT=shm
/* Splits of one host. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>

#include "check.h"

static int rank, size;

/* The size of this rank's part, or 0 if it has none. */
static int part_size(int type, MPI_Info info) {
    MPI_Comm part;
    int members = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, type, rank, info, &part);
    if (part == MPI_COMM_NULL) return 0;
    MPI_Comm_size(part, &members);
    MPI_Comm_free(&part);
    return members;
}

static int guided(int type, const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    int members = part_size(type, info);
    MPI_Info_free(&info);
    return members;
}

/* A rank gets a part for exactly the resources that it is said to be confined to. */
static void splits_follow_the_description(void) {
    MPI_Info hardware;
    int count, found;
    MPI_Get_hw_resource_info(&hardware);
    MPI_Info_get_nkeys(hardware, &count);
    CHECK(count >= 2);
    for (int n = 0; n < count; n++) {
        char key[MPI_MAX_INFO_KEY + 1], value[8];
        MPI_Info_get_nthkey(hardware, n, key);
        MPI_Info_get_string(hardware, key, &(int){sizeof value}, value, &found);
        CHECK_EQ(guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_hw_resource_type", key) > 0, !strcmp(value, "true"));
    }
    MPI_Info_free(&hardware);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQ(guided(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "mpi_shared_memory"), size);
    CHECK_EQ(guided(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "abacus"), 0);
    CHECK_EQ(guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD"), size);
    CHECK_EQ(guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), 1);
    CHECK_EQ(guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://NOBODY"), 0);
    CHECK_EQ(part_size(rank ? MPI_COMM_TYPE_HW_UNGUIDED : MPI_UNDEFINED, MPI_INFO_NULL), rank ? size - 1 : 0);
    splits_follow_the_description();

    /* Even ranks take their first processor and odd ones their last. */
    cpu_set_t mask;
    CHECK_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
    int mine = -1, all[4], sharers = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask) && (mine < 0 || rank % 2)) mine = cpu;
    CPU_ZERO(&mask);
    CPU_SET(mine, &mask);
    CHECK_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    MPI_Allgather(&mine, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
    for (int other = 0; other < size; other++) sharers += all[other] == mine;
    CHECK_EQ(guided(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "hwthread"), sharers);
    splits_follow_the_description();

    MPI_Info info;
    char resource[64];
    int found;
    MPI_Info_create(&info);
    int members = part_size(MPI_COMM_TYPE_HW_UNGUIDED, info);
    MPI_Info_get_string(info, "mpi_hw_resource_type", &(int){sizeof resource}, resource, &found);
    CHECK(members < size && found == (sharers < size));
    if (found) CHECK_EQ(part_size(MPI_COMM_TYPE_HW_GUIDED, info), members);
    MPI_Info_free(&info);
    MPI_Finalize();
    return 0;
}
