/* The C half of mixed.f90. Its MPI_Irecv is a profiler's, which sees the call from Fortran. */
#include "check.h"

static int receives;

int MPI_Irecv(void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    receives++;
    return PMPI_Irecv(buf, count, type, source, tag, comm, request);
}

void visit_c(MPI_Fint *f_comm, int *key, MPI_Fint *f_request, MPI_F08_status *f_status, MPI_F08_status *ignored) {
    MPI_Comm comm = MPI_Comm_f2c(*f_comm);
    MPI_Request request = MPI_Request_f2c(*f_request);
    MPI_Status status;
    MPI_Aint *value;
    int flag, message = 17;
    CHECK(ignored == MPI_F08_STATUS_IGNORE && receives == 1);

    MPI_Comm_get_attr(comm, *key, &value, &flag);
    CHECK(flag && *value == (MPI_Aint)1 << 40);
    MPI_Comm_set_attr(comm, *key, (void *)1234);

    MPI_Send(&message, 1, MPI_INT, 0, 5, comm);
    MPI_Wait(&request, &status);
    *f_request = MPI_Request_c2f(request);
    MPI_Status_c2f08(&status, f_status);
}
