// The plain sum, and what its roundings have lost.
struct Total {
    double sum, error;
};

__device__ __forceinline__ Total total_of(Sum term) { return {term, 0.0}; }

// Knuth's two-sum.
__device__ __forceinline__ Total plus(Total a, Total b) {
    const double sum = a.sum + b.sum, taken = sum - a.sum;
    return {sum, (a.error + b.error) + ((a.sum - (sum - taken)) + (b.sum - taken))};
}

// Beside an infinite sum the error is NaN.
__device__ __forceinline__ Sum rounded(Total total) {
    return fabs(total.error) > 0.0 ? total.sum + total.error : total.sum;
}
