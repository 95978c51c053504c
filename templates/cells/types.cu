{#- What the Call of near.cu holds.

    grid          the text of grid.cu
-#}
{{ grid }}
struct __align__(8) Label {
    u32 index, row;
};
