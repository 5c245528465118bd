// run: -n 1
// run: -n 2
// run: -n 5
/* Every way to send and receive, around a ring. */
#include "check.h"

enum { LONGEST = 300000 };
static int out[LONGEST], in[LONGEST + 1], me, next, previous;
static MPI_Comm comm;

static void check_received(const MPI_Status *status, int count) {
    int got;
    MPI_Get_count(status, MPI_INT, &got);
    CHECK_EQ(got, count);
    CHECK(status->MPI_SOURCE == previous && status->MPI_TAG == count && in[count] == 0);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(in[i], previous * LONGEST + i);
        in[i] = 0;
    }
}

static void modes(int count) {
    int (*blocking[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    int (*immediate[])(const void *, int, MPI_Datatype, int, int, MPI_Comm,
                       MPI_Request *) = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    for (int i = 0; i < 8; i++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        MPI_Irecv(in, LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
        MPI_Barrier(comm);
        if (i < 4) blocking[i](out, count, MPI_INT, next, count, comm);
        else immediate[i - 4](out, count, MPI_INT, next, count, comm, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        check_received(&statuses[0], count);
    }
}

static void exchanges(int count) {
    MPI_Request request;
    MPI_Status status;
    MPI_Sendrecv(out, count, MPI_INT, next, count, in, count, MPI_INT, previous, count, comm, &status);
    check_received(&status, count);
    MPI_Isendrecv_c(out, count, MPI_INT, next, count, in, count, MPI_INT, previous, count, comm, &request);
    MPI_Wait(&request, &status);
    check_received(&status, count);
    for (int i = 0; i < count; i++) in[i] = out[i];
    MPI_Sendrecv_replace(in, count, MPI_INT, next, count, previous, count, comm, &status);
    check_received(&status, count);
    for (int i = 0; i < count; i++) in[i] = out[i];
    MPI_Isendrecv_replace(in, count, MPI_INT, next, count, previous, count, comm, &request);
    MPI_Wait(&request, &status);
    check_received(&status, count);
}

static void probes(int count) {
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int got, flag;
    MPI_Isend(out, count, MPI_INT, next, count, comm, &request);
    MPI_Probe(previous, MPI_ANY_TAG, comm, &status);
    MPI_Get_count(&status, MPI_INT, &got);
    CHECK_EQ(got, count);
    MPI_Mprobe(MPI_ANY_SOURCE, count, comm, &message, &status);
    MPI_Iprobe(previous, count, comm, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Mrecv(in, count, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL);
    check_received(&status, count);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void attached_buffer(void) {
    static char room[2 * (sizeof(int) + MPI_BSEND_OVERHEAD)];
    void *address;
    int size, got[2];
    MPI_Buffer_attach(room, sizeof room);
    for (int i = 0; i < 2; i++) MPI_Bsend(&out[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    for (int i = 0; i < 2; i++) MPI_Recv(&got[i], 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Buffer_flush();
    MPI_Buffer_detach(&address, &size);
    CHECK(address == room && size == sizeof room && got[0] == out[0] && got[1] == out[1]);
}

int main(void) {
    int size, counts[] = {0, 1, 1000, LONGEST};
    void *address;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &size);
    next = (me + 1) % size, previous = (me + size - 1) % size;
    for (int i = 0; i < LONGEST; i++) out[i] = me * LONGEST + i;
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < 4; i++) {
        modes(counts[i]);
        exchanges(counts[i]);
        probes(counts[i]);
    }
    MPI_Comm_detach_buffer(comm, &address, &size);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
    attached_buffer();
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
