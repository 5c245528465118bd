// run: -n 1
// run: -n 4
// run: -n 3 WITH_WORLD=1
// run: -n 3 WITH_WORLD=1 TUTTI_TRANSPORT=tcp
// run: -n 3 WORLD_FIRST=1
// run: -n 2 WORLD_FIRST=1 TUTTI_TRANSPORT=tcp
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { LONG_COUNT = 100000 };

static int errors_seen;
static MPI_Session blamed;

static void note_error(MPI_Session *session, int *code, ...) {
    CHECK(*code != MPI_SUCCESS);
    blamed = *session;
    errors_seen++;
}

/* Checks one entry of an info object, and frees the object. */
static void check_hint(MPI_Info info, const char *key, const char *expected) {
    char value[128];
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK_MSG(found && !strcmp(value, expected), "%s is not %s", key, expected);
    MPI_Info_free(&info);
}

static MPI_Comm comm_of(MPI_Session session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    CHECK_EQ(MPI_Group_from_session_pset(session, set, &group), MPI_SUCCESS);
    CHECK_EQ(MPI_Comm_create_from_group(group, "sessions", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_SUCCESS);
    MPI_Group_free(&group);
    return comm;
}

static MPI_Session open_session(void) {
    MPI_Session session;
    CHECK_EQ(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    return session;
}

static void count_members(MPI_Session session) {
    MPI_Comm comm = comm_of(session, "mpi://WORLD");
    int one = 1, sum, size;
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, size);
    MPI_Comm_free(&comm);
}

static void sets_and_hints(void) {
    MPI_Session session;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
    MPI_Info_set(info, "mpi_memory_alloc_kinds", "cuda,mpi:alloc_mem");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    check_hint(info, "thread_level", "MPI_THREAD_FUNNELED");

    MPI_Comm comm = comm_of(session, "mpi://SELF"), copy;
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_get_info(copy, &info);
    check_hint(info, "mpi_memory_alloc_kinds", "mpi,system,mpi:alloc_mem");
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);

    char name[8];
    int count, length = 0;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    CHECK_EQ(count, 2);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
    CHECK_EQ(length, sizeof "mpi://WORLD");
    length = sizeof name;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name);
    CHECK(!strcmp(name, "mpi://S"));
    CHECK_CLASS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, count, &length, name), MPI_ERR_ARG);
    MPI_Session_get_pset_info(session, "mpi://SELF", &info);
    check_hint(info, "mpi_size", "1");
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

static void handlers(void) {
    MPI_Errhandler handler, same;
    MPI_Session session;
    MPI_Group group, part;
    MPI_Comm comm;
    MPI_Info info;
    errors_seen = 0;
    MPI_Session_create_errhandler(note_error, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "plenty");
    CHECK_CLASS(MPI_Session_init(info, handler, &session), MPI_ERR_ARG);
    CHECK(errors_seen == 1 && blamed == MPI_SESSION_NULL);
    MPI_Info_free(&info);

    MPI_Session_init(MPI_INFO_NULL, handler, &session);
    CHECK_CLASS(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group), MPI_ERR_ARG);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    CHECK_CLASS(MPI_Group_incl(group, 1, (int[]){5}, &part), MPI_ERR_RANK);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    CHECK(errors_seen == 4 && blamed == session);
    CHECK_CLASS(MPI_Comm_create_from_group(group, NULL, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_ARG);
    comm = comm_of(session, "mpi://SELF");
    CHECK_CLASS(MPI_Comm_set_errhandler(comm, handler), MPI_ERR_ARG);
    MPI_Session_get_errhandler(session, &same);
    CHECK(errors_seen == 4 && same == handler);
    MPI_Errhandler_free(&same);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

/* A session's buffer serves its own communicators only, and finalizing the session sends what is in it. */
static void buffers(void) {
    static int data[LONG_COUNT];
    MPI_Session session = open_session(), other = open_session();
    MPI_Comm comm = comm_of(session, "mpi://WORLD"), stranger = comm_of(other, "mpi://SELF");
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    CHECK_CLASS(MPI_Bsend(data, 1, MPI_INT, 0, 0, stranger), MPI_ERR_BUFFER);
    data[LONG_COUNT - 1] = rank;
    CHECK_EQ(MPI_Bsend(data, LONG_COUNT, MPI_INT, 0, 0, comm), MPI_SUCCESS);
    for (int source = 0; rank == 0 && source < size; source++) {
        MPI_Recv(data, LONG_COUNT, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(data[LONG_COUNT - 1], source);
    }
    MPI_Comm_free(&stranger);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&other);
    MPI_Session_finalize(&session);
}

/* Rank 0 has sessions that the others know nothing of, and a child that exits. */
static void unevenly(void) {
    const char *rank = getenv("PMI_RANK");
    for (int round = 0; rank && !strcmp(rank, "0") && round < 3; round++) {
        MPI_Session session = open_session();
        MPI_Session_finalize(&session);
        pid_t child = fork();
        if (child == 0) exit(0);
        CHECK_EQ(waitpid(child, NULL, 0), child);
    }
}

static void exercise(void) {
    sets_and_hints();
    unevenly();
    handlers();
    buffers();
}

static void after_the_world(void) {
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    exercise();
}

int main(void) {
    if (getenv("WORLD_FIRST")) {
        after_the_world();
        return 0;
    }
    exercise();
    int flag;
    MPI_Initialized(&flag);
    CHECK(!flag);
    if (!getenv("WITH_WORLD")) return 0;

    MPI_Session earlier = open_session();
    MPI_Init(NULL, NULL);
    count_members(earlier);
    MPI_Session_finalize(&earlier);
    exercise();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();

    MPI_Session later = open_session();
    count_members(later);
    MPI_Session_finalize(&later);
    exercise();
    MPI_Finalized(&flag);
    CHECK(flag);
    return 0;
}
