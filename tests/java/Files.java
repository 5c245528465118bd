import java.nio.IntBuffer;
import mpi.*;

/** File and FileView, on two ranks. */
final class Files extends Check {
    static File open() throws MPIException {
        return new File(WORLD, "data", MPI.MODE_CREATE | MPI.MODE_RDWR | MPI.MODE_DELETE_ON_CLOSE);
    }

    static void rewind(File file) throws MPIException {
        file.sync();
        WORLD.barrier();
        file.seek(0, MPI.SEEK_SET);
    }

    static void ownPointers() throws MPIException {
        File file = open();
        file.setView(4 * rank, INT, committed(Datatype.createResized(INT, 0, 8)), "external32");
        file.write(ints(0), 1, INT);
        file.writeAll(ints(1), 1, INT);
        file.iWrite(direct(2), 1, INT).waitFor();
        file.iWriteAll(direct(3), 1, INT).waitFor();
        file.writeAllBegin(ints(4), 1, INT);
        equal(file.writeAllEnd(null).getCount(INT), 1);
        file.writeAt(5, ints(5), 1, INT);
        file.writeAtAll(6, ints(6), 1, INT);
        file.iWriteAt(7, direct(7), 1, INT).waitFor();
        file.iWriteAtAll(8, direct(8), 1, INT).waitFor();
        file.writeAtAllBegin(9, ints(9), 1, INT);
        file.writeAtAllEnd(null);
        check(file.getPosition() == 5 && file.getByteOffset(2) == 16 + 4 * rank);
        rewind(file);

        int[] array = {-1, -1, -1, -1, -1, -1, -1, -1};
        IntBuffer buffer = direct(0, 0, 0, 0);
        file.read(array, 1, INT);
        file.readAll(MPI.slice(array, 1), 1, INT);
        file.iRead(buffer, 1, INT).waitFor();
        file.iReadAll(MPI.slice(buffer, 1), 1, INT).waitFor();
        file.readAllBegin(MPI.slice(array, 2), 1, INT);
        file.readAllEnd(array);
        file.readAt(5, MPI.slice(array, 3), 1, INT);
        file.readAtAllBegin(6, MPI.slice(array, 4), 1, INT);
        file.readAtAllEnd(array);
        file.iReadAt(7, MPI.slice(buffer, 2), 1, INT).waitFor();
        file.iReadAtAll(8, MPI.slice(buffer, 3), 1, INT).waitFor();
        equal(file.readAtAll(9, MPI.slice(array, 5), 3, INT).getCount(INT), 1);
        holds(array, 0, 1, 4, 5, 6, 9, -1, -1);
        holds(buffer, 2, 3, 7, 8);

        FileView view = file.getView();
        check(view.getDisp() == 4 * rank && view.getEType() == INT && view.getFileType().getExtent() == 2);
        check(view.getDataRep().equals("external32") && file.getTypeExtent(INT) == 1);
        file.close();
    }

    static void sharedPointer() throws MPIException {
        File file = open();
        file.setView(0, MPI.BYTE, MPI.BYTE, "native");
        file.writeOrdered(ints(rank), 1, INT);
        file.writeOrderedBegin(ints(2 + rank), 1, INT);
        file.writeOrderedEnd(null);
        file.writeShared(ints(8), 1, INT);
        file.iWriteShared(direct(8), 1, INT).waitFor();
        rewind(file);
        equal(file.getPositionShared(), 32L);
        file.seekShared(0, MPI.SEEK_SET);
        IntBuffer got = direct(0, 0, 0, 0);
        file.readOrdered(got, 1, INT);
        file.readOrderedBegin(MPI.slice(got, 1), 1, INT);
        file.readOrderedEnd(got);
        file.readShared(MPI.slice(got, 2), 1, INT);
        file.iReadShared(MPI.slice(got, 3), 1, INT).waitFor();
        holds(got, rank, 2 + rank, 8, 8);
        file.close();
    }

    static void properties() throws MPIException {
        File file = open();
        file.setSize(10);
        file.preallocate(20);
        file.setAtomicity(true);
        file.setInfo(file.getInfo());
        check(file.getSize() == 20 && file.getAtomicity() && file.getGroup().getSize() == 2);
        check((file.getAMode() & MPI.MODE_RDWR) != 0 && file.getView().getEType() == MPI.BYTE);
        // The end of the file cuts the third element short.
        int[] tail = {-1, -1, -1, -1};
        file.readAt(10, tail, 4, INT);
        holds(tail, 0, 0, -1 << 16, -1);
        file.setErrhandler(MPI.ERRORS_RETURN);
        check(file.getErrhandler() == MPI.ERRORS_RETURN);
        file.callErrhandler(MPI.ERR_IO);
        fails(MPI.ERR_BUFFER, () -> file.readAllBegin(new int[1], 2, INT));
        file.close();
        fails(MPI.ERR_NO_SUCH_FILE, () -> File.delete("absent"));
    }

    public static void main(String[] args) throws Exception {
        runAll(Files::ownPointers, Files::sharedPointer, Files::properties);
    }
}
