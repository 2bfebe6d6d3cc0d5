// Each thread is a fiber. A warp runs alone, lane after lane, until it reaches a barrier or ends,
// so warps drift as far apart as CUDA allows and a missing barrier shows as a wrong result.
#include "grid.hpp"

#include <signal.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <numeric>

#include "status.hpp"

// The linker's bounds of the kernels' SHARED variables; null if there are none.
extern "C" __attribute__((weak)) char __start_emulated_shared[], __stop_emulated_shared[];

namespace emu {

Block block;

namespace {

constexpr size_t kStackBytes = 128 << 10;
constexpr size_t kStackGuardBytes = 64 << 10;
constexpr Site kEnd{Site::end, nullptr, 0};

Thread threads[kMaxThreads];
char* stack_tops[kMaxThreads];
Thread scheduler;
const Kernel* launched;
const void* launched_argument;
thread_local bool in_kernel;

// Why a thread was abandoned in mid-run.
struct {
    Status status;
    char reason[300];
} trap;

struct sigaction earlier_handlers[NSIG];

template <class... Values>
[[noreturn]] void abandon(Status status, const char* format, Values... values) {
    trap.status = status;
    std::snprintf(trap.reason, sizeof trap.reason, format, values...);
    Fiber abandoned;
    switch_fiber(&abandoned, &scheduler.fiber);
    __builtin_unreachable();
}

void on_signal(int number, siginfo_t* info, void*) {
    if (!in_kernel) {
        // Not ours: the instruction runs again, under the handler that was there before.
        sigaction(number, &earlier_handlers[number], nullptr);
    } else if (number == SIGFPE) {
        abandon(LAUNCH_FAILED, "%s", "an integer division by zero");
    } else {
        abandon(ILLEGAL_ADDRESS, "an access outside every allocation, at %p", info->si_addr);
    }
}

void catch_signals() {
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // The handler may never return.
    for (int number : {SIGSEGV, SIGBUS, SIGFPE}) {
        struct sigaction earlier;
        sigaction(number, &action, &earlier);
        if (earlier.sa_sigaction != on_signal) earlier_handlers[number] = earlier;
    }
}

char* stack_top(unsigned thread) {
    if (!stack_tops[thread]) {
        void* mapped = mmap(nullptr, kStackGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(mapped != MAP_FAILED, OUT_OF_MEMORY);
        mprotect(mapped, kStackGuardBytes, PROT_NONE);
        // Staggered, or all of a warp's frames would compete for the same cache sets.
        size_t stagger = thread % kWarpSize * 448;
        stack_tops[thread] = static_cast<char*>(mapped) + kStackGuardBytes + kStackBytes - stagger;
    }
    return stack_tops[thread];
}

void start_thread() {
    launched->run(launched_argument);
    wait_at(&kEnd);
    __builtin_unreachable();
}

// 0, 1, ... count - 1 in the chosen order. A shuffle advances `seed`.
std::vector<unsigned> ordered(unsigned count, Order order, uint64_t& seed) {
    std::vector<unsigned> items(count);
    std::iota(items.begin(), items.end(), 0u);
    if (order == Order::reverse) std::reverse(items.begin(), items.end());
    for (; order == Order::shuffle && count > 1; --count) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;  // Knuth's MMIX generator.
        std::swap(items[count - 1], items[(seed >> 32) * count >> 32]);
    }
    return items;
}

std::string whereabouts(const Thread& thread) {
    const Site& site = *thread.waits_at;
    std::string name = "thread " + std::to_string(thread.index.x);
    if (site.kind == Site::end) return name + " has exited";
    return name + " waits at the " + (site.kind == Site::barrier ? "barrier" : "warp operation") +
           " at " + site.file + ":" + std::to_string(site.line);
}

void require_together(const Thread& one, const Thread& other) {
    if (one.waits_at == other.waits_at) return;
    throw Failure{LAUNCH_FAILED, whereabouts(one) + ", but " + whereabouts(other)};
}

struct Warp {
    Thread* lanes;
    unsigned count;
    Thread* first_to_run;

    // Runs until all lanes are at one barrier, or have ended.
    void run() const {
        for (;;) {
            run_each_lane();
            Site::Kind kind = lanes->waits_at->kind;
            if (kind == Site::barrier || kind == Site::end) return;
            require(count == kWarpSize, LAUNCH_FAILED, "a warp operation in a partial warp");
            if (kind == Site::ballot) {
                block.ballot = 0;
                for (unsigned i = 0; i < kWarpSize; ++i) block.ballot |= lanes[i].offered << i;
            } else {
                for (unsigned i = 0; i < kWarpSize; ++i) block.exchanged[i] = lanes[i].offered;
            }
        }
    }

    void run_each_lane() const {
        block.running = first_to_run;
        in_kernel = true;
        switch_fiber(&scheduler.fiber, &first_to_run->fiber);
        in_kernel = false;
        if (trap.status != SUCCESS) {
            std::string thread = "thread " + std::to_string(block.running->index.x);
            throw Failure{trap.status, thread + ": " + trap.reason};
        }
        for (unsigned i = 1; i < count; ++i) {
            if (lanes[i].waits_at != lanes->waits_at) require_together(*lanes, lanes[i]);
        }
    }
};

Warp start_warp(unsigned first, unsigned count, Settings& settings) {
    Thread* next = &scheduler;
    std::vector<unsigned> order = ordered(count, settings.thread_order, settings.seed);
    for (auto lane = order.rbegin(); lane != order.rend(); ++lane) {
        Thread& thread = threads[first + *lane];
        thread.index.x = first + *lane;
        thread.next = next;
        prepare(thread.fiber, stack_top(thread.index.x), start_thread);
        next = &thread;
    }
    return {threads + first, count, next};
}

void run_block(Settings& settings) {
    poison(__start_emulated_shared, __stop_emulated_shared - __start_emulated_shared);
    std::vector<Warp> warps;
    for (unsigned first = 0; first < block.threads.x; first += kWarpSize) {
        warps.push_back(start_warp(first, std::min(kWarpSize, block.threads.x - first), settings));
    }
    do {
        for (unsigned i : ordered(warps.size(), settings.thread_order, settings.seed)) {
            warps[i].run();
        }
        for (const Warp& warp : warps) require_together(threads[0], *warp.lanes);
    } while (threads[0].waits_at != &kEnd);
}

}  // namespace

void poison(void* start, size_t bytes) {
    static_assert(sizeof(wchar_t) == 4);
    if (bytes > 0) std::wmemset(static_cast<wchar_t*>(start), 0x7ff5a5a5, bytes / 4);
}

void run_grid(const Kernel& kernel, const void* argument, unsigned blocks, unsigned threads,
              Settings& settings) {
    catch_signals();
    launched = &kernel;
    launched_argument = argument;
    trap.status = SUCCESS;
    block.blocks.x = blocks;
    block.threads.x = threads;
    try {
        for (unsigned index : ordered(blocks, settings.block_order, settings.seed)) {
            block.index.x = index;
            run_block(settings);
        }
    } catch (Failure& failure) {
        failure.fault = "block " + std::to_string(block.index.x) + ": " + failure.fault;
        throw;
    }
}

// Kernels are compiled with a few of -fsanitize's checks, which call these and not libubsan.
struct CheckedLine {
    const char* file;
    unsigned line;
};

extern "C" void __ubsan_handle_out_of_bounds_abort(const CheckedLine* at, size_t) {
    abandon(ILLEGAL_ADDRESS, "an index outside its array at %s:%u", at->file, at->line);
}

extern "C" void __ubsan_handle_type_mismatch_v1_abort(const CheckedLine* at, size_t) {
    abandon(MISALIGNED_ADDRESS, "a misaligned access at %s:%u", at->file, at->line);
}

// A GPU would saturate and the host would not, so the two would silently part.
extern "C" void __ubsan_handle_float_cast_overflow_abort(const CheckedLine* at, size_t) {
    abandon(LAUNCH_FAILED, "a float that does not fit its integer at %s:%u", at->file, at->line);
}

}  // namespace emu
