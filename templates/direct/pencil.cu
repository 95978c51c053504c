{#- One step a pass, for any stencil on any grid. The other files of this folder go between this one
    and `sweep.cu` where they are needed. These are the template parameters of all of them.

    entry         the name of the kernel
    has_ended     the functions that tell whether an earlier launch ended the run
    index         a signed type that holds any cell's index
    threads       the threads of a block
    least_blocks  how many blocks an SM must have registers for, or 0
    cells, axis, stride, has_inner, has_fixed  the constants of those names
    reads         the statements that find and load all that a pencil reads
    reads_uniform  whether they need the uniforms
    updates       for each of its cells, the expression of the outcome
    stored        if it is needed, an expression for each member of the Item at `index` in the grid
    written       for `record`, the same in the output
    stores        the statements that write an item
    call          the members of the kernel's argument
-#}
using Index = {{ index }};
constexpr int THREADS = {{ threads }};
// A thread takes a pencil of CELLS cells, which lie STRIDE apart along AXIS.
constexpr int CELLS = {{ cells }}, AXIS = {{ axis }}, STRIDE = {{ stride }};
// Whether pencils far from every wall have code of their own, and whether a wall keeps cells as they are.
constexpr bool HAS_INNER = {{ has_inner }}, HAS_FIXED = {{ has_fixed }};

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
