// Prints the error handler that it starts with. Given the name of one, it spawns itself with that, and the child prints.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (argc > 1) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "mpi_initial_errhandler", argv[1]);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, info, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
    } else {
        MPI_Errhandler world, self;
        MPI_Comm_get_errhandler(MPI_COMM_WORLD, &world);
        MPI_Comm_get_errhandler(MPI_COMM_SELF, &self);
        if (world != self) return 1;
        puts(world == MPI_ERRORS_RETURN ? "return" : world == MPI_ERRORS_ABORT ? "abort" : "fatal");
    }
    if (other != MPI_COMM_NULL) MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
