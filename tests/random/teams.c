/* Makes communicators from one another, in each of the ways that there are. */
#include "plan.h"

enum Way { DUP, IDUP, CREATE, CREATE_GROUP, SPLIT, MERGE, WAYS };

/* `order` has the new ranks' numbers in `old`. */
static void create(const Lane *lane, const Team *old, Team *team, const int *order, enum Way way) {
    MPI_Group all, some;
    MPI_Comm_group(old->comm, &all);
    MPI_Group_incl(all, team->size, order, &some);
    if (way == CREATE) MPI_Comm_create(old->comm, some, &team->comm);
    else if (team->rank >= 0) MPI_Comm_create_group(old->comm, some, lane->number, &team->comm);
    MPI_Group_free(&all);
    MPI_Group_free(&some);
}

static void merge_halves(const Team *old, Team *team, const int *order) {
    int is_high = team->rank >= team->size / 2;
    MPI_Comm half, bridge;
    MPI_Comm_split(old->comm, team->rank < 0 ? MPI_UNDEFINED : is_high, team->rank, &half);
    if (team->rank < 0) return;
    MPI_Intercomm_create(half, 0, old->comm, order[is_high ? 0 : team->size / 2], BRIDGE_TAG, &bridge);
    MPI_Intercomm_merge(bridge, is_high, &team->comm);
    MPI_Comm_free(&half);
    MPI_Comm_free(&bridge);
}

void add_team(Lane *lane) {
    u64 *plan = &lane->plan;
    const Team *old = &lane->teams[one_in(plan, 2) ? 0 : below(plan, lane->team_count)];
    Team *team = &lane->teams[lane->team_count++];
    enum Way way = below(plan, WAYS);
    int order[MAX_RANKS] = {0}, size = old->size;
    for (int i = 0; i < size; i++) order[i] = i;
    if (way != DUP && way != IDUP) {
        if (one_in(plan, 2)) shuffle(plan, order, size);
        if (one_in(plan, 2)) size -= below(plan, size);
    }
    *team = (Team){.comm = MPI_COMM_NULL, .size = size, .rank = -1};
    for (int i = 0; i < size; i++) {
        team->members[i] = old->members[order[i]];
        if (team->members[i] == job.rank) team->rank = i;
    }
    if (old->rank < 0) return;

    doing = "making a communicator";
    if (way == DUP) {
        MPI_Comm_dup(old->comm, &team->comm);
    } else if (way == IDUP) {
        MPI_Request request;
        MPI_Comm_idup(old->comm, &team->comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (way == CREATE || way == CREATE_GROUP) {
        create(lane, old, team, order, way);
    } else if (way == SPLIT || size < 2) {
        MPI_Comm_split(old->comm, team->rank < 0 ? MPI_UNDEFINED : 1, team->rank, &team->comm);
    } else {
        merge_halves(old, team, order);
    }
    int rank = -1;
    if (team->comm != MPI_COMM_NULL) MPI_Comm_rank(team->comm, &rank);
    if (rank != team->rank) fail("the new rank is %d, not %d", rank, team->rank);
}

void remove_team(Lane *lane, int index) {
    if (lane->teams[index].rank >= 0) MPI_Comm_free(&lane->teams[index].comm);
    lane->teams[index] = lane->teams[--lane->team_count];
}
