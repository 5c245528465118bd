/* Completes a round's requests, and starts the persistent ones again. Request i is side i % SIDES of operation i / SIDES. */
#include "plan.h"

enum { MAX_REQUESTS = SIDES * MAX_OPS };
enum Way { WAITANY, TESTANY, WAITSOME, TESTSOME, WAIT, WAITALL, TESTALL, WAYS };

static int complete_all(enum Way way, int count, const MPI_Request *requests, int *done, MPI_Status *statuses) {
    MPI_Request active[MAX_REQUESTS];
    int found = 0, are_done = 0;
    for (int i = 0; i < count; i++) {
        if (requests[i] == MPI_REQUEST_NULL) continue;
        active[found] = requests[i];
        done[found++] = i;
    }
    if (way == WAITALL) MPI_Waitall(found, active, statuses);
    while (way == TESTALL && !are_done) MPI_Testall(found, active, &are_done, statuses);
    return found;
}

/* Returns how many requests have completed, with their numbers in `done`. */
static int complete_some(Lane *lane, enum Way way, int count, MPI_Request *requests, int *done, MPI_Status *statuses) {
    int found = 1;
    switch (way) {
    case WAITANY: MPI_Waitany(count, requests, done, statuses); break;
    case TESTANY: MPI_Testany(count, requests, done, &found, statuses); break;
    case WAITSOME: MPI_Waitsome(count, requests, &found, done, statuses); break;
    case TESTSOME: MPI_Testsome(count, requests, &found, done, statuses); break;
    case WAIT:
        do *done = below(&lane->own, count);
        while (requests[*done] == MPI_REQUEST_NULL);
        MPI_Wait(&requests[*done], statuses);
        break;
    default: found = complete_all(way, count, requests, done, statuses);
    }
    return found;
}

static void verify_completed(Op *op, enum Side side, const MPI_Status *status) {
    doing = name_of(op);
    if (op->kind == MESSAGE && side == IN) check_status(status, op->from, op->tag, op->bytes);
    if (op->kind == COLLECTIVE) verify_collective(op);
    else verify(&op->buffers[side]);
    /* A library that still read the buffer would now send the wrong bytes. */
    if (side == OUT) clear(&op->buffers[OUT]);
    if (!op->is_persistent[side]) op->requests[side] = MPI_REQUEST_NULL;
}

void complete(Lane *lane, int count) {
    MPI_Request requests[MAX_REQUESTS];
    MPI_Status statuses[MAX_REQUESTS];
    int done[MAX_REQUESTS], left = 0;
    enum Way way = below(&lane->own, WAYS);
    for (int i = 0; i < SIDES * count; i++) {
        requests[i] = lane->ops[i / SIDES].requests[i % SIDES];
        left += requests[i] != MPI_REQUEST_NULL;
    }
    while (left > 0) {
        doing = "waiting";
        int found = complete_some(lane, way, SIDES * count, requests, done, statuses);
        for (int i = 0; i < found; i++, left--) {
            verify_completed(&lane->ops[done[i] / SIDES], done[i] % SIDES, &statuses[i]);
            requests[done[i]] = MPI_REQUEST_NULL;
        }
    }
}

/* Each rank starts them in an order of its own, with new data. */
void restart(Lane *lane, int count, int turn) {
    int order[MAX_OPS];
    shuffle(&lane->own, order, count);
    for (int i = 0; i < SIDES * count; i++) {
        Op *op = &lane->ops[is_skipped("anyorder") ? i / SIDES : order[i / SIDES]];
        enum Side side = i % SIDES;
        if (!op->is_persistent[side]) continue;
        if (op->kind == COLLECTIVE) {
            fill_collective(op, turn);
        } else {
            clear(&op->buffers[side]);
            expect(&op->buffers[side], 0, op->id + turn, op->bytes, side == OUT);
        }
        MPI_Start(&op->requests[side]);
        if (op->kind == PARTITIONED && side == OUT) MPI_Pready_range(0, op->partitions - 1, op->requests[OUT]);
    }
}
