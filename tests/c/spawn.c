// run: -n 1
// run: -n 3
// coarse: only processes spawn
/* Spawning: arguments, hints, several programs, merged and joined groups, failures, and many jobs in a row. */
#include <string.h>
#include <unistd.h>

#include "check.h"

static int rank, size;
static char *self;

static int sum_over(MPI_Comm comm, int value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
    return value;
}

/* Both sides: long and short collectives on the merged group, which a split by host keeps apart by job. */
static void work_together(MPI_Comm inter, int is_child) {
    enum { WORDS = 100000 };
    static int words[WORDS];
    MPI_Comm merged, near;
    int total, place, near_size;
    MPI_Intercomm_merge(inter, is_child, &merged);
    MPI_Comm_size(merged, &total);
    MPI_Comm_rank(merged, &place);
    CHECK_EQ(place, is_child ? total - size + rank : rank);
    for (int round = 0; round < 4; round++) CHECK_EQ(sum_over(merged, place), total * (total - 1) / 2);
    for (int i = 0; i < WORDS; i++) words[i] = place == total - 1 ? i : -1;
    MPI_Bcast(words, WORDS, MPI_INT, total - 1, merged);
    for (int i = 0; i < WORDS; i++) CHECK_EQ(words[i], i);
    MPI_Comm_split_type(merged, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_size(near, &near_size);
    CHECK_EQ(sum_over(near, is_child), is_child ? near_size : 0);
    MPI_Comm_free(&near);
    MPI_Comm_free(&merged);
}

static void be_child(MPI_Comm parent, int argc, char **argv) {
    char folder[4096];
    int *appnum, found;
    CHECK(argc > 1);
    if (!strcmp(argv[1], "first") || !strcmp(argv[1], "second")) {
        int is_second = argv[1][0] == 's';
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
        CHECK(found && *appnum == is_second && is_second == (rank == 2) && size == 3);
        CHECK(is_second ? !strcmp(getcwd(folder, sizeof folder), "/") : argc == 4 && !strcmp(argv[2], "a \"b\" ") && !*argv[3]);
        work_together(parent, 1);
    } else {
        MPI_Barrier(parent);
    }
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

static void two_programs(void) {
    char *first[] = {"first", "a \"b\" ", "", NULL}, *second[] = {"second", NULL};
    char *commands[] = {self, self}, **arguments[] = {first, second};
    int counts[] = {2, 1}, codes[] = {-1, -1, -1}, is_root = rank == size - 1;
    MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm children;
    MPI_Info_create(&hints[1]);
    MPI_Info_set(hints[1], "wdir", "/");
    MPI_Comm_spawn_multiple(2, is_root ? commands : NULL, arguments, counts, hints, size - 1, MPI_COMM_WORLD, &children, codes);
    for (int i = 0; i < 3; i++) CHECK_EQ(codes[i], MPI_SUCCESS);
    work_together(children, 0);
    MPI_Comm_disconnect(&children);
    MPI_Info_free(&hints[1]);
}

static void failures(void) {
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Comm_spawn("./no-such-program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE), MPI_ERR_SPAWN);
    CHECK(children == MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_spawn(self, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, size, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE), MPI_ERR_ROOT);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static int lowest_free_descriptor(void) {
    int descriptor = dup(0);
    close(descriptor);
    return descriptor;
}

static void in_a_row(int count) {
    int before = lowest_free_descriptor();
    for (int i = 0; i < count; i++) {
        MPI_Comm child;
        MPI_Comm_spawn(self, (char *[]){"brief", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
        MPI_Barrier(child);
        MPI_Comm_disconnect(&child);
    }
    CHECK(lowest_free_descriptor() < before + 20);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    self = argv[0];
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        be_child(parent, argc, argv);
    } else {
        failures();
        two_programs();
        in_a_row(argc > 1 ? atoi(argv[1]) : 100 / size);
    }
    return MPI_Finalize();
}
