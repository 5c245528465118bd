// run: -n 1
/* Completion in all its forms, and persistent, cancelled and generalized requests. */
#include "check.h"

#define SELF MPI_COMM_SELF

static void check_status(const MPI_Status *status, int source, int cancelled) {
    int count, flag;
    MPI_Get_count(status, MPI_INT, &count);
    MPI_Test_cancelled(status, &flag);
    CHECK(status->MPI_SOURCE == source && status->MPI_TAG == MPI_ANY_TAG && count == 0 && flag == cancelled);
}

static void null_peer(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Message message;
    int data = 3;
    MPI_Irecv(&data, 1, MPI_INT, MPI_PROC_NULL, 5, SELF, requests);
    MPI_Wait(requests, statuses);
    check_status(statuses, MPI_PROC_NULL, 0);
    MPI_Mprobe(MPI_PROC_NULL, 5, SELF, &message, statuses);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Imrecv(&data, 1, MPI_INT, &message, requests);
    MPI_Wait(requests, statuses);
    check_status(statuses, MPI_PROC_NULL, 0);

    MPI_Recv_init(&data, 1, MPI_INT, MPI_PROC_NULL, 5, SELF, &requests[0]);
    MPI_Send_init(&data, 1, MPI_INT, MPI_PROC_NULL, 5, SELF, &requests[1]);
    MPI_Wait(requests, statuses);
    check_status(statuses, MPI_ANY_SOURCE, 0);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    check_status(statuses, MPI_PROC_NULL, 0);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
    CHECK_EQ(data, 3);
}

static void persistent(void) {
    MPI_Request requests[2];
    MPI_Datatype type;
    int out, in, index;
    MPI_Type_dup(MPI_INT, &type);
    MPI_Recv_init(&in, 1, type, 0, 0, SELF, &requests[0]);
    MPI_Ssend_init(&out, 1, type, 0, 0, SELF, &requests[1]);
    MPI_Type_free(&type);
    for (out = 0; out < 3; out++) {
        MPI_Start(&requests[0]);
        CHECK_CLASS(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
        MPI_Start(&requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(in, out);
    }
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK_EQ(index, MPI_UNDEFINED);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

static void some_and_any(void) {
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    int in[4], indices[4], flag, count, index;
    for (int i = 1; i < 4; i++) MPI_Irecv(&in[i], 1, MPI_INT, 0, i, SELF, &requests[i]);
    MPI_Testany(4, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    for (int i = 2; i < 4; i++) MPI_Ssend(&i, 1, MPI_INT, 0, i, SELF);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag && requests[2] != MPI_REQUEST_NULL);
    MPI_Request_get_status_some(4, requests, &count, indices, statuses);
    CHECK(count == 2 && requests[2] != MPI_REQUEST_NULL);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 2 && indices[0] == 2 && indices[1] == 3 && statuses[1].MPI_TAG == 3 && in[3] == 3);
    MPI_Send(&count, 1, MPI_INT, 0, 1, SELF);
    MPI_Waitany(4, requests, &index, statuses);
    CHECK(index == 1 && requests[1] == MPI_REQUEST_NULL);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
}

static void cancelled(void) {
    MPI_Request request;
    MPI_Status status;
    int data = 0, flag;
    for (int sending = 0; sending < 2; sending++) {
        if (sending) MPI_Issend(&data, 1, MPI_INT, 0, 0, SELF, &request);
        else MPI_Irecv(&data, 1, MPI_INT, 0, 0, SELF, &request);
        MPI_Cancel(&request);
        MPI_Request_get_status(request, &flag, &status);
        CHECK(flag);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &flag);
        CHECK(flag);
    }
    MPI_Iprobe(0, 0, SELF, &flag, &status);
    CHECK(!flag);
}

struct job {
    MPI_Request request;
    int freed, result;
};

static int query(void *job, MPI_Status *status) {
    status->MPI_TAG = 8;
    MPI_Status_set_elements(status, MPI_INT, 2);
    return ((struct job *)job)->result;
}

static int release(void *job) {
    ((struct job *)job)->freed++;
    return MPI_SUCCESS;
}

static int cancel(void *job, int complete) {
    return complete ? MPI_SUCCESS : MPI_Grequest_complete(((struct job *)job)->request);
}

static void generalized(void) {
    struct job job = {MPI_REQUEST_NULL, 0, MPI_ERR_IO};
    MPI_Request copy;
    MPI_Status status;
    int flag, count;
    MPI_Grequest_start(query, release, cancel, &job, &job.request);
    MPI_Test(&job.request, &flag, &status);
    CHECK(!flag);
    MPI_Cancel(&job.request);
    CHECK_CLASS(MPI_Wait(&job.request, &status), MPI_ERR_IO);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 2 && status.MPI_TAG == 8 && job.freed == 1 && job.request == MPI_REQUEST_NULL);

    MPI_Grequest_start(query, release, cancel, &job, &job.request);
    copy = job.request;
    MPI_Request_free(&job.request);
    CHECK_EQ(job.freed, 1);
    MPI_Grequest_complete(copy);
    CHECK_EQ(job.freed, 2);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    null_peer();
    persistent();
    some_and_any();
    cancelled();
    generalized();
    MPI_Finalize();
    return 0;
}
