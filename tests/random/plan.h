/* The plan that all ranks draw alike, and the parts of the program that carry it out. */
#ifndef PLAN_H
#define PLAN_H

#include "buffer.h"
#include "job.h"

enum { MAX_RANKS = 256, MAX_TEAMS = 80, MAX_OPS = 48 };
/* Several messages may share a tag below SHARED_TAGS. Each of the other ranges has a tag for each operation. */
enum { SHARED_TAGS = 3, NOTE_TAGS = 1000, BRIDGE_TAG = 2000, OWN_TAGS = 3000 };

/* A communicator. Ranks that are no members know it too, and have a negative `rank`. */
typedef struct {
    MPI_Comm comm;
    int size, rank, members[MAX_RANKS];
} Team;

enum Side { OUT, IN, SIDES };
enum Kind { MESSAGE, COLLECTIVE, WILDCARDS, CANCEL, PARTITIONED, WINDOW, FILE_ACCESS };
enum Form { BLOCKING, NONBLOCKING, PERSISTENT };
enum Reduction { SUM, XOR, COMPOSE, COMPOSE_WITH_GAPS, REDUCTIONS };
enum Collective {
    BARRIER, BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, GATHERV, SCATTERV, ALLGATHERV, ALLTOALLV,
    REDUCE, ALLREDUCE, SCAN, EXSCAN, REDUCE_SCATTER, COLLECTIVES
};

typedef struct {
    /* Known to all. `to` is also the root, and `variant` names the collective or picks a way to do another kind. */
    enum Kind kind;
    enum Form form;
    enum Reduction reduction;
    Team *team;
    u64 id;
    int index, from, to, tag, bytes, variant, in_place;
    /* At which step of the round each side begins. */
    int steps[SIDES];

    /* This rank's part. */
    Buffer buffers[SIDES];
    MPI_Request requests[SIDES];
    int is_persistent[SIDES], counts[SIDES][MAX_RANKS], places[SIDES][MAX_RANKS], partitions;
    MPI_File file;
} Op;

/* What one thread of each rank works on. */
typedef struct {
    int number, team_count;
    /* The random numbers that all ranks draw alike, and this rank's own. */
    u64 plan, own;
    Team teams[MAX_TEAMS];
    Op ops[MAX_OPS];
} Lane;

/* rounds.c */
void run_round(Lane *lane);
const char *name_of(const Op *op);

/* requests.c, for the first `count` operations */
void complete(Lane *lane, int count);
void restart(Lane *lane, int count, int turn);

/* teams.c */
void add_team(Lane *lane);
void remove_team(Lane *lane, int index);

/* messages.c */
void send_message(Lane *lane, Op *op);
void receive_message(Lane *lane, Op *op);
void start_partitioned(Lane *lane, Op *op, enum Side side);
void check_status(const MPI_Status *status, int from, int tag, int bytes);

/* races.c */
void race_wildcards(Lane *lane, Op *op);
void race_to_cancel(Lane *lane, Op *op);

/* collectives.c */
extern MPI_Op compose_op;
MPI_User_function compose;
void start_collective(Lane *lane, Op *op);
void fill_collective(Op *op, int turn);
void verify_collective(const Op *op);

/* windows.c */
void use_window(Lane *lane, Op *op);

/* files.c */
void write_file(Lane *lane, Op *op);
void read_file(Lane *lane, Op *op);

#endif
