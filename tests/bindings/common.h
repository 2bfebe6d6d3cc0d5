// What the C and C++ tests and benchmarks share.
#pragma once

#include <math.h>
#include <ndt_match.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                  \
    do {                                                                                  \
        if (!(condition)) {                                                               \
            fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", __FILE__, __LINE__,    \
                    #condition, ndtm_last_error());                                       \
            exit(1);                                                                      \
        }                                                                                 \
    } while (0)

#define REFUSED(call, code, words) CHECK((call) == (code) && strstr(ndtm_last_error(), words))
#define INVALID(call, words) REFUSED(call, NDTM_ERROR_INVALID, words)

static inline void read_pose(const char *path, double pose[16]) {
    FILE *file = fopen(path, "r");
    CHECK(file);
    for (int index = 0; index < 16; index++) CHECK(fscanf(file, "%lf", &pose[index]) == 1);
    fclose(file);
}

// Within 0.1 m and 1°.
static inline int is_right(const double found[16], const double truth[16]) {
    double distance_m2 = 0, trace = 0;
    for (int row = 0; row < 12; row += 4) {
        distance_m2 += pow(found[row + 3] - truth[row + 3], 2);
        for (int at = row; at < row + 3; at++) trace += found[at] * truth[at];
    }
    return distance_m2 <= 0.01 && (trace - 1) / 2 >= cos(atan(1) / 45);
}
