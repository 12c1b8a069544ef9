"""Statistics on NumPy arrays. This package does not depend on anything specific to speech."""

from typing import Any

import numpy as np
import numpy.typing as npt

type Floats = npt.NDArray[np.float64]
type Ints = npt.NDArray[np.signedinteger[Any]]
type Mask = npt.NDArray[np.bool_]

ALPHA = 0.05
