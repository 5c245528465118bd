// run: -n 1
// run: -n 3
/* Start and end, versions, predefined attributes, info objects and memory. */
#include "check.h"
#include <limits.h>
#include <string.h>

static int deleted[2], deletions;

/* MPI is still whole while MPI_Finalize deletes the attributes of MPI_COMM_SELF. */
static int at_finalize(MPI_Comm comm, int keyval, void *value, void *extra) {
    int finalized, size;
    (void)keyval, (void)extra;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    MPI_Comm_size(comm, &size);
    CHECK_EQ(size, 1);
    deleted[deletions++] = (int)(size_t)value;
    return MPI_SUCCESS;
}

static void info_objects(void) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY + 1];
    int flag, length = 4, keys;
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red");
    MPI_Info_set(info, "shape", "round");
    MPI_Info_set(info, "colour", "yellow");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "colour");
    MPI_Info_get_nkeys(info, &keys);
    CHECK_EQ(keys, 1);
    MPI_Info_get_nthkey(copy, 1, text);
    CHECK(!strcmp(text, "shape"));
    MPI_Info_get_string(copy, "colour", &length, text, &flag);
    CHECK(flag && length == 7 && !strcmp(text, "yel"));
    MPI_Info_get(copy, "colour", 4, text, &flag);
    CHECK(flag && !strcmp(text, "yell"));
    MPI_Info_get_valuelen(info, "colour", &length, &flag);
    CHECK(!flag);
    MPI_Info_free(&copy);
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL);
}

static void predefined(void) {
    int *value, flag, size, length = 16;
    char text[16];
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &flag);
    CHECK(flag && *value == INT_MAX);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, &value, &flag);
    CHECK(flag && *value == MPI_ANY_SOURCE);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Info_get_string(MPI_INFO_ENV, "maxprocs", &length, text, &flag);
    CHECK(flag && atoi(text) == size);
}

int main(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING], *memory;
    int flag, length, provided, keyval;
    MPI_Initialized(&flag);
    CHECK(!flag);
    MPI_Get_library_version(version, &length);
    CHECK(!strncmp(version, "Tutti", 5) && length == (int)strlen(version));
    info_objects();

    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    CHECK_EQ(provided, MPI_THREAD_FUNNELED);
    MPI_Is_thread_main(&flag);
    CHECK(flag);
    predefined();
    double start = MPI_Wtime();
    CHECK(MPI_Wtime() >= start && MPI_Wtick() > 0);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(MPI_COMM_SELF)) == MPI_COMM_SELF);
    MPI_Alloc_mem(100, MPI_INFO_NULL, &memory);
    memset(memory, 1, 100);
    MPI_Free_mem(memory);
    for (size_t i = 1; i <= 2; i++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, (void *)i);
    }
    MPI_Finalize();

    CHECK(deletions == 2 && deleted[0] == 2 && deleted[1] == 1);
    MPI_Initialized(&flag);
    CHECK(flag);
    MPI_Finalized(&flag);
    CHECK(flag);
    info_objects();
    return 0;
}
