{#- Copies items to the places that an array of indices names.

    call          the members of the kernel's argument
    types         the prelude's
-#}
{{ types }}

struct Call {
    {{ call }}
};

// A thread for each item, in each of some columns that have scalars of one size.
extern "C" __global__ __launch_bounds__(256) void scatter_items(const Call call) {
    const u64 task = call.first + u64(blockIdx.x) * 256 + threadIdx.x, item = task % call.from.len;
    if (task >= call.end) return;
    const u64 column = call.first_column + task / call.from.len * call.size;
    const char* const from = call.from.base + column * call.from.column_stride + item * call.size;
    char* const to = call.to.base + column * call.to.column_stride + call.indices[item] * call.size;
    for (u64 byte = 0; byte < call.size; ++byte) to[byte] = from[byte];
}
