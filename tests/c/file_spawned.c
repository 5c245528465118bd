// run: -n 2
// run: -n 3 -launcher fork -hosts a:2,b:1
// coarse: only processes spawn
/* Parents and children use one file. Each job knows only its own ranks' hosts, but all must make the same plans. */
#include "file_check.h"

enum { CHILDREN = 3, BLOCK = 100, BLOCKS = 200 };

static void write_and_read(MPI_Comm all, const char *policy) {
    static char mine[BLOCK * BLOCKS], found[BLOCK * BLOCKS];
    MPI_File file;
    MPI_Info info;
    MPI_Datatype block;
    MPI_Offset end;
    MPI_Info_create(&info);
    MPI_Info_set(info, "tutti_cb_policy", policy);
    MPI_Type_contiguous(BLOCK, MPI_BYTE, &block);
    MPI_Type_commit(&block);
    OK(MPI_File_open(all, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    view_every(file, BLOCK * rank, block, BLOCK * size, "native");
    memset(mine, rank + 1, sizeof mine);
    OK(MPI_File_write_all(file, mine, BLOCKS, block, MPI_STATUS_IGNORE));
    int next = (rank + 1) % size;
    view_every(file, BLOCK * next, block, BLOCK * size, "native");
    OK(MPI_File_read_all(file, found, BLOCKS, block, MPI_STATUS_IGNORE));
    for (size_t i = 0; i < sizeof found; i++) CHECK_EQ(found[i], (char)(next + 1));

    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    OK(MPI_File_write_shared(file, mine, 3, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_write_ordered(file, mine, 1, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_get_position_shared(file, &end));
    OK(MPI_File_read_at(file, 3 * size + next, found, 1, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(end == 4 * size && found[0] == (char)(next + 1));
    OK(MPI_File_close(&file));
    MPI_Type_free(&block), MPI_Info_free(&info);
}

int main(int argc, char **argv) {
    const char *const policies[] = {"automatic", "two_phase", "dynamic_gen2", "dynamic", "static", NULL};
    MPI_Comm other, all;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, CHILDREN, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, is_child, &all);
    enter_folder(all);
    for (int i = 0; policies[i]; i++) write_and_read(all, policies[i]);
    MPI_Comm_free(&all), MPI_Comm_disconnect(&other);
    return finish();
}
