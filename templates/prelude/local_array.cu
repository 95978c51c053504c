template <class T, int N>
struct Array {
    T at[N];
};
