// Times PCL's NDT beside ours, through a pcl::Registration pointer: bench_pcl [GUESSES]

#include <pcl/point_types.h>
#include <pcl/registration/ndt.h>

#include <chrono>
#include <fstream>
#include <ndt_match/pcl.hpp>

#include "../tests/bindings/common.hpp"

using Point = pcl::PointXYZ;
using Cloud = pcl::PointCloud<Point>;
using Base = pcl::Registration<Point, Point>;
using Ours = ndt_match::Registration<Point, Point>;

struct Case {
    std::string name, map, scan;
    float resolution_m;
};

template <typename Work>
double time_ms(Work work) {
    const auto began = std::chrono::steady_clock::now();
    work();
    const auto taken = std::chrono::steady_clock::now() - began;
    return std::chrono::duration<double, std::milli>(taken).count();
}

// Prints a row, and returns the median.
template <typename Ndt>
double measure(const char* label, Ndt ndt, const Case& test, size_t count, double pcl_ms) {
    const std::string folder = real_data() + "/" + test.name + "/";
    // As in PCL's tutorial, but for this: it is a squared length, and 0.01 stops at the first step.
    ndt.setTransformationEpsilon(1e-4);
    ndt.setStepSize(0.1);
    ndt.setResolution(test.resolution_m);
    ndt.setMaximumIterations(35);
    Base* base = &ndt;
    base->setInputTarget(read_cloud<Point>(folder + test.map));
    const Cloud::Ptr scan = read_cloud<Point>(folder + test.scan);
    const Pose truth = read_pose(folder + "truth.txt");

    Cloud output;
    base->setInputSource(scan);
    base->align(output, truth.cast<float>());  // PCL builds its k-d tree in the first.

    std::ifstream guesses(folder + "guesses-near.txt");
    std::vector<double> times_ms;
    int right = 0, trusted_wrong = 0;
    for (std::string line; times_ms.size() < count && std::getline(guesses, line);) {
        float v[6];
        if (sscanf(line.c_str(), "%f %f %f %f %f %f", v, v + 1, v + 2, v + 3, v + 4, v + 5) != 6) {
            continue;
        }
        const Eigen::Affine3f guess = pcl::getTransformation(v[0], v[1], v[2], v[3], v[4], v[5]);
        times_ms.push_back(time_ms([&] {
            base->setInputSource(scan);
            base->align(output, guess.matrix());
        }));
        const bool is_found = is_right(base->getFinalTransformation(), truth);
        right += is_found && base->hasConverged();
        trusted_wrong += !is_found && base->hasConverged();
    }
    CHECK(!times_ms.empty());
    std::sort(times_ms.begin(), times_ms.end());
    const double median_ms = times_ms[times_ms.size() / 2];
    std::printf("| %s | %s | %.3f | %.0f | %d of %zu | %d |\n", test.name.c_str(), label, median_ms,
                pcl_ms > 0 ? pcl_ms / median_ms : 1, right, times_ms.size(), trusted_wrong);
    return median_ms;
}

Ours ours(ndtm_backend backend, int threads) {
    Ours ndt;
    ndtm_config config = ndt.getConfig();
    config.backend = backend;
    ndt.setConfig(config);
    ndt.setNumThreads(threads);
    return ndt;
}

int main(int argc, char** argv) {
    const size_t count = argc > 1 ? std::atoi(argv[1]) : 100;
    ndtm_device gpu{};
    gpu.size = sizeof gpu;
    const bool has_gpu = ndtm_device_get(0, &gpu) == NDTM_OK;
    std::puts("| Case | Type | Median ms | Ratio | Right | Converged, but not right |");
    std::puts("|---|---|---|---|---|---|");
    for (const Case& test : {Case{"hdl", "bench-map.pcd", "bench-scan.pcd", 1},
                             Case{"kitti07", "map.pcd", "bench-scan.pcd", 2}}) {
        const pcl::NormalDistributionsTransform<Point, Point> theirs;
        const double pcl_ms = measure("PCL " PCL_VERSION_PRETTY, theirs, test, count, 0);
        measure("ours, one CPU thread", ours(NDTM_BACKEND_CPU, 1), test, count, pcl_ms);
        if (has_gpu) measure(gpu.name, ours(NDTM_BACKEND_GPU, 0), test, count, pcl_ms);
    }
}
