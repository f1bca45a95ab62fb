"""CuPy removes the blur from some images, with SciPy's conjugate gradients and filters."""

import cupy
from cupyx.scipy import ndimage
from cupyx.scipy.sparse import linalg

SIDE = 1024


def blurred(pixels: cupy.ndarray) -> cupy.ndarray:
    return ndimage.gaussian_filter(pixels.reshape(SIDE, SIDE), 2, mode="wrap").ravel()


damped = linalg.LinearOperator(
    (SIDE**2, SIDE**2), lambda pixels: blurred(pixels) + 1e-3 * pixels, dtype=cupy.float64
)
random = cupy.random.default_rng(0)
for _ in range(20):
    sharp = random.random(SIDE**2)
    restored, status = linalg.cg(damped, blurred(sharp), maxiter=200)
    print(status, f"{float(cupy.abs(restored - sharp).mean()):.3f}")
