// ndt-match as a pcl::Registration, in place of PCL's NDT, ndt_omp or ndt_gpu.
// Link with -lndt_match. docs/migrating.md goes through their settings.
#pragma once

#include <ndt_match.h>
#include <pcl/common/transforms.h>
#include <pcl/registration/registration.h>

#include <Eigen/Geometry>
#include <algorithm>
#include <cstring>
#include <memory>
#include <ndt_match/lazy_kdtree.hpp>
#include <string>

namespace ndt_match {

// Trust only Localized: more may be added.
enum class Status : ndtm_status {
  Lost = NDTM_LOST,
  Degenerate = NDTM_DEGENERATE,
  Localized = NDTM_LOCALIZED,
};

// ndt_omp's names, and then PCL's others, for setNeighborhoodSearchMethod().
enum NeighborSearchMethod { KDTREE, DIRECT26, DIRECT7, DIRECT1, RADIUS, DIRECT27 };

// hasConverged() is true only for a trusted pose. As in PCL, a failed align() prints its error and
// throws nothing. Use an object from one thread at a time; copies share their map, and are cheap.
template <typename PointSource, typename PointTarget, typename Scalar = float>
class Registration : public pcl::Registration<PointSource, PointTarget, Scalar> {
  using Base = pcl::Registration<PointSource, PointTarget, Scalar>;

 public:
  using Ptr = pcl::shared_ptr<Registration>;
  using ConstPtr = pcl::shared_ptr<const Registration>;
  using Vector3 = Eigen::Matrix<Scalar, 3, 1>;
  using Affine3 = Eigen::Transform<Scalar, 3, Eigen::Affine>;
  using typename Base::Matrix4;
  using typename Base::PointCloudSource;
  using typename Base::PointCloudSourceConstPtr;
  using typename Base::PointCloudTarget;
  using typename Base::PointCloudTargetConstPtr;

  Registration() {
    this->reg_name_ = "ndt_match::Registration";
    // PCL's defaults, for programs that read them back.
    this->max_iterations_ = 35;
    this->transformation_epsilon_ = 0.1;
    config_.size = sizeof config_;
    config_.resolution_m = 1.0;
    options_.size = sizeof options_;
    result_.size = sizeof result_;
  }

  // PCL would keep the last cloud in place of an empty one, and report that cloud's pose.
  void setInputSource(const PointCloudSourceConstPtr& cloud) override {
    if (cloud && !cloud->empty()) return Base::setInputSource(cloud);
    this->input_.reset(new PointCloudSource);
    this->indices_.reset();
  }

  // Builds the map. If that fails, so does each align().
  void setInputTarget(const PointCloudTargetConstPtr& cloud) override {
    this->target_ = cloud ? cloud : PointCloudTargetConstPtr(new PointCloudTarget);
    typename Base::KdTreePtr tree(new detail::LazyKdTree<PointTarget>(this->target_));
    this->setSearchMethodTarget(tree, /*force_no_recompute=*/true);
    // Swapping the tile spares a GPU its start, but a copy of this object must keep its own map.
    const bool may_swap =
        matcher_.use_count() == 1 && config_.resolution_m != 0 && !this->target_->empty();
    if (!may_swap || ndtm_matcher_add_tile(matcher_.get(), "map", view(*this->target_))) build();
  }

  using Base::align;

  // ndt_gpu's form, with no output cloud.
  void align(const Matrix4& guess) {
    PointCloudSource output;
    align(output, guess);
  }

  // Settings. Those of the map build it again if there is a target, so set them before it.

  // In metres: 1 by default, as in PCL. With 0 it is chosen from the target.
  void setResolution(float resolution_m) {
    ndtm_config config = config_;
    config.resolution_m = resolution_m;
    setConfig(config);
  }
  float getResolution() const { return static_cast<float>(config_.resolution_m); }

  // With 0, the default, one a core.
  void setNumThreads(int count) {
    ndtm_config config = config_;
    config.threads = static_cast<uint32_t>(std::max(count, 0));
    setConfig(config);
  }
  void setNumberOfThreads(unsigned count = 0) { setNumThreads(static_cast<int>(count)); }
  int getNumThreads() const { return static_cast<int>(config_.threads); }

  // The back end, the device and its memory: change what getConfig() gives.
  void setConfig(ndtm_config config) {
    config.size = sizeof config;
    if (std::memcmp(&config, &config_, sizeof config) == 0) return;
    config_ = config;
    if (this->target_) build();
  }
  ndtm_config getConfig() const { return config_; }

  // Downsampling, restarts and the time limit: change what getAlignOptions() gives.
  void setAlignOptions(ndtm_align_options options) {
    options.size = sizeof options;
    options_ = options;
  }
  ndtm_align_options getAlignOptions() const { return options_; }

  // How good each guess is, ordered as getCovariance(). No pose that it rules out is trusted.
  // This and setPlanar() are among the align options.
  void setGuessCovariance(const Eigen::Matrix<double, 6, 6>& covariance) {
    Rows<6>::Map(options_.guess_covariance) = covariance;
    options_.has_guess_covariance = 1;
  }
  void clearGuessCovariance() {
    Rows<6>::Map(options_.guess_covariance).setZero();
    options_.has_guess_covariance = 0;
  }

  // The vehicle moves on a plane: z, roll and pitch stay the guess's, and need no support.
  void setPlanar(bool is_planar) { options_.planar = is_planar; }
  bool getPlanar() const { return options_.planar != 0; }

  // Settings that are not needed, and have no effect. So it is with setTransformationEpsilon(), and
  // with setMaximumIterations() but for 0, which judges the guess without moving it.

  void setStepSize(double step_size) { step_size_ = step_size; }
  double getStepSize() const { return step_size_; }
  void setOutlierRatio(double ratio) { outlier_ratio_ = ratio; }
  double getOutlierRatio() const { return outlier_ratio_; }
  void setOulierRatio(double ratio) { setOutlierRatio(ratio); }  // Sic, in PCL and ndt_gpu.
  double getOulierRatio() const { return getOutlierRatio(); }
  void setMinPointPerVoxel(unsigned) {}
  void setNeighborhoodSearchMethod(int method) { neighborhood_ = method; }
  // pcl::NeighborSearchMethod, which only the latest PCL declares, and numbers in its own way.
  template <typename Method, typename = decltype(Method::DIRECT27)>
  void setNeighborhoodSearchMethod(Method method) {
    neighborhood_ = method == Method::RADIUS     ? RADIUS
                    : method == Method::DIRECT27 ? DIRECT27
                    : method == Method::DIRECT26 ? DIRECT26
                    : method == Method::DIRECT1  ? DIRECT1
                                                 : DIRECT7;
  }
  NeighborSearchMethod getNeighborhoodSearchMethod() const {
    return static_cast<NeighborSearchMethod>(neighborhood_);
  }

  // The last align().

  Status getStatus() const { return static_cast<Status>(result_.status); }
  // Why the status is not Localized, or the error's message.
  std::string getReason() const { return result_.reason; }
  // The reason's code, the rival, the degenerate directions and the measures, among the rest.
  const ndtm_alignment& getAlignment() const { return result_; }
  // NDTM_OK unless it failed, as against finding a poor match.
  ndtm_error getError() const { return error_; }
  int getFinalNumIteration() const { return this->nr_iterations_; }

  // In doubles: far from the origin, getFinalTransformation()'s floats lose centimetres.
  Eigen::Isometry3d getFinalPose() const {
    return Eigen::Isometry3d(Eigen::Matrix4d(Eigen::Map<const Rows<4>>(result_.map_from_scan)));
  }
  // Of x, y, z and rotation about the map's axes, as ROS orders them.
  Eigen::Matrix<double, 6, 6> getCovariance() const {
    return Eigen::Map<const Rows<6>>(result_.covariance);
  }

  // Autoware's scores at that pose, or 0 if it failed. Like getFitnessScore(), they are computed
  // when asked for, on the CPU, from the source and the target as they are then.
  double getTransformationProbability() const { return scored().transform_probability; }
  double getTransformationLikelihood() const { return getTransformationProbability(); }
  double getNearestVoxelTransformationLikelihood() const { return scored().nvtl; }

  // From x, y, z, roll, pitch and yaw, in the order of PCL's NDT: R = Rx Ry Rz.
  static void convertTransform(const Eigen::Matrix<double, 6, 1>& values, Affine3& transform) {
    Eigen::Affine3d pose(Eigen::Translation3d(values.head<3>()));
    for (int axis = 0; axis < 3; ++axis) {
      pose.rotate(Eigen::AngleAxisd(values[3 + axis], Eigen::Vector3d::Unit(axis)));
    }
    transform = pose.cast<Scalar>();
  }
  static void convertTransform(const Eigen::Matrix<double, 6, 1>& values, Matrix4& matrix) {
    Affine3 transform;
    convertTransform(values, transform);
    matrix = transform.matrix();
  }

  // For ndtm_matcher_info() or ndtm_matcher_search(). Null with no map; valid until that changes.
  const ndtm_matcher* getMatcher() const { return matcher_.get(); }

 protected:
  // `output` comes as the source's points, or those of them that setIndices() chose.
  void computeTransformation(PointCloudSource& output, const Matrix4& guess) override {
    const Rows<4> rows = guess.template cast<double>();
    ndtm_align_options options = options_;
    // PCL counts other steps than ours, so its limit would only cut them short.
    if (this->max_iterations_ <= 0) options.judge_only = 1;
    error_ = ndtm_matcher_align(matcher_.get(), view(output), rows.data(), &options, &result_);
    if (!matcher_) {
      error_ = map_error_;
      result_.reason[map_problem_.copy(result_.reason, sizeof result_.reason - 1)] = '\0';
    }
    scores_.size = 0;
    this->converged_ = result_.status == NDTM_LOCALIZED;
    this->nr_iterations_ = static_cast<int>(result_.iterations);
    if (error_ == NDTM_OK) {
      this->final_transformation_ = getFinalPose().matrix().template cast<Scalar>();
    } else {
      PCL_ERROR("[%s::align] %s\n", this->reg_name_.c_str(), result_.reason);
      this->final_transformation_ = guess;
    }
    pcl::transformPointCloud(output, output, this->final_transformation_);
  }

 private:
  template <int N>
  using Rows = Eigen::Matrix<double, N, N, Eigen::RowMajor>;

  template <typename Point>
  static ndtm_points view(const pcl::PointCloud<Point>& cloud) {
    return {cloud.empty() ? nullptr : &cloud[0].x, cloud.size(), sizeof(Point), NDTM_FLOAT32};
  }

  // The old matcher lives until the new one is made, and so keeps the GPU's context open.
  void build() {
    ndtm_matcher* made = nullptr;
    map_error_ = ndtm_matcher_new(view(*this->target_), &config_, &made);
    map_problem_ = made ? "" : ndtm_last_error();
    matcher_.reset();
    if (made) matcher_.reset(made, ndtm_matcher_free);
  }

  const ndtm_alignment& scored() const {
    if (scores_.size != 0) return scores_;
    scores_.size = sizeof scores_;
    PointCloudSource source;
    if (this->input_) source = *this->input_;
    if (this->input_ && this->indices_ && !this->fake_indices_) {
      source = PointCloudSource(*this->input_, *this->indices_);
    }
    ndtm_align_options options{};
    options.size = sizeof options;
    options.judge_only = options.no_restarts = options.keep_every_point = options.scores = 1;
    const double* pose = result_.map_from_scan;
    if (ndtm_matcher_align(matcher_.get(), view(source), pose, &options, &scores_) != NDTM_OK) {
      scores_.transform_probability = scores_.nvtl = 0;
    }
    return scores_;
  }

  ndtm_config config_{};
  ndtm_align_options options_{};
  double step_size_ = 0.1;
  double outlier_ratio_ = 0.55;
  int neighborhood_ = DIRECT7;

  std::shared_ptr<ndtm_matcher> matcher_;
  ndtm_error map_error_ = NDTM_OK;
  std::string map_problem_;

  ndtm_error error_ = NDTM_OK;
  ndtm_alignment result_{};
  mutable ndtm_alignment scores_{};  // Its size is zero until they are computed.
};

}  // namespace ndt_match
