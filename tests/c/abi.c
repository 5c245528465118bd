// run: -n 2
#include <string.h>

#include "check.h"

static int has_value(MPI_Info info, const char *key, const char *expected) {
    char value[16];
    int found;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    return found && !strcmp(value, expected);
}

#ifdef MPICH
static void extensions_of_mpich(void) {
    MPI_Request agreement;
    int me, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int bits = ~(1 << me);
    if (me > 0) MPI_Barrier(MPI_COMM_WORLD);
    MPIX_Comm_iagree(MPI_COMM_WORLD, &bits, &agreement);
    if (me == 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&agreement, MPI_STATUS_IGNORE);
    CHECK_EQ(bits, -(1 << ranks));
    MPI_Comm revoked;
    MPI_Comm_dup(MPI_COMM_SELF, &revoked);
    MPIX_Comm_revoke(revoked);
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, revoked), MPIX_ERR_REVOKED);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, revoked, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    MPI_Comm_free(&revoked);
    int supported = 1;
    MPI_Request request;
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported);
    CHECK(!supported && !MPIX_Query_cuda_support() && !MPIX_Query_hip_support() && !MPIX_Query_ze_support());
    CHECK_CLASS(MPIX_GPU_query_support(17, &supported), MPI_ERR_ARG);
    CHECK_CLASS(MPIX_Isend_enqueue(&supported, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request), MPI_ERR_OTHER);
    CHECK_CLASS(MPIX_Irecv_enqueue(&supported, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request), MPI_ERR_OTHER);
    CHECK_CLASS(MPIX_Waitall_enqueue(0, &request, MPI_STATUSES_IGNORE), MPI_ERR_OTHER);
    CHECK(MPI_Session_f2c(MPI_Session_c2f(MPI_SESSION_NULL)) == MPI_SESSION_NULL);

    extern MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    CHECK(MPI_F08_STATUS_IGNORE == &MPIR_F08_MPI_STATUS_IGNORE_OBJ);
}
#endif

int main(void) {
    int major, minor, is_set;
    MPI_Info info;
    MPI_Abi_get_version(&major, &minor);
    MPI_Abi_get_info(&info);
    CHECK(has_value(info, "mpi_count_size", "8"));
    MPI_Info_free(&info);
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
#endif
#ifdef MPICH
    extensions_of_mpich();
#endif

    MPI_Abi_get_fortran_info(&info);
#ifdef MPI_ABI_VERSION
    CHECK(has_value(info, "mpi_double_precision_size", "8") && has_value(info, "mpi_integer16_supported", "true"));
    CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Info_free(&info);
#else
    CHECK(info == MPI_INFO_NULL);
#endif
    short yes[2] = {9, 9}, no = 9;
    MPI_Abi_get_fortran_booleans(sizeof no, yes, &no, &is_set);
    CHECK(is_set && yes[0] == 1 && yes[1] == 9 && no == 0);
    CHECK_CLASS(MPI_Abi_get_fortran_booleans(3, yes, &no, &is_set), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof no, yes, &no), MPI_ERR_ABI);
    MPI_Finalize();
    return 0;
}
