//! `ndt_match.Matcher`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use nalgebra::Isometry3;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::arrays::{PointArray, pose};
use super::dlpack::DeviceArray;
use super::errors::{interruptible, warn};
use super::results::Alignment;
use super::settings::{align_options, config, start};
use crate::base::config::SearchOptions;
use crate::tracker::Start;

/// A map that is built once, and against which any number of scans are aligned.
///
/// It is made from N x 3 or wider points, or from the path of a cloud, a folder of tiles or a saved
/// map. `resolution` is the finest voxel's edge in metres, by default chosen from the map.
/// `backend` is "auto", "gpu", "cpu" or "wgpu". The options are device, threads, gpu_memory (bytes),
/// sm_count, gpu_timeout (seconds) and keep_points. Threads may share a matcher.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Matcher(pub Arc<crate::Matcher>);

#[pymethods]
impl Matcher {
    #[new]
    #[pyo3(signature = (points_or_path, resolution=None, backend="auto", **options))]
    fn new(
        points_or_path: &Bound<'_, PyAny>,
        resolution: Option<f64>,
        backend: &str,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (py, config) = (points_or_path.py(), config(resolution, backend, options)?);
        let is_path =
            points_or_path.is_instance_of::<PyString>() || points_or_path.hasattr("__fspath__")?;
        let matcher = if is_path {
            let path: PathBuf = points_or_path.extract()?;
            interruptible(py, |report| crate::Matcher::open_with_progress(path, &config, report))?
        } else {
            let array = PointArray::new(points_or_path)?;
            let points = array.view()?;
            py.detach(|| crate::Matcher::new(points, &config))?
        };
        warn(py, matcher.warnings())?;
        Ok(Self(matcher.into()))
    }

    /// A map with no tile yet, in which every scan is lost.
    #[staticmethod]
    #[pyo3(signature = (resolution, backend="auto", **options))]
    fn empty(
        py: Python<'_>,
        resolution: f64,
        backend: &str,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let config = config(Some(resolution), backend, options)?;
        Ok(Self(py.detach(|| crate::Matcher::empty(&config))?.into()))
    }

    /// Finds a scan's pose. A poor match raises nothing: see the result's `status`.
    ///
    /// `points` may be on the matcher's GPU, as a PyTorch tensor or any other DLPack array.
    /// `guess` is a 4x4 matrix, x y z roll pitch yaw, or x y z qx qy qz qw. With none, the whole
    /// map is searched. With `search_radius`, it gives the position to within that many metres, and
    /// no heading. The options are scan_leaf (metres), max_iterations, max_restarts, time_limit
    /// (seconds), scores, and these:
    ///
    /// guess_covariance: 6x6, ordered as a result's. No pose that it rules out is trusted.
    /// guess_sigma: in its place, standard deviations: (metres, radians), or one for each axis.
    /// planar: z, roll and pitch stay the guess's, and need no support.
    /// viewpoint: the sensor's x y z in the scan's frame, if it is not at the origin.
    #[pyo3(signature = (points, guess=None, *, search_radius=None, **options))]
    fn align(
        &self,
        points: &Bound<'_, PyAny>,
        guess: Option<&Bound<'_, PyAny>>,
        search_radius: Option<f64>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Alignment> {
        let (py, align) = (points.py(), align_options(options)?);
        let start = start(guess, search_radius)?;
        if let Start::Guess(guess) = &start
            && let Some(array) = DeviceArray::new(points)?
        {
            let scan = array.view()?;
            return Ok(Alignment(py.detach(|| self.0.align_device(&scan, guess, &align))?));
        }
        let array = PointArray::new(points)?;
        let scan = array.view()?;
        let around = match start {
            Start::Guess(guess) => {
                return Ok(Alignment(py.detach(|| self.0.align_with(scan, &guess, &align))?));
            }
            Start::Around(centre, radius_m) => Some((centre, radius_m)),
            Start::Search => None,
        };
        if align.guess_covariance.is_some() {
            return Err(PyValueError::new_err(
                "a search has no use for guess_covariance or guess_sigma; give a guess, and no \
                 search_radius",
            ));
        }
        let options = SearchOptions { around, align };
        interruptible(py, |report| self.0.search_with_progress(scan, &options, report))
            .map(Alignment)
    }

    /// Aligns one scan from each of many guesses, sooner than a loop would.
    #[pyo3(signature = (points, guesses, **options))]
    fn align_guesses(
        &self,
        points: &Bound<'_, PyAny>,
        guesses: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Vec<Alignment>> {
        let (options, guesses) = (align_options(options)?, poses(guesses)?);
        let array = PointArray::new(points)?;
        let scan = array.view()?;
        let found = points.py().detach(|| self.0.align_guesses(scan, &guesses, &options))?;
        Ok(found.into_iter().map(Alignment).collect())
    }

    /// Aligns many scans, each from its own guess, several at a time.
    #[pyo3(signature = (scans, guesses, **options))]
    fn align_scans(
        &self,
        scans: &Bound<'_, PyAny>,
        guesses: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Vec<Alignment>> {
        let (options, guesses) = (align_options(options)?, poses(guesses)?);
        let arrays = each(scans, PointArray::new)?;
        if arrays.len() != guesses.len() {
            let (scans, guesses) = (arrays.len(), guesses.len());
            let problem = format!("{guesses} guesses for {scans} scans; give one a scan");
            return Err(PyValueError::new_err(problem));
        }
        let pairs = arrays.iter().zip(guesses).map(|(array, guess)| Ok((array.view()?, guess)));
        let pairs = pairs.collect::<PyResult<Vec<_>>>()?;
        let found = scans.py().detach(|| self.0.align_scans(&pairs, &options));
        found.into_iter().map(|found| Ok(Alignment(found?))).collect()
    }

    /// Adds a tile, in place of any that has this id. Other threads may go on aligning.
    fn add_tile(&self, id: &str, points: &Bound<'_, PyAny>) -> PyResult<()> {
        let array = PointArray::new(points)?;
        let tile = array.view()?;
        Ok(points.py().detach(|| self.0.add_tile(id, tile))?)
    }

    /// Removes a tile. Other threads may go on aligning.
    fn remove_tile(&self, py: Python<'_>, id: &str) -> PyResult<()> {
        Ok(py.detach(|| self.0.remove_tile(id))?)
    }

    /// Removes some tiles and adds others, by their ids, in one step: an align sees all of the change
    /// or none. After an error the map is as it was.
    #[pyo3(signature = (add, remove=Vec::new()))]
    fn update_tiles(
        &self,
        py: Python<'_>,
        add: BTreeMap<String, Bound<'_, PyAny>>,
        remove: Vec<String>,
    ) -> PyResult<()> {
        let arrays = add.values().map(PointArray::new).collect::<PyResult<Vec<_>>>()?;
        let tiles = add.keys().zip(&arrays).map(|(id, array)| Ok((id.as_str(), array.view()?)));
        let tiles = tiles.collect::<PyResult<Vec<_>>>()?;
        let remove = Vec::from_iter(remove.iter().map(String::as_str));
        Ok(py.detach(|| self.0.update_tiles(&tiles, &remove))?)
    }

    /// Saves the map, all tiles merged. An old file is replaced only by a complete new one.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    /// The tiles' ids, sorted. A folder's are its files' names; a lone cloud or saved map is "map".
    #[getter]
    fn tile_ids(&self) -> Vec<String> {
        self.0.tile_ids()
    }

    /// The finest voxel's edge, in metres.
    #[getter]
    fn resolution(&self) -> f64 {
        self.0.resolution_m()
    }

    /// Where the next align will run: "gpu" or "cpu".
    #[getter]
    fn backend(&self) -> &'static str {
        self.0.info().backend.as_str()
    }

    /// The GPU's name, if that is the back end.
    #[getter]
    fn device(&self) -> Option<String> {
        self.0.info().device.map(|device| device.name)
    }

    /// "cuda", "vulkan", "metal" or "dx12", if the back end is a GPU.
    #[getter]
    fn gpu_api(&self) -> Option<&'static str> {
        self.0.info().device.map(|device| device.gpu_api.as_str())
    }

    /// Why "auto" is on the CPU.
    #[getter]
    fn fallback(&self) -> Option<String> {
        self.0.info().fallback
    }

    /// The most device memory that this matcher has held.
    #[getter]
    fn peak_gpu_memory_bytes(&self) -> u64 {
        self.0.info().peak_gpu_memory_bytes
    }

    fn __repr__(&self) -> String {
        format!("<Matcher at {} m on the {}>", self.resolution(), self.backend().to_uppercase())
    }
}

fn each<'py, T>(
    items: &Bound<'py, PyAny>,
    convert: impl Fn(&Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    items.try_iter()?.map(|item| convert(&item?)).collect()
}

fn poses(guesses: &Bound<'_, PyAny>) -> PyResult<Vec<Isometry3<f64>>> {
    each(guesses, |guess| pose(guess, "one of the guesses"))
}
