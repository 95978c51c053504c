// Stands in for NVIDIA's driver and NVRTC, so that tests can stage any installation.
//
// As libcuda it has one GPU whose memory is the host's, and whose kernels do nothing. In a folder
// named `stubs` it is the toolkit's stub. As libnvrtc it takes its version from its file's name,
// and its cubin is the source. The architectures are made up, so a real NVRTC on the same machine
// is never the one chosen.

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

namespace {

constexpr int SUCCESS = 0;
constexpr int OUT_OF_MEMORY = 2;
constexpr int STUB_LIBRARY = 34;
constexpr int INVALID_IMAGE = 200;
constexpr int INVALID_CONTEXT = 201;

constexpr size_t CAPACITY = size_t{1} << 30;
constexpr char CUBIN_MARK[] = "cubin of ";

int the_context;
int allocations = 0;
std::atomic<size_t> pinned_bytes{0};
std::string stream_calls;
thread_local void* current_context = nullptr;

int setting(const char* name, int usual) {
    const char* const value = std::getenv(name);
    return value == nullptr ? usual : std::stoi(value);
}

int context_status() { return current_context == &the_context ? SUCCESS : INVALID_CONTEXT; }

// Notes a call for `mock_stream_calls`, if a test asks for that. The library's stream is `own`.
int note(const std::string& call, const void* stream = nullptr) {
    if (setting("MOCK_NOTES", 0) != 0) {
        const std::string handle = std::to_string(reinterpret_cast<std::uintptr_t>(stream));
        const std::string name = stream == &the_context ? "own" : handle;
        stream_calls += call + (stream == nullptr ? "" : " " + name) + "\n";
    }
    return context_status();
}

// On a crowded GPU, code has room only while nothing is allocated.
int room_status() {
    return setting("MOCK_CROWDED", 0) != 0 && allocations > 0 ? OUT_OF_MEMORY : context_status();
}

template <class T>
int answer(T* out, T value) {
    *out = value;
    return SUCCESS;
}

int copy(void* to, const void* from, size_t bytes) {
    std::memcpy(to, from, bytes);
    return context_status();
}

bool own_path_has(const char* text) {
    Dl_info library{};
    dladdr(&the_context, &library);
    return std::strstr(library.dli_fname, text) != nullptr;
}

bool is_nvrtc_12() { return own_path_has(".so.12"); }

std::string compiler_log() {
    const std::string stack = std::to_string(setting("MOCK_LOCAL_BYTES", 0));
    return "Compiling entry function 'idle' with " + stack + " bytes stack frame";
}

// One end of a `CUDA_MEMCPY2D`.
struct End {
    size_t x, y;
    int memory_type;
    char* host;
    char* device;
    void* array;
    size_t pitch;

    char* row(size_t index) const {
        constexpr int HOST = 1;
        return (memory_type == HOST ? host : device) + (y + index) * pitch + x;
    }
};

}  // namespace

struct Copy2D {
    End from, to;
    size_t width, height;
};

extern "C" {

int cuInit() { return own_path_has("/stubs/") ? STUB_LIBRARY : setting("MOCK_INIT_STATUS", 0); }
int cuDriverGetVersion(int* out) { return answer(out, setting("MOCK_DRIVER_VERSION", 13000)); }
int cuGetErrorString(int /*status*/, const char** out) { return answer(out, +"a staged failure"); }

int cuGetErrorName(int status, const char** out) {
    thread_local std::string name;
    name = "STATUS_" + std::to_string(status);
    return answer(out, name.c_str());
}

int cuDeviceGetCount(int* out) { return answer(out, 1); }
int cuDeviceGet(int* out) { return answer(out, 0); }
int cuDeviceTotalMem_v2(size_t* out) { return answer(out, CAPACITY); }

int cuDeviceGetName(char* out) {
    std::memcpy(out, "Mock", sizeof "Mock");
    return SUCCESS;
}

int cuDeviceGetAttribute(int* out, int attribute) {
    constexpr int MAJOR = 75;
    constexpr int MINOR = 76;
    const int architecture = setting("MOCK_ARCHITECTURE", 990);
    if (attribute == MAJOR || attribute == MINOR) {
        return answer(out, attribute == MAJOR ? architecture / 10 : architecture % 10);
    }
    return answer(out, 1024);
}

int cuDevicePrimaryCtxRetain(void** out) {
    return answer<void*>(out, &the_context) + setting("MOCK_CONTEXT_STATUS", SUCCESS);
}

int cuDevicePrimaryCtxRelease_v2() { return SUCCESS; }
int cuCtxSetCurrent(void* context) { return answer(&current_context, context); }
int cuStreamCreate(void** out) { return answer(out, current_context) + context_status(); }
int cuStreamDestroy_v2() { return SUCCESS; }
int cuStreamSynchronize() { return setting("MOCK_WAIT_STATUS", note("host waits")); }
int cuCtxSynchronize() { return note("host waits for all"); }
int cuEventCreate(void** out) { return answer(out, current_context) + context_status(); }
int cuEventDestroy_v2() { return SUCCESS; }
int cuEventRecord(void* /*event*/, void* stream) { return note("record", stream); }
int cuStreamWaitEvent(void* stream) { return note("wait", stream); }

#ifndef WITHOUT_CONTEXT_EVENTS
int cuCtxRecordEvent() { return note("record all"); }
int cuCtxWaitEvent() { return note("wait all"); }
#endif

// A line for each call that has been noted since this was last called.
const char* mock_stream_calls() {
    static std::string taken;
    taken = std::exchange(stream_calls, {});
    return taken.c_str();
}

int cuMemAlloc_v2(void** out, size_t bytes) {
    allocations += bytes > CAPACITY ? 0 : 1;
    return bytes > CAPACITY ? OUT_OF_MEMORY : answer(out, std::malloc(bytes)) + context_status();
}

int cuMemHostAlloc(void** out, size_t bytes) {
    const size_t total = pinned_bytes += bytes;
    if (total > static_cast<size_t>(setting("MOCK_PINNABLE_BYTES", 0))) {
        return OUT_OF_MEMORY;
    }
    std::fputs("pinned, ", stderr);
    return answer(out, std::malloc(bytes)) + context_status();
}

int cuPointerGetAttribute(void** out, int /*attribute*/, void* address) {
    return answer(out, address);
}

int cuMemFree_v2(void* address) {
    --allocations;
    std::free(address);
    return context_status();
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }

int cuMemcpy2DAsync_v2(const Copy2D* rows) {
    for (size_t row = 0; row < rows->height; ++row) {
        std::memcpy(rows->to.row(row), rows->from.row(row), rows->width);
    }
    return context_status();
}

int cuModuleLoadData(void** out, const char* image) {
    const bool is_cubin = std::strncmp(image, CUBIN_MARK, std::strlen(CUBIN_MARK)) == 0;
    *out = current_context;
    return is_cubin ? setting("MOCK_LOAD_STATUS", room_status()) : INVALID_IMAGE;
}

int cuModuleGetFunction(void** out, void* module) {
    return answer(out, module) + setting("MOCK_ENTRY_STATUS", SUCCESS);
}

int cuFuncGetAttribute(int* out, int attribute) {
    constexpr int LOCAL_BYTES = 3;
    const int value = attribute == LOCAL_BYTES ? setting("MOCK_LOCAL_BYTES", 0) : 0;
    return answer(out, value) + context_status();
}

int cuFuncSetAttribute() { return context_status(); }
int cuLaunchCooperativeKernel() { return setting("MOCK_COOPERATIVE_STATUS", context_status()); }

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out) {
    return answer(out, setting("MOCK_BLOCKS", 1)) + context_status();
}

#ifndef WITHOUT_LAUNCH
int cuLaunchKernel() {
    note("launch");
    return setting("MOCK_LAUNCH_STATUS", room_status());
}
#endif

int nvrtcVersion(int* major, int* minor) {
    return answer(major, setting("MOCK_NVRTC_MAJOR", is_nvrtc_12() ? 12 : 13)) + answer(minor, 0);
}

const char* nvrtcGetErrorString() { return "a staged failure"; }
int nvrtcGetNumSupportedArchs(int* out) { return answer(out, is_nvrtc_12() ? 2 : 1); }

int nvrtcGetSupportedArchs(int* out) {
    out[0] = 990;
    return is_nvrtc_12() ? answer(&out[1], 980) : SUCCESS;
}

int nvrtcCreateProgram(std::string** out, const char* source) {
    const bool asks_build = std::strstr(source, "__CUDACC_VER_BUILD__") != nullptr;
    const std::string build = asks_build ? std::to_string(setting("MOCK_NVRTC_BUILD", 0)) : "";
    return answer(out, new std::string(CUBIN_MARK + build + source));
}

int nvrtcDestroyProgram(std::string** program) {
    delete *program;
    return SUCCESS;
}

int nvrtcCompileProgram() { return setting("MOCK_COMPILE_STATUS", SUCCESS); }

int nvrtcGetProgramLogSize(void* /*program*/, size_t* out) {
    return answer(out, compiler_log().size() + 1);
}

int nvrtcGetProgramLog(void* /*program*/, char* out) {
    return answer(&out[compiler_log().copy(out, std::string::npos)], '\0');
}

int nvrtcGetCUBINSize(const std::string* program, size_t* out) {
    return answer(out, program->size());
}

int nvrtcGetCUBIN(const std::string* program, char* out) {
    program->copy(out, program->size());
    return SUCCESS;
}

}  // extern "C"
