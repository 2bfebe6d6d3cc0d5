// A detail of pcl.hpp.
#pragma once

#include <pcl/common/point_tests.h>
#include <pcl/search/kdtree.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <vector>

namespace ndt_match {
namespace detail {

// PCL's k-d tree, built by the first search. Aligning needs none, but getFitnessScore() is not
// virtual, and searches whichever tree the base class holds.
template <typename Point>
class LazyKdTree : public pcl::search::KdTree<Point> {
  using Base = pcl::search::KdTree<Point>;

 public:
  explicit LazyKdTree(const typename pcl::PointCloud<Point>::ConstPtr& cloud) {
    this->input_ = cloud;
  }

  using Base::nearestKSearch;
  using Base::radiusSearch;

  int nearestKSearch(const Point& point, int count, std::vector<int>& indices,
                     std::vector<float>& distances_m2) const override {
    if (canSearch(point)) return Base::nearestKSearch(point, count, indices, distances_m2);
    // getFitnessScore() reads a distance whatever the count, and passes over an infinite one.
    indices.assign(1, -1);
    distances_m2.assign(1, std::numeric_limits<float>::infinity());
    return 0;
  }

  int radiusSearch(const Point& point, double radius_m, std::vector<int>& indices,
                   std::vector<float>& distances_m2, unsigned most = 0) const override {
    if (canSearch(point)) return Base::radiusSearch(point, radius_m, indices, distances_m2, most);
    indices.clear();
    distances_m2.clear();
    return 0;
  }

 private:
  // PCL's tree aborts on a query that is not finite, and crashes if it has no point.
  bool canSearch(const Point& point) const {
    std::call_once(built_, [this] {
      const auto& cloud = this->input_;
      has_points_ = std::any_of(cloud->begin(), cloud->end(),
                                [](const Point& each) { return pcl::isFinite(each); });
      if (has_points_) this->tree_->setInputCloud(cloud, this->indices_);
    });
    return has_points_ && pcl::isFinite(point);
  }

  mutable std::once_flag built_;
  mutable bool has_points_ = false;
};

}  // namespace detail
}  // namespace ndt_match
