import java.nio.IntBuffer;
import java.util.stream.IntStream;
import mpi.*;

/** Point-to-point calls, Request, Prequest, Message, Status and Count. */
final class Messages extends Check {
    static void modes() throws MPIException {
        int peer = 1 - rank;
        byte[] space = new byte[1000];
        MPI.attachBuffer(space);
        IntBuffer got = direct(new int[12]);
        Request[] receives = new Request[12];
        for (int i = 0; i < 12; i++) receives[i] = WORLD.iRecv(MPI.slice(got, i), 1, INT, peer, i);
        check(!Request.testAll(receives) && Request.testAny(receives) == MPI.UNDEFINED && !receives[0].test());
        check(Request.testSome(receives).length == 0 && receives[0].getStatus() == null);
        WORLD.barrier();
        WORLD.send(direct(1), 1, INT, peer, 0);
        WORLD.bSend(ints(2), 1, INT, peer, 1);
        WORLD.sSend(ints(3), 1, INT, peer, 2);
        WORLD.rSend(ints(4), 1, INT, peer, 3);
        Request.waitAll(new Request[] {
            WORLD.iSend(direct(5), 1, INT, peer, 4), WORLD.ibSend(direct(6), 1, INT, peer, 5),
            WORLD.isSend(direct(7), 1, INT, peer, 6), WORLD.irSend(direct(8), 1, INT, peer, 7), MPI.REQUEST_NULL,
        });
        Prequest[] sends = {WORLD.sendInit(direct(9), 1, INT, peer, 8), WORLD.bSendInit(direct(10), 1, INT, peer, 9),
            WORLD.sSendInit(direct(11), 1, INT, peer, 10), WORLD.rSendInit(direct(12), 1, INT, peer, 11)};
        Prequest.startAll(sends);
        Request.waitAll(sends);
        Status[] statuses = Request.waitAllStatus(receives);
        for (int i = 0; i < 12; i++) holds(ints(statuses[i].getTag(), statuses[i].getError()), i, MPI.SUCCESS);
        holds(got, IntStream.rangeClosed(1, 12).toArray());
        check(Request.waitSome(receives) == null && Request.waitAny(receives) == MPI.UNDEFINED);
        check(MPI.detachBuffer() == space);
        int[] swapped = {rank};
        equal(WORLD.sendRecvReplace(swapped, 1, INT, peer, 0, peer, 0).getSource(), peer);
        holds(swapped, peer);
    }

    static void persistent() throws MPIException {
        IntBuffer got = direct(0);
        Prequest receive = WORLD.recvInit(got, 1, INT, rank, 0);
        Request[] list = {MPI.REQUEST_NULL, receive};
        for (int round = 0; round < 3; round++) {
            receive.start();
            WORLD.sSend(ints(round), 1, INT, rank, 0);
            if (round == 0) equal(Request.waitAny(list), 1);
            if (round == 1) holds(Request.waitSome(list), 1);
            if (round == 2) equal(Request.testAny(list), 1);
            holds(got, round);
        }
        receive.start();
        receive.cancel();
        check(receive.waitStatus().isCancelled() && !receive.isNull());
        receive.free();
        check(receive.isNull());
    }

    static void probes() throws MPIException {
        Message message = new Message();
        check(WORLD.iProbe(rank, 5) == null && message.imProbe(rank, 5, WORLD) == null && message.isNull());
        for (int i = 0; i < 3; i++) WORLD.send(ints(i, 7), 2, INT, rank, 5);
        Status status = WORLD.probe(rank, MPI.ANY_TAG);
        check(status.getCount(INT) == 2 && status.getElements(INT) == 2 && status.getTag() == 5);
        int[] array = {-1, -1, -1};
        message.mProbe(rank, 5, WORLD);
        message.mRecv(array, 3, INT);
        holds(array, 0, 7, -1);
        IntBuffer buffer = direct(0, 0);
        equal(message.imProbe(rank, 5, WORLD).getSource(), rank);
        message.imRecv(buffer, 2, INT).waitFor();
        check(message.isNull() && buffer.get(0) == 1);
        check(WORLD.recv(buffer, 2, INT, MPI.ANY_SOURCE, 5).getCount(INT) == 2 && buffer.get(0) == 2);
        message.mProbe(MPI.PROC_NULL, 0, WORLD);
        check(message.isNoProc());

        status.setElements(INT, 9);
        equal(status.getCount(INT), 9);
        status.setElementsX(INT, new Count(1L << 33));
        status.setCancelled(true);
        equal(status.getElementsX(INT), new Count(1L << 33));
        check(status.isCancelled() && new Count(1).compareTo(new Count(2)) < 0);
    }

    public static void main(String[] args) throws Exception {
        runAll(Messages::modes, Messages::persistent, Messages::probes);
    }
}
