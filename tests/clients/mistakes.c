/* Makes the mistake that its argument names, under the default error handler. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

/* The world's handler is not that of a window, nor that of an earlier copy which has reported its own. */
static void beside_a_lenient_world(const char *object) {
    MPI_Comm copy;
    MPI_Win window;
    MPI_Errhandler reported;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Type_size(MPI_DATATYPE_NULL, &(int){0});
    MPI_Comm_create(copy, MPI_GROUP_NULL, &(MPI_Comm){0});
    MPI_Comm_get_errhandler(copy, &reported);
    if (reported != MPI_ERRORS_ARE_FATAL) return;
    if (!strcmp(object, "window")) MPI_Win_lock(MPI_LOCK_SHARED, 5, 0, window);
    if (!strcmp(object, "copy")) MPI_Send(NULL, 0, MPI_INT, 5, 0, copy);
}

int main(int argc, char **argv) {
    int rank;
    if (!strcmp(argv[1], "early")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) printf("last words\n");
    if (rank == 1 && !strcmp(argv[1], "dest")) MPI_Send(&rank, 1, MPI_INT, 5, 0, MPI_COMM_WORLD);
    if (rank == 1 && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
    if (!strcmp(argv[1], "window") || !strcmp(argv[1], "copy")) beside_a_lenient_world(argv[1]);
    MPI_Finalize();
    if (!strcmp(argv[1], "late")) MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
