package mpi;

import static mpi.Abi.*;
import static mpi.Data.Use.READ;
import static mpi.Data.Use.WRITE;

import java.nio.Buffer;
import mpi.Data.Use;

/** A file that a group of processes has open. Buffers are as in {@link Comm}; a split collective may take arrays. */
public final class File extends Handle {
    private Datatype etype = MPI.BYTE;
    private Datatype filetype = MPI.BYTE;
    /** The split collective that is under way, and its own copy of the datatype, which the user may free. */
    private Call split;
    private Datatype splitType;

    /** {@code MPI_File_open}. */
    public File(Comm comm, String filename, int amode, Info info) throws MPIException {
        super(Call.of("MPI_File_open", comm, filename, amode, info).wide());
    }

    public File(Comm comm, String filename, int amode) throws MPIException {
        this(comm, filename, amode, MPI.INFO_NULL);
    }

    /** {@code MPI_File_close}. */
    public void close() throws MPIException {
        release("MPI_File_close");
    }

    /** {@code MPI_File_delete}. */
    public static void delete(String filename, Info info) throws MPIException {
        Call.of("MPI_File_delete", filename, info).run();
    }

    public static void delete(String filename) throws MPIException {
        delete(filename, MPI.INFO_NULL);
    }

    /** {@code MPI_File_set_view}. */
    public void setView(long disp, Datatype etype, Datatype filetype, String datarep, Info info) throws MPIException {
        Call.of("MPI_File_set_view", this, disp, etype, filetype, datarep, info).run();
        this.etype = etype;
        this.filetype = filetype;
    }

    public void setView(long disp, Datatype etype, Datatype filetype, String datarep) throws MPIException {
        setView(disp, etype, filetype, datarep, MPI.INFO_NULL);
    }

    /** {@code MPI_File_get_view}, with an unchecked exception. Derived types are new, and the caller frees them. */
    public FileView getView() {
        return Unchecked.get(() -> {
            long[] disp = new long[1];
            int[] element = new int[1], tile = new int[1];
            String datarep = Call.of("MPI_File_get_view", this, new Call.Out(disp), new Call.Out(element),
                    new Call.Out(tile)).text(MPI_MAX_DATAREP_STRING);
            return new FileView(disp[0], etype.copyAt(element[0]), filetype.copyAt(tile[0]), datarep);
        });
    }

    /** {@code MPI_File_get_type_extent}, in the units of {@link Datatype#getExtent}. */
    public int getTypeExtent(Datatype type) throws MPIException {
        return type.inElements(Call.of("MPI_File_get_type_extent", this, type).wide());
    }

    /** {@code MPI_File_set_size}. */
    public void setSize(long size) throws MPIException {
        Call.of("MPI_File_set_size", this, size).run();
    }

    /** {@code MPI_File_preallocate}. */
    public void preallocate(long size) throws MPIException {
        Call.of("MPI_File_preallocate", this, size).run();
    }

    /** {@code MPI_File_get_size}. */
    public long getSize() throws MPIException {
        return Call.of("MPI_File_get_size", this).wide();
    }

    /** {@code MPI_File_get_amode}. */
    public int getAMode() throws MPIException {
        return Call.of("MPI_File_get_amode", this).integer();
    }

    /** {@code MPI_File_set_atomicity}. */
    public void setAtomicity(boolean atomicity) throws MPIException {
        Call.of("MPI_File_set_atomicity", this, atomicity).run();
    }

    /** {@code MPI_File_get_atomicity}. */
    public boolean getAtomicity() throws MPIException {
        return Call.of("MPI_File_get_atomicity", this).flag();
    }

    /** {@code MPI_File_sync}. */
    public void sync() throws MPIException {
        Call.of("MPI_File_sync", this).run();
    }

    /** {@code MPI_File_seek}. */
    public void seek(long offset, int whence) throws MPIException {
        Call.of("MPI_File_seek", this, offset, whence).run();
    }

    /** {@code MPI_File_get_position}. */
    public long getPosition() throws MPIException {
        return Call.of("MPI_File_get_position", this).wide();
    }

    /** {@code MPI_File_get_byte_offset}. */
    public long getByteOffset(long offset) throws MPIException {
        return Call.of("MPI_File_get_byte_offset", this, offset).wide();
    }

    /** {@code MPI_File_seek_shared}. */
    public void seekShared(long offset, int whence) throws MPIException {
        Call.of("MPI_File_seek_shared", this, offset, whence).run();
    }

    /** {@code MPI_File_get_position_shared}. */
    public long getPositionShared() throws MPIException {
        return Call.of("MPI_File_get_position_shared", this).wide();
    }

    /** {@code MPI_File_read_at}. */
    public Status readAt(long offset, Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_read_at", this, offset, Data.receive(buf, count, type)).status();
    }

    /** {@code MPI_File_iread_at}. */
    public Request iReadAt(long offset, Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iread_at", this, offset, Data.receive(buf, count, type)).start();
    }

    /** {@code MPI_File_write_at}. */
    public Status writeAt(long offset, Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_write_at", this, offset, Data.read(buf, count, type)).status();
    }

    /** {@code MPI_File_iwrite_at}. */
    public Request iWriteAt(long offset, Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iwrite_at", this, offset, Data.read(buf, count, type)).start();
    }

    /** {@code MPI_File_read_at_all}. */
    public Status readAtAll(long offset, Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_read_at_all", this, offset, Data.receive(buf, count, type)).status();
    }

    /** {@code MPI_File_iread_at_all}. */
    public Request iReadAtAll(long offset, Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iread_at_all", this, offset, Data.receive(buf, count, type)).start();
    }

    /** {@code MPI_File_read_at_all_begin}. */
    public void readAtAllBegin(long offset, Object buf, int count, Datatype type) throws MPIException {
        begin("MPI_File_read_at_all_begin", offset, WRITE, buf, count, type);
    }

    public Status readAtAllEnd(Object buf) throws MPIException {
        return end("MPI_File_read_at_all_end");
    }

    /** {@code MPI_File_write_at_all}. */
    public Status writeAtAll(long offset, Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_write_at_all", this, offset, Data.read(buf, count, type)).status();
    }

    /** {@code MPI_File_iwrite_at_all}. */
    public Request iWriteAtAll(long offset, Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iwrite_at_all", this, offset, Data.read(buf, count, type)).start();
    }

    /** {@code MPI_File_write_at_all_begin}. */
    public void writeAtAllBegin(long offset, Object buf, int count, Datatype type) throws MPIException {
        begin("MPI_File_write_at_all_begin", offset, READ, buf, count, type);
    }

    public Status writeAtAllEnd(Object buf) throws MPIException {
        return end("MPI_File_write_at_all_end");
    }

    /** {@code MPI_File_read}. */
    public Status read(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_read", this, Data.receive(buf, count, type)).status();
    }

    /** {@code MPI_File_iread}. */
    public Request iRead(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iread", this, Data.receive(buf, count, type)).start();
    }

    /** {@code MPI_File_write}. */
    public Status write(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_write", this, Data.read(buf, count, type)).status();
    }

    /** {@code MPI_File_iwrite}. */
    public Request iWrite(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iwrite", this, Data.read(buf, count, type)).start();
    }

    /** {@code MPI_File_read_all}. */
    public Status readAll(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_read_all", this, Data.receive(buf, count, type)).status();
    }

    /** {@code MPI_File_iread_all}. */
    public Request iReadAll(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iread_all", this, Data.receive(buf, count, type)).start();
    }

    /** {@code MPI_File_read_all_begin}. */
    public void readAllBegin(Object buf, int count, Datatype type) throws MPIException {
        begin("MPI_File_read_all_begin", null, WRITE, buf, count, type);
    }

    public Status readAllEnd(Object buf) throws MPIException {
        return end("MPI_File_read_all_end");
    }

    /** {@code MPI_File_write_all}. */
    public Status writeAll(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_write_all", this, Data.read(buf, count, type)).status();
    }

    /** {@code MPI_File_iwrite_all}. */
    public Request iWriteAll(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iwrite_all", this, Data.read(buf, count, type)).start();
    }

    /** {@code MPI_File_write_all_begin}. */
    public void writeAllBegin(Object buf, int count, Datatype type) throws MPIException {
        begin("MPI_File_write_all_begin", null, READ, buf, count, type);
    }

    public Status writeAllEnd(Object buf) throws MPIException {
        return end("MPI_File_write_all_end");
    }

    /** {@code MPI_File_read_shared}. */
    public Status readShared(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_read_shared", this, Data.receive(buf, count, type)).status();
    }

    /** {@code MPI_File_iread_shared}. */
    public Request iReadShared(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iread_shared", this, Data.receive(buf, count, type)).start();
    }

    /** {@code MPI_File_write_shared}. */
    public Status writeShared(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_write_shared", this, Data.read(buf, count, type)).status();
    }

    /** {@code MPI_File_iwrite_shared}. */
    public Request iWriteShared(Buffer buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_iwrite_shared", this, Data.read(buf, count, type)).start();
    }

    /** {@code MPI_File_read_ordered}. */
    public Status readOrdered(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_read_ordered", this, Data.receive(buf, count, type)).status();
    }

    /** {@code MPI_File_read_ordered_begin}. */
    public void readOrderedBegin(Object buf, int count, Datatype type) throws MPIException {
        begin("MPI_File_read_ordered_begin", null, WRITE, buf, count, type);
    }

    public Status readOrderedEnd(Object buf) throws MPIException {
        return end("MPI_File_read_ordered_end");
    }

    /** {@code MPI_File_write_ordered}. */
    public Status writeOrdered(Object buf, int count, Datatype type) throws MPIException {
        return Call.of("MPI_File_write_ordered", this, Data.read(buf, count, type)).status();
    }

    /** {@code MPI_File_write_ordered_begin}. */
    public void writeOrderedBegin(Object buf, int count, Datatype type) throws MPIException {
        begin("MPI_File_write_ordered_begin", null, READ, buf, count, type);
    }

    public Status writeOrderedEnd(Object buf) throws MPIException {
        return end("MPI_File_write_ordered_end");
    }

    /** {@code offset} is null for a procedure that has none. */
    private void begin(String procedure, Long offset, Use use, Object buf, int count, Datatype type)
            throws MPIException {
        type.committedLayout();
        Datatype copy = type.dup();
        try {
            Data data = Data.blocks(use, buf, count, copy, 1);
            Call call = offset == null ? Call.of(procedure, this, data) : Call.of(procedure, this, offset, data);
            call.begin();
            split = call;
            splitType = copy;
        } finally {
            if (splitType != copy) copy.free();
        }
    }

    /** The library knows the buffer from the beginning. */
    private Status end(String procedure) throws MPIException {
        Status status = Call.of(procedure, this, null).status();
        split.finish(status);
        split = null;
        splitType.free();
        return status;
    }

    /** {@code MPI_File_get_group}. */
    public Group getGroup() throws MPIException {
        return new Group(Call.of("MPI_File_get_group", this).integer());
    }

    /** {@code MPI_File_set_info}. */
    public void setInfo(Info info) throws MPIException {
        Call.of("MPI_File_set_info", this, info).run();
    }

    /** {@code MPI_File_get_info}. */
    public Info getInfo() throws MPIException {
        return new Info(Call.of("MPI_File_get_info", this).integer());
    }

    /** {@code MPI_File_set_errhandler}. */
    public void setErrhandler(Errhandler errhandler) throws MPIException {
        Call.of("MPI_File_set_errhandler", this, errhandler).run();
    }

    /** {@code MPI_File_get_errhandler}. */
    public Errhandler getErrhandler() throws MPIException {
        return Errhandler.of("MPI_File_get_errhandler", this);
    }

    /** {@code MPI_File_call_errhandler}. */
    public void callErrhandler(int errorCode) throws MPIException {
        Call.of("MPI_File_call_errhandler", this, errorCode).run();
    }
}
