/* Draws a round: a shuffled list of steps, which each rank goes through in order, doing its own part. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "plan.h"

const char *name_of(const Op *op) {
    static const char *const kinds[] = {"message", "", "wildcards", "cancel", "partitioned", "window", "file"};
    static const char *const collectives[COLLECTIVES] = {
        "barrier",    "bcast",     "gather", "scatter",   "allgather", "alltoall", "gatherv",       "scatterv",
        "allgatherv", "alltoallv", "reduce", "allreduce", "scan",      "exscan",   "reduce_scatter"};
    return op->kind == COLLECTIVE ? collectives[op->variant] : kinds[op->kind];
}

static enum Kind some_kind(u64 *plan) {
    static const int percents[] = {
        [MESSAGE] = 45, [COLLECTIVE] = 41, [WILDCARDS] = 3, [CANCEL] = 4, [PARTITIONED] = 2, [WINDOW] = 3, [FILE_ACCESS] = 2};
    enum Kind kind = MESSAGE;
    for (int left = below(plan, 100); left >= percents[kind]; kind++) left -= percents[kind];
    return kind;
}

/* Whether its length is that of all its data, and not of a block for each member. */
static int has_one_block(const Op *op) {
    if (op->kind == COLLECTIVE) return op->variant == BCAST || op->variant == REDUCE || op->variant == ALLREDUCE;
    return op->kind == MESSAGE || op->kind == CANCEL;
}

static void plan_op(Lane *lane, int index, Team *favourite) {
    u64 *plan = &lane->plan;
    Op *op = &lane->ops[index];
    memset(op, 0, sizeof *op);
    op->index = index;
    op->kind = some_kind(plan);
    if (op->kind > COLLECTIVE && is_skipped(op->kind == CANCEL ? "allcancel" : name_of(op))) op->kind = MESSAGE;
    op->team = one_in(plan, 2) ? favourite : &lane->teams[below(plan, lane->team_count)];
    op->id = next(plan);
    op->from = below(plan, op->team->size);
    op->to = below(plan, op->team->size);
    op->variant = below(plan, COLLECTIVES);
    op->in_place = one_in(plan, 3);
    op->reduction = below(plan, REDUCTIONS);
    op->form = one_in(plan, 6) && !is_skipped("persistent") ? PERSISTENT : one_in(plan, 2) ? BLOCKING : NONBLOCKING;
    op->bytes = some_length(plan, has_one_block(op) ? 10 * MIB : 2 * MIB / op->team->size);
    int shares_tag = op->kind == MESSAGE && op->form != PERSISTENT && op->variant > 0 && one_in(plan, 2);
    /* A rank may be a round ahead of its peer, whose wildcards must not match what it then sends. */
    op->tag = shares_tag ? below(plan, SHARED_TAGS) : OWN_TAGS + round_now % 500 * MAX_OPS + index;
    op->requests[OUT] = op->requests[IN] = MPI_REQUEST_NULL;
}

/* Messages with one envelope match in order, so both of their ends must begin in the order of the plan. */
static void keep_matching_order(Op *ops, int count) {
    for (Op *a = ops; a < ops + count; a++)
        for (Op *b = a + 1; b < ops + count; b++) {
            if (a->team != b->team || a->from != b->from || a->to != b->to || a->tag != b->tag) continue;
            for (int side = 0; side < SIDES; side++) {
                int first = a->steps[side], second = b->steps[side];
                a->steps[side] = first < second ? first : second;
                b->steps[side] = first < second ? second : first;
            }
        }
}

/* Returns the number of operations. */
static int plan_round(Lane *lane) {
    int count = 1 + below(&lane->plan, MAX_OPS), steps[SIDES * MAX_OPS];
    Team *favourite = &lane->teams[below(&lane->plan, lane->team_count)];
    shuffle(&lane->plan, steps, SIDES * count);
    for (int i = 0; i < count; i++) {
        plan_op(lane, i, favourite);
        memcpy(lane->ops[i].steps, &steps[SIDES * i], sizeof lane->ops[i].steps);
    }
    keep_matching_order(lane->ops, count);
    return count;
}

static void change_teams(Lane *lane) {
    u64 *plan = &lane->plan;
    for (int changes = round_now == 0 ? 20 + below(plan, MAX_TEAMS - 20) : below(plan, 4); changes > 0; changes--) {
        int may_remove = round_now > 0 && lane->team_count > 1;
        if (lane->team_count == MAX_TEAMS || (may_remove && below(plan, 5) < 2))
            remove_team(lane, 1 + below(plan, lane->team_count - 1));
        else
            add_team(lane);
    }
}

/* The two ends of a message are a step each. Any other operation is one step, for all its members. */
static void take_step(Lane *lane, Op *op, enum Side side) {
    int me = op->team->rank, has_ends = op->kind == MESSAGE || op->kind == PARTITIONED;
    if (me < 0 || (has_ends ? me != (side == IN ? op->to : op->from) : side == IN)) return;
    doing = name_of(op);
    if (job.is_traced)
        printf("rank %d thread %d round %d op %d: %s side %d form %d bytes %d team %td of %d\n", job.rank, lane->number,
               round_now, op->index, doing, side, op->form, op->bytes, op->team - lane->teams, op->team->size);
    /* A rank that is late now and then sends the others to sleep. */
    if (one_in(&lane->own, 150)) usleep(below(&lane->own, 5000));
    switch (op->kind) {
    case MESSAGE: (side == IN ? receive_message : send_message)(lane, op); break;
    case COLLECTIVE: start_collective(lane, op); break;
    case WILDCARDS: race_wildcards(lane, op); break;
    case CANCEL: race_to_cancel(lane, op); break;
    case PARTITIONED: start_partitioned(lane, op, side); break;
    case WINDOW: use_window(lane, op); break;
    case FILE_ACCESS: write_file(lane, op);
    }
}

static void end_op(Lane *lane, Op *op) {
    doing = name_of(op);
    if (op->kind == FILE_ACCESS && op->team->rank >= 0) read_file(lane, op);
    for (int side = 0; side < SIDES; side++) {
        if (op->is_persistent[side]) MPI_Request_free(&op->requests[side]);
        release(&op->buffers[side]);
    }
}

void run_round(Lane *lane) {
    change_teams(lane);
    int count = plan_round(lane), ends[SIDES * MAX_OPS];
    for (int end = 0; end < SIDES * count; end++) ends[lane->ops[end / SIDES].steps[end % SIDES]] = end;
    for (int step = 0; step < SIDES * count; step++) take_step(lane, &lane->ops[ends[step] / SIDES], ends[step] % SIDES);
    complete(lane, count);
    for (int turn = 1, turns = below(&lane->plan, 3); turn <= turns; turn++) {
        restart(lane, count, turn);
        complete(lane, count);
    }
    for (int i = 0; i < count; i++) end_op(lane, &lane->ops[i]);
    reuse_static_memory();
    /* This bounds the buffered sends, and how far a rank runs ahead. */
    if (round_now % 8 == 7) MPI_Barrier(lane->teams[0].comm);
}
