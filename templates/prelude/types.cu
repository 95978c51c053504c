using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;

// An array in device memory, with a column for each scalar of its items.
struct Buffer {
    char* base;
    u64 len, column_stride, item_stride;
};
