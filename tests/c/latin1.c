// run: -n 1
// coarse: it spawns
/* Strings that are not UTF-8 are kept byte for byte, also where they name files. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

#define WORD "r\xe9sultats%41"

static void check_value(MPI_Info info, const char *key, const char *expected) {
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK_MSG(found && strstr(value, expected), "%s lacks %s", key, expected);
}

static void names(MPI_Info info) {
    char text[MPI_MAX_PORT_NAME + MPI_MAX_ERROR_STRING];
    int length, class;
    MPI_File file;
    MPI_Info used;
    MPI_Info_get_nthkey(info, 0, text);
    CHECK(!strcmp(text, WORD));
    MPI_Comm_set_name(MPI_COMM_SELF, WORD);
    MPI_Comm_get_name(MPI_COMM_SELF, text, &length);
    CHECK(!strcmp(text, WORD));
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, WORD);
    MPI_Error_string(class, text, &length);
    CHECK(!strcmp(text, WORD));
    MPI_Publish_name(WORD, info, WORD);
    MPI_Lookup_name(WORD, info, text);
    CHECK(!strcmp(text, WORD));
    MPI_Unpublish_name(WORD, info, WORD);
    CHECK_EQ(MPI_File_open(MPI_COMM_SELF, WORD ".dat", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file), MPI_SUCCESS);
    MPI_File_get_info(file, &used);
    check_value(used, "filename", WORD ".dat");
    MPI_Info_free(&used);
    MPI_File_close(&file);
    CHECK_EQ(access(WORD ".dat", F_OK), 0);
}

static void spawn(const char *program, MPI_Info info) {
    MPI_Comm child;
    CHECK(mkdir(WORD, 0700) == 0 && mkdir("bin" WORD, 0700) == 0 && symlink(program, "bin" WORD "/" WORD) == 0);
    MPI_Info_set(info, "wdir", WORD);
    MPI_Info_set(info, "path", "bin" WORD);
    MPI_Comm_spawn(WORD, (char *[]){WORD, NULL}, 1, info, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
    MPI_Barrier(child);
    MPI_Comm_disconnect(&child);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, WORD, WORD);
        check_value(info, WORD, WORD);
        names(info);
        spawn(argv[0], info);
        MPI_Info_delete(info, WORD);
        MPI_Info_free(&info);
    } else {
        check_value(MPI_INFO_ENV, "command", WORD);
        check_value(MPI_INFO_ENV, "argv", WORD);
        check_value(MPI_INFO_ENV, "wdir", WORD);
        MPI_Barrier(parent);
        MPI_Comm_disconnect(&parent);
    }
    return MPI_Finalize();
}
