// run: -n 2
/* Bad arguments, their classes and messages, and whose handler takes them. */
#include "check.h"
#include <string.h>

static MPI_Comm raised_on;
static int raised;

static void handler(MPI_Comm *comm, int *code, ...) {
    int class;
    MPI_Error_class(*code, &class);
    raised_on = *comm;
    raised = class;
}

static void check_message(int code, const char *call, const char *argument) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    CHECK_MSG(strstr(text, call) && strstr(text, argument), "\"%s\" lacks %s or %s", text, call, argument);
}

static void bad_messages(MPI_Comm comm) {
    int data = 7;
    MPI_Datatype loose;
    MPI_Request request;
    MPI_Type_contiguous(1, MPI_INT, &loose);
    CHECK_CLASS(MPI_Send(&data, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Send_c(&data, (MPI_Count)1 << 62, MPI_INT, 0, 0, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Send(NULL, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Send(&data, 1, loose, 0, 0, comm), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Send(&data, 1, MPI_DATATYPE_NULL, 0, 0, comm), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, comm), MPI_SUCCESS);
    CHECK_CLASS(MPI_Send(&data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Send(&data, 1, MPI_INT, 0, MPI_ANY_TAG, comm), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Send(&data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Recv(&data, 1, MPI_INT, 2, 0, comm, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Irecv(&data, 1, MPI_INT, 0, 0, comm, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Bsend(&data, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Sendrecv_replace(&data, 1, MPI_INT, 0, 0, 9, 0, comm, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    check_message(MPI_Isend(&data, 1, MPI_INT, 17, 0, comm, &request), "MPI_Isend", "dest is 17");
    CHECK_EQ(data, 7);
    MPI_Type_free(&loose);
}

static void stale_handles(void) {
    MPI_Comm comm, stale;
    MPI_Request request, old;
    int size;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    stale = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    CHECK_CLASS(MPI_Comm_size(stale, &size), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Type_size(MPI_Type_fromint(MPI_Comm_toint(comm)), &size), MPI_ERR_TYPE);
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &request);
    old = request;
    MPI_Request_free(&request);
    CHECK_CLASS(MPI_Wait(&old, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
    MPI_Comm_free(&comm);
    comm = MPI_COMM_WORLD;
    CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
}

/* A request's error goes to its communicator, though that and its handler have been freed. */
static void truncation(void) {
    MPI_Comm comm, was;
    MPI_Errhandler mine;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int sent[2] = {1, 2}, got[2] = {0, 0};
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(handler, &mine);
    MPI_Comm_set_errhandler(comm, mine);
    MPI_Errhandler_free(&mine);
    MPI_Irecv(got, 1, MPI_INT, 0, 0, comm, &requests[0]);
    MPI_Isend(sent, 2, MPI_INT, 0, 0, comm, &requests[1]);
    was = comm;
    MPI_Comm_free(&comm);
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_CLASS(statuses[0].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_EQ(statuses[1].MPI_ERROR, MPI_SUCCESS);
    CHECK(raised_on == was && raised == MPI_ERR_IN_STATUS && got[1] == 0);
}

/* A code's text is of its own error, or else of its class alone. In Open MPI's ABI a code is its class. */
static void texts_of_kept_codes(void) {
    enum { MANY = 1000 };
    int codes[MANY], length;
    char name[32], text[MPI_MAX_ERROR_STRING];
    MPI_File file;
    for (int i = 0; i < MANY; i++) {
        sprintf(name, "absent-%d-", i);
        codes[i] = MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    }
    CHECK_EQ(codes[0], MPI_ERR_NO_SUCH_FILE);
    for (int i = 0; i < MANY; i++) {
        sprintf(name, "absent-%d-", i);
        CHECK_CLASS(codes[i], MPI_ERR_NO_SUCH_FILE);
        CHECK_EQ(codes[i] & 0xff, MPI_ERR_NO_SUCH_FILE);
        MPI_Error_string(codes[i], text, &length);
#ifdef OPEN_MPI
        CHECK_EQ(codes[i], MPI_ERR_NO_SUCH_FILE);
        check_message(codes[i], "last seen in MPI_File_open", "absent-999-");
#else
        if (i == 0 || i >= MANY - 256) check_message(codes[i], "MPI_File_open", name);
        CHECK_MSG(strstr(text, name) || !strstr(text, "absent"), "\"%s\" is not about %s", text, name);
#endif
    }
    for (int tag = -5; tag > -8; tag--) {
        MPI_Request request;
        MPI_Status status;
        int data[8] = {0};
        MPI_Irecv(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Send(data + 1, -tag, MPI_INT, 0, 0, MPI_COMM_SELF);
        CHECK_EQ(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
        sprintf(name, "%d bytes", -tag * 4);
        check_message(status.MPI_ERROR, "MPI_ERR_TRUNCATE", name);
    }
}

static void own_codes(void) {
    int class, code, *last, flag;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "out of tune");
    CHECK_CLASS(code, class);
    check_message(code, "out of", "tune");
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
    CHECK(flag && *last >= class);
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_CLASS(MPI_Error_class(code, &class), MPI_ERR_ARG);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    bad_messages(MPI_COMM_WORLD);
    stale_handles();
    truncation();
    texts_of_kept_codes();
    own_codes();
    MPI_Finalize();
    return 0;
}
