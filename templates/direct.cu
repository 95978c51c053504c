{#- One step a pass, for any stencil on any grid. It follows stencil.cu.

    entry         the name of the kernel
    index         a signed type that holds any cell's index
    threads       the threads of a block
    least_blocks  how many blocks a processor must have registers for, or 0
    cells, axis, stride     a thread's column: its cells, the axis they lie along, and their spacing
    has_inner     whether columns far from every wall have code of their own
    has_images    whether any cell is read but a column's own
    has_values    whether a wall holds a value
    has_fixed     whether a wall keeps cells as they are
    reads         the statements that find and load all that a column reads
    updates       for each of its cells, the expression of the outcome
    stored        if it is needed, an expression for each member of the Item at `index` in the grid
    written       for `record`, the same in the output
    stores        the statements that write an item
    can_trap, checks      whether the kernel can fail, and whether `until` runs it
-#}
using Index = {{ index }};
constexpr int THREADS = {{ threads }};
// A thread takes a column of CELLS cells, which lie STRIDE apart along AXIS.
constexpr int CELLS = {{ cells }}, AXIS = {{ axis }}, STRIDE = {{ stride }};

// Takes the last digit off a number in a mixed base.
struct Base {
    {{ base }}

    __device__ __forceinline__ Index take(Index& number) const {
        const Index whole = number;
        number = Index(sizeof(Index) == 4 ? u32(whole) * multiplier >> shift : whole / size);
        return whole - number * Index(size);
    }
};

struct Call {
    {{ call }}
};
{%- if has_images %}

// Replaces rising coordinates by what they stand for.
template <Wall LOW, Wall HIGH, int COUNT>
__device__ __forceinline__ void find_image(Index (&at)[COUNT], Index extent) {
    if (at[0] >= 0 && at[COUNT - 1] < extent) return;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) at[k] = image<LOW, HIGH>(at[k], extent);
}
{%- endif %}
{%- if has_values %}

// A cell that is safe to read, where `at` may stand for a wall's value.
__device__ __forceinline__ Index readable(Index at) { return at < 0 ? 0 : at; }
{%- endif %}
{%- if stored %}

__device__ __forceinline__ Item stored(const Inputs& inputs, Index index) {
    return {{ stored | indent }};
}
{%- endif %}
{%- if has_fixed %}

__device__ __forceinline__ bool is_free(const Sweep& sweep, Index z, Index y, Index x) {
    const auto holds = [&](int axis, Index at) { return at >= Index(sweep.free[axis][0]) && at < Index(sweep.free[axis][1]); };
    return holds(0, z) && holds(1, y) && holds(2, x);
}
{%- endif %}

// Steps the column that starts at a cell of the grid{% if checks %}, and gives its largest change if that is checked{% endif %}.
template <bool IS_INNER>
__device__ __forceinline__ {% if checks %}Change{% else %}void{% endif %} step_column(const Sweep& sweep, Index z, Index y, Index x) {
    const Inputs& inputs = sweep.inputs;
    const Uniform uniform = prepare(inputs, sweep.first_step + sweep.start);
    const Index shape[3] = {Index(sweep.shape[0]), Index(sweep.shape[1]), Index(sweep.shape[2])};
    const Index pitch[3] = {shape[1] * shape[2], shape[2], 1};

    // No store comes between the loads, so they can all be in flight at once.
{%- for statement in reads %}
    {{ statement }}
{%- endfor %}
    const Outcome outcomes[CELLS] = {
{%- for update in updates %}
        {{ update | indent(width=12) }},
{%- endfor %}
    };
{% if checks %}
    const bool checks = is_checked(sweep, sweep.start + 1);
    Change largest = 0;
{%- endif %}
#pragma unroll
    for (int k = 0; k < CELLS; ++k) {
        Index at[3] = {z, y, x};
        at[AXIS] += k * STRIDE;
        if (!IS_INNER && at[AXIS] >= shape[AXIS]) break;
        const Index index = at[0] * pitch[0] + at[1] * pitch[1] + at[2];
{%- if has_fixed %}
        const Outcome outcome = IS_INNER || is_free(sweep, at[0], at[1], at[2]) ? outcomes[k] : Outcome{stored(inputs, index)};
{%- else %}
        const Outcome outcome = outcomes[k];
{%- endif %}
{%- if can_trap %}
        if (outcome.site != 0) report_trap(sweep, sweep.start, index, outcome.site);
{%- endif %}
{%- if checks %}
        if (checks{% if has_fixed %} && (IS_INNER || is_free(sweep, at[0], at[1], at[2])){% endif %}) largest = max(largest, change(stored(inputs, index), outcome.item));
{%- endif %}
{%- for store in stores %}
        {{ store }}
{%- endfor %}
    }
{%- if checks %}
    return largest;
{%- endif %}
}

extern "C" __global__ __launch_bounds__(THREADS{% if least_blocks %}, {{ least_blocks }}{% endif %}) void {{ entry }}(const Call call) {
    const Sweep& sweep = call.sweep;
{%- if can_trap or checks %}
    if (has_ended(sweep)) return;
{%- endif %}
{%- if written %}
    if (call.is_recording) {
        const Inputs& inputs = sweep.inputs;
        const u64 receiver = (call.first_block + blockIdx.x) * THREADS + threadIdx.x;
        if (receiver >= sweep.receiver_count) return;
        const u64 index = sweep.receivers[receiver];
        return record(sweep, receiver, sweep.start, {{ written | indent | indent }});
    }
{%- endif %}
    Index block[3], rest = Index(call.first_block + blockIdx.x);
    block[2] = call.along_x.take(rest);
    block[1] = call.across_band.take(rest);
    block[0] = call.along_z.take(rest);
    block[1] += rest * Index(call.across_band.size);

    Index at[3];
    bool is_inside = true{% if has_inner %}, is_inner = true{% endif %};
    u32 thread = threadIdx.x;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
        const u32 bits = u32(call.bits[axis]);
        at[axis] = block[axis] << bits | Index(thread & ((1u << bits) - 1));
        thread >>= bits;
        if (axis == AXIS) at[axis] = at[axis] / STRIDE * (STRIDE * CELLS) + at[axis] % STRIDE;
        is_inside &= at[axis] < Index(sweep.shape[axis]);
{%- if has_inner %}
        is_inner &= at[axis] >= Index(call.inner[axis][0]) && at[axis] < Index(call.inner[axis][1]);
{%- endif %}
    }
{%- if checks %}
    Change largest = 0;
{%- endif %}
{%- if has_inner %}
    if (__all_sync(~0u, is_inner)) {% if checks %}largest = {% endif %}step_column<true>(sweep, at[0], at[1], at[2]);
{%- endif %}
    {% if has_inner %}else {% endif %}if (is_inside) {% if checks %}largest = {% endif %}step_column<false>(sweep, at[0], at[1], at[2]);
{%- if checks %}
    if (is_checked(sweep, sweep.start + 1)) report_change(sweep, sweep.start + 1, largest);
{%- endif %}
}
