// The PCL class, from the repository's root. With --real, on the real data.

#include <pcl/filters/approximate_voxel_grid.h>
#include <pcl/point_types.h>

#include <array>
#include <fstream>
#include <functional>
#include <ndt_match/pcl.hpp>
#include <thread>
#include <type_traits>

#include "common.hpp"

using Point = pcl::PointXYZ;
using Cloud = pcl::PointCloud<Point>;
using Base = pcl::Registration<Point, Point>;
using Ndt = ndt_match::Registration<Point, Point>;

// Every member must compile, also for another point type and doubles.
template class ndt_match::Registration<pcl::PointXYZI, pcl::PointXYZI, double>;

namespace {

Cloud::Ptr map, scan;
Pose truth;
Eigen::Matrix4f guess;

bool localizes(Base& base, const Eigen::Matrix4f& from = guess, const Pose& right = truth) {
    Cloud output;
    base.align(output, from);
    return base.hasConverged() && is_right(base.getFinalTransformation(), right);
}

Ndt ready() {
    Ndt ndt;
    ndt.setResolution(2);
    ndt.setInputTarget(map);
    ndt.setInputSource(scan);
    return ndt;
}

Cloud::Ptr raised(const Cloud& cloud, float height_m) {
    Cloud::Ptr moved(new Cloud(cloud));
    for (Point& point : *moved) point.z += height_m;
    return moved;
}

// As PCL's master declares it.
enum class MasterMethod { RADIUS, DIRECT27, DIRECT26, DIRECT7, DIRECT1 };

void the_setters_of_pcls_master_are_taken() {
    Ndt ndt = ready();
    ndt.setNumberOfThreads(1);
    ndt.setNeighborhoodSearchMethod(MasterMethod::DIRECT26);
    CHECK(ndt.getNumThreads() == 1 && ndt.getNeighborhoodSearchMethod() == ndt_match::DIRECT26);
    ndt.setNeighborhoodSearchMethod(ndt_match::NeighborSearchMethod::RADIUS);
    CHECK(ndt.getNeighborhoodSearchMethod() == ndt_match::RADIUS && localizes(ndt));

    Eigen::Matrix<double, 6, 1> values;
    values << 1, 2, 3, M_PI / 2, 0, M_PI / 2;
    Ndt::Matrix4 matrix;
    Ndt::convertTransform(values, matrix);
    CHECK((matrix * Eigen::Vector4f(1, 0, 0, 1)).isApprox(Eigen::Vector4f(1, 2, 4, 1)));
}

void settings_work_in_any_order() {
    std::array<int, 4> order{0, 1, 2, 3};
    do {
        Ndt ndt;
        const std::function<void()> steps[] = {
            [&] { ndt.setInputTarget(map); },
            [&] { ndt.setInputSource(scan); },
            [&] { ndt.setResolution(2); },
            [&] {
                ndt.setStepSize(0.01);
                ndt.setTransformationEpsilon(1);
                ndt.setMaximumIterations(1);
                ndt.setNumThreads(1);
                ndt.setNeighborhoodSearchMethod(ndt_match::DIRECT1);
            },
        };
        for (int step : order) steps[step]();
        CHECK(localizes(ndt));
        ndtm_info info{};
        info.size = sizeof info;
        CHECK(!ndtm_matcher_info(ndt.getMatcher(), &info));
        CHECK(info.resolution_m == 2 && info.threads == 1 && ndt.getStepSize() == 0.01);
    } while (std::next_permutation(order.begin(), order.end()));
}

void the_guess_covariance_and_the_plane_are_used() {
    Ndt ndt;
    ndtm_config config = ndt.getConfig();
    config.backend = NDTM_BACKEND_CPU;
    config.resolution_m = 2;
    ndt.setConfig(config);
    ndt.setInputTarget(map);
    ndt.setInputSource(scan);
    Eigen::Matrix4f off = truth.cast<float>();
    off(0, 3) += 3;
    Eigen::Matrix<double, 6, 6> covariance = 1e-4 * Eigen::Matrix<double, 6, 6>::Identity();
    ndt.setGuessCovariance(covariance);
    CHECK(!localizes(ndt, off) && ndt.getAlignment().reason_code != NDTM_REASON_NONE);
    covariance(0, 0) = 4;
    ndt.setGuessCovariance(covariance);
    CHECK(localizes(ndt, off));
    ndt.setGuessCovariance(-covariance);
    ndt.clearGuessCovariance();

    ndt.setPlanar(true);
    off = guess;
    off(2, 3) += 0.02f;
    CHECK(ndt.getPlanar() && localizes(ndt, off));
    CHECK((ndt.getFinalTransformation() - off).row(2).norm() < 1e-5);
}

void the_results_agree() {
    Ndt ndt = ready();
    Cloud output;
    ndt.align(output, guess);
    CHECK(ndt.getStatus() == ndt_match::Status::Localized && ndt.getReason().empty());
    CHECK(ndt.getFinalPose().matrix().cast<float>() == ndt.getFinalTransformation());
    CHECK(ndt.getCovariance().diagonal().minCoeff() > 0 && ndt.getFinalNumIteration() > 0);
    const Eigen::Vector3d moved = ndt.getFinalPose() * scan->back().getVector3fMap().cast<double>();
    CHECK(output.size() == scan->size());
    CHECK((output.back().getVector3fMap().cast<double>() - moved).norm() < 1e-4);
    const double probability = ndt.getTransformationProbability();
    CHECK(probability > 3 && ndt.getNearestVoxelTransformationLikelihood() > 2.3);

    ndt.setMaximumIterations(0);
    ndt.align(guess);
    CHECK(!ndt.hasConverged() && ndt.getFinalTransformation().isApprox(guess));
    CHECK(ndt.getTransformationProbability() < probability && ndt.getError() == NDTM_OK);
}

// A tree that was built before this change to the cloud would not see it.
void only_the_fitness_builds_the_tree() {
    Ndt ndt = ready();
    Base& base = ndt;
    const Cloud::Ptr target = raised(*map, 0);
    base.setInputTarget(target);
    CHECK(localizes(base));
    *target = *raised(*map, 100);
    CHECK(base.getFitnessScore() > 1000);

    base.setInputTarget(map);
    const double lazy = base.getFitnessScore();
    base.setSearchMethodTarget(Base::KdTreePtr(new Base::KdTree));
    CHECK(localizes(base) && lazy == base.getFitnessScore() && lazy < 5);
}

void a_new_target_replaces_the_old_but_not_a_copys() {
    Ndt ndt = ready();
    const Eigen::Affine3f up(Eigen::Translation3f(0, 0, 500));
    const Pose raised_truth = up.matrix().cast<double>() * truth;
    const ndtm_matcher* first = ndt.getMatcher();
    static_cast<Base&>(ndt).setInputTarget(raised(*map, 500));
    CHECK(ndt.getMatcher() == first);
    CHECK(localizes(ndt, up * guess, raised_truth) && !localizes(ndt) && !ndt.getReason().empty());

    Ndt copy;
    copy = ndt;
    ndt.setInputTarget(map);
    CHECK(localizes(ndt) && localizes(copy, up * guess, raised_truth));
}

void indices_choose_the_points() {
    Ndt ndt = ready();
    const Cloud::Ptr source = raised(*scan, 50);
    *source += *scan;
    ndt.setInputSource(source);
    ndt.setIndices(0, scan->size(), 1, scan->size());
    Ndt plain = ready();
    CHECK(localizes(ndt) && localizes(plain));
    CHECK(ndt.getTransformationProbability() == plain.getTransformationProbability());
}

void bad_input_is_an_error_and_never_the_last_pose() {
    Ndt ndt = ready();
    for (const Cloud::Ptr& nothing : {Cloud::Ptr(new Cloud), Cloud::Ptr()}) {
        CHECK(localizes(ndt));
        ndt.setInputSource(nothing);
        CHECK(!localizes(ndt) && ndt.getError() == NDTM_ERROR_EMPTY_SCAN);
        CHECK(ndt.getTransformationProbability() == 0);
        ndt.setInputSource(scan);
        ndt.setInputTarget(nothing);
        CHECK(!localizes(ndt) && ndt.getError() == NDTM_ERROR_EMPTY_MAP);
        CHECK(ndt.getReason().find("empty") != std::string::npos && ndt.getFitnessScore() > 1e300);
        ndt.setInputTarget(map);
    }
    CHECK(!localizes(ndt, guess * NAN) && ndt.getError() == NDTM_ERROR_INVALID);
    CHECK(ndt.getFitnessScore() > 1e300);
    ndt.setResolution(-1);
    CHECK(!localizes(ndt) && ndt.getReason().find("resolution") != std::string::npos);
    ndt.setResolution(0);
    CHECK(localizes(ndt));
    Ndt unset;
    CHECK(!localizes(unset) && unset.getTransformationProbability() == 0);
}

// The names and types of release 0.1.0. A member may gain overloads and optional parameters.
#define GIVES(call, ...) static_assert(std::is_same<decltype(call), __VA_ARGS__>::value, #call)

void the_first_release_keeps_its_names() {
    using ndt_match::Status;
    Ndt ndt = ready();
    const Ndt& read = ndt;
    GIVES(Ndt::Ptr(), pcl::shared_ptr<ndt_match::Registration<Point, Point, float>>);
    GIVES(Ndt::ConstPtr(), pcl::shared_ptr<const Ndt>);
    GIVES(Ndt::Matrix4(), Eigen::Matrix4f);
    GIVES(Ndt::PointCloudSource(), Cloud);
    GIVES(Ndt::PointCloudTarget(), Cloud);
    GIVES(Ndt::PointCloudSourceConstPtr(), Cloud::ConstPtr);
    GIVES(Ndt::PointCloudTargetConstPtr(), Cloud::ConstPtr);
    GIVES(read.getResolution(), float);
    GIVES(read.getNumThreads(), int);
    GIVES(read.getConfig(), ndtm_config);
    GIVES(read.getAlignOptions(), ndtm_align_options);
    GIVES(read.getStepSize(), double);
    GIVES(read.getOutlierRatio(), double);
    GIVES(read.getOulierRatio(), double);
    GIVES(read.getNeighborhoodSearchMethod(), ndt_match::NeighborSearchMethod);
    GIVES(read.getStatus(), Status);
    GIVES(read.getReason(), std::string);
    GIVES(read.getError(), ndtm_error);
    GIVES(read.getFinalNumIteration(), int);
    GIVES(read.getFinalPose(), Eigen::Isometry3d);
    GIVES(read.getCovariance(), Eigen::Matrix<double, 6, 6>);
    GIVES(read.getTransformationProbability(), double);
    GIVES(read.getTransformationLikelihood(), double);
    GIVES(read.getNearestVoxelTransformationLikelihood(), double);
    GIVES(read.getMatcher(), const ndtm_matcher*);
    CHECK(int(Status::Lost) == 0 && int(Status::Degenerate) == 1 && int(Status::Localized) == 2);
    CHECK(ndt_match::KDTREE == 0 && ndt_match::DIRECT26 == 1);
    CHECK(ndt_match::DIRECT7 == 2 && ndt_match::DIRECT1 == 3);

    CHECK(Ndt().getResolution() == 1 && read.getResolution() == 2 && read.getNumThreads() == 0);
    ndt.setMinPointPerVoxel(6);
    ndt.setOutlierRatio(0.25);
    CHECK(read.getOulierRatio() == 0.25);
    ndt.setOulierRatio(0.5);
    CHECK(read.getOutlierRatio() == 0.5);
    ndtm_config config = read.getConfig();
    config.threads = 3;
    ndt.setConfig(config);
    ndtm_align_options options = read.getAlignOptions();
    options.judge_only = 1;
    ndt.setAlignOptions(options);
    ndt.align(guess);
    CHECK(read.getNumThreads() == 3 && ndt.getFinalTransformation().isApprox(guess));
    CHECK(read.getTransformationLikelihood() == read.getTransformationProbability());
}

void four_threads_localize(const std::function<Ndt()>& make) {
    std::array<std::thread, 4> threads;
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            Ndt ndt = make();
            for (int run = 0; run < 5; run++) CHECK(localizes(ndt) && ndt.getFitnessScore() < 5);
        });
    }
    for (std::thread& thread : threads) thread.join();
}

// With the settings of PCL's tutorial, whose data and guess are the room's.
void real_scans_localize(const std::string& folder, const Eigen::Affine3f& from) {
    const Cloud::Ptr thinned(new Cloud);
    pcl::ApproximateVoxelGrid<Point> filter;
    filter.setLeafSize(0.2, 0.2, 0.2);
    filter.setInputCloud(read_cloud<Point>(folder + "/scan.pcd"));
    filter.filter(*thinned);
    const Ndt::Ptr ndt(new Ndt);
    ndt->setTransformationEpsilon(0.01);
    ndt->setStepSize(0.1);
    ndt->setResolution(1);
    ndt->setMaximumIterations(35);
    const Base::Ptr base = ndt;
    base->setInputSource(thinned);
    base->setInputTarget(read_cloud<Point>(folder + "/map.pcd"));
    CHECK(localizes(*base, from.matrix(), read_pose(folder + "/truth.txt")));
    CHECK(base->getFitnessScore() < 1);
}

int run_on_real_data() {
    if (!std::ifstream(real_data() + "/hdl/truth.txt")) {
        const char* demand = getenv("NDT_MATCH_REQUIRE_DATA");
        std::puts("skipped: no real data (NDT_MATCH_REQUIRE_DATA=1 demands it)");
        return demand && *demand && demand != std::string("0") ? 1 : 77;
    }
    real_scans_localize(real_data() + "/hdl", Eigen::Affine3f::Identity());
    const Eigen::AngleAxisf turn(0.6931, Eigen::Vector3f::UnitZ());
    real_scans_localize(real_data() + "/room", Eigen::Translation3f(1.79387, 0.720047, 0) * turn);
    return 0;
}

}  // namespace

int main(int argc, char**) {
    if (argc > 1) return run_on_real_data();
    map = read_cloud<Point>("data/map.pcd");
    scan = read_cloud<Point>("data/scan.pcd");
    truth = read_pose("data/truth.txt");
    guess = Eigen::Affine3f(Eigen::Translation3f(0.8, -0.6, 0)) * truth.cast<float>();

    settings_work_in_any_order();
    the_setters_of_pcls_master_are_taken();
    the_results_agree();
    the_guess_covariance_and_the_plane_are_used();
    only_the_fitness_builds_the_tree();
    a_new_target_replaces_the_old_but_not_a_copys();
    indices_choose_the_points();
    bad_input_is_an_error_and_never_the_last_pose();
    the_first_release_keeps_its_names();
    four_threads_localize(ready);
    const Ndt original = ready();
    four_threads_localize([&] { return original; });
}
