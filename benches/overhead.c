// What a call from C takes beyond the Rust call's own `elapsed`: bench_overhead MAP SCAN TRUTH

#define _POSIX_C_SOURCE 199309L
#include <time.h>

#include "../tests/bindings/common.h"

enum { RUNS = 2000 };

static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e6 * time.tv_sec + 1e-3 * time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    ndtm_matcher *matcher;
    ndtm_cloud *cloud;
    ndtm_points scan;
    double truth[16], guess[16], call_us[RUNS], over_us[RUNS];
    CHECK(!ndtm_matcher_open(argv[1], NULL, &matcher) && !ndtm_cloud_read(argv[2], &cloud, &scan));
    read_pose(argv[3], truth);
    read_pose(argv[3], guess);
    guess[3] += 0.3;

    ndtm_alignment found = {.size = sizeof found};
    for (int run = 0; run < RUNS; run++) {
        const double began_us = now_us();
        CHECK(!ndtm_matcher_align(matcher, scan, guess, NULL, &found));
        call_us[run] = now_us() - began_us;
        over_us[run] = call_us[run] - 1e6 * found.elapsed_s;
        CHECK(found.status == NDTM_LOCALIZED && is_right(found.map_from_scan, truth));
    }
    qsort(call_us, RUNS, sizeof(double), ascending);
    qsort(over_us, RUNS, sizeof(double), ascending);
    printf("C on the %s: call %.1f us, over Rust %.1f us (99th percentile %.1f)\n",
           found.backend == NDTM_BACKEND_GPU ? "gpu" : "cpu", call_us[RUNS / 2], over_us[RUNS / 2],
           over_us[RUNS * 99 / 100]);
    ndtm_cloud_free(cloud);
    ndtm_matcher_free(matcher);
}
