// This reduction is no histogram, so the loop calls neither of these.
constexpr bool IS_HISTOGRAM = false;
__device__ void begin_counts();
__device__ void end_counts(const Buffer& counts);
