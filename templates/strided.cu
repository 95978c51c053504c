// Copies the numbers of a tensor of any strides to where they lie in row-major order.
//
// number: an unsigned type of their size
// axes:   how many the tensor has
// call:   the members of `Call`

using Number = {{ number }};
constexpr int AXES = {{ axes }};

struct Call {
    u64 shape[AXES];
    // In numbers. They may be zero or negative.
    i64 strides[AXES];
    {{ call }}
};

extern "C" __global__ void strided_copy(const Call call) {
    const u64 position = call.first + u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (position >= call.end) return;
    u64 rest = position;
    i64 offset = 0;
#pragma unroll
    for (int axis = AXES - 1; axis > 0; --axis) {
        offset += i64(rest % call.shape[axis]) * call.strides[axis];
        rest /= call.shape[axis];
    }
    call.to[position] = call.from[offset + i64(rest) * call.strides[0]];
}
