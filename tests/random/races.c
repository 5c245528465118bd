/* Traffic whose outcome depends on timing. Every outcome that the standard allows passes, and no other. */
#include "plan.h"

enum { MOST_EACH = 12, LONGEST = 300 * KIB, WILD_TAGS = 5 };

static int length_of(u64 id) { return some_length(&id, LONGEST); }

/* Takes `each` messages from every member. Each sender's must come in their order. */
static void receive_with_wildcards(Lane *lane, const Op *op, MPI_Comm comm, int each) {
    enum { RECV, PROBE, MPROBE, WAYS };
    int seen[MAX_RANKS] = {0};
    for (int left = each * op->team->size; left > 0; left--) {
        int from = below(&lane->own, op->team->size), room = LONGEST, way = below(&lane->own, WAYS);
        MPI_Status status;
        MPI_Message message;
        if (seen[from] == each || !one_in(&lane->own, 3)) from = MPI_ANY_SOURCE;
        if (way == PROBE) MPI_Probe(from, MPI_ANY_TAG, comm, &status);
        if (way == MPROBE) MPI_Mprobe(from, MPI_ANY_TAG, comm, &message, &status);
        if (way != RECV) {
            from = status.MPI_SOURCE;
            MPI_Get_count(&status, MPI_BYTE, &room);
        }
        Buffer b = buffer_of(&lane->own, room);
        if (way == MPROBE) MPI_Mrecv(b.memory, room / b.size, b.type, &message, &status);
        else MPI_Recv(b.memory, room / b.size, b.type, from, MPI_ANY_TAG, comm, &status);
        u64 id = mixed(op->id, status.MPI_SOURCE, seen[status.MPI_SOURCE]++);
        check_status(&status, status.MPI_SOURCE, id % WILD_TAGS, length_of(id));
        expect(&b, 0, id, length_of(id), 0);
        verify(&b);
        release(&b);
    }
}

/* All members send to one, on a communicator that is freed while sends are under way. */
void race_wildcards(Lane *lane, Op *op) {
    int each = 1 + op->id % MOST_EACH;
    Buffer out[MOST_EACH];
    MPI_Request requests[MOST_EACH];
    MPI_Comm comm;
    MPI_Comm_dup(op->team->comm, &comm);
    for (int i = 0; i < each; i++) {
        u64 id = mixed(op->id, op->team->rank, i);
        int bytes = length_of(id);
        out[i] = buffer_of(&lane->own, bytes);
        expect(&out[i], 0, id, bytes, 1);
        __typeof__(MPI_Isend) *send = one_in(&lane->own, 4) ? MPI_Issend : MPI_Isend;
        send(out[i].memory, bytes / out[i].size, out[i].type, op->to, id % WILD_TAGS, comm, &requests[i]);
    }
    if (op->team->rank == op->to) receive_with_wildcards(lane, op, comm, each);
    MPI_Comm_free(&comm);
    for (int i = 0; i < each; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        release(&out[i]);
    }
}

/* Completes a request, and returns whether it was cancelled. */
static int finish(MPI_Request *request, int tries_to_cancel) {
    MPI_Status status;
    int was_cancelled;
    if (tries_to_cancel) MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &was_cancelled);
    return was_cancelled;
}

static void cancel_send(Lane *lane, const Op *op, Buffer *b) {
    MPI_Request request;
    __typeof__(MPI_Isend) *send = op->variant % 2 ? MPI_Isend : MPI_Issend;
    expect(b, 0, op->id, op->bytes, 1);
    send(b->memory, op->bytes / b->size, b->type, op->to, op->tag, op->team->comm, &request);
    int was_withdrawn = !is_skipped("sendcancel") && !one_in(&lane->own, 3) && finish(&request, 1);
    MPI_Send(&was_withdrawn, 1, MPI_INT, op->to, NOTE_TAGS + op->index, op->team->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void cancel_receive(Lane *lane, const Op *op, Buffer *b) {
    MPI_Comm comm = op->team->comm;
    MPI_Request request;
    int is_done, was_withdrawn;
    MPI_Irecv(b->memory, op->bytes / b->size, b->type, op->from, op->tag, comm, &request);
    for (int polls = below(&lane->own, 4); polls > 0; polls--)
        MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
    int was_cancelled = finish(&request, 1);
    if (was_cancelled) {
        verify(b);
        MPI_Irecv(b->memory, op->bytes / b->size, b->type, op->from, op->tag, comm, &request);
    }
    MPI_Recv(&was_withdrawn, 1, MPI_INT, op->from, NOTE_TAGS + op->index, comm, MPI_STATUS_IGNORE);
    if (was_cancelled) was_cancelled = finish(&request, was_withdrawn);
    if (was_cancelled != was_withdrawn) fail("send cancelled: %d, receive cancelled: %d", was_withdrawn, was_cancelled);
    if (!was_withdrawn) expect(b, 0, op->id, op->bytes, 0);
}

/* Both ends try to cancel. Either the message arrives whole, or the buffer is untouched and the send was withdrawn. */
void race_to_cancel(Lane *lane, Op *op) {
    int me = op->team->rank;
    if (op->from == op->to || (me != op->from && me != op->to)) return;
    Buffer b = buffer_of(&lane->own, op->bytes);
    (me == op->from ? cancel_send : cancel_receive)(lane, op, &b);
    verify(&b);
    release(&b);
}
