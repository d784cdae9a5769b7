recipe:
  name: buildcfg
  version: "0.2.1"

outputs:
  # conda-forge has neither of the first two, so their wheels are packaged here.
  - package:
      name: iced-x86
      version: ${{ "1.17.0" if aarch64 else "1.21.0" }}
    build:
      script: env -u PIP_NO_INDEX python -m pip install --no-deps "$PKG_NAME==$PKG_VERSION"
    requirements:
      host: [python, pip]
      run: [python]

  - package:
      name: pydemumble
      version: "0.0.1"
    build:
      script: env -u PIP_NO_INDEX python -m pip install --no-deps "$PKG_NAME==$PKG_VERSION"
    requirements:
      host: [python, pip]
      run: [python]

  - package:
      name: buildcfg
    source:
      path: ../..
    build:
      noarch: python
      script: python -m pip install . --no-deps --no-build-isolation
      python:
        entry_points:
          - buildcfg = buildcfg.cli:main
    requirements:
      host:
        - python >=3.10
        - hatchling >=1.27
        - pip
      run:
        - python >=3.10
        - archspec >=0.2.5
        - click >=8.2.1
        - iced-x86 >=1.17.0
        - python-isal >=1.6.1
        - packaging >=24.2
        - pydemumble >=0.0.1
        - pyelftools >=0.29
        - tomli >=2.2.1
        - zstandard >=0.23.0
    tests:
      - python:
          imports:
            - buildcfg
            - iced_x86
            - pydemumble
          # conda-forge's python-isal tells pip that its version is 0.0.0.
          pip_check: false
      - script:
          - buildcfg gen --profile cu124-driver550 --output flags.cmake
          - buildcfg verify --arch ${{ build_platform }} "$PREFIX/bin/python"
    about:
      summary: Generate CMake settings for CUDA, BLAS and OpenMP builds, and verify the result
      license: Apache-2.0
      license_file: LICENSE
