// The wgpu back end through the C ABI, from the repository's root. It is apart from test_c.c, since
// valgrind would take minutes over a software driver's compiler.

#include "common.h"

enum { SKIPPED = 77 };

int main(void) {
    uint32_t count;
    if (ndtm_adapter_count(&count) == NDTM_ERROR_GPU) {
        CHECK(count == 0 && !getenv("NDT_MATCH_REQUIRE_WGPU"));
        return SKIPPED;
    }
    ndtm_device adapter = {.size = sizeof adapter};
    INVALID(ndtm_adapter_get(count, &adapter), "no adapter");
    CHECK(!ndtm_adapter_get(count - 1, &adapter) && adapter.kind[0]);

    const ndtm_config config = {
        .size = sizeof config, .backend = NDTM_BACKEND_WGPU, .device = count - 1, .has_device = 1};
    ndtm_matcher *matcher;
    ndtm_info info = {.size = sizeof info};
    CHECK(!ndtm_matcher_open("data/map.pcd", &config, &matcher) && !ndtm_matcher_info(matcher, &info));
    CHECK(!strcmp(info.device, adapter.name) && !strcmp(info.gpu_api, adapter.gpu_api));

    ndtm_cloud *file;
    ndtm_points scan;
    double truth[16];
    ndtm_alignment found = {.size = sizeof found};
    read_pose("data/truth.txt", truth);
    CHECK(!ndtm_cloud_read("data/scan.pcd", &file, &scan));
    CHECK(!ndtm_matcher_align(matcher, scan, truth, NULL, &found) && found.backend == NDTM_BACKEND_GPU);
    CHECK(found.status == NDTM_LOCALIZED && is_right(found.map_from_scan, truth));
    ndtm_cloud_free(file);
    ndtm_matcher_free(matcher);
    return 0;
}
