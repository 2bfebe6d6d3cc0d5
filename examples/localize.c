// Finds a scan in a map, with no guess.
//
//     cc examples/localize.c $(pkg-config --cflags --libs ndt_match) -o localize
//     ./localize data/map.pcd data/scan.pcd

#include <ndt_match.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s MAP SCAN\n", argv[0]);
        return 2;
    }
    ndtm_matcher *matcher = NULL;
    ndtm_cloud *cloud = NULL;
    ndtm_points scan;  // For your own buffer: {&points[0].x, count, sizeof *points, NDTM_FLOAT32}
    ndtm_alignment found = {.size = sizeof found};

    ndtm_error error = ndtm_matcher_open(argv[1], NULL, &matcher);
    if (!error) error = ndtm_cloud_read(argv[2], &cloud, &scan);
    if (!error) error = ndtm_matcher_search(matcher, scan, NULL, 0, NULL, &found);
    ndtm_cloud_free(cloud);
    ndtm_matcher_free(matcher);

    if (error) {
        fprintf(stderr, "error: %s\n", ndtm_last_error());
        return 2;
    }
    if (found.status != NDTM_LOCALIZED) {
        fprintf(stderr, "not trusted: %s\n", found.reason);
        return 1;
    }
    const double *pose = found.map_from_scan;
    printf("localized at %.2f %.2f %.2f\n", pose[3], pose[7], pose[11]);
    return 0;
}
