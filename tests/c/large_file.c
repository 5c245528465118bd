// run: -n 1
// memory: 6 GiB
#include "file_check.h"

enum { MIB = 1 << 20, COUNT = 2100 };

int main(void) {
    start();
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    MPI_Datatype mebibyte;
    MPI_Status status;
    MPI_Offset end;
    MPI_Count bytes;
    int(*data)[MIB / sizeof(int)] = calloc(COUNT, MIB);
    for (int i = 0; i < COUNT; i++) data[i][i] = i + 1;
    MPI_Type_contiguous(MIB, MPI_BYTE, &mebibyte);
    MPI_Type_commit(&mebibyte);
    OK(MPI_File_write_at_all(file, 0, data, COUNT, mebibyte, &status));
    CHECK_EQ(count_of(&status, mebibyte), COUNT);
    OK(MPI_File_get_size(file, &end));
    CHECK_EQ(end, (MPI_Offset)COUNT * MIB);

    for (int i = 0; i < COUNT; i++) data[i][i] = 0;
    OK(MPI_File_read_c(file, data, end, MPI_BYTE, &status));
    MPI_Get_count_c(&status, MPI_BYTE, &bytes);
    CHECK_EQ(bytes, end);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(data[i][i], i + 1);
    MPI_Type_free(&mebibyte);
    OK(MPI_File_close(&file));
    free(data);
    return finish();
}
