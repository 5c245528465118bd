/* Two ranks on two NFS clients. In each test one of them looks first, so that its cache is stale after the other's change. */
#include <sys/stat.h>

#include "file_check.h"

enum { NEW = MPI_MODE_CREATE | MPI_MODE_RDWR };
static MPI_Status status;
/* The rank whose cache is stale, and whether this is the other one. */
static int stale, is_changer;

static void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }

static MPI_File opened(MPI_Comm comm, const char *name, int amode) {
    MPI_File file;
    OK(MPI_File_open(comm, name, amode, MPI_INFO_NULL, &file));
    return file;
}

static MPI_Offset size_of(MPI_File file) {
    MPI_Offset bytes;
    OK(MPI_File_get_size(file, &bytes));
    return bytes;
}

/* One rank reads the file and its size, and then the other writes `text` at `offset`. */
static void change(MPI_File file, int offset, const char *text) {
    char bytes[64];
    OK(MPI_File_read_at(file, 0, bytes, sizeof bytes, MPI_CHAR, &status));
    size_of(file), meet();
    if (is_changer) OK(MPI_File_write_at(file, offset, text, strlen(text), MPI_CHAR, &status));
    OK(MPI_File_sync(file));
    meet();
    OK(MPI_File_sync(file));
}

static void check_read(MPI_File file, int is_collective, const char *expected, int len) {
    char bytes[64];
    OK((is_collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, bytes, sizeof bytes, MPI_CHAR, &status));
    CHECK_EQ(count_of(&status, MPI_CHAR), len);
    CHECK(!memcmp(bytes, expected, len));
}

static void sizes(void) {
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    MPI_Offset position;
    change(file, 0, "ab");
    OK(MPI_File_set_size(file, 0));
    CHECK_EQ(size_of(file), 0);
    change(file, 0, "ab");
    CHECK_EQ(size_of(file), 2);
    change(file, 2, "cd");
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    OK(MPI_File_get_position(file, &position));
    CHECK_EQ(position, 4);
    change(file, 4, "ef");
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
    OK(MPI_File_get_position_shared(file, &position));
    CHECK_EQ(position, 6);
    change(file, 6, "gh");
    MPI_File again = opened(MPI_COMM_WORLD, "data", MPI_MODE_RDWR | MPI_MODE_APPEND);
    OK(MPI_File_get_position(again, &position));
    CHECK_EQ(position, 8);
    OK(MPI_File_close(&again));
    change(file, 8, "ij");
    OK(MPI_File_preallocate(file, 12));
    check_read(file, 0, "abcdefghij\0\0", 12);
    OK(MPI_File_set_size(file, 3));
    check_read(file, 0, "abc", 3);
    OK(MPI_File_close(&file));
}

/* Plain, sieved and aggregated reads each find bytes that have changed, and a new end. */
static void bytes(int period, int is_collective) {
    MPI_File file = prefilled(0, MPI_MODE_RDWR, (const char *const[]){"romio_cb_read", "enable", NULL});
    view_every(file, 0, MPI_CHAR, period, "native");
    change(file, 0, "abcd");
    check_read(file, is_collective, "abcd", 4);
    change(file, 1, "B");
    check_read(file, is_collective, "aBcd", 4);
    change(file, 3, "DE");
    check_read(file, is_collective, "aBcDE", 5);
    OK(MPI_File_close(&file));
}

static void make(const char *name, const char *text) {
    MPI_File file = opened(MPI_COMM_SELF, name, NEW | MPI_MODE_EXCL);
    OK(MPI_File_write(file, text, strlen(text), MPI_CHAR, &status));
    OK(MPI_File_close(&file));
}

static void look_for(const char *name) {
    meet();
    if (rank == stale) access(name, F_OK);
    /* The server tells the changes of a folder apart by its coarse clock. */
    usleep(20000), meet();
}

static void check_file(const char *name, const char *expected) {
    MPI_File file = opened(MPI_COMM_WORLD, name, MPI_MODE_RDONLY);
    check_read(file, 0, expected, strlen(expected));
    OK(MPI_File_close(&file));
}

static void names(void) {
    MPI_File file;
    for (int exclusive = 0; exclusive <= MPI_MODE_EXCL; exclusive += MPI_MODE_EXCL) {
        look_for("new");
        file = opened(MPI_COMM_WORLD, "new", NEW | MPI_MODE_DELETE_ON_CLOSE | exclusive);
        CHECK_EQ(size_of(file), 0);
        change(file, 0, "x");
        check_read(file, 0, "x", 1);
        OK(MPI_File_close(&file));
        CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "new", MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    }

    look_for("sub/last");
    if (is_changer) CHECK(!mkdir("sub", 0700)), make("sub/last", "first");
    meet(), check_file("sub/last", "first");

    look_for("sub/last"), look_for("sub/older");
    if (is_changer) CHECK(!rename("sub/last", "sub/older")), make("sub/last", "second");
    meet(), check_file("sub/last", "second");

    look_for("sub/last");
    if (is_changer) OK(MPI_File_delete("sub/last", MPI_INFO_NULL));
    meet();
    if (rank == stale) make("sub/last", "third");
    meet(), check_file("sub/last", "third");

    look_for("sub/next");
    if (is_changer) make("sub/next", "fourth");
    meet();
    for (const char *const *name = (const char *const[]){"sub/next", "sub/last", "sub/older", NULL}; *name; name++)
        if (rank == stale) OK(MPI_File_delete(*name, MPI_INFO_NULL));

    look_for("sub/taken");
    if (is_changer) make("sub/taken", "fifth");
    meet();
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, "sub/taken", NEW | MPI_MODE_EXCL, MPI_INFO_NULL, &file), MPI_ERR_FILE_EXISTS);
    if (is_changer) CHECK(!unlink("sub/taken") && !rmdir("sub"));
    meet();
}

/* Any argument adds the tests of names, which need a server that gives no delegations. */
int main(int argc, char **argv) {
    (void)argv;
    start();
    for (stale = 0; stale < 2; stale++) {
        char round[] = {'0' + stale, 0};
        is_changer = rank != stale;
        if (rank == 0) CHECK(!mkdir(round, 0700));
        meet();
        CHECK(!chdir(round));
        sizes();
        bytes(1, 0), bytes(2, 0), bytes(2, 1);
        if (argc > 1) names();
        CHECK(!chdir("..") && (rank > 0 || !rmdir(round)));
    }
    return finish();
}
