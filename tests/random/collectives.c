/* Collectives in each form, with the result that every rank should get worked out beside them. */
#include <stdlib.h>

#include "plan.h"

MPI_Op compose_op;

/* A word is the map x -> a x + b, and composing maps does not commute. */
static u64 composed(u64 low, u64 high) {
    uint32_t a = (low >> 32 | 1) * (high >> 32 | 1), b = (high >> 32 | 1) * (uint32_t)low + (uint32_t)high;
    return (u64)a << 32 | b;
}

void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    u64 *low = in, *high = inout;
    MPI_Aint lower_bound, extent;
    MPI_Type_get_extent(*type, &lower_bound, &extent);
    for (long i = 0; i < *count; i++) high[i * extent / 8] = composed(low[i * extent / 8], high[i * extent / 8]);
}

static int moves_blocks(int kind) { return kind >= GATHER && kind <= ALLTOALLV; }
static int has_counts(int kind) { return kind >= GATHERV && kind <= ALLTOALLV; }
static int gathers(int kind) { return kind == GATHER || kind == GATHERV; }
static int scatters(int kind) { return kind == SCATTER || kind == SCATTERV; }
static int sends_one_block(int kind) { return gathers(kind) || kind == ALLGATHER || kind == ALLGATHERV; }
static int reduces(int kind) { return kind >= REDUCE; }

static int sends_to(const Op *op, int from, int to) {
    return gathers(op->variant) ? to == op->to : scatters(op->variant) ? from == op->to : 1;
}

/* The blocks of the calls that take counts vary, in multiples of the operation's own length. */
static int block_bytes(const Op *op, int from, int to) {
    int kind = op->variant;
    if (!has_counts(kind)) return op->bytes;
    return op->bytes * (mixed(op->id, scatters(kind) ? 0 : from, sends_one_block(kind) ? 0 : to) % 4);
}

static void lay_out_blocks(Lane *lane, Op *op, enum Side side) {
    Buffer *b = &op->buffers[side];
    int kind = op->variant, me = op->team->rank, size = op->team->size, order[MAX_RANKS] = {0}, end = 0;
    int is_single = side == IN ? scatters(kind) : sends_one_block(kind);
    *b = random_layout(&lane->own, op->bytes);
    for (int i = 0; i < size; i++) order[i] = i;
    if (has_counts(kind)) shuffle(&lane->own, order, size);
    for (int i = 0; i < size; i++) {
        int peer = order[i], from = side == IN ? peer : me, to = side == IN ? me : peer;
        int count = op->counts[side][peer] = block_bytes(op, from, to) / b->size;
        op->places[side][peer] = is_single ? 0 : end;
        if (is_single) end = count;
        else if (sends_to(op, from, to)) end += count + (has_counts(kind) && one_in(&lane->own, 2));
    }
    allocate(&lane->own, b, end);
}

static void fill_blocks(Op *op, u64 id) {
    int me = op->team->rank, is_same = sends_one_block(op->variant);
    for (int peer = 0; peer < op->team->size; peer++) {
        u64 sent = mixed(id, me, is_same ? 0 : peer), taken = mixed(id, peer, is_same ? 0 : me);
        if (sends_to(op, me, peer)) expect(&op->buffers[OUT], op->places[OUT][peer], sent, block_bytes(op, me, peer), 1);
        if (sends_to(op, peer, me))
            expect(&op->buffers[IN], op->places[IN][peer], taken, block_bytes(op, peer, me), op->in_place && peer == me);
    }
}

/* How many words each rank gives to a reduction. */
static size_t words_given(const Op *op) {
    return (size_t)op->bytes / 8 * (op->variant == REDUCE_SCATTER ? op->team->size : 1);
}

static void fill_reduction(Op *op, u64 id) {
    Buffer *in = &op->buffers[IN];
    int kind = op->variant, me = op->team->rank;
    size_t words = op->bytes / 8, all = words_given(op);
    /* This rank's result combines the data of the first so many. */
    int ranks = kind == SCAN ? me + 1 : kind == EXSCAN ? me : kind == REDUCE && me != op->to ? 0 : op->team->size;
    expect(op->in_place ? in : &op->buffers[OUT], 0, mixed(id, me, 0), 8 * all, 1);
    if (ranks == 0) return;
    u64 *total = data_of(mixed(id, 0, 0), 8 * all);
    for (int rank = 1; rank < ranks; rank++) {
        u64 *own = data_of(mixed(id, rank, 0), 8 * all);
        for (size_t i = 0; i < all; i++)
            total[i] = op->reduction == SUM   ? total[i] + own[i]
                       : op->reduction == XOR ? total[i] ^ own[i]
                                              : composed(total[i], own[i]);
        free(own);
    }
    unpack(in, in->expected, 0, (byte *)(total + (kind == REDUCE_SCATTER ? me * words : 0)), 8 * words);
    free(total);
}

/* Each start of a persistent call is another `turn`, with other data. */
void fill_collective(Op *op, int turn) {
    u64 id = mixed(op->id, turn, 0);
    clear(&op->buffers[OUT]);
    clear(&op->buffers[IN]);
    if (op->variant == BCAST) expect(&op->buffers[IN], 0, id, op->bytes, op->team->rank == op->to);
    if (moves_blocks(op->variant)) fill_blocks(op, id);
    if (reduces(op->variant)) fill_reduction(op, id);
}

void verify_collective(const Op *op) {
    verify(&op->buffers[OUT]);
    /* The first rank's result of an exclusive scan is undefined. */
    if (op->variant != EXSCAN || op->team->rank > 0) verify(&op->buffers[IN]);
}

#define IN_FORM(Name, Iname, ...)                                            \
    (op->form == BLOCKING      ? MPI_##Name(__VA_ARGS__, comm)               \
     : op->form == NONBLOCKING ? MPI_##Iname(__VA_ARGS__, comm, request)     \
                               : MPI_##Name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, request))

static int call(Op *op) {
    MPI_Comm comm = op->team->comm;
    MPI_Request *request = &op->requests[IN];
    void *out = op->in_place ? MPI_IN_PLACE : op->buffers[OUT].memory, *in = op->buffers[IN].memory;
    MPI_Datatype out_type = op->buffers[OUT].type, in_type = op->buffers[IN].type;
    MPI_Op rule = op->reduction == SUM ? MPI_SUM : op->reduction == XOR ? MPI_BXOR : compose_op;
    int *sent = op->counts[OUT], *taken = op->counts[IN], *from = op->places[OUT], *to = op->places[IN];
    int root = op->to, words = op->bytes / 8;
    switch (op->variant) {
    case BCAST: return IN_FORM(Bcast, Ibcast, in, op->bytes / op->buffers[IN].size, in_type, root);
    case GATHER: return IN_FORM(Gather, Igather, out, *sent, out_type, in, *taken, in_type, root);
    case SCATTER: return IN_FORM(Scatter, Iscatter, out, *sent, out_type, in, *taken, in_type, root);
    case ALLGATHER: return IN_FORM(Allgather, Iallgather, out, *sent, out_type, in, *taken, in_type);
    case ALLTOALL: return IN_FORM(Alltoall, Ialltoall, out, *sent, out_type, in, *taken, in_type);
    case GATHERV: return IN_FORM(Gatherv, Igatherv, out, *sent, out_type, in, taken, to, in_type, root);
    case SCATTERV: return IN_FORM(Scatterv, Iscatterv, out, sent, from, out_type, in, *taken, in_type, root);
    case ALLGATHERV: return IN_FORM(Allgatherv, Iallgatherv, out, *sent, out_type, in, taken, to, in_type);
    case ALLTOALLV: return IN_FORM(Alltoallv, Ialltoallv, out, sent, from, out_type, in, taken, to, in_type);
    case REDUCE: return IN_FORM(Reduce, Ireduce, out, in, words, in_type, rule, root);
    case ALLREDUCE: return IN_FORM(Allreduce, Iallreduce, out, in, words, in_type, rule);
    case SCAN: return IN_FORM(Scan, Iscan, out, in, words, in_type, rule);
    case EXSCAN: return IN_FORM(Exscan, Iexscan, out, in, words, in_type, rule);
    case REDUCE_SCATTER: return IN_FORM(Reduce_scatter_block, Ireduce_scatter_block, out, in, words, in_type, rule);
    default:
        return op->form == BLOCKING      ? MPI_Barrier(comm)
               : op->form == NONBLOCKING ? MPI_Ibarrier(comm, request)
                                         : MPI_Barrier_init(comm, MPI_INFO_NULL, request);
    }
}

void start_collective(Lane *lane, Op *op) {
    Buffer *out = &op->buffers[OUT], *in = &op->buffers[IN];
    int kind = op->variant, is_root = op->team->rank == op->to;
    op->in_place &= kind == ALLGATHER || kind == ALLGATHERV || kind == ALLREDUCE || kind == SCAN ||
                    (is_root && (gathers(kind) || kind == REDUCE));
    if (kind == BCAST) {
        *in = buffer_of(&lane->own, op->bytes);
    } else if (moves_blocks(kind)) {
        lay_out_blocks(lane, op, OUT);
        lay_out_blocks(lane, op, IN);
    } else if (reduces(kind)) {
        *out = word_layout(op->reduction == COMPOSE_WITH_GAPS ? 16 : 8);
        *in = word_layout(out->extent);
        allocate(&lane->own, out, words_given(op));
        allocate(&lane->own, in, op->bytes / 8);
    }
    fill_collective(op, 0);
    call(op);
    op->is_persistent[IN] = op->form == PERSISTENT;
    if (op->form == PERSISTENT) MPI_Start(&op->requests[IN]);
    if (op->form == BLOCKING) verify_collective(op);
    /* `compose` is given the datatype's handle, so that one must stay valid. */
    if (reduces(kind)) return;
    drop_type(out);
    drop_type(in);
}
