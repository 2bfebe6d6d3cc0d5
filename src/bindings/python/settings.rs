//! Keyword arguments that several calls share. `None` is always the default.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::pose;
use crate::base::config::{AlignOptions, Config, duration};
use crate::tracker::Start;

/// Reads keywords by name, and refuses those that nobody asked for.
struct Reader<'a, 'py> {
    keywords: Option<&'a Bound<'py, PyDict>>,
    known: Vec<&'static str>,
}

impl<'py> Reader<'_, 'py> {
    fn get<T: FromPyObjectOwned<'py>>(&mut self, name: &'static str) -> PyResult<Option<T>> {
        self.known.push(name);
        let Some(keywords) = self.keywords else { return Ok(None) };
        let Some(value) = keywords.get_item(name)?.filter(|value| !value.is_none()) else {
            return Ok(None);
        };
        value.extract().map(Some).map_err(|error: T::Error| {
            let error: PyErr = error.into();
            let message = format!("{name}={value:?}: {}", error.value(value.py()));
            match error.is_instance_of::<PyOverflowError>(value.py()) {
                true => PyValueError::new_err(message),
                false => PyTypeError::new_err(message),
            }
        })
    }

    fn finish(self) -> PyResult<()> {
        let mut names = self.keywords.into_iter().flatten().map(|(name, _)| name.to_string());
        names.find(|name| !self.known.contains(&name.as_str())).map_or(Ok(()), |name| {
            let known = self.known.join(", ");
            Err(PyTypeError::new_err(format!("there is no option {name:?}; there are {known}")))
        })
    }
}

pub(super) fn config(
    resolution_m: Option<f64>,
    backend: &str,
    keywords: Option<&Bound<'_, PyDict>>,
) -> PyResult<Config> {
    let (mut reader, default) = (Reader { keywords, known: Vec::new() }, Config::default());
    let timeout_s = reader.get("gpu_timeout")?;
    let config = Config {
        resolution_m,
        backend: backend.parse()?,
        device: reader.get("device")?,
        threads: reader.get("threads")?,
        gpu_memory_bytes: reader.get("gpu_memory")?,
        sm_count: reader.get("sm_count")?,
        gpu_timeout: timeout_s.map_or(Ok(default.gpu_timeout), |s| duration(s, "gpu_timeout"))?,
        keep_points: reader.get("keep_points")?.unwrap_or(default.keep_points),
        ..default
    };
    reader.finish().map(|()| config)
}

pub(super) fn align_options(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<AlignOptions> {
    let (mut reader, default) = (Reader { keywords, known: Vec::new() }, AlignOptions::default());
    let options = AlignOptions {
        scan_leaf_m: reader.get("scan_leaf")?,
        max_iterations: reader.get("max_iterations")?.unwrap_or(default.max_iterations),
        max_restarts: reader.get("max_restarts")?.unwrap_or(default.max_restarts),
        time_limit: reader.get("time_limit")?.map(|s| duration(s, "time_limit")).transpose()?,
        scores: reader.get("scores")?.unwrap_or(default.scores),
    };
    reader.finish().map(|()| options)
}

/// What `guess` and `search_radius` say together.
pub(super) fn start(
    guess: Option<&Bound<'_, PyAny>>,
    search_radius_m: Option<f64>,
) -> PyResult<Start> {
    match (guess.map(|guess| pose(guess, "the guess")).transpose()?, search_radius_m) {
        (None, None) => Ok(Start::Search),
        (Some(guess), None) => Ok(Start::Guess(guess)),
        (Some(centre), Some(radius_m)) => Ok(Start::Around(centre, radius_m)),
        (None, Some(_)) => Err(PyValueError::new_err("search_radius needs a guess; give one")),
    }
}
