/* The two ends of one message, in every mode and form. An end may block only if the other has begun before it. */
#include "plan.h"

enum Mode { STANDARD, SYNCHRONOUS, BUFFERED, READY };
enum Receive { IRECV, RECV, PROBE, IPROBE, MPROBE, IMPROBE, RECEIVES };
enum { LONGEST_BUFFERED = 300 * KIB };

static __typeof__(MPI_Send) *const sends[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
static __typeof__(MPI_Isend) *const request_sends[][READY + 1] = {
    [NONBLOCKING] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
    [PERSISTENT] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init},
};

void check_status(const MPI_Status *status, int from, int tag, int bytes) {
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    if (status->MPI_SOURCE != from || status->MPI_TAG != tag || count != bytes)
        fail("got %d bytes from %d with tag %d, not %d from %d with tag %d", count, status->MPI_SOURCE,
             status->MPI_TAG, bytes, from, tag);
}

/* Whether the receiver says that its receive is posted, for a send in ready mode. */
static int is_announced(const Op *op) {
    return op->variant == 0 && op->form != PERSISTENT && op->steps[IN] < op->steps[OUT];
}

void send_message(Lane *lane, Op *op) {
    Buffer *b = &op->buffers[OUT];
    MPI_Comm comm = op->team->comm;
    *b = buffer_of(&lane->own, op->bytes);
    expect(b, 0, op->id, op->bytes, 1);
    int count = op->bytes / b->size, may_block = op->steps[IN] < op->steps[OUT];
    enum Form form = op->form == PERSISTENT ? PERSISTENT : may_block && one_in(&lane->own, 2) ? BLOCKING : NONBLOCKING;
    enum Mode mode = one_in(&lane->own, 2) ? STANDARD : SYNCHRONOUS;
    if (op->bytes < LONGEST_BUFFERED && one_in(&lane->own, 4)) mode = BUFFERED;
    if (is_announced(op)) {
        MPI_Recv(NULL, 0, MPI_BYTE, op->to, NOTE_TAGS + op->index, comm, MPI_STATUS_IGNORE);
        mode = READY;
    }
    if (form == BLOCKING) {
        sends[mode](b->memory, count, b->type, op->to, op->tag, comm);
        verify(b);
        clear(b);
    } else {
        request_sends[form][mode](b->memory, count, b->type, op->to, op->tag, comm, &op->requests[OUT]);
    }
    op->is_persistent[OUT] = form == PERSISTENT;
    if (form == PERSISTENT) MPI_Start(&op->requests[OUT]);
    drop_type(b);
}

/* Waits for the envelope in one of the ways that block or poll, and then takes the message. */
static void receive_sent(Lane *lane, Op *op, enum Receive way, int count) {
    Buffer *b = &op->buffers[IN];
    MPI_Comm comm = op->team->comm;
    MPI_Status status;
    MPI_Message message;
    int is_there = 0, from = op->tag >= OWN_TAGS && one_in(&lane->own, 2) ? MPI_ANY_SOURCE : op->from;
    if (way == PROBE) MPI_Probe(op->from, op->tag, comm, &status);
    if (way == MPROBE) MPI_Mprobe(op->from, op->tag, comm, &message, &status);
    while (way == IPROBE && !is_there) MPI_Iprobe(op->from, op->tag, comm, &is_there, &status);
    while (way == IMPROBE && !is_there) MPI_Improbe(op->from, op->tag, comm, &is_there, &message, &status);
    if (way != RECV) check_status(&status, op->from, op->tag, op->bytes);

    if (way == IMPROBE) {
        MPI_Imrecv(b->memory, count, b->type, &message, &op->requests[IN]);
        return;
    }
    if (way == MPROBE) MPI_Mrecv(b->memory, count, b->type, &message, &status);
    else MPI_Recv(b->memory, count, b->type, from, op->tag, comm, &status);
    check_status(&status, op->from, op->tag, op->bytes);
    verify(b);
}

void receive_message(Lane *lane, Op *op) {
    Buffer *b = &op->buffers[IN];
    MPI_Comm comm = op->team->comm;
    int room = op->bytes + (one_in(&lane->own, 3) ? below(&lane->own, 100) : 0);
    enum Receive way = op->steps[OUT] < op->steps[IN] ? below(&lane->own, RECEIVES) : IRECV;
    *b = buffer_of(&lane->own, room);
    expect(b, 0, op->id, op->bytes, 0);
    op->is_persistent[IN] = op->form == PERSISTENT;
    if (op->form == PERSISTENT) {
        MPI_Recv_init(b->memory, room / b->size, b->type, op->from, op->tag, comm, &op->requests[IN]);
        MPI_Start(&op->requests[IN]);
    } else if (way == IRECV) {
        MPI_Irecv(b->memory, room / b->size, b->type, op->from, op->tag, comm, &op->requests[IN]);
    } else {
        receive_sent(lane, op, way, room / b->size);
    }
    if (is_announced(op)) {
        MPI_Request note;
        MPI_Isend(NULL, 0, MPI_BYTE, op->from, NOTE_TAGS + op->index, comm, &note);
        MPI_Request_free(&note);
    }
    drop_type(b);
}

/* The two ends cut the message into different partitions. */
void start_partitioned(Lane *lane, Op *op, enum Side side) {
    enum { MOST = 12 };
    int parts = divisor(&lane->own, op->bytes, MOST), order[MOST];
    Buffer *b = &op->buffers[side];
    MPI_Request *request = &op->requests[side];
    MPI_Comm comm = op->team->comm;
    *b = random_layout(&lane->own, op->bytes / parts);
    allocate(&lane->own, b, op->bytes / b->size);
    expect(b, 0, op->id, op->bytes, side == OUT);
    MPI_Count count = op->bytes / parts / b->size;
    if (side == IN) MPI_Precv_init(b->memory, parts, count, b->type, op->from, op->tag, comm, MPI_INFO_NULL, request);
    else MPI_Psend_init(b->memory, parts, count, b->type, op->to, op->tag, comm, MPI_INFO_NULL, request);
    op->is_persistent[side] = 1;
    MPI_Start(request);
    if (side == IN) return;
    op->partitions = parts;
    shuffle(&lane->own, order, parts);
    for (int i = 0; i < parts; i++) MPI_Pready(order[i], *request);
}
