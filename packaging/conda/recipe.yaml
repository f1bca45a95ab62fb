# For rattler-build. `scripts/package --conda` makes the wheel, and gives these two variables.
package:
  name: gpuwhy
  version: ${{ env.get("GPUWHY_VERSION") }}

source:
  path: ${{ env.get("GPUWHY_WHEEL") }}

build:
  script: python -m pip install --no-deps --no-index --no-compile gpuwhy-*.whl
  python:
    version_independent: true
  # Its programs find their libraries beside them, and the collectors must have no search path.
  dynamic_linking:
    binary_relocation: false

requirements:
  host:
    - python 3.12.*
    - pip
  run:
    - python >=3.6
    - __glibc >=2.28
  ignore_run_exports:
    from_package:
      - python

tests:
  - script:
      - gpuwhy --version
      - gpuwhy run -q -o result -- python -c "import gpuwhy; assert gpuwhy.is_active()"

about:
  summary: GPU profiler that names the cause, source line and fix
