/* Uses each kind of value that an ABI fixes, and prints the name of the library that it ran on. */
#include "check.h"

static void add(void *in, void *inout, int *length, MPI_Datatype *type) {
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *length; i++) ((int *)inout)[i] += ((int *)in)[i];
}

int main(void) {
    int rank, size, provided, number, found;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    CHECK(provided >= MPI_THREAD_SERIALIZED);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    MPI_Status status;
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 7, &number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    CHECK(number == previous && status.MPI_SOURCE == previous && status.MPI_TAG == 7);
    MPI_Get_count(&status, MPI_BYTE, &number);
    CHECK_EQ(number, sizeof(int));

    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    number = 1;
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, op, MPI_COMM_WORLD);
    CHECK_EQ(number, size);
    MPI_Op_free(&op);

    MPI_Comm copy;
    int key, *attribute;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &attribute, &found);
    CHECK(found && attribute == &rank && MPI_Comm_fromint(MPI_Comm_toint(copy)) == copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, size, 0, copy), MPI_ERR_RANK);

    MPI_Win window;
    int *exposed;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, copy, &exposed, &window);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_EQ(*exposed, previous);
    MPI_Win_free(&window);

    MPI_Request pair[2];
    MPI_Psend_init(&rank, 1, 1, MPI_INT, next, 0, copy, MPI_INFO_NULL, &pair[0]);
    MPI_Precv_init(&number, 1, 1, MPI_INT, previous, 0, copy, MPI_INFO_NULL, &pair[1]);
    MPI_Startall(2, pair);
    MPI_Pready(0, pair[0]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    CHECK_EQ(number, previous);
    MPI_Request_free(&pair[0]);
    MPI_Request_free(&pair[1]);
    MPI_Comm_free(&copy);

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(version, &number);
    if (rank == 0) puts(version);
    MPI_Finalize();
    return 0;
}
