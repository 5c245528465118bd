package mpi;

import static mpi.Abi.*;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** The part of {@link Comm} that passes messages between two processes. */
abstract class PointToPoint extends Handle {
    /** Looked up once, and not before the first message, which keeps the libraries from loading early. */
    private static final class Direct {
        static final long SEND = Native.symbol("MPI_Send");
        static final long RECV = Native.symbol("MPI_Recv");
    }

    PointToPoint(long handle) {
        super(handle);
    }

    /** {@code MPI_Send}. */
    public void send(Object buf, int count, Datatype type, int dest, int tag) throws MPIException {
        if (buf instanceof Buffer direct && direct.isDirect() && dest != MPI_PROC_NULL) {
            MPI.check();
            type.committedLayout().requireWithin(0, count, direct, Memory.capacity(direct, false));
            Call.check(Native.transfer(Direct.SEND, direct, count, (int) type.handle, dest, tag, (int) handle, 0));
        } else {
            sending("MPI_Send", buf, count, type, dest, tag).run();
        }
    }

    /** {@code MPI_Recv}. */
    public Status recv(Object buf, int count, Datatype type, int source, int tag) throws MPIException {
        if (!(buf instanceof Buffer direct && direct.isDirect()) || source == MPI_PROC_NULL) {
            return receiving("MPI_Recv", buf, count, type, source, tag).status();
        }
        MPI.check();
        type.committedLayout().requireWithin(0, count, direct, Memory.capacity(direct, true));
        Status status = new Status();
        Arena arena = Arena.current();
        int offset = arena.store(status.words);
        ByteBuffer memory = arena.memory();
        int code = Native.transfer(Direct.RECV, direct, count, (int) type.handle, source, tag, (int) handle,
                arena.addressOf(offset));
        Arena.load(memory, offset, status.words);
        arena.reset(offset);
        Call.check(code);
        return status;
    }

    /** Nothing goes to or comes from {@link MPI#PROC_NULL}, so a process at the edge of a grid needs no buffer. */
    private static int moved(int count, int peer) {
        return peer == MPI_PROC_NULL ? Math.min(count, 0) : count;
    }

    private Call sending(String procedure, Object buf, int count, Datatype type, int dest, int tag)
            throws MPIException {
        return Call.of(procedure, Data.read(buf, moved(count, dest), type), dest, tag, this);
    }

    private Call receiving(String procedure, Object buf, int count, Datatype type, int source, int tag)
            throws MPIException {
        return Call.of(procedure, Data.receive(buf, moved(count, source), type), source, tag, this);
    }

    /** {@code MPI_Sendrecv}. */
    public Status sendRecv(Object sendbuf, int sendcount, Datatype sendtype, int dest, int sendtag, Object recvbuf,
            int recvcount, Datatype recvtype, int source, int recvtag) throws MPIException {
        return Call.of("MPI_Sendrecv", Data.read(sendbuf, moved(sendcount, dest), sendtype), dest, sendtag,
                Data.receive(recvbuf, moved(recvcount, source), recvtype), source, recvtag, this).status();
    }

    /** {@code MPI_Sendrecv_replace}. */
    public Status sendRecvReplace(Object buf, int count, Datatype type, int dest, int sendtag, int source, int recvtag)
            throws MPIException {
        return Call.of("MPI_Sendrecv_replace", Data.write(buf, count, type), dest, sendtag, source, recvtag, this)
                .status();
    }

    /** {@code MPI_Bsend}. */
    public void bSend(Object buf, int count, Datatype type, int dest, int tag) throws MPIException {
        sending("MPI_Bsend", buf, count, type, dest, tag).run();
    }

    /** {@code MPI_Ssend}. */
    public void sSend(Object buf, int count, Datatype type, int dest, int tag) throws MPIException {
        sending("MPI_Ssend", buf, count, type, dest, tag).run();
    }

    /** {@code MPI_Rsend}. */
    public void rSend(Object buf, int count, Datatype type, int dest, int tag) throws MPIException {
        sending("MPI_Rsend", buf, count, type, dest, tag).run();
    }

    /** {@code MPI_Isend}. */
    public Request iSend(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Isend", buf, count, type, dest, tag).start();
    }

    /** {@code MPI_Ibsend}. */
    public Request ibSend(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Ibsend", buf, count, type, dest, tag).start();
    }

    /** {@code MPI_Issend}. */
    public Request isSend(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Issend", buf, count, type, dest, tag).start();
    }

    /** {@code MPI_Irsend}. */
    public Request irSend(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Irsend", buf, count, type, dest, tag).start();
    }

    /** {@code MPI_Irecv}. */
    public Request iRecv(Buffer buf, int count, Datatype type, int source, int tag) throws MPIException {
        return receiving("MPI_Irecv", buf, count, type, source, tag).start();
    }

    /** {@code MPI_Send_init}. */
    public Prequest sendInit(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Send_init", buf, count, type, dest, tag).prepare();
    }

    /** {@code MPI_Bsend_init}. */
    public Prequest bSendInit(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Bsend_init", buf, count, type, dest, tag).prepare();
    }

    /** {@code MPI_Ssend_init}. */
    public Prequest sSendInit(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Ssend_init", buf, count, type, dest, tag).prepare();
    }

    /** {@code MPI_Rsend_init}. */
    public Prequest rSendInit(Buffer buf, int count, Datatype type, int dest, int tag) throws MPIException {
        return sending("MPI_Rsend_init", buf, count, type, dest, tag).prepare();
    }

    /** {@code MPI_Recv_init}. */
    public Prequest recvInit(Buffer buf, int count, Datatype type, int source, int tag) throws MPIException {
        return receiving("MPI_Recv_init", buf, count, type, source, tag).prepare();
    }

    /** {@code MPI_Iprobe}: null if there is no such message. */
    public Status iProbe(int source, int tag) throws MPIException {
        return Call.of("MPI_Iprobe", source, tag, this).statusIfFlag();
    }

    /** {@code MPI_Probe}. */
    public Status probe(int source, int tag) throws MPIException {
        return Call.of("MPI_Probe", source, tag, this).status();
    }

    /** {@code MPI_Pack}, which returns the next position. */
    public int pack(Object inbuf, int incount, Datatype type, byte[] outbuf, int position) throws MPIException {
        Data data = Data.read(inbuf, incount, type);
        int bytes = packSize(incount, type);
        Data packed = Data.packed(Data.Use.WRITE, outbuf, position, bytes);
        Call.of("MPI_Pack", data, packed, bytes, new int[1], this).run();
        return position + bytes;
    }

    /** {@code MPI_Unpack}, which returns the next position. */
    public int unpack(byte[] inbuf, int position, Object outbuf, int outcount, Datatype type) throws MPIException {
        Data data = Data.write(outbuf, outcount, type);
        int bytes = packSize(outcount, type);
        Data packed = Data.packed(Data.Use.READ, inbuf, position, bytes);
        Call.of("MPI_Unpack", packed, bytes, new int[1], data, this).run();
        return position + bytes;
    }

    /** {@code MPI_Pack_size}. */
    public int packSize(int incount, Datatype type) throws MPIException {
        return Call.of("MPI_Pack_size", incount, type, this).integer();
    }
}
