// What the PCL test and benchmark share.
#pragma once

#include <pcl/point_cloud.h>

#include <Eigen/Core>
#include <string>

#include "common.h"

using Pose = Eigen::Matrix<double, 4, 4, Eigen::RowMajor>;

inline Pose read_pose(const std::string& path) {
    Pose pose;
    read_pose(path.c_str(), pose.data());
    return pose;
}

inline bool is_right(const Eigen::Matrix4f& found, const Pose& truth) {
    return is_right(Pose(found.cast<double>()).data(), truth.data());
}

// With our reader, because PCL's brings in VTK.
template <typename Point>
typename pcl::PointCloud<Point>::Ptr read_cloud(const std::string& path) {
    ndtm_cloud* file;
    ndtm_points points;
    CHECK(!ndtm_cloud_read(path.c_str(), &file, &points) && points.scalar == NDTM_FLOAT32);
    typename pcl::PointCloud<Point>::Ptr cloud(new pcl::PointCloud<Point>);
    cloud->resize(points.count);
    const char* row = static_cast<const char*>(points.xyz);
    for (Point& point : *cloud) {
        point.getVector3fMap() = Eigen::Vector3f(reinterpret_cast<const float*>(row));
        row += points.stride;
    }
    ndtm_cloud_free(file);
    return cloud;
}

inline std::string real_data() {
    const char* folder = getenv("NDT_MATCH_DATA");
    return folder ? folder : "../shared/data";
}
