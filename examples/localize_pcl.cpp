// A program for PCL's NDT, in which only the type has changed. CMakeLists.txt builds it.
//
//     ./localize_pcl data/map.pcd data/scan.pcd 73 0 0.4

#include <pcl/io/pcd_io.h>
#include <pcl/point_types.h>

#include <cstdio>
#include <cstdlib>
#include <ndt_match/pcl.hpp>

int main(int argc, char** argv) {
    using Cloud = pcl::PointCloud<pcl::PointXYZ>;
    Cloud::Ptr map(new Cloud), scan(new Cloud);
    if (argc != 6 || pcl::io::loadPCDFile(argv[1], *map) || pcl::io::loadPCDFile(argv[2], *scan)) {
        std::fprintf(stderr, "usage: %s MAP.pcd SCAN.pcd X Y YAW\n", argv[0]);
        return 2;
    }
    const Eigen::Affine3f guess = Eigen::Translation3f(std::atof(argv[3]), std::atof(argv[4]), 0) *
                                  Eigen::AngleAxisf(std::atof(argv[5]), Eigen::Vector3f::UnitZ());

    ndt_match::Registration<pcl::PointXYZ, pcl::PointXYZ> ndt;  // Was NormalDistributionsTransform.
    ndt.setResolution(2.0);
    ndt.setInputTarget(map);
    ndt.setInputSource(scan);
    Cloud aligned;
    ndt.align(aligned, guess.matrix());

    if (!ndt.hasConverged()) {
        std::fprintf(stderr, "not trusted: %s\n", ndt.getReason().c_str());
        return 1;
    }
    const Eigen::Matrix4f pose = ndt.getFinalTransformation();
    std::printf("localized at %.2f %.2f %.2f\n", pose(0, 3), pose(1, 3), pose(2, 3));
}
