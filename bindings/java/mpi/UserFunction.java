package mpi;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;

/** The function of an {@link Op}. Override either method to set {@code inOut[i] = in[i] op inOut[i]}. */
public abstract class UserFunction {
    public UserFunction() {}

    /** Combines {@code count} elements in arrays of the datatype's primitive, which is {@code byte} for a struct. */
    public void call(Object inVec, Object inOutVec, int count, Datatype datatype) throws MPIException {
        throw new UnsupportedOperationException(getClass().getName() + " overrides neither call method");
    }

    /** Combines them in direct buffers, which must not be kept. By default it copies them for the other method. */
    public void call(ByteBuffer in, ByteBuffer inOut, int count, Datatype datatype) throws MPIException {
        Object inVec = toArray(in, datatype.element);
        Object inOutVec = toArray(inOut, datatype.element);
        call(inVec, inOutVec, count, datatype);
        Memory.of(inOutVec, false).copyTo(Memory.of(inOut, true));
        Reference.reachabilityFence(inOut);
    }

    private static Object toArray(ByteBuffer buffer, Class<?> element) throws MPIException {
        Object array = Array.newInstance(element, buffer.capacity() / Memory.width(element));
        Memory.of(buffer, false).copyTo(Memory.of(array, true));
        Reference.reachabilityFence(buffer);
        return array;
    }
}
