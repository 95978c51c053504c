// The planes in one trip of the loop, and those that a step reads on each side of its own.
constexpr int UNROLL = {{ unroll }}, REACH_LOW = {{ reach[0][0] }}, REACH_HIGH = {{ reach[0][1] }};
// Whether cells can be fixed by their z.
constexpr bool HAS_FIXED_ENDS = {{ has_fixed_ends }};

// A thread's own cells of one plane.
struct RegisterTile {
    Row<{{ fields[].type }}> {{ fields[].name }}[HEIGHT];
};

struct Level {
    Ring<{{ fields[].type }}, {{ fields[].ring }}> {{ fields[].name }};
};
