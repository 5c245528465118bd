/* Jobs whose traces are known. The argument picks one. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { LONG = 1 << 20 };
static char out[LONG], in[LONG];
static int rank, size;

static void shift(int tag, MPI_Comm comm) {
    char byte;
    MPI_Sendrecv(out, 1, MPI_BYTE, (rank + 1) % size, tag, &byte, 1, MPI_BYTE, MPI_ANY_SOURCE, tag, comm,
                 MPI_STATUS_IGNORE);
}

static void *shift_aside(void *unused) {
    shift(9, WORLD);
    return unused;
}

static int on_free(MPI_Comm comm, int key, void *value, void *state) {
    (void)key, (void)value, (void)state;
    return MPI_Comm_size(comm, &size);
}

/* Each rank sends seven messages to the next. Those with tags 1 and 2 are taken out of order. */
static void traffic(void) {
    int next = (rank + 1) % size, key;
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Isend(out, LONG, MPI_BYTE, next, 1, WORLD, &requests[0]);
    MPI_Issend(out, 2, MPI_BYTE, next, 2, WORLD, &requests[1]);
    MPI_Recv(in, LONG, MPI_BYTE, MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, LONG, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Recv_init(in, LONG, MPI_BYTE, MPI_ANY_SOURCE, 3, WORLD, &requests[2]);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&requests[2]);
        MPI_Send(out, 3000, MPI_BYTE, next, 3, WORLD);
        MPI_Barrier(WORLD);
        MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[2]);
    pthread_t thread;
    pthread_create(&thread, NULL, shift_aside, NULL);
    shift(8, WORLD);
    pthread_join(thread, NULL);
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, "</script><b>\"\033[2J\n");
    shift(7, comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free(&comm);
}

/* Rank 1 is a second late three times: to send to rank 0, to receive from rank 2, and to join them. */
static void late(void) {
    if (rank == 1) {
        sleep(1);
        MPI_Send(out, 100, MPI_BYTE, 0, 0, WORLD);
        sleep(1);
        MPI_Recv(in, 10, MPI_BYTE, 2, 0, WORLD, MPI_STATUS_IGNORE);
        sleep(1);
    }
    if (rank == 0) MPI_Recv(in, LONG, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 2) MPI_Ssend(out, 10, MPI_BYTE, 1, 0, WORLD);
    MPI_Allreduce(out, in, 5, MPI_BYTE, MPI_BOR, WORLD);
}

/* Only the messages with tag 3 are sent and received while both ends record. */
static void pause_and_resume(void) {
    MPI_Pcontrol(0);
    shift(1, WORLD);
    MPI_Pcontrol(rank == 0);
    shift(2, WORLD);
    MPI_Pcontrol(1);
    shift(3, WORLD);
}

static void write_together(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Request request;
    MPI_Info_create(&info);
    MPI_Info_set(info, "romio_cb_write", "enable");
    MPI_File_open(WORLD, "<i>.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
    MPI_File_write_at_all(file, rank * 1000, out, 1000, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_iread_at_all(file, rank * 1000, in, 1000, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* The log passes through several windows, and then rank 0 waits for a rank that fails. */
static void fail(const char *how) {
    for (int call = 0; call < 50000; call++) MPI_Comm_size(WORLD, &size);
    shift(0, WORLD);
    if (rank == 1 && !strcmp(how, "kill")) raise(SIGKILL);
    if (rank == 1 && !strcmp(how, "abort")) MPI_Abort(WORLD, 3);
    MPI_Recv(in, 1, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 polls in two ways, on a communicator with no name. */
static void poll_for_a_second(void) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm), MPI_Irecv(in, 1, MPI_BYTE, !rank, 0, comm, &request);
    if (rank == 1) sleep(1);
    MPI_Send(out, 1, MPI_BYTE, !rank, 0, comm);
    for (int is_done = 0; !is_done; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE)) {
        MPI_Iprobe(MPI_ANY_SOURCE, 1, comm, &is_done, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (!strcmp(argv[1], "traffic")) traffic();
    else if (!strcmp(argv[1], "late")) late();
    else if (!strcmp(argv[1], "pause")) pause_and_resume();
    else if (!strcmp(argv[1], "poll")) poll_for_a_second();
    else if (!strcmp(argv[1], "file")) write_together();
    else fail(argv[1]);
    return MPI_Finalize();
}
