from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self, TypeAlias, Unpack

__all__ = [
    "Alignment",
    "Answer",
    "Device",
    "Estimate",
    "Found",
    "GuidedMatcher",
    "LiveTracker",
    "MadeMap",
    "Mapper",
    "Matcher",
    "Problem",
    "Recording",
    "Scan",
    "Sweep",
    "Tracked",
    "Tracker",
    "__version__",
    "adapters",
    "devices",
    "map_overview",
    "map_points",
    "read_cloud",
    "read_pose",
    "read_viewpoint",
    "run_command",
    "topics",
    "write_cloud",
]
__version__: str

_Path: TypeAlias = str | PathLike[str]
_Backend: TypeAlias = Literal["auto", "gpu", "cpu", "wgpu"]
_GpuApi: TypeAlias = Literal["cuda", "vulkan", "metal", "dx12"]
_Status: TypeAlias = Literal["localized", "degenerate", "lost"]
_Motion: TypeAlias = Literal["translation", "rotation"]

@type_check_only
class _MatcherOptions(TypedDict, total=False):
    device: int | None
    threads: int | None
    gpu_memory: int | None
    sm_count: int | None
    gpu_timeout: float | None
    keep_points: bool | None

@type_check_only
class _AlignOptions(TypedDict, total=False):
    scan_leaf: float | None
    max_iterations: int | None
    max_restarts: int | None
    time_limit: float | None
    scores: bool | None
    guess_covariance: ArrayLike | None
    guess_sigma: ArrayLike | None
    planar: bool | None
    viewpoint: ArrayLike | None

@final
class Alignment:
    @property
    def status(self) -> _Status: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def reason_code(self) -> str | None: ...
    @property
    def pose(self) -> NDArray[np.float64]: ...
    @property
    def covariance(self) -> NDArray[np.float64]: ...
    @property
    def unconstrained(self) -> list[str]: ...
    @property
    def unconstrained_axes(self) -> list[tuple[_Motion, NDArray[np.float64]]]: ...
    @property
    def rival(self) -> NDArray[np.float64] | None: ...
    @property
    def measures(self) -> dict[str, float]: ...
    @property
    def inlier_share(self) -> float: ...
    @property
    def scores(self) -> dict[str, float] | None: ...
    @property
    def converged(self) -> bool: ...
    @property
    def iterations(self) -> int: ...
    @property
    def restarts(self) -> int: ...
    @property
    def backend(self) -> Literal["gpu", "cpu"]: ...
    @property
    def fallback(self) -> str | None: ...
    @property
    def elapsed(self) -> float: ...

@final
class Matcher:
    def __new__(
        cls,
        points_or_path: ArrayLike | _Path,
        resolution: float | None = None,
        backend: _Backend = "auto",
        **options: Unpack[_MatcherOptions],
    ) -> Self: ...
    @staticmethod
    def empty(
        resolution: float, backend: _Backend = "auto", **options: Unpack[_MatcherOptions]
    ) -> Matcher: ...
    def align(
        self,
        points: ArrayLike,
        guess: ArrayLike | None = None,
        *,
        search_radius: float | None = None,
        **options: Unpack[_AlignOptions],
    ) -> Alignment: ...
    def align_guesses(
        self, points: ArrayLike, guesses: Iterable[ArrayLike], **options: Unpack[_AlignOptions]
    ) -> list[Alignment]: ...
    def align_scans(
        self,
        scans: Iterable[ArrayLike],
        guesses: Iterable[ArrayLike],
        **options: Unpack[_AlignOptions],
    ) -> list[Alignment]: ...
    def add_tile(self, id: str, points: ArrayLike) -> None: ...
    def remove_tile(self, id: str) -> None: ...
    def update_tiles(self, add: dict[str, ArrayLike], remove: Sequence[str] = ...) -> None: ...
    def save(self, path: _Path) -> None: ...
    @property
    def tile_ids(self) -> list[str]: ...
    @property
    def resolution(self) -> float: ...
    @property
    def backend(self) -> Literal["gpu", "cpu"]: ...
    @property
    def device(self) -> str | None: ...
    @property
    def gpu_api(self) -> _GpuApi | None: ...
    @property
    def fallback(self) -> str | None: ...
    @property
    def peak_gpu_memory_bytes(self) -> int: ...

@final
class Tracked:
    @property
    def time(self) -> float: ...
    @property
    def status(self) -> _Status: ...
    @property
    def pose(self) -> NDArray[np.float64]: ...
    @property
    def covariance(self) -> NDArray[np.float64]: ...
    @property
    def is_deskewed(self) -> bool: ...
    @property
    def skipped(self) -> int: ...
    @property
    def alignment(self) -> Alignment: ...

@final
class Estimate:
    @property
    def time(self) -> float: ...
    @property
    def status(self) -> _Status: ...
    @property
    def pose(self) -> NDArray[np.float64]: ...
    @property
    def covariance(self) -> NDArray[np.float64]: ...
    @property
    def linear_velocity(self) -> NDArray[np.float64]: ...
    @property
    def angular_velocity(self) -> NDArray[np.float64]: ...

@final
class Sweep:
    def __new__(
        cls,
        points: ArrayLike,
        time: float,
        point_times: ArrayLike | None = None,
        *,
        vehicle_from_sensor: ArrayLike | None = None,
        time_unit: float | None = None,
    ) -> Self: ...

@final
class Tracker:
    def __new__(
        cls,
        matcher: Matcher,
        guess: ArrayLike | None = None,
        *,
        search_radius: float | None = None,
        vehicle_from_sensor: ArrayLike | None = None,
        vehicle_from_imu: ArrayLike | None = None,
        antenna: ArrayLike | None = None,
        settings: _Path | None = None,
        deskew: bool = True,
        **options: Unpack[_AlignOptions],
    ) -> Self: ...
    def track(
        self,
        points: ArrayLike,
        time: float,
        point_times: ArrayLike | None = None,
        *,
        odometry: ArrayLike | None = None,
        now: float | None = None,
    ) -> Tracked: ...
    def track_set(self, sweeps: Sequence[Sweep], *, now: float | None = None) -> Tracked: ...
    def push_imu(
        self,
        time: float,
        angular_velocity: ArrayLike,
        acceleration: ArrayLike | None = None,
        *,
        angular_velocity_covariance: ArrayLike | None = None,
        acceleration_covariance: ArrayLike | None = None,
    ) -> None: ...
    def push_odometry(
        self, time: float, pose: ArrayLike, *, twist_covariance: ArrayLike | None = None
    ) -> None: ...
    def push_fix(
        self, time: float, position: ArrayLike, *, covariance: ArrayLike | None = None
    ) -> None: ...
    def estimate_at(self, time: float) -> Estimate | None: ...
    def reset(
        self, guess: ArrayLike | None = None, *, search_radius: float | None = None
    ) -> None: ...

@final
class Mapper:
    def __new__(
        cls,
        poses: _Path | Iterable[tuple[float, ArrayLike]] | None = None,
        *,
        leaf: float | None = None,
        min_range: float = 0.0,
        max_range: float = 100.0,
        keep_moved: bool = False,
        threads: int | None = None,
        vehicle_from_sensor: ArrayLike | None = None,
        vehicle_from_imu: ArrayLike | None = None,
        settings: _Path | None = None,
        deskew: bool = True,
        planar: bool = False,
    ) -> Self: ...
    def add(self, points: ArrayLike, time: float, point_times: ArrayLike | None = None) -> None: ...
    def add_set(self, sweeps: Sequence[Sweep]) -> None: ...
    def push_imu(
        self,
        time: float,
        angular_velocity: ArrayLike,
        acceleration: ArrayLike | None = None,
        *,
        angular_velocity_covariance: ArrayLike | None = None,
        acceleration_covariance: ArrayLike | None = None,
    ) -> None: ...
    def push_odometry(
        self, time: float, pose: ArrayLike, *, twist_covariance: ArrayLike | None = None
    ) -> None: ...
    def finish(self) -> MadeMap: ...

@final
class MadeMap:
    @property
    def points(self) -> NDArray[np.float64]: ...
    @property
    def leaf(self) -> float: ...
    @property
    def removed_points(self) -> int: ...
    @property
    def times(self) -> NDArray[np.float64]: ...
    @property
    def poses(self) -> NDArray[np.float64]: ...
    @property
    def doubts(self) -> list[Literal["weak", "lost", "misfit", "conflict"] | None]: ...
    def save(self, path: _Path) -> None: ...

@final
class Scan:
    @property
    def time(self) -> float: ...
    @property
    def name(self) -> str: ...
    @property
    def points(self) -> NDArray[np.floating[Any]]: ...
    @property
    def intensity(self) -> NDArray[np.float32] | None: ...
    @property
    def point_times(self) -> NDArray[np.float64] | None: ...

@final
class Recording:
    def __new__(
        cls,
        path: _Path,
        topic: str | None = None,
        *,
        times: _Path | None = None,
        rate: float | None = None,
        time_field: str | None = None,
        time_unit: float | None = None,
    ) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Scan: ...

@final
class Device:
    @property
    def index(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def gpu_api(self) -> _GpuApi: ...
    @property
    def kind(self) -> Literal["discrete", "integrated", "other", "software"]: ...
    @property
    def compute_capability(self) -> tuple[int, int]: ...
    @property
    def sm_count(self) -> int: ...
    @property
    def total_memory_bytes(self) -> int: ...
    @property
    def free_memory_bytes(self) -> int: ...
    @property
    def driver(self) -> str: ...
    @property
    def is_default(self) -> bool: ...
    @property
    def problem(self) -> str | None: ...

def adapters() -> list[Device]: ...
def devices() -> list[Device]: ...
def read_cloud(path: _Path) -> NDArray[np.floating[Any]]: ...
def read_pose(path: _Path) -> NDArray[np.float64]: ...
def read_viewpoint(path: _Path) -> list[float] | None: ...
def write_cloud(
    path: _Path,
    points: ArrayLike,
    *,
    intensity: ArrayLike | None = None,
    point_times: ArrayLike | None = None,
) -> None: ...
def topics(path: _Path) -> dict[str, tuple[str, int]]: ...
def run_command(args: Sequence[str]) -> int: ...

# The rest serves the ROS 2 nodes, and is no stable API. A pose is x y z qx qy qz qw.

@final
class Problem:
    def __new__(cls, code: str, text: str, is_error: bool) -> Self: ...
    @property
    def code(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def is_error(self) -> bool: ...

@final
class Found:
    @property
    def alignment(self) -> Alignment: ...
    @property
    def pose(self) -> list[float]: ...
    @property
    def covariance(self) -> list[float]: ...
    @property
    def guess(self) -> tuple[list[float], list[float]] | None: ...

@final
class Answer:
    @property
    def stamp_ns(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def found(self) -> Found | Problem: ...
    @property
    def map_from_odom(self) -> list[float] | None: ...
    @property
    def problems(self) -> list[Problem]: ...
    @property
    def dropped(self) -> int: ...
    @property
    def missed(self) -> int: ...

@final
class LiveTracker:
    def __new__(
        cls,
        lidar_topics: Sequence[str],
        frames: tuple[str, str | None, str],
        initial_pose: ArrayLike,
        *,
        has_initial_pose: bool,
        has_odometry_topic: bool,
        is_replay: bool,
        max_hold: float | None,
        settings: _Path | None,
        time_field: str | None,
        time_unit: float | None,
        projection: str | None,
        projected_map: _Path | None,
        **options: Unpack[_AlignOptions],
    ) -> Self: ...
    def set_map(self, matcher: Matcher) -> None: ...
    def reset(self, cdr: bytes | None = None) -> Problem | None: ...
    def push(self, topic: str, kind: str, cdr: bytes, now: float) -> Problem | None: ...
    def poll(self, now: float) -> Answer | None: ...
    def aligned(self) -> NDArray[np.float32]: ...

@final
class GuidedMatcher:
    def __new__(
        cls,
        matcher: Matcher,
        frames: tuple[str, str],
        *,
        required_distance: float,
        scan_timeout: float,
        prior_limits: tuple[float, float],
        least_variances: Sequence[float],
        **options: Unpack[_AlignOptions],
    ) -> Self: ...
    def set_active(self, is_active: bool) -> None: ...
    def position(self) -> list[float] | None: ...
    def push(self, topic: str, kind: str, cdr: bytes) -> Problem | None: ...
    def poll(self, now: float) -> Answer | None: ...
    def search(self, cdr: bytes) -> Answer: ...
    def aligned(self, at: ArrayLike) -> NDArray[np.float32]: ...

def map_points(
    kind: str, cdr: bytes, map_frame: str | None = None
) -> NDArray[np.floating[Any]] | Problem: ...
def map_overview(matcher: Matcher) -> NDArray[np.float32]: ...
