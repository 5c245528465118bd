import java.nio.IntBuffer;
import mpi.*;

/** Win, on two ranks. */
final class Windows extends Check {
    static void activeTarget() throws MPIException {
        int peer = 1 - rank;
        IntBuffer base = direct(0, 10, 20 + rank), got = direct(0);
        Win win = new Win(base, 3, 1, MPI.INFO_NULL, WORLD);
        win.fence(0);
        win.put(direct(rank + 1), 1, INT, peer, 0, 1, INT);
        win.accumulate(direct(5), 1, INT, peer, 1, 1, INT, MPI.SUM);
        win.fence(0);
        holds(base, peer + 1, 15, 20 + rank);
        Group other = win.getGroup().incl(ints(peer));
        win.post(other, 0);
        win.start(other, 0);
        win.get(got, 1, INT, peer, 2, 1, INT);
        win.complete();
        if (!win.test()) win.waitFor();
        holds(got, 20 + peer);
        check(win.getAttr(MPI.WIN_SIZE).equals(12) && win.getAttr(MPI.WIN_DISP_UNIT).equals(4));
        win.free();
    }

    static void passiveTarget() throws MPIException {
        int peer = 1 - rank;
        IntBuffer base = direct(0), seen = direct(0, 0, 0, 0, 0);
        Win win = new Win(1, 1, MPI.INFO_NULL, WORLD, base, Win.FLAVOR_SHARED);
        win.lock(MPI.LOCK_EXCLUSIVE, peer, 0);
        win.rPut(direct(1), 1, INT, peer, 0, 1, INT).waitFor();
        win.unlock(peer);
        // The peer could not get its exclusive lock while this rank holds the shared one.
        WORLD.barrier();
        win.lockAll(0);
        win.rAccumulate(direct(2), 1, INT, peer, 0, 1, INT, MPI.SUM).waitFor();
        win.getAccumulate(direct(4), 1, INT, seen, 1, INT, peer, 0, 1, INT, MPI.REPLACE);
        win.flushLocal(peer);
        win.rGetAccumulate(null, 0, INT, MPI.slice(seen, 1), 1, INT, peer, 0, 1, INT, MPI.NO_OP).waitFor();
        win.fetchAndOp(direct(1), MPI.slice(seen, 2), INT, peer, 0, MPI.SUM);
        win.flush(peer);
        win.compareAndSwap(direct(9), direct(5), MPI.slice(seen, 3), INT, peer, 0);
        win.flushLocalAll();
        win.flushAll();
        win.rGet(MPI.slice(seen, 4), 1, INT, peer, 0, 1, INT).waitFor();
        fails(MPI.ERR_BUFFER, () -> win.get(direct(0), 2, INT, peer, 0, 2, INT));
        WORLD.barrier();
        win.sync();
        win.unlockAll();
        holds(seen, 3, 4, 4, 5, 9);
        holds(base, 9);
        win.free();
    }

    static void properties() throws MPIException {
        fails(MPI.ERR_BUFFER, () -> new Win(direct(0), 2, 1, MPI.INFO_NULL, WORLD));
        Win win = new Win(MPI.INFO_NULL, WORLD);
        win.setErrhandler(MPI.ERRORS_RETURN);
        check(win.getErrhandler() == MPI.ERRORS_RETURN);
        win.callErrhandler(MPI.ERR_WIN);
        IntBuffer memory = direct(0);
        win.attach(memory, 1);
        win.detach(memory);
        raises(MPIException.class, () -> win.detach(memory));
        win.setInfo(win.getInfo());
        win.setName("mine");
        int key = Win.createKeyval();
        win.setAttr(key, win.getName());
        equal(win.getAttr(key), "mine");
        win.deleteAttr(key);
        Win.freeKeyval(key);
        win.free();
    }

    public static void main(String[] args) throws Exception {
        runAll(Windows::activeTarget, Windows::passiveTarget, Windows::properties);
    }
}
